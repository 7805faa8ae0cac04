package bench

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/nicetry/engines/deploy/stack/rest"
	"github.com/nicetry/engines/deploy/stack/traffic"
)

const contactsPerImport = 500

var (
	firstNames     = []string{"María", "Juan", "Sofía", "Martín", "Lucía", "Nicolás", "Valentina", "Joaquín", "Inés", "Ramón", "Begoña"}
	lastNames      = []string{"González", "Rodríguez", "Gómez", "Fernández", "López", "Díaz", "Pérez", "Sosa", "Ibáñez", "Etcheverry"}
	neighbourhoods = []string{"Palermo", "Belgrano", "Caballito", "Recoleta", "Núñez", "Almagro", "Colegiales", "Boedo", "Agronomía"}
	properties     = []string{"Departamento", "Casa", "PH", "Oficina", "Local", "Cochera"}
	sources        = []string{"whatsapp", "instagram", "web", "referido", "manual"}
	temperatures   = []string{"frio", "tibio", "caliente"}
	tags           = []string{"alquiler", "venta", "inversor", "urgente", "permuta"}
)

// skewed picks the first values much more often than the last.
func skewed[T any](random *rand.Rand, values []T) T {
	return values[int(math.Pow(float64(len(values)+1), random.Float64()))-1]
}

// agency is a real-estate agency's tenant on the hub, filled through the API.
type agency struct {
	slug, key string
	pipeline  rest.Pipeline
	owners    []string
	contacts  []string
	cards     []string
}

func (a *agency) on(hubURL string) rest.Client {
	client := rest.Tenant(hubURL, a.slug, a.key)
	client.Actor = "panel:ana@example.com"
	return client
}

func newAgency(ctx context.Context, hub *server, slug string, contacts, cards int) (a *agency, err error) {
	a = &agency{slug: slug, cards: make([]string, cards)}
	if a.key, err = hub.Admin.CreateHubTenant(ctx, slug, "inmobiliaria"); err != nil {
		return nil, err
	}
	hub.tenant = a.on(hub.URL)
	var pipelines []rest.Pipeline
	if err := hub.tenant.Get(ctx, "/pipelines", &pipelines); err != nil {
		return nil, err
	}
	a.pipeline = pipelines[0]
	customFields := json.RawMessage(`{"field_schema":[
		{"key":"barrio","label":"Barrio","type":"text"}, {"key":"ambientes","label":"Ambientes","type":"number"}]}`)
	if err := hub.tenant.Do(ctx, http.MethodPatch, "/kinds/deal", customFields, nil); err != nil {
		return nil, err
	}
	for _, name := range firstNames {
		owner, err := hub.tenant.Create(ctx, "/users", map[string]string{"name": name})
		if err != nil {
			return nil, err
		}
		a.owners = append(a.owners, owner)
	}
	if a.contacts, err = importContacts(ctx, hub.tenant, 0, contacts); err != nil {
		return nil, err
	}
	_, err = hammer(ctx, hub.tenant, times(cards), func(conn *traffic.Conn, n int) error {
		answer, err := conn.Do(http.MethodPost, "/cards", a.newCard(n), http.StatusCreated)
		if err != nil {
			return err
		}
		return json.Unmarshal(answer, &struct{ ID *string }{&a.cards[n]})
	})
	return a, err
}

// importContacts sends the contacts numbered [first, end), a call at a time, and returns the ids of those created.
func importContacts(ctx context.Context, tenant rest.Client, first, end int) (created []string, _ error) {
	type contact struct {
		Name  string `json:"name"`
		Phone string `json:"phone"`
		Email string `json:"email"`
	}
	for ; first < end; first += contactsPerImport {
		var items []contact
		for n := first; n < min(first+contactsPerImport, end); n++ {
			random := rand.New(rand.NewPCG(uint64(n), 2))
			items = append(items, contact{
				Name:  skewed(random, firstNames) + " " + skewed(random, lastNames),
				Phone: fmt.Sprintf("011 15 4%03d-%04d", n/10_000, n%10_000),
				Email: fmt.Sprintf("cliente%d@example.com", n),
			})
		}
		var report struct {
			Results []struct{ Status, ID, Error string }
		}
		if err := tenant.Do(ctx, http.MethodPost, "/contacts/bulk", map[string][]contact{"items": items}, &report); err != nil {
			return nil, err
		}
		for _, result := range report.Results {
			if result.Error != "" {
				return nil, fmt.Errorf("import a contact: %s", result.Error)
			}
			if result.Status == "created" {
				created = append(created, result.ID)
			}
		}
	}
	return created, nil
}

// newCard is the body that creates a deal as a panel would fill it in.
func (a *agency) newCard(n int) []byte {
	random := rand.New(rand.NewPCG(uint64(n), 3))
	neighbourhood, rooms := skewed(random, neighbourhoods), skewed(random, []int{2, 3, 1, 4, 5, 6})
	return fmt.Appendf(nil, `{"pipeline_id":"%s","title":"%s de %d ambientes en %s, ref. %d","contact_id":"%s","owner_id":"%s",`+
		`"amount":%d.5,"currency":"%s","source":"%s","temperature":"%s","tags":["%s"],"expected_close_date":"%s",`+
		`"fields":{"barrio":"%[4]s","ambientes":%[3]d}}`,
		a.pipeline.ID, skewed(random, properties), rooms, neighbourhood, n,
		a.contacts[random.IntN(len(a.contacts))], skewed(random, a.owners),
		40_000+random.IntN(400_000), skewed(random, []string{"USD", "ARS"}), skewed(random, sources),
		skewed(random, temperatures), skewed(random, tags),
		time.Now().AddDate(0, 0, random.IntN(400)-60).Format(time.DateOnly))
}

func (a *agency) get(conn *traffic.Conn, _ int) error {
	_, err := conn.Do(http.MethodGet, "/cards/"+a.cards[rand.IntN(len(a.cards))], nil, http.StatusOK)
	return err
}

func (a *agency) list(conn *traffic.Conn, _ int) error {
	_, err := conn.Do(http.MethodGet, "/cards?limit=100", nil, http.StatusOK)
	return err
}

func (a *agency) create(conn *traffic.Conn, n int) error {
	_, err := conn.Do(http.MethodPost, "/cards", a.newCard(len(a.cards)+n), http.StatusCreated)
	return err
}

// move takes a card to the stage at that position.
func (a *agency) move(conn *traffic.Conn, card, stage int) error {
	body := []byte(`{"stage_id":"` + a.pipeline.Stages[stage].ID + `"}`)
	_, err := conn.Do(http.MethodPost, "/cards/"+a.cards[card]+"/move", body, http.StatusOK)
	return err
}

// advance takes half of the cards to the second stage, a quarter to the third, and so on.
func (a *agency) advance(conn *traffic.Conn, card int) (err error) {
	for stage := 1; stage < len(a.pipeline.Stages) && card%(1<<stage) == 0 && err == nil; stage++ {
		err = a.move(conn, card, stage)
	}
	return err
}
