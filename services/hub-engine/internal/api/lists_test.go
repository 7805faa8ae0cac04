package api_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/nicetry/engines/pkg/enginetest"
	"github.com/nicetry/engines/pkg/page"
)

// finds checks which rows each query string selects, by one of their fields.
func (c *tenant) finds(path, field string, expected map[string]string) {
	c.t.Helper()
	for query, rows := range expected {
		assert.Equal(c.t, rows, strings.Join(c.column(path+"?"+query, field), " "), query)
	}
}

func TestCardLists(t *testing.T) {
	scenarios(t, map[string]func(*testing.T, *tenant){
		"filters": func(t *testing.T, c *tenant) {
			owner, company, contact := c.add("/users", obj{"name": "U"}), c.add("/companies", obj{"name": "C"}), c.contact()
			a := c.deal(obj{"title": "a", "owner_id": owner, "tags": []string{"x", "y"}, "source": "web"})
			b := c.deal(obj{"title": "b", "company_id": company, "tags": []string{"x"}, "contact_id": contact})
			c.add("/cards", obj{"title": "c", "pipeline_id": c.taskBoard(), "contact_id": contact})
			c.move(b, "ganado")
			c.finds("/cards", "title", map[string]string{
				"limit=1": "c b a", "pipeline_id=" + c.sales: "b a", "pipeline=tareas": "c", "stage_id=" + c.stage("nuevo"): "a", "stage=ganado": "b",
				"pipeline=tareas&stage_id=" + c.stage("nuevo"): "", "owner=" + owner: "a", "contact_id=" + contact: "c b", "company_id=" + company: "b",
				"kind=task": "c", "source=web": "a", "tag=x": "b a", "tag=x&tag=y": "a", "phase=ganado": "b", "outcome=open": "c a",
				"outcome=open&kind=deal": "a", "ids=" + a + "," + b: "b a", "ids=" + a + "&ids=" + nothing: "a", "pipeline_id=" + nothing: "", "stage_id=" + nothing: "",
			})
			for _, query := range []string{"pipeline_id=x", "stage_id=x", "owner_id=x", "outcome=x", "sort=title", "select=x", "ids=x", "ids=", "contact_id=", "kind=Deal", "from=x", "fields.x=1"} {
				name, _, _ := strings.Cut(query, "=")
				invalid(t, c.Get("/cards?"+query), name)
			}
			assert.JSONEq(t, `[{"id":"`+a+`","title":"a","outcome":"open"}]`, c.get("/cards?source=web&select=title,outcome").Body)
			cursor := c.get("/cards?limit=1").Header.Get(page.NextCursorHeader)
			for _, other := range []string{"/cards?tag=x&", "/cards?sort=amount&", "/contacts?"} {
				invalid(t, c.Get(other+"cursor="+cursor), "cursor")
			}
		},
		"search": func(t *testing.T, c *tenant) {
			for _, title := range []string{"Peña", "100%", "a_b", `a\b`, "AXB", "Juan Carlos Ruiz", "pizza", "jazz", "fizzß", "buzz!", "李明🔥"} {
				c.deal(obj{"title": title})
			}
			c.finds("/cards", "title", map[string]string{
				"q=PENA": "Peña", "q=" + url.QueryEscape(" pen\u0303"): "Peña", "q=%25": "100%", "q=a_b": "a_b", "q=%5C": `a\b`, "q=áxb": "AXB", "q=zzz": "",
				"q=ruiz+juan": "Juan Carlos Ruiz", "q=juan+x": "", "q=zz": "buzz! fizzß jazz pizza", "q=z!": "buzz!", "q=00": "100%", "q=x": "AXB", "q=zz+ja": "jazz", "q=z+carlos": "Juan Carlos Ruiz",
				"q=🔥": "李明🔥", "q=李明": "李明🔥", "q=明李": "", "q=w": "", "q=🔥+李": "李明🔥", "q=a+x": "AXB", "q=x+w": "",
			})
		},
		"the time window": func(t *testing.T, c *tenant) {
			tasks := c.taskBoard()
			for _, card := range []obj{
				{"title": "span", "start_date": "2030-01-10", "due_date": "2030-01-20"},
				{"title": "start", "start_date": "2030-01-15"},
				{"title": "due", "due_date": "2030-01-25"},
				{"title": "never"},
			} {
				c.add("/cards", with(card, obj{"pipeline_id": tasks}))
			}
			c.finds("/cards", "title", map[string]string{
				"from=2030-01-01": "due start span", "from=2030-01-20": "due span", "to=2030-01-10": "", "to=2030-01-15": "span",
				"from=2030-01-15&to=2030-01-25": "start span", "from=2030-01-12&to=2030-01-13": "span", "from=2030-01-25T06:00:00+03:00": "due",
			})
			invalid(t, c.Get("/cards?from=2030-01-02&to=2030-01-01"), "from")
			invalid(t, c.Get("/cards?from=2030-01-02T10:00:00"), "from", "zone")
		},
		"custom fields": func(t *testing.T, c *tenant) {
			c.patch("/kinds/deal", everyType)
			c.patch("/kinds/task", obj{"field_schema": []obj{{"key": "m2", "type": "text"}}})
			c.deal(obj{"title": "a", "fields": obj{"nota": `"x"`, "m2": 70, "dia": "2030-01-01", "hora": "2030-01-01T12:00:00Z", "zona": "sur", "apto": true}})
			c.deal(obj{"title": "b", "fields": obj{"m2": 71, "zona": "sur", "apto": false}})
			c.add("/cards", obj{"title": "c", "pipeline_id": c.taskBoard(), "fields": obj{"m2": "70"}})
			c.finds("/cards", "title", map[string]string{
				"fields.nota=%22x%22": "a", "fields.m2=70": "c a", "fields.m2=71.0": "b", "fields.dia=2030-01-01": "a", "fields.m2=1,2": "",
				"fields.hora=2030-01-01T09:00:00-03:00": "a", "fields.zona=sur": "b a", "fields.zona=sur&fields.apto=false": "b",
			})
			invalid(t, c.Get("/cards?fields.zona=este"), "fields.zona", "norte")
			invalid(t, c.Get("/cards?fields.apto=si"), "fields.apto", "true")
		},
		"every sort returns each row once, in order": sortsAreTotal,
		"a page of large rows ends early": func(t *testing.T, c *tenant) {
			contact := c.contact()
			for range 25 {
				c.deal(obj{"contact_id": contact})
			}
			c.hub.Exec("UPDATE cards SET notes = repeat('😀', 100000) WHERE tenant_id = $1", c.id)
			assert.Len(t, c.get("/cards?select=id").Rows(), 21, "the 21st row of 400 kB passes 8 MiB")
			assert.Len(t, c.All("/cards?select=id&sort=amount"), 25)
			assert.NotEmpty(t, c.get("/pipelines/ventas/board?select=id").Text("stages.0.next_cursor"))
		},
		"paging many rows of one instant while writing": pagingWhileWriting,
		"matches are found however they are spread":     spreadMatches,
	})
}

