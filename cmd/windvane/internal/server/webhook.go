package server

import (
	"net/http"

	"github.com/windvane-dev/windvane/gitsource/forge"
)

const (
	// webhookLimit is the most that GitHub sends.
	webhookLimit = 25 << 20
	// A payload is read before its sender is known, so it takes no room from the API.
	webhookRoom = 2 * webhookLimit
)

// webhook takes a payload as no more than a hint to fetch.
func (s server) webhook(w http.ResponseWriter, r *http.Request) {
	if s.WebhookSecret == "" {
		s.Metrics.CountWebhook("unauthorized")
		refuse(w, http.StatusUnauthorized, "the daemon has no webhook secret. Start it with WINDVANE_WEBHOOK_SECRET")
		return
	}
	switch body, err := s.webhooks.read(r, webhookLimit); {
	case err != nil:
		s.Metrics.CountWebhook("unreadable")
		refuseBody(w, err, "The next poll finds the change")
	case !forge.VerifyWebhook(r.Header, body, s.WebhookSecret):
		s.Metrics.CountWebhook("unauthorized")
		refuse(w, http.StatusUnauthorized, "the signature is missing or wrong. Give the webhook the daemon's WINDVANE_WEBHOOK_SECRET")
	default:
		s.Metrics.CountWebhook("accepted")
		s.reconciler.Hint()
		w.WriteHeader(http.StatusAccepted)
	}
}
