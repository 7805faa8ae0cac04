package chaos

import (
	"math/rand/v2"
	"time"
)

type faultKind string

const (
	kill        faultKind = "kills"
	freeze      faultKind = "short freezes"
	longFreeze  faultKind = "freezes past the lease"
	crash       faultKind = "database crashes"
	cut         faultKind = "cut links"
	deafness    faultKind = "links that lost answers"
	silence     faultKind = "short silences of a link"
	longSilence faultKind = "silences past the lease"
)

var faultKinds = []faultKind{kill, freeze, longFreeze, crash, cut, deafness, silence, longSilence}

// fault begins at a time after the start of the storm, and is mended when it has lasted.
type fault struct {
	kind      faultKind
	at, lasts time.Duration
}

// rhythm is how one sort of target suffers: once in each period, from the next kind of a cycle. So the
// seed decides when faults come and which overlap, but not how many a run has.
type rhythm struct {
	period time.Duration
	cycle  []faultKind
}

var (
	replicaRhythm  = rhythm{15 * time.Second, []faultKind{kill, longFreeze, kill, kill, kill, freeze, kill, kill}}
	databaseRhythm = rhythm{time.Minute, []faultKind{crash}}
	linkRhythm     = rhythm{30 * time.Second, []faultKind{deafness, cut, silence, deafness, cut, silence, deafness, cut, deafness, longSilence}}
)

// plan lists one target's faults, from a place in the cycle. They do not overlap each other.
func (r rhythm) plan(random *rand.Rand, place int, storm time.Duration) (faults []fault) {
	period := min(r.period, storm)
	for begin := time.Duration(0); begin+period <= storm; begin += period {
		f := fault{kind: r.cycle[(place+len(faults))%len(r.cycle)], lasts: between(random, 100*time.Millisecond, 3*time.Second)}
		if f.kind == longFreeze || f.kind == longSilence {
			f.lasts += 11 * time.Second
		}
		f.at = begin + between(random, 0, max(0, period-f.lasts))
		faults = append(faults, f)
	}
	return faults
}