var sortColumns = []string{"created_at", "updated_at", "due_date", "amount", "expected_close_date", "last_contact_at"}

func sortsAreTotal(t *testing.T, c *tenant) {
	c.create("/kinds", `{"slug":"all","core_fields":{"optional":`+allCoreFields+`}}`)
	pipeline := c.add("/pipelines", obj{"name": "All", "kind": "all", "stages": []obj{{"name": "A"}}})
	random := rand.New(rand.NewPCG(6, 6))
	pick := func(values ...any) any { return append(values, nil)[random.IntN(len(values)+1)] }
	for range 30 {
		c.add("/cards", obj{
			"pipeline_id": pipeline, "amount": pick(-1, 0, 9, 10, number("9.5")), "expected_close_date": pick("2030-01-01", "0999-12-31"),
			"due_date": pick("2030-01-01T00:00:00.000001Z", "2030-01-01T00:00:00Z"), "last_contact_at": pick("2020-01-01"),
		})
	}
	rows := c.All("/cards?sort=created_at")
	for _, at := range random.Perm(len(rows))[:10] {
		rows[at] = gjson.Parse(c.patch("/cards/"+rows[at].Get("id").Str, obj{"title": "Touched"}).Body)
	}
	for _, column := range sortColumns {
		for prefix, sign := range map[string]int{"": 1, "-": -1} {
			slices.SortFunc(rows, func(a, b gjson.Result) int {
				x, y := a.Get(column), b.Get(column)
				if (x.Type == gjson.Null) != (y.Type == gjson.Null) {
					return int(y.Type - x.Type) // Null is the least type.
				}
				return sign * cmp.Or(cmp.Compare(x.Num, y.Num), sortTime(x).Compare(sortTime(y)), cmp.Compare(a.Get("id").Str, b.Get("id").Str))
			})
			for _, limit := range []int{1 + random.IntN(4), 5 + random.IntN(30)} {
				query := fmt.Sprintf("/cards?sort=%s%s&limit=%d", prefix, column, limit)
				assert.Equal(t, enginetest.Column(rows, "id"), c.column(query, "id"), query)
			}
		}
	}
}

func sortTime(value gjson.Result) time.Time {
	if day, err := time.Parse(time.DateOnly, value.Str); err == nil {
		return day
	}
	return value.Time()
}

