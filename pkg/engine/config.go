package engine

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/netip"
	"reflect"
	"strings"

	"github.com/caarlos0/env/v11"

	"github.com/nicetry/engines/pkg/secret"
	"github.com/nicetry/engines/pkg/worker"
)

// Config is the settings that every engine has. An engine embeds it in its own.
type Config struct {
	DatabaseURL    string          `env:"DATABASE_URL,notEmpty" doc:"Postgres 15 or later. In it, pool_max_conns (16) sizes the pool, and connect_timeout (1.5 s) is how long a silence counts as an outage."`
	AdminKeys      AdminKeys       `env:"ADMIN_API_KEY,notEmpty" doc:"At least 24 characters. A comma-separated list allows rotation."`
	Keyring        secret.Keyring  `env:"ENCRYPTION_KEY,notEmpty" doc:"32 bytes in base64. In a comma-separated list the first seals and all open."`
	Host           string          `env:"HOST" doc:"The address to listen on. Empty is every interface."`
	Port           uint16          `env:"PORT" doc:"The port to listen on."`
	RateLimitKey   uint32          `env:"RATE_LIMIT_KEY" doc:"Requests a minute for each key, in each process. 0 is off."`
	RateLimitIP    uint32          `env:"RATE_LIMIT_IP" envDefault:"120" doc:"The same for each address without a valid key."`
	RateLimitAdmin uint32          `env:"RATE_LIMIT_ADMIN" doc:"The same for each address on the admin routes."`
	TrustedProxies CIDRs           `env:"TRUSTED_PROXIES" doc:"Comma-separated CIDRs whose X-Forwarded-For counts."`
	RetrySchedule  worker.Schedule `env:"RETRY_SCHEDULE" envDefault:"10s,1m,5m,30m,2h" doc:"The waits between delivery attempts."`
	LogLevel       slog.Level      `env:"LOG_LEVEL" envDefault:"info" doc:"debug, info, warn or error. Requests are logged at info."`
}

// Common gives the shared settings of any configuration that embeds them.
func (c Config) Common() Config { return c }

// Settings is an engine's whole configuration: a struct that embeds Config and has `env` and `doc` tags.
type Settings interface {
	Common() Config
	// Defaults has the engine's own values for PORT, RATE_LIMIT_KEY and RATE_LIMIT_ADMIN.
	Defaults() map[string]string
}

// ParseConfig reads an engine's settings from environment variables. An empty variable counts as unset. The error
// names every variable at fault.
func ParseConfig[S Settings](variables map[string]string) (S, error) {
	var settings S
	environment := maps.Clone(settings.Defaults())
	for name, value := range variables {
		if value = strings.TrimSpace(value); value != "" {
			environment[name] = value
		}
	}
	err := env.ParseWithOptions(&settings, env.Options{Environment: environment})
	all, ok := errors.AsType[env.AggregateError](err)
	if !ok {
		return settings, err
	}
	for i, err := range all.Errors {
		if bad, ok := errors.AsType[env.ParseError](err); ok {
			field, _ := reflect.TypeFor[S]().FieldByName(bad.Name)
			all.Errors[i] = fmt.Errorf("%s: %w\n  %s", variableOf(field), bad.Err, field.Tag.Get("doc"))
		}
	}
	return settings, errors.Join(all.Errors...)
}

func variableOf(field reflect.StructField) string {
	name, _, _ := strings.Cut(field.Tag.Get("env"), ",")
	return name
}

func describeSettings[S Settings](out io.Writer) {
	var settings S
	for _, field := range reflect.VisibleFields(reflect.TypeFor[S]()) {
		name := variableOf(field)
		if name == "" {
			continue
		}
		note := ""
		if value := field.Tag.Get("envDefault") + settings.Defaults()[name]; value != "" {
			note = " (default " + value + ")"
		} else if strings.Contains(field.Tag.Get("env"), "notEmpty") {
			note = " (required)"
		}
		fmt.Fprintf(out, "  %s%s\n      %s\n", name, note, field.Tag.Get("doc"))
	}
}

// AdminKeys is the hashes of the admin's keys.
type AdminKeys []secret.Hash

// UnmarshalText reads a comma-separated list. Its error never quotes a key.
func (k *AdminKeys) UnmarshalText(text []byte) error {
	const shortest = 24
	for key := range strings.SplitSeq(string(text), ",") {
		if key = strings.TrimSpace(key); len(key) < shortest {
			return fmt.Errorf("each key must have at least %d characters (openssl rand -hex 24)", shortest)
		}
		*k = append(*k, secret.HashOf(key))
	}
	return nil
}

// CIDRs is a list of address ranges.
type CIDRs []netip.Prefix

// UnmarshalText reads a comma-separated list, in which a bare address is a range of one.
func (c *CIDRs) UnmarshalText(text []byte) error {
	for item := range strings.SplitSeq(string(text), ",") {
		item = strings.TrimSpace(item)
		if address, err := netip.ParseAddr(item); err == nil {
			item = fmt.Sprintf("%s/%d", address, address.BitLen())
		}
		prefix, err := netip.ParsePrefix(item)
		if err != nil {
			return fmt.Errorf("%q is not a range such as 10.0.0.0/8", item)
		}
		*c = append(*c, prefix.Masked())
	}
	return nil
}
