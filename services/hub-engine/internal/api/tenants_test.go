package api_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/auth"
	"github.com/nicetry/engines/pkg/enginetest"
	"github.com/nicetry/engines/pkg/idempotency"
	"github.com/nicetry/engines/pkg/page"
)

func TestTenants(t *testing.T) {
	scenarios(t, map[string]func(*testing.T, *tenant){
		"a key is shown once": func(t *testing.T, c *tenant) {
			body := obj{"slug": "once", "name": "Once"}
			answers := together(8, func(int) *response { return c.admin.Post("/admin/tenants", body) })
			assert.Equal(t, map[int]int{201: 1, 200: 7}, statuses(answers))
			for _, answer := range answers {
				if answer.Status == http.StatusOK {
					has(t, `{"created":false,"apiKey":null,"api_key":null,"slug":"once"}`, answer.Body)
					continue
				}
				key := answer.Text("api_key")
				has(t, `{"created":true,"apiKey":"`+key+`","status":"active","timezone":"America/Argentina/Buenos_Aires","bus":false}`, answer.Body)
				assert.Regexp(t, `^hub_[0-9a-f]{48}$`, key)
				assert.NotContains(t, c.admin.Get("/admin/tenants").Body+c.admin.Get("/admin/tenants/"+answer.Text("id")).Expect(200).Body, key)
				fresh := c.hub.Tenant("once", key)
				assert.Equal(t, []string{"sale", "task", "deal"}, enginetest.Column(fresh.All("/kinds"), "slug"))
				assert.Empty(t, fresh.All("/pipelines"))
				has(t, `{"tenant":"once","engine":null}`, fresh.Get("/whoami").Body)
			}
			assert.Subset(t, enginetest.Column(c.admin.All("/admin/tenants?limit=1"), "slug"), []string{"once", c.slug})
		},
		"bad input": func(t *testing.T, c *tenant) {
			for _, slug := range []string{"", "Acme", "-a", "a_b", "cards", "admin", nothing, strings.Repeat("a", 64)} {
				invalid(t, c.admin.Post("/admin/tenants", obj{"slug": slug}), "slug")
			}
			invalid(t, c.admin.Post("/admin/tenants", obj{"slug": "bad", "template": "x"}), "template", "inmobiliaria")
			invalid(t, c.admin.Post("/admin/tenants", obj{"slug": "bad", "timezone": "Mars/Olympus"}), "timezone")
			invalid(t, c.admin.Patch("/admin/tenants/"+c.slug, obj{"slug": "other"}), "slug")
			notFound(t, c.admin.Get("/admin/tenants/bad"))
		},
		"no root route can be a slug": func(t *testing.T, c *tenant) {
			for _, operation := range c.hub.Operations() {
				if rest, ok := strings.CutPrefix(operation.Path, "/{tenant}/"); ok && rest != "whoami" {
					root, _, _ := strings.Cut(rest, "/")
					assert.True(t, auth.Reserved(root), root)
				}
			}
		},
		"delete": func(t *testing.T, c *tenant) {
			neighbour := newTenant(t, c.hub)
			neighbour.furnish()
			c.furnish()
			c.With(idempotency.Header, "k").Post("/companies", obj{"name": "A"}).Expect(201)
			path := "/admin/tenants/" + c.slug
			conflict(t, c.admin.Delete(path, nil), "confirm")
			conflict(t, c.admin.Delete(path, obj{"confirm": "yes"}), c.slug)
			c.admin.Delete(path, obj{"confirm": c.slug}).Expect(204)
			c.Get("/cards").Expect(401)
			notFound(t, c.admin.Delete(path, nil))
			assert.NotContains(t, c.hub.Dump(), c.id)
			assert.Len(t, neighbour.All("/cards"), 2)
			empty := "/admin/tenants/" + newTenant(t, c.hub).id
			conflict(t, c.admin.Delete(empty, obj{"confirm": neighbour.slug}), "confirm")
			c.admin.Delete(empty, nil).Expect(204)
		},
		"the old admin header": func(t *testing.T, c *tenant) {
			answer := c.hub.Public.With("X-Admin-Key", enginetest.AdminKey).Get("/admin/tenants").Expect(200)
			assert.Equal(t, "true", answer.Header.Get("Deprecation"))
			assert.Empty(t, c.admin.Get("/admin/tenants").Header.Get("Deprecation"))
		},
		"actors": func(t *testing.T, c *tenant) {
			for sent, expected := range map[string]string{"": `[null,"unknown:"]`, "ana": `["ana","ana"]`} {
				created := c.With(auth.HeaderActor, sent).Post("/companies", obj{"name": "A"}).Expect(201)
				logged := c.get("/changes?entity_id=" + created.Text("id"))
				assert.Equal(t, expected, "["+created.JSON("created_by").Raw+","+logged.JSON("0.actor").Raw+"]")
			}
			assert.Contains(t, c.hub.Logs(), "X-Actor is not")

			strict := c.On(c.hub.Replica(enginetest.Env{"ACTOR_STRICT": "1"}))
			for _, sent := range []string{"", "ana"} {
				invalid(t, strict.With(auth.HeaderActor, sent).Post("/companies", obj{"name": "A"}), auth.HeaderActor)
			}
			strict.With(auth.HeaderActor, "").Get("/companies").Expect(200)
			strict.Post("/companies", obj{"name": "A"}).Expect(201)
		},
	})
}

