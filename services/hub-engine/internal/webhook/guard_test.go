package webhook_test

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/nicetry/engines/services/hub-engine/internal/webhook"
)

var errFake = errors.New("the fake network connects to nothing")

// fakeNetwork resolves every name to the addresses, and only notes where it was asked to connect.
func fakeNetwork(addresses ...string) (guard webhook.Guard, dialled *[]string) {
	dialled = new([]string)
	return webhook.Guard{
		Lookup: func(context.Context, string, string) (resolved []netip.Addr, _ error) {
			for _, address := range addresses {
				resolved = append(resolved, netip.MustParseAddr(address))
			}
			return resolved, nil
		},
		Connect: func(_ context.Context, _, address string) (net.Conn, error) {
			*dialled = append(*dialled, address)
			return nil, errFake
		},
	}, dialled
}

const public = "93.184.215.14"

func TestOnlyPublicAddressesPass(t *testing.T) {
	t.Parallel()
	for _, address := range []string{
		"127.0.0.1", "0.0.0.0", "10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.1.1", "100.64.0.1", "224.0.0.1", "255.255.255.255",
		"::1", "::", "fe80::1", "fd00::1", "::ffff:127.0.0.1", "::ffff:10.0.0.1", "64:ff9b::a00:1", "2002:a00:1::",
	} {
		guard, dialled := fakeNetwork(public, address)
		for _, host := range []string{"hook.test:443", net.JoinHostPort(address, "8443")} {
			assert.ErrorContains(t, guard.CheckURL(t.Context(), "https://"+host), "public", address)
			_, err := guard.Dial(t.Context(), "tcp", host)
			assert.ErrorContains(t, err, "public", address)
		}
		assert.Empty(t, *dialled, address)
	}
}

func TestTheDialIsPinnedToWhatWasChecked(t *testing.T) {
	t.Parallel()
	guard, dialled := fakeNetwork("::ffff:"+public, "10.1.2.3")
	guard.Allowed = []netip.Prefix{netip.MustParsePrefix("10.1.0.0/16")}
	assert.NoError(t, guard.CheckURL(t.Context(), "https://hook.test:8443/a"))
	_, err := guard.Dial(t.Context(), "tcp", "hook.test:8443")
	assert.ErrorIs(t, err, errFake)
	assert.Equal(t, []string{public + ":8443", "10.1.2.3:8443"}, *dialled)
}

func TestTheGuardFailsClosed(t *testing.T) {
	t.Parallel()
	guard, _ := fakeNetwork()
	assert.ErrorContains(t, guard.CheckURL(t.Context(), "https://hook.test"), "resolves")
	guard.Lookup = func(context.Context, string, string) ([]netip.Addr, error) {
		return nil, &net.DNSError{IsTimeout: true}
	}
	assert.ErrorIs(t, guard.CheckURL(t.Context(), "https://hook.test"), webhook.ErrLookupFailed)
	guard, _ = fakeNetwork(public)
	assert.ErrorContains(t, guard.CheckURL(t.Context(), "https://hook.test:70000"), "port")
}
