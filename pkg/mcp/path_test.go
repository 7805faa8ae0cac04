package mcp_test

import (
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nicetry/engines/pkg/mcp"
)

func FuzzResolvePath(f *testing.F) {
	for _, seed := range []string{"/events", "events/?a=1", "/../admin", "/%2e%2e/other", "//host/a", "/a/%2F../../b", "/./mcp", "http://a/b", "/%"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, given string) {
		target, err := mcp.ResolvePath("/acme", given)
		if err != nil {
			return
		}
		require.Empty(t, target.Host+target.Scheme+target.RawPath)
		require.True(t, strings.HasPrefix(path.Clean(target.Path)+"/", "/acme/"), target.Path)
		require.NotEqual(t, "/acme/mcp", path.Clean(target.Path))
	})
}
