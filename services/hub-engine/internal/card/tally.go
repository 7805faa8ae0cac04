package card

import (
	"context"

	"github.com/nicetry/engines/pkg/wire"
	"github.com/nicetry/engines/services/hub-engine/internal/listing"
)

// Tally is how many cards there are, and what their amounts come to.
type Tally struct {
	Count  int64   `json:"count"`
	Totals []Total `json:"totals" doc:"One for each currency."`
}

// Total is the exact sum of the amounts in one currency.
type Total struct {
	Currency *string      `json:"currency"`
	Amount   wire.Decimal `json:"amount"`
}

// TallyBy tallies the query's cards for each value of an SQL expression.
func TallyBy[K comparable](ctx context.Context, cards listing.Query, expression string, values ...any) (map[K]Tally, error) {
	type sum struct {
		Group    K
		Currency *string
		Count    int64
		Amount   *wire.Decimal
	}
	sums, err := listing.Select[sum](ctx, cards,
		"SELECT "+expression+", currency, count(*), trim_scale(sum(amount)) "+listing.Rows+" GROUP BY 1, 2 ORDER BY 2", values...)
	tallies := map[K]Tally{}
	for _, sum := range sums {
		tally := tallies[sum.Group]
		if tally.Count += sum.Count; sum.Amount != nil {
			tally.Totals = append(tally.Totals, Total{Currency: sum.Currency, Amount: *sum.Amount})
		}
		tallies[sum.Group] = tally
	}
	return tallies, err
}
