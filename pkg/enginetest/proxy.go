package enginetest

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nicetry/engines/pkg/enginetest/proxy"
)

// NewProxy forwards to the host of the URL until the test ends, so that the test can take that server away.
func NewProxy(t testing.TB, serverURL string) *proxy.Proxy {
	t.Helper()
	between, err := proxy.Start(serverURL, 0)
	require.NoError(t, err)
	t.Cleanup(between.Close)
	return between
}
