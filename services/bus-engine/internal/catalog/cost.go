package catalog

import (
	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/wire"
)

// maxChecksPerValue stops references from multiplying a small schema into an endless validation.
const maxChecksPerValue = 10_000

// checksByDepth returns, for each depth that the schema reaches, the most checks that it can make of one value there.
// It refuses references that lead back to a subschema without going deeper into the data, on which the validator
// would overflow its stack, and ones that multiply without bound.
func (t *tree) checksByDepth() ([]int, error) {
	var checks []int
	var problems apierr.Problems
	var shallower map[*node]int
	for depth := 0; depth <= wire.MaxDepth; depth++ {
		counter := checkCounter{shallower: shallower, counts: map[*node]int{}}
		// Unused definitions are counted too, so that a loop in one is refused now and not when it is first used.
		for _, n := range t.nodes {
			count := counter.count(n)
			if counter.loop != nil {
				problems.Add(counter.loop.path, apierr.InvalidValue, "refers to itself without going deeper into the data")
			} else if count > maxChecksPerValue {
				problems.Add(n.path, apierr.TooBig, "could make over %d checks of a single value", maxChecksPerValue)
			}
			if len(problems) > 0 {
				return nil, problems.Err()
			}
		}
		if counter.counts[t.nodes[0]] == 0 {
			break
		}
		checks, shallower = append(checks, counter.counts[t.nodes[0]]), counter.counts
	}
	return checks, nil
}

// checkCounter counts each subschema's checks of a value that lies some depth below the one it is applied to.
type checkCounter struct {
	shallower map[*node]int // The counts for one level less, or nil at depth 0.
	counts    map[*node]int
	loop      *node
}

func (c *checkCounter) count(n *node) int {
	const counting = -1
	if count, seen := c.counts[n]; seen {
		if count == counting {
			c.loop = n
		}
		return count
	}
	c.counts[n] = counting
	total := 0
	if c.shallower == nil {
		total = n.weight
	}
	for _, child := range n.children[oneMember] {
		total = max(total, c.shallower[child])
	}
	for _, child := range n.children[everyMember] {
		total += c.shallower[child]
	}
	for _, child := range n.children[sameValue] {
		total += c.count(child)
	}
	c.counts[n] = min(total, maxChecksPerValue+1)
	return c.counts[n]
}
