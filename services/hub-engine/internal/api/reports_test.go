package api_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/nicetry/engines/pkg/enginetest"
	hub "github.com/nicetry/engines/services/hub-engine"
)

func TestBoard(t *testing.T) {
	scenarios(t, map[string]func(*testing.T, *tenant){
		"counts, exact totals, names and cursors": func(t *testing.T, c *tenant) {
			owner := c.add("/users", obj{"name": "Uma"})
			for i, card := range []obj{
				{"amount": number("0.1"), "currency": "USD"},
				{"amount": number("0.2"), "currency": "usd", "tags": []string{"x"}},
				{"amount": 5, "currency": "ARS", "tags": []string{"x"}},
				{"amount": 7},
				{"currency": "EUR", "owner_id": owner},
			} {
				c.deal(with(card, obj{"title": string(rune('a' + i))}))
			}
			c.move(c.deal(obj{"title": "won"}), "ganado")

			board := c.OverMCP().Get("/pipelines/ventas/board?limit=2").Expect(200)
			assert.JSONEq(t, c.get("/pipelines/ventas").Body, board.JSON("pipeline").Raw)
			assert.Equal(t, "[5,0,0,0,1,0]", board.JSON("stages.#.count").Raw)
			assert.JSONEq(t, `[{"currency":"ARS","amount":5},{"currency":"USD","amount":0.3},{"currency":null,"amount":7}]`, board.JSON("stages.0.totals").Raw)
			has(t, `{"title":"e","contact_name":"Ana","owner_name":"Uma","stage_name":"Nuevo"}`, board.JSON("stages.0.cards.0").Raw)
			has(t, `{"slug":"contactado","cards":[],"totals":[],"next_cursor":null}`, board.JSON("stages.1").Raw)
			rest := "stage_id=" + c.stage("nuevo") + "&cursor=" + board.Text("stages.0.next_cursor")
			c.finds("/cards", "title", map[string]string{rest: "c b a", rest + "&pipeline_id=" + c.sales: "c b a"})

			assert.Equal(t, []string{"Ana", "Ana", "Ana"}, c.get("/pipelines/ventas/board?"+rest).Texts("stages.0.cards.#.contact_name"))

			filtered := c.get("/pipelines/ventas/board?tag=x&sort=amount&limit=1&select=title")
			assert.Equal(t, "[2,0,0,0,0,0]", filtered.JSON("stages.#.count").Raw)
			assert.Equal(t, []string{"id", "title"}, filtered.Texts("stages.0.cards.0.@keys"))
			c.finds("/cards", "title", map[string]string{"tag=x&sort=amount&stage_id=" + c.stage("nuevo") + "&cursor=" + filtered.Text("stages.0.next_cursor"): "c"})
			assert.Equal(t, "[0,0,0,0,1,0]", c.get("/pipelines/ventas/board?outcome=won").JSON("stages.#.count").Raw)
			notFound(t, c.Get("/pipelines/none/board"))
		},
	})
}

// startAt starts a hub whose clock shows that time.
func startAt(t *testing.T, instant string) *tenant {
	t.Helper()
	at, err := time.Parse(time.RFC3339, instant)
	assert.NoError(t, err)
	clock := new(enginetest.Clock)
	clock.Advance(time.Until(at))
	return newTenant(t, enginetest.Start(t, hub.Open, enginetest.Setup{Clock: clock}))
}

