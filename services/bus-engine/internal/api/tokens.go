package api

import (
	"context"
	"net/http"

	"github.com/nicetry/engines/pkg/busclient"
	"github.com/nicetry/engines/pkg/engine"
	"github.com/nicetry/engines/services/bus-engine/internal/token"
)

func (a API) tokenRoutes(e *engine.Engine) {
	const tag = "Tokens"

	engine.Handle(e, engine.Route{
		ID: "resolve", Method: http.MethodPost, Path: "/{tenant}/resolve", IgnoreIdempotencyKey: true, Tag: tag,
		Doc: "Get another engine's URL and a five-minute token to call it with. It needs an engine's key and a grant.",
	}, func(ctx context.Context, in *struct{ Body token.Wish }) (busclient.Resolution, error) {
		return a.Tokens.Resolve(ctx, principal(ctx), in.Body)
	})

	engine.Handle(e, engine.Route{
		ID: "getJWKS", Method: http.MethodGet, Path: "/.well-known/jwks.json", Unlimited: true, Tag: tag,
		Doc: "Get the public keys that verify the bus's tokens.",
	}, func(ctx context.Context, _ *engine.None) (token.JWKS, error) {
		return a.Tokens.Published(ctx)
	})

	engine.Handle(e, engine.Route{
		ID: "listSigningKeys", Method: http.MethodGet, Path: "/admin/signing-keys", Tag: tag,
		Doc: "List the signing keys, newest first.",
	}, func(ctx context.Context, _ *engine.None) ([]token.SigningKey, error) {
		return a.Tokens.List(ctx)
	})

	engine.Handle(e, engine.Route{
		ID: "rotateSigningKey", Method: http.MethodPost, Path: "/admin/signing-keys/rotate", Tag: tag,
		Doc: "Have the next signing key take over. It does so at once, or when it has been in the JWKS for a minute; the old one stays there for a day.",
	}, func(ctx context.Context, in *struct{ Body token.Rotation }) ([]token.SigningKey, error) {
		return a.Tokens.Rotate(ctx, in.Body)
	})
}
