package busclient_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/nicetry/engines/pkg/event"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// answering is a server that gives every request the same answer.
func answering(status int, body string) *httptest.Server {
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "7")
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}))
}

// stoppedClock moves only when it is told to.
type stoppedClock struct{ elapsed atomic.Int64 }

var clockStart = time.Now().Truncate(time.Second)

func (c *stoppedClock) Now() time.Time           { return clockStart.Add(time.Duration(c.elapsed.Load())) }
func (c *stoppedClock) Advance(by time.Duration) { c.elapsed.Add(int64(by)) }

// signingKey makes tokens as the bus does, with a JWT library other than the verifier's.
type signingKey struct {
	id      string
	private *ecdsa.PrivateKey
}

func newSigningKey() signingKey {
	return signingKey{rand.Text(), must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))}
}

func usualClaims(at time.Time) jwt.MapClaims {
	return jwt.MapClaims{
		"iss": "bus", "sub": "agents", "aud": "hub", "tenant": "acme", "scopes": []string{"cards:read"},
		"jti": rand.Text(), "iat": at.Unix(), "exp": at.Add(5 * time.Minute).Unix(),
	}
}

func (k signingKey) sign(claims jwt.MapClaims) string {
	token := jwt.NewWithClaims(jwt.SigningMethodES256, claims)
	token.Header["kid"] = k.id
	return must(token.SignedString(k.private))
}

func jwks(keys ...signingKey) string {
	var entries []string
	for _, key := range keys {
		point, encode := must(key.private.PublicKey.Bytes()), base64.RawURLEncoding.EncodeToString
		entries = append(entries, fmt.Sprintf(`{"kty":"EC","crv":"P-256","alg":"ES256","use":"sig","kid":%q,"x":%q,"y":%q}`,
			key.id, encode(point[1:33]), encode(point[33:])))
	}
	return `{"keys":[` + strings.Join(entries, ",") + `]}`
}

// deliver posts a body to a handler as the bus would have at that time.
func deliver(to http.Handler, path, body, secret string, at time.Time) *httptest.ResponseRecorder {
	request := httptest.NewRequest(http.MethodPost, path, strings.NewReader(body))
	request.Header.Set(event.HeaderSignature, event.Sign([]byte(body), at, secret))
	answer := httptest.NewRecorder()
	to.ServeHTTP(answer, request)
	return answer
}