func pagingWhileWriting(t *testing.T, c *tenant) {
	const count = 20_000
	contact := c.contact()
	// Of these rows, every other has nulls, and the rest all have the same values.
	c.hub.Exec(`INSERT INTO cards (tenant_id, id, pipeline_id, stage_id, stage_entered_at, tags, fields, search, created_at, updated_at,
			amount, due_date, last_contact_at, expected_close_date)
		SELECT $1, gen_random_uuid(), $2, $3, now(), '{}', '{}', '', now(), now(), nullif(n % 2, 0), at, at, at
		FROM generate_series(1, $4::int) n, LATERAL (SELECT CASE WHEN n % 2 = 1 THEN now() END AS at) times`, c.id, c.sales, c.stage("nuevo"), count)
	c.hub.Exec("ANALYZE cards")
	for i, column := range sortColumns {
		// sortsAreTotal has both directions of each; at this size they take turns.
		path, seen := "/cards?limit=500&select=title&sort="+[]string{"-", ""}[i%2]+column+"&cursor=", map[string]bool{}
		for cursor, old := "", 0; ; {
			answer := c.get(path + cursor)
			for _, row := range answer.Rows() {
				require.False(t, seen[row.Get("id").Str], path)
				if seen[row.Get("id").Str] = true; row.Get("title").Type == gjson.Null {
					old++
				}
			}
			if cursor = answer.Header.Get(page.NextCursorHeader); cursor == "" {
				assert.Equal(t, count, old, path)
				break
			}
			c.deal(obj{"contact_id": contact, "amount": len(seen) % 3})
		}
	}
}

// spreadMatches takes each way in which a search finds a page: a short walk, a longer one, the index, and all in turn.
func spreadMatches(t *testing.T, c *tenant) {
	const count = 6000
	spreads := map[string]func(n int) bool{
		"common": func(n int) bool { return n%5 == 0 }, "middling": func(n int) bool { return n%40 == 0 }, "rare": func(n int) bool { return n%2500 == 1 },
		"imported": func(n int) bool { return n < 4800 },
		"old":      func(n int) bool { return n < 150 }, "ends": func(n int) bool { return n < 90 || n > count-60 },
	}
	tags, want := make([]string, count), map[string][]string{}
	for n := range count {
		for tag, has := range spreads {
			if has(n) {
				tags[n], want[tag] = tags[n]+tag+" ", append(want[tag], fmt.Sprint(n))
			}
		}
	}
	c.hub.Exec(`INSERT INTO cards (tenant_id, id, pipeline_id, stage_id, stage_entered_at, tags, fields, search, created_at, updated_at, amount)
		SELECT $1, lpad(to_hex(n), 32, '0')::uuid, $2, $3, now(), string_to_array(words, ' '), '{}', words, now(), now(), n - 1
		FROM unnest($4::text[]) WITH ORDINALITY AS given (words, n)`, c.id, c.sales, c.stage("nuevo"), tags)
	c.hub.Exec("ANALYZE cards")
	for tag, amounts := range want {
		assert.Equal(t, amounts, c.column("/cards?select=amount&sort=amount&q="+tag, "amount"), tag)
		slices.Reverse(amounts)
		assert.Equal(t, amounts, c.column("/cards?select=amount&tag="+tag, "amount"), tag)
		assert.Equal(t, amounts[0], c.get("/pipelines/ventas/board?select=amount&tag="+tag).Text("stages.0.cards.0.amount"), tag)
	}
}

func TestChanges(t *testing.T) {
	scenarios(t, map[string]func(*testing.T, *tenant){
		"filters": func(t *testing.T, c *tenant) {
			first := c.create("/companies", obj{"name": "A"})
			second := c.With("X-Actor", "agent:x").With("X-Request-Id", "r-2").Patch("/companies/"+first.Text("id"), obj{"name": "B"})
			c.remove("/companies/" + first.Text("id"))
			c.add("/users", obj{"name": "U"})
			at := second.Text("updated_at")
			c.finds("/changes", "action", map[string]string{
				"entity=company&limit=1": "delete update create", "entity_id=" + first.Text("id"): "delete update create", "actor=agent:x": "update",
				"since=" + at: "create delete update", "entity=company&until=" + at: "create", "until=1960-01-01": "", "since=9000-01-01": "",
			})
			has(t, `{"entity":"company","actor":"agent:x","request_id":"r-2","created_at":"`+at+`","diff":{"name":{"from":"A","to":"B"}}}`,
				c.get("/changes?actor=agent:x").JSON("0").Raw)
			invalid(t, c.Get("/changes?entity=cards"), "entity", "card_link")
		},
		"a replica whose clock is behind keeps the order": func(t *testing.T, c *tenant) {
			id := c.add("/companies", obj{"name": "A"})
			c.hub.Exec("UPDATE companies SET updated_at = updated_at + '1 hour' WHERE id = $1", id)
			for _, name := range []string{"B", "C", "D"} {
				c.patch("/companies/"+id, obj{"name": name})
			}
			c.finds("/changes", "diff.name.to", map[string]string{"entity_id=" + id: "D C B A"})
		},
	})
}
