package server

import (
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/windvane-dev/windvane/gitsource/forge"
)

const (
	// webhookLimit is the most that GitHub sends.
	webhookLimit = 25 << 20
	// A body is read before its sender is known, so a large one has to take turns.
	smallWebhook, largeWebhooks = 256 << 10, 4
	webhookTimeout              = 10 * time.Second
)

// webhook takes a payload as no more than a hint to fetch.
func (s server) webhook(w http.ResponseWriter, r *http.Request) {
	if s.WebhookSecret == "" {
		s.Metrics.CountWebhook("unauthorized")
		refuse(w, http.StatusUnauthorized, "the daemon has no webhook secret. Start it with WINDVANE_WEBHOOK_SECRET")
		return
	}
	body, err := s.readWebhook(w, r)
	switch {
	case errors.As(err, new(*http.MaxBytesError)):
		s.Metrics.CountWebhook("unreadable")
		refuse(w, http.StatusRequestEntityTooLarge, "the payload is over 25 MiB. The next poll finds the change")
	case err != nil:
		s.Metrics.CountWebhook("unreadable")
		refuse(w, http.StatusBadRequest, "read the payload: "+err.Error())
	case !forge.VerifyWebhook(r.Header, body, s.WebhookSecret):
		s.Metrics.CountWebhook("unauthorized")
		refuse(w, http.StatusUnauthorized, "the signature is missing or wrong. Give the webhook the daemon's WINDVANE_WEBHOOK_SECRET")
	default:
		s.Metrics.CountWebhook("accepted")
		s.reconciler.Hint()
		w.WriteHeader(http.StatusAccepted)
	}
}

func (s server) readWebhook(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	if r.ContentLength > webhookLimit {
		return nil, &http.MaxBytesError{Limit: webhookLimit}
	}
	if err := http.NewResponseController(w).SetReadDeadline(time.Now().Add(webhookTimeout)); err != nil {
		return nil, err
	}
	if r.ContentLength < 0 || r.ContentLength > smallWebhook {
		select {
		case s.largeWebhooks <- struct{}{}:
			defer func() { <-s.largeWebhooks }()
		case <-time.After(webhookTimeout):
			return nil, errors.New("too many large payloads are being read")
		}
	}
	return io.ReadAll(http.MaxBytesReader(w, r.Body, webhookLimit))
}
