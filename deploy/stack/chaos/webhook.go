package chaos

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"

	"github.com/nicetry/engines/pkg/event"
)

// webhook takes the hub's own deliveries of every card's events.
var webhook = subscriber{"webhook", 0.1}

// serveWebhook starts the webhook behind a link. It returns the variables with which a hub may call it.
func (r *run) serveWebhook(ctx context.Context) (hubEnv []string, _ error) {
	routes := http.NewServeMux()
	for _, t := range r.tenants {
		routes.HandleFunc("POST /"+t.slug, func(w http.ResponseWriter, request *http.Request) {
			var notice struct{ EventID string }
			body, err := io.ReadAll(request.Body)
			switch {
			case err != nil || json.Unmarshal(body, &notice) != nil:
				w.WriteHeader(http.StatusBadRequest)
			case request.Header.Get("X-Signature-256") != "sha256="+event.HMAC(t.webhook.Secret, body):
				r.badSignatures.Add(1)
				w.WriteHeader(http.StatusUnauthorized)
			case webhook.handle(request.Context(), t, event.Envelope{ID: notice.EventID}, r.stormy.Load()) != nil:
				w.WriteHeader(http.StatusServiceUnavailable)
			}
		})
	}
	server := httptest.NewUnstartedServer(routes)
	server.Config.ErrorLog = slog.NewLogLogger(r.log.Handler(), slog.LevelInfo) // Faults break handshakes.
	server.StartTLS()
	context.AfterFunc(ctx, server.Close)
	l, err := r.link("hubs>"+webhook.name, server.URL)
	if err != nil {
		return nil, err
	}
	r.webhookURL = l.URL
	roots := filepath.Join(r.Dir, "webhook.pem")
	return []string{"SSL_CERT_FILE=" + roots, "WEBHOOK_ALLOW_CIDRS=127.0.0.1"},
		os.WriteFile(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600)
}
