package busclient

// This is the only file of the package that knows jwx.

import (
	"crypto/ecdsa"
	"errors"
	"time"

	"github.com/lestrrat-go/jwx/v2/jwa"
	"github.com/lestrrat-go/jwx/v2/jwk"
	"github.com/lestrrat-go/jwx/v2/jws"
	"github.com/lestrrat-go/jwx/v2/jwt"
)

const (
	// Issuer is the iss of every token.
	Issuer         = "bus"
	maxTokenLength = 64 << 10
)

// publicKeys are the bus's keys, by their id.
type publicKeys map[string]*ecdsa.PublicKey

// parseKeys returns the elliptic-curve keys of a JWKS, and none if it is something else.
func parseKeys(jwks []byte) publicKeys {
	set, err := jwk.Parse(jwks, jwk.WithIgnoreParseError(true))
	if err != nil {
		return nil
	}
	keys := publicKeys{}
	for i := range set.Len() {
		key, _ := set.Key(i)
		var public ecdsa.PublicKey
		if _, elliptic := key.(jwk.ECDSAPublicKey); elliptic && key.Raw(&public) == nil {
			keys[key.KeyID()] = &public
		}
	}
	return keys
}

// keyIDOf reads the header of a token that is not yet verified.
func keyIDOf(token string) (string, error) {
	if len(token) > maxTokenLength {
		return "", errors.New("it is too long")
	}
	message, err := jws.Parse([]byte(token), jws.WithCompact())
	if err != nil {
		return "", errors.New("it is not a JWT")
	}
	header := message.Signatures()[0].ProtectedHeaders()
	if header.Algorithm() != jwa.ES256 || header.KeyID() == "" {
		return "", errors.New("it must be signed with ES256 and name its key")
	}
	return header.KeyID(), nil
}

func (keys publicKeys) verify(token, keyID, audience string, at time.Time) (grant, error) {
	key := keys[keyID]
	if key == nil {
		return grant{}, errors.New("its key is not one of the bus's")
	}
	parsed, err := jwt.ParseString(token,
		jwt.WithKey(jwa.ES256, key),
		jwt.WithIssuer(Issuer),
		jwt.WithAudience(audience),
		jwt.WithRequiredClaim(jwt.ExpirationKey),
		jwt.WithClock(jwt.ClockFunc(func() time.Time { return at })),
		jwt.WithAcceptableSkew(clockSkew),
		jwt.WithTypedClaim("tenant", ""),
		jwt.WithTypedClaim("scopes", []string{}),
	)
	if err != nil {
		return grant{}, err
	}
	tenant, _ := parsed.PrivateClaims()["tenant"].(string)
	scopes, _ := parsed.PrivateClaims()["scopes"].([]string)
	if tenant == "" || parsed.Subject() == "" {
		return grant{}, errors.New("it must name a tenant and a caller")
	}
	return grant{Claims{Engine: parsed.Subject(), Tenant: tenant, Scopes: scopes}, parsed.Expiration()}, nil
}
