package contract

import (
	"cmp"
	"encoding/base64"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/windvane-dev/windvane/gitsource/forge"
	"github.com/windvane-dev/windvane/test/internal/forges"
)

func TestDeliveriesPassWithTheirSecretAlone(t *testing.T) {
	on(t, everyForge, func(s *story) {
		var events sync.Map
		secrets := []string{"the-webhook-secret", "whsec_" + base64.StdEncoding.EncodeToString([]byte("the signing token of the webhook"))}
		for i, secret := range secrets {
			receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				body, err := io.ReadAll(r.Body)
				if err != nil {
					return
				}
				assert.True(s, forge.VerifyWebhook(r.Header, body, secret))
				assert.False(s, forge.VerifyWebhook(r.Header, body, secrets[1-i]))
				// GitLab's plain token says nothing of the body.
				assert.Equal(s, r.Header.Get("X-Gitlab-Token") != "", forge.VerifyWebhook(r.Header, append(body, ' '), secret))
				events.Store(secret+" "+cmp.Or(r.Header.Get("X-Gitlab-Event"), r.Header.Get("X-GitHub-Event")), true)
			}))
			s.Cleanup(receiver.Close)
			s.site.AddWebhook(receiver.URL+"/webhook", secret)
		}

		number, _ := s.propose(forges.Author, "change")
		s.site.Say(forges.Reviewer, number, "/windvane plan")
		for _, secret := range secrets {
			for _, event := range []string{"push|Push Hook", "pull_request|Merge Request Hook", "issue_comment|Note Hook"} {
				pattern := regexp.MustCompile("^" + regexp.QuoteMeta(secret) + " (" + event + ")$")
				s.eventually("a delivery of "+event, func() bool {
					for key := range events.Range {
						if pattern.MatchString(key.(string)) {
							return true
						}
					}
					return false
				})
			}
		}
	})
}
