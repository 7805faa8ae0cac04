package busclient

import (
	"errors"
	"net/url"
	"strconv"
	"strings"
)

// BaseURL is where an engine lives: a URL that routes can be added to.
type BaseURL string

// UnmarshalText drops outer spaces and a final slash.
func (u *BaseURL) UnmarshalText(given []byte) error {
	text := strings.TrimSpace(string(given))
	parsed, err := url.Parse(text)
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Hostname() == "" {
		return errors.New("must be an absolute http or https URL, such as https://engine.example.com")
	}
	if _, err := strconv.ParseUint(parsed.Port(), 10, 16); err != nil && parsed.Port() != "" {
		return errors.New("must have a port of at most 65535")
	}
	if parsed.User != nil || strings.ContainsAny(text, "?#") {
		return errors.New("must have no credentials, query or fragment")
	}
	*u = BaseURL(strings.TrimRight(parsed.String(), "/"))
	return nil
}
