package webhook

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"time"

	"code.dny.dev/ssrf"

	"github.com/nicetry/engines/pkg/sender"
)

const lookupTimeout = 5 * time.Second

var publicOnly = ssrf.New()

// ErrLookupFailed means that DNS did not answer, which says nothing about the URL.
var ErrLookupFailed = errors.New("has a host that could not be looked up just now")

// Guard keeps webhooks to public addresses, so that a tenant cannot make the hub call into its own network.
type Guard struct {
	Allowed []netip.Prefix // Exempt from the check.
	Lookup  func(ctx context.Context, network, host string) ([]netip.Addr, error)
	Connect sender.Dial
}

// NewGuard returns the guard of the real network.
func NewGuard(allowed []netip.Prefix) Guard {
	return Guard{Allowed: allowed, Lookup: net.DefaultResolver.LookupNetIP, Connect: new(net.Dialer).DialContext}
}

// CheckURL says why a webhook cannot have the URL. The error's text continues a field's name.
func (g Guard) CheckURL(ctx context.Context, text string) error {
	target, err := url.Parse(text)
	switch {
	case err != nil || target.Scheme != "https" || target.Hostname() == "":
		return errors.New("must be an absolute https URL")
	case target.User != nil:
		return errors.New("must not have a user or a password; put credentials in headers")
	}
	if port, err := strconv.ParseUint(target.Port(), 10, 16); target.Port() != "" && (err != nil || port == 0) {
		return errors.New("must have a port from 1 to 65535")
	}
	_, err = g.resolve(ctx, target.Hostname())
	return err
}

// Dial checks the host again, and connects to one of the very addresses that it checked.
func (g Guard) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	addresses, err := g.resolve(ctx, host)
	if err != nil {
		return nil, fmt.Errorf("the URL %w", err)
	}
	for _, checked := range addresses {
		// Each address gets its share of an attempt, so that a dead one leaves time for the next.
		turn, cancel := context.WithTimeout(ctx, max(sender.Timeout/time.Duration(len(addresses)), 2*time.Second))
		var conn net.Conn
		conn, err = g.Connect(turn, network, net.JoinHostPort(checked.String(), port))
		if cancel(); err == nil {
			return conn, nil
		}
	}
	return nil, err
}

// resolve fails unless the host has addresses and every one is allowed. Its errors name no address, which would
// tell a tenant about the hub's network.
func (g Guard) resolve(ctx context.Context, host string) ([]netip.Addr, error) {
	literal, err := netip.ParseAddr(host)
	addresses := []netip.Addr{literal}
	if err != nil {
		ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
		defer cancel()
		addresses, err = g.Lookup(ctx, "ip", host)
		if failure, ok := errors.AsType[*net.DNSError](err); ok && failure.Temporary() {
			return nil, ErrLookupFailed
		}
		if err != nil || len(addresses) == 0 {
			return nil, errors.New("must have a host that resolves")
		}
	}
	for i := range addresses {
		address := addresses[i].Unmap()
		exempt := slices.ContainsFunc(g.Allowed, func(allowed netip.Prefix) bool { return allowed.Contains(address) })
		if !exempt && publicOnly.SafeAddr(address) != nil {
			return nil, errors.New("must lead to a public address, not a loopback, private, link-local or reserved one")
		}
		addresses[i] = address
	}
	return addresses, nil
}
