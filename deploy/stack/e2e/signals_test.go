package e2e

import (
	"math/rand/v2"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/nicetry/engines/deploy/stack/launch"
	"github.com/nicetry/engines/deploy/stack/rest"
	"github.com/nicetry/engines/deploy/stack/traffic"
	"github.com/nicetry/engines/pkg/enginetest"
)

// loadedBus is the binary under publishers that, like an outbox, repeat a request until it gets its 202.
type loadedBus struct {
	*launch.Engine

	t          *testing.T
	db         *pgx.Conn
	tenant     rest.Client
	streams    []*traffic.Stream
	publishing errgroup.Group
}

func startLoadedBus(t *testing.T) *loadedBus {
	databaseURL := enginetest.Database(t)
	b := &loadedBus{t: t, Engine: start(t, "bus-engine", databaseURL)}
	var err error
	b.db, err = pgx.Connect(t.Context(), databaseURL)
	require.NoError(t, err)
	t.Cleanup(func() { _ = b.db.Close(t.Context()) })

	issued, err := b.Admin.Provision(t.Context(), "acme", rest.Plan{})
	require.NoError(t, err)
	b.tenant = rest.Tenant(b.URL, "acme", issued.TenantKey)
	consumer, err := traffic.Listen()
	require.NoError(t, err)
	t.Cleanup(consumer.Close)
	require.NoError(t, consumer.Subscribe(t.Context(), b.Admin, "acme", "agents", "*"))

	for _, shape := range []traffic.Shape{
		{Publishers: 8, Batch: 1, Retry: true},
		{Publishers: 1, Batch: 10, Retry: true},
		{Publishers: 2, Batch: 1, Retry: true, Describe: traffic.OneSubject},
	} {
		stream := consumer.Expect(traffic.NewStream(shape))
		b.streams = append(b.streams, stream)
		b.publishing.Go(func() error { return stream.Publish(t.Context(), b.tenant) })
	}
	return b
}

// awaitDeliveries returns in the middle of the work, once every stream has moved on by about that many events.
func (b *loadedBus) awaitDeliveries(events int) {
	b.t.Helper()
	var goals []int
	for _, stream := range b.streams {
		goals = append(goals, stream.Tally().Received+events)
	}
	for i, stream := range b.streams {
		_, err := stream.WaitFor(b.t.Context(), goals[i])
		require.NoError(b.t, err)
	}
}

// finish ends the load and checks that each accepted event arrived in order, and that the bus
// knows it. It returns how many arrived more than once.
func (b *loadedBus) finish() (repeats int) {
	b.t.Helper()
	for _, stream := range b.streams {
		stream.Stop()
	}
	require.NoError(b.t, b.publishing.Wait())
	accepted := 0
	for _, stream := range b.streams {
		tally, err := stream.WaitInOrder(b.t.Context())
		require.NoError(b.t, err)
		accepted += stream.Accepted()
		assert.Equal(b.t, stream.Accepted(), tally.Received)
	}

	var summary struct{ Pending, Retrying, Delivering, Delivered, Dead int }
	enginetest.Eventually(b.t, "no delivery is unfinished", func() bool {
		require.NoError(b.t, b.tenant.Get(b.t.Context(), "/deliveries/summary", &summary))
		return summary.Pending+summary.Retrying+summary.Delivering == 0
	})
	assert.Equal(b.t, accepted, summary.Delivered, "a request that was sent twice is stored once")
	assert.Zero(b.t, summary.Dead)
	for _, stream := range b.streams {
		repeats += stream.Tally().Repeats
	}
	b.t.Logf("%d events, %d repeats", accepted, repeats)
	return repeats
}

func TestEvery202ArrivesInOrderThroughRepeatedSIGKILL(t *testing.T) {
	t.Parallel()
	b := startLoadedBus(t)
	random := rand.New(rand.NewPCG(1, 2))
	for range 10 {
		b.awaitDeliveries(1 + random.IntN(150))
		b.Kill()
		// This stands for the ten seconds after which the dead process's lease would run out.
		_, err := b.db.Exec(t.Context(), "UPDATE bus.leases SET expires_at = now()")
		require.NoError(t, err)
		require.NoError(t, b.Restart(t.Context()))
	}
	b.finish()
}

func TestSIGTERMUnderLoadExitsZeroAndRecordsItsWork(t *testing.T) {
	t.Parallel()
	b := startLoadedBus(t)
	for range 4 {
		b.awaitDeliveries(100)
		require.NoError(t, b.Close(), "the exit status")
		require.NoError(t, b.Restart(t.Context()))
	}
	assert.Zero(t, b.finish(), "an outcome that was recorded is not delivered again")
}