func TestRevocationReachesEveryReplica(t *testing.T) {
	t.Parallel()
	c := newTenant(t, start(t, nil))
	replica, path := c.hub.Replica(nil), "/admin/tenants/"+c.slug
	everywhere := func(key string, status int) {
		t.Helper()
		c.hub.Tenant(c.slug, key).Get("/cards").Expect(status)
		c.hub.Clock.Advance(time.Second)
		replica.Tenant(c.slug, key).Get("/cards").Expect(status)
	}
	everywhere(c.key, 200)
	rotated := c.admin.With(idempotency.Header, "k").Post(path+"/rotate-key", nil).Expect(200).Text("apiKey")
	everywhere(c.key, 401)
	everywhere(rotated, 200)
	has(t, `{"status":"disabled","name":"Off"}`, c.admin.Patch(path, obj{"status": "disabled", "name": "Off"}).Expect(200).Body)
	everywhere(rotated, 401)
	c.admin.Patch(path, obj{"status": "active"}).Expect(200)
	everywhere(rotated, 200)
	c.hub.AssertHidden(c.key, rotated)
}

func TestRoutesWithoutATenant(t *testing.T) {
	scenarios(t, map[string]func(*testing.T, *tenant){
		"are deprecated and lenient": func(t *testing.T, c *tenant) {
			id := c.deal(nil)
			answer := c.old().Patch("/cards/"+id+"?x=1", obj{"title": "New", "surprise": 1, "stage_id": c.stage("ganado")}).Expect(200)
			has(t, `{"title":"New","phase":"entrada"}`, answer.Body)
			assert.Equal(t, "true", answer.Header.Get("Deprecation"))
			assert.Equal(t, `</`+c.slug+`/cards/`+id+`>; rel="successor-version"`, answer.Header.Get("Link"))
			assert.Empty(t, c.get("/cards").Header.Get("Deprecation"))
			c.hub.Public.Get("/cards").Refused(401, apierr.CodeUnauthorized)
			notFound(t, c.old().Get("/reports/forecast"))
			for _, path := range []string{"/kinds", "/pipelines", "/pipelines/templates", "/entries", "/users", "/companies", "/subscriptions", "/appointments/stats"} {
				c.old().Get(path).Expect(200)
			}
		},
		"keep their list sizes": func(t *testing.T, c *tenant) {
			c.importContacts(1100)
			card := c.deal(nil)
			c.hub.Exec(`INSERT INTO appointments (tenant_id, id, card_id, type, status, scheduled_at, created_at, updated_at)
				SELECT $1, gen_random_uuid(), $2, 'visita', 'programada', now(), now(), now() FROM generate_series(1, 1001)`, c.id, card)
			for path, rows := range map[string]int{
				"/contacts": 1101, "/contacts?limit=7": 7, "/changes": 200, "/changes?limit=1000": 1000, "/appointments": 500, "/appointments?limit=1000": 1000,
			} {
				assert.Len(t, c.old().Get(path).Expect(200).Rows(), rows, path)
			}
			assert.Empty(t, c.old().Get("/contacts").Header.Get(page.NextCursorHeader))
			assert.Len(t, c.old().OverMCP().Get("/contacts").Rows(), 1101)
			assert.Len(t, c.OverMCP().Get("/contacts").Rows(), 100)
			invalid(t, c.old().Get("/changes?limit=1001"), "limit")
			invalid(t, c.Get("/changes?limit=501"), "limit")
		},
	})
}
