package token

import (
	"crypto/ecdsa"
	"crypto/rand"
	"errors"
	"time"

	"github.com/lestrrat-go/jwx/v2/jwa"
	"github.com/lestrrat-go/jwx/v2/jwk"
	"github.com/lestrrat-go/jwx/v2/jws"
	"github.com/lestrrat-go/jwx/v2/jwt"

	"github.com/nicetry/engines/pkg/busclient"
	"github.com/nicetry/engines/pkg/wire"
)

// This is the only file of the bus that uses jwx, whose version 2 is no longer maintained.

type claims struct {
	caller, target, tenant string
	scopes                 []string
	issuedAt, expiresAt    time.Time
}

func sign(key *signingKey, c claims) (string, error) {
	token, err := jwt.NewBuilder().
		Issuer(busclient.Issuer).Subject(c.caller).Audience([]string{c.target}).JwtID(rand.Text()).
		IssuedAt(c.issuedAt).Expiration(c.expiresAt).
		Claim("tenant", c.tenant).Claim("scopes", c.scopes).
		Build()
	if err != nil {
		return "", err
	}
	token.Options().Enable(jwt.FlattenAudience)
	header := jws.NewHeaders()
	if err := header.Set(jws.KeyIDKey, key.Kid); err != nil {
		return "", err
	}
	signed, err := jwt.Sign(token, jwt.WithKey(jwa.ES256, key.private, jws.WithProtectedHeaders(header)))
	return string(signed), err
}

// JWK is a public key. It has no field in which a private one could be published.
type JWK struct {
	KeyType   string `json:"kty"`
	Curve     string `json:"crv"`
	X         string `json:"x"`
	Y         string `json:"y"`
	KeyID     string `json:"kid"`
	Algorithm string `json:"alg"`
	Use       string `json:"use"`
}

func publicJWK(kid string, public *ecdsa.PublicKey) (published JWK, err error) {
	key, err := jwk.FromRaw(public)
	if err != nil {
		return published, err
	}
	text, err := wire.Marshal(key)
	published = JWK{KeyID: kid, Algorithm: jwa.ES256.String(), Use: jwk.ForSignature.String()}
	err = errors.Join(err, wire.Unmarshal(text, &published))
	return published, err
}
