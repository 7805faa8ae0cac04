package traffic

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nicetry/engines/pkg/event"
)

// deliver plays a server that accepted three events of one subject and delivers those numbered.
func deliver(t *testing.T, secret string, numbers ...int) *Stream {
	t.Helper()
	consumer, err := Listen()
	require.NoError(t, err)
	t.Cleanup(consumer.Close)
	consumer.SetSecret("acme", "right")
	stream := consumer.Expect(NewStream(Shape{Describe: OneSubject}))
	stream.accepted.Store(3)
	for _, n := range numbers {
		body := stream.appendEvent(nil, Slot{N: n, Publishers: 1}, 0)
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, consumer.URL+"/acme/inbound", bytes.NewReader(body))
		require.NoError(t, err)
		request.Header.Set(event.HeaderSignature, event.Sign(body, time.Now(), secret))
		response, err := http.DefaultClient.Do(request)
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		require.Equal(t, http.StatusNoContent, response.StatusCode)
	}
	return stream
}

func TestRepeatsAreNotDisorder(t *testing.T) {
	t.Parallel()
	tally, err := deliver(t, "right", 0, 1, 0, 2, 1).WaitInOrder(t.Context())
	require.NoError(t, err)
	assert.Equal(t, 3, tally.Received)
	assert.Equal(t, 2, tally.Repeats)
}

func TestASwapIsCaught(t *testing.T) {
	t.Parallel()
	_, err := deliver(t, "right", 0, 2, 1).WaitInOrder(t.Context())
	assert.ErrorContains(t, err, "1 events arrived after a later one")
}

func TestAWrongSignatureIsCaught(t *testing.T) {
	t.Parallel()
	_, err := deliver(t, "wrong", 0, 1, 2).Wait(t.Context())
	assert.ErrorContains(t, err, "wrong signature")
}

func TestARepeatDoesNotHideALoss(t *testing.T) {
	t.Parallel()
	stream := deliver(t, "right", 0, 2, 2)
	gaveUp, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := stream.Wait(gaveUp)
	require.Error(t, err)
	assert.Equal(t, 1, stream.firstMissing())
}

func TestAnEventIsAnEnvelopeOfAbout300Bytes(t *testing.T) {
	t.Parallel()
	stream := NewStream(Shape{Describe: OneSubject})
	body := stream.appendEvent(nil, Slot{N: 12345, Publishers: 1}, time.Second)
	var envelope event.Envelope
	require.NoError(t, json.Unmarshal(body, &envelope))
	assert.Equal(t, stream.Subject(0), envelope.Subject)
	assert.InDelta(t, 300, len(body), 20)
}
