package chaos

import (
	"errors"
	"fmt"
	"io"
	"text/tabwriter"
	"time"
)

// examples is how many findings of each kind are printed.
const examples = 10

// Report is the outcome of a run.
type Report struct {
	Findings

	faults  map[faultKind]int
	timings []timing

	publishes, cardWrites, retries int
	unanswered, tookEffect         int
	receipts, deliveries, dead     int
	badSignatures, internalErrors  int
}

// timing has no target if that is zero. A miss is shown and does not fail the run, since a busy
// machine can cause it.
type timing struct {
	what         string
	took, target time.Duration
}

// Err is nil only if the run broke no guarantee.
func (r *Report) Err() error {
	if len(r.Lost)+len(r.OutOfOrder)+len(r.Doubled)+r.badSignatures+r.internalErrors > 0 {
		return errors.New("a guarantee was broken")
	}
	return nil
}

func (r *Report) add(h History) {
	r.Check(h)
	publishes := len(groupBy(h.Writes, func(w Write) Action { return w.Action })[Publish])
	r.publishes += publishes
	r.cardWrites += len(h.Writes) - publishes
	r.receipts += len(h.Receipts)
	r.unanswered += len(h.Unanswered)
	r.tookEffect += len(tookEffect(h))
	r.deliveries += len(h.Deliveries) + len(h.Webhooks)
	r.dead += len(groupBy(h.Deliveries, func(d Delivery) string { return d.Status })["dead"])
	r.dead += len(groupBy(h.Webhooks, func(w Webhook) string { return w.Status })["discarded"])
}

// Print writes the report for a person.
func (r *Report) Print(out io.Writer) {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', tabwriter.AlignRight)
	defer table.Flush()
	count := func(n int, what string) { fmt.Fprintf(table, "%d\t  %s\n", n, what) }

	fmt.Fprintln(table, "\nTimes, one fault at a time")
	for _, t := range r.timings {
		verdict := ""
		if t.target > 0 && t.took > t.target {
			verdict = fmt.Sprintf(" (MISSES the target of %s)", t.target)
		} else if t.target > 0 {
			verdict = fmt.Sprintf(" (target %s)", t.target)
		}
		fmt.Fprintf(table, "%.2f s\t  %s%s\n", t.took.Seconds(), t.what, verdict)
	}
	fmt.Fprintln(table, "\nFaults in the storm")
	for _, kind := range faultKinds {
		count(r.faults[kind], string(kind))
	}
	fmt.Fprintln(table, "\nWork")
	count(r.publishes, "events published and acknowledged")
	count(r.cardWrites, "card writes acknowledged")
	count(r.retries, "requests retried")
	count(r.unanswered, fmt.Sprintf("creates with no key and no answer, of which %d took effect", r.tookEffect))
	count(r.deliveries, "deliveries, by the bus and to the webhook")
	count(r.receipts, "attempts that reached a subscriber")
	count(r.dead, "dead letters and discarded webhooks")
	fmt.Fprintln(table, "\nVerdict")
	count(len(r.Lost), "lost")
	count(len(r.OutOfOrder), "out of order")
	count(len(r.Doubled), "doubled")
	count(r.badSignatures, "bad signatures")
	count(r.internalErrors, "answers of 500")
	for _, findings := range [][]string{r.Lost, r.OutOfOrder, r.Doubled} {
		for _, finding := range findings[:min(len(findings), examples)] {
			fmt.Fprintln(table, finding)
		}
	}
}
