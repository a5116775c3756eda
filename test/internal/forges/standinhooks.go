package forges

import (
	"bytes"
	"crypto/hmac"
	"hash"
	"io"
	"net/http"
)

type hook struct{ url, secret string }

type eventKind int

const (
	pushEvent eventKind = iota
	pullEvent
	reviewEvent
	commentEvent
)

// event has a ref and its commits if it is a push. The others have a number, and
// an action in GitHub's words.
type event struct {
	kind               eventKind
	ref, before, after string
	number             int
	action             string
}

func (s *standIn) AddWebhook(url, secret string) {
	defer s.lock()()
	s.hooks = append(s.hooks, hook{url, secret})
}

// emit tries each delivery once, in the background, as the services do.
func (s *standIn) emit(e event) {
	for _, h := range s.hooks {
		header := http.Header{"Content-Type": {"application/json"}}
		body := s.dialect.sign(header, e, h.secret)
		s.deliveries.Go(func() {
			request, err := http.NewRequestWithContext(s.t.Context(), http.MethodPost, h.url, bytes.NewReader(body))
			if err != nil {
				s.t.Errorf("webhook: %v", err)
				return
			}
			request.Header = header
			if response, err := s.server.Client().Do(request); err == nil {
				response.Body.Close()
			}
		})
	}
}

func digest(algorithm func() hash.Hash, key []byte, text string) []byte {
	mac := hmac.New(algorithm, key)
	_, _ = io.WriteString(mac, text) // a hash takes every write
	return mac.Sum(nil)
}