func TestFunnel(t *testing.T) {
	t.Parallel()
	// It is 22:00 of 31 March in Buenos Aires, and already April in UTC.
	c := startAt(t, "2031-04-01T01:00:00Z")
	owner := c.add("/users", obj{"name": "U"})
	days := func(count int) { c.hub.Clock.Advance(time.Duration(count) * 24 * time.Hour) }

	//  day  0      1         2        4         8
	//  a    nuevo  contacto  nuevo    contacto  ganado     stays: nuevo 1 and 2, contacto 1 and 4
	//  b    nuevo            reunion  perdido (precio)     stays: nuevo 2, reunion 2
	//  d    nuevo                               perdido    stays: nuevo 8
	//  e                                        nuevo      no stay has ended
	a, b, d := c.deal(obj{"owner_id": owner}), c.deal(obj{"source": "web"}), c.deal(nil)
	days(1)
	c.move(a, "contacto")
	days(1)
	c.move(a, "entrada")
	c.move(b, "reunion")
	days(2)
	c.move(a, "contacto")
	c.do("/cards/"+b+"/move", obj{"phase": "perdido", "lost_reason_code": "precio"})
	days(4)
	c.move(a, "ganado")
	c.move(d, "perdido")
	c.deal(nil)
	c.remove("/stages/" + c.stage("reunion"))

	// Nuevo's stays are 1, 2, 2 and 8 days, with the median 2; b's days in the deleted stage are not added to them.
	// Contactado's are 1 and 4, with the median 2.5, and only a has reached it, although twice.
	funnel := c.OverMCP().Get("/reports/funnel?pipeline_id=" + c.sales).Expect(200)
	assert.Equal(t, `[["nuevo",1,4],["contactado",0,1],["oportunidad",0,0],["ganado",1,1],["perdido",2,2]]`, funnel.JSON("stages.#.[slug,current,reached]").Raw)
	const day, slack = 86400, 60 // The clock also runs by itself.
	assert.InDelta(t, 2*day, funnel.JSON("stages.0.median_seconds").Num, slack)
	assert.InDelta(t, 2.5*day, funnel.JSON("stages.1.median_seconds").Num, slack)
	has(t, `{"median_seconds":null}`, funnel.JSON("stages.3").Raw)
	has(t, `{"total":4,"won":1,"lost":2,"win_rate":0.3333333333333333,"lost_reasons":[{"code":null,"count":1},{"code":"precio","count":1}]}`, funnel.Body)

	for query, reached := range map[string]string{
		"until=2031-04-01": "[3,1,0,1,2]", "since=2031-04-01": "[1,0,0,0,0]", "owner_id=" + owner: "[1,1,0,1,0]", "source=web": "[1,0,0,0,1]",
	} {
		assert.Equal(t, reached, c.get("/reports/funnel?pipeline_id=ventas&"+query).JSON("stages.#.reached").Raw, query)
	}
	has(t, `{"win_rate":null,"lost_reasons":[]}`, c.get("/reports/funnel?pipeline_id=ventas&since=2031-04-01").Body)
	invalid(t, c.Get("/reports/funnel"), "pipeline_id", "required")
}

func TestForecast(t *testing.T) {
	t.Parallel()
	// It is still 31 March for the tenant, so a deal expected that day is not overdue.
	c := startAt(t, "2031-04-01T01:00:00Z")
	owner := c.add("/users", obj{"name": "U"})
	deal := func(date any, amount, currency string) string {
		return c.deal(obj{"expected_close_date": date, "amount": number(amount), "currency": currency})
	}
	deal("2031-03-30", "1", "USD")
	deal("2031-03-31", "2", "USD")
	deal("2031-04-01", "0.1", "USD")
	deal("2031-04-30", "0.2", "USD") // With the one above, exactly 0.3.
	c.patch("/cards/"+deal("2031-04-15", "1000", "ARS"), obj{"owner_id": owner})
	deal(nil, "4", "USD")
	c.move(deal("2031-04-15", "99", "USD"), "ganado")                   // Closed.
	c.add("/cards", obj{"pipeline_id": c.taskBoard(), "title": "Task"}) // Not a sale.

	forecast := c.OverMCP().Get("/reports/forecast").Expect(200)
	assert.JSONEq(t, `{"today":"2031-03-31",
		"overdue":{"count":1,"totals":[{"currency":"USD","amount":1}]},
		"months":[{"month":"2031-03","count":1,"totals":[{"currency":"USD","amount":2}]},
		          {"month":"2031-04","count":3,"totals":[{"currency":"ARS","amount":1000},{"currency":"USD","amount":0.3}]}],
		"undated":{"count":1,"totals":[{"currency":"USD","amount":4}]}}`, forecast.Body)
	assert.Equal(t, forecast.Body, c.get("/reports/forecast?pipeline_id=ventas").Body)
	has(t, `{"overdue":{"count":0,"totals":[]},"months":[{"month":"2031-04","count":1,"totals":[{"currency":"ARS","amount":1000}]}]}`,
		c.get("/reports/forecast?owner_id="+owner).Body)
}
