package main

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nicetry/engines/pkg/enginetest"
)

// terminal is one run of the launcher, as its user sees it.
type terminal struct {
	t     *testing.T
	ctrlC func() error
	ended chan struct{}

	mu     sync.Mutex
	screen strings.Builder
}

func open(t *testing.T, dir string) *terminal {
	ctx, cancel := context.WithCancel(t.Context())
	term := &terminal{t: t, ended: make(chan struct{})}
	var err error
	go func() {
		defer close(term.ended)
		err = run(ctx, options{dir: dir}, term)
	}()
	term.ctrlC = func() error {
		cancel()
		<-term.ended
		return err
	}
	t.Cleanup(func() { assert.NoError(t, term.ctrlC()) })
	return term
}

func (term *terminal) Write(text []byte) (int, error) {
	term.mu.Lock()
	defer term.mu.Unlock()
	return term.screen.Write(text)
}

// await returns the groups of the pattern's first match on the screen.
func (term *terminal) await(pattern string) []string {
	term.t.Helper()
	var match []string
	enginetest.Eventually(term.t, pattern, func() bool {
		select {
		case <-term.ended:
			require.FailNow(term.t, "the launcher has ended")
		default:
		}
		term.mu.Lock()
		defer term.mu.Unlock()
		match = regexp.MustCompile(pattern).FindStringSubmatch(term.screen.String())
		return match != nil
	})
	return match[1:]
}

// paste sends the request of the curl line whose URL ends like that.
func (term *terminal) paste(urlEnd string) *enginetest.Response {
	term.t.Helper()
	line := term.await(`curl (http://127\.0\.0\.1:\S+` + urlEnd + `) (.*) -d '(.*)'\n`)
	client := enginetest.NewClient(term.t, line[0])
	for _, header := range regexp.MustCompile(`-H '(.*?): (.*?)'`).FindAllStringSubmatch(line[1], -1) {
		client = client.With(header[1], header[2])
	}
	return client.Post("", line[2])
}

func TestThePrintedLinesCauseDeliveriesAndASecondRunKeepsEverything(t *testing.T) {
	t.Setenv("DATABASE_URL", "real data, which must not be touched")
	dir := filepath.Join(t.TempDir(), ".dev")
	const keys = `Bus key +(\S+)\s+Hub key +(\S+)\s+Admin key +(\S+)`

	first := open(t, dir)
	id := first.paste("/events").Expect(202).Text("ids.0")
	first.await(`signature ok: hub.card.created card:42 by panel:me`)
	card := first.paste("/move").Expect(200).Text("id")
	first.await(`signature ok: hub.card.moved card:` + card + ` by panel:me`)
	firstKeys, databaseURL := first.await(keys), first.await(`Postgres +(\S+)`)[0]
	require.NoError(t, first.ctrlC())

	_, err := pgx.Connect(t.Context(), databaseURL)
	require.ErrorContains(t, err, "connection refused")
	saved, err := os.Stat(filepath.Join(dir, "secrets.json"))
	require.NoError(t, err)
	assert.EqualValues(t, 0o600, saved.Mode())

	second := open(t, dir)
	assert.Equal(t, firstKeys, second.await(keys))
	tenant := enginetest.NewClient(t, second.await(`Bus +(\S+)/docs`)[0]).With("X-Engine-Key", firstKeys[0])
	tenant.Get("/demo/events/" + id).Expect(200)
	hub := enginetest.NewClient(t, second.await(`Hub +(\S+)/docs`)[0]).With("X-Engine-Key", firstKeys[1])
	assert.Len(t, hub.Get("/demo/cards").Rows(), len(demoDeals))
	card = second.paste("/move").Expect(200).Text("id")
	second.await(`signature ok: hub.card.moved card:` + card)
}

func TestATakenPortSaysWhatToDo(t *testing.T) {
	t.Parallel()
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer taken.Close()
	dir := filepath.Join(t.TempDir(), ".dev")

	err = run(t.Context(), options{dir: dir, busPort: taken.Addr().(*net.TCPAddr).Port}, &strings.Builder{})
	require.ErrorContains(t, err, "make dev ARGS='-bus-port 9000'")
	assert.NoDirExists(t, dir)
}
