package test

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/windvane-dev/windvane/reconcile/api"
)

const webhookSecret = "the-webhook-secret"

func signature(secret string, body []byte) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write(body)
	return fmt.Sprintf("%x", mac.Sum(nil))
}

func (s *scenario) deliver(body []byte, header, value string) int {
	request, err := http.NewRequestWithContext(s.Context(), http.MethodPost, s.daemon.URL+"/webhook", bytes.NewReader(body))
	require.NoError(s, err)
	request.Header.Set(header, value)
	request.Header.Set("Expect", "100-continue")
	response, err := http.DefaultClient.Do(request)
	require.NoError(s, err)
	defer response.Body.Close()
	return response.StatusCode
}

func TestAWebhookOfAnyForgeIsAHintToFetch(t *testing.T) {
	s := newScenario(t)
	s.setenv("WINDVANE_WEBHOOK_SECRET_FILE", s.saveFile("secret", webhookSecret+"\n"))
	s.push(shop())
	s.serve("--interval", "1h")
	s.await(api.Ready)

	// What the payload says counts for nothing.
	body := []byte(`{"ref": "refs/heads/other", "after": "0000"}`)
	signed := signature(webhookSecret, body)
	for header, value := range map[string]string{
		"X-Hub-Signature-256": "sha256=" + signed, "X-Hub-Signature": "sha256=" + signed, "X-Gitea-Signature": signed, "X-Forgejo-Signature": signed, "X-Gitlab-Token": webhookSecret,
	} {
		s.pushValue(header)
		assert.Equal(t, http.StatusUnauthorized, s.deliver(body, header, value+"0"))
		assert.Equal(t, http.StatusAccepted, s.deliver(body, header, value))
		s.await(api.Ready)
		assert.Equal(t, header, s.value("a"))
	}

	assert.Equal(t, http.StatusUnauthorized, s.deliver(append(body, ' '), "X-Gitea-Signature", signed))
	assert.Equal(t, http.StatusRequestEntityTooLarge, s.deliver(make([]byte, 26<<20), "X-Gitlab-Token", webhookSecret))
	assert.Equal(t, http.StatusAccepted, s.deliver(make([]byte, 1<<20), "X-Gitlab-Token", webhookSecret))
	assert.Contains(t, s.httpGet("/metrics"), `windvane_webhooks_total{result="unauthorized"} 6`)
}

func TestWithNoSecretEveryWebhookIsRefused(t *testing.T) {
	s := newScenario(t)
	s.push(shop())
	s.serve()

	assert.Equal(t, http.StatusUnauthorized, s.deliver(nil, "X-Gitea-Signature", signature("", nil)))
	assert.Equal(t, http.StatusUnauthorized, s.deliver(nil, "X-Gitlab-Token", ""))
}

// burst sends a thousand signed webhooks, from a hundred senders at once.
func (s *scenario) burst() {
	var senders sync.WaitGroup
	for sender := range 100 {
		senders.Go(func() {
			for i := range 10 {
				body := fmt.Appendf(nil, `{"sender": %d, "delivery": %d}`, sender, i)
				assert.Equal(s, http.StatusAccepted, s.deliver(body, "X-Hub-Signature-256", "sha256="+signature(webhookSecret, body)))
			}
		})
	}
	senders.Wait()
}

func TestAThousandWebhooksAreAnsweredAtOnceAndBecomeOneFetch(t *testing.T) {
	s := newScenario(t)
	git := s.serveHTTPS()
	s.setenv("WINDVANE_WEBHOOK_SECRET", webhookSecret)
	s.push(shop())
	s.serve("--interval", "1h", "--status-branch=")
	s.await(api.Ready)
	fetches := func() (count int) {
		_, line, _ := strings.Cut(s.httpGet("/metrics"), `windvane_git_operations_total{operation="fetch",result="success"} `)
		_, err := fmt.Sscan(line, &count)
		require.NoError(t, err)
		return count
	}

	// While Git stalls, a slow machine cannot make two bursts of one.
	git.stall.Lock()
	s.hint()
	s.eventually("a fetch to stall", func() bool { return git.stalled.Load() > 0 })
	s.burst()
	git.stall.Unlock()
	s.eventually("the first poll, the stalled fetch and the burst's", func() bool { return fetches() == 3 })
	s.windvane(0, "sync")
	assert.Equal(t, 4, fetches())

	// With commits among them, the last webhook must not be taken for part of a fetch that has missed its commit.
	var burst sync.WaitGroup
	began := time.Now()
	burst.Go(s.burst)
	for i := range 5 {
		s.pushValue(fmt.Sprint("commit ", i))
		s.hint()
	}
	burst.Wait()
	s.await(api.Ready)
	assert.Equal(t, "commit 4", s.value("a"))
	count, took := fetches()-4, time.Since(began)
	t.Logf("1,005 webhooks and 5 commits: %d fetches in %s", count, took.Round(time.Millisecond))
	assert.LessOrEqual(t, count, 1+int(took/(100*time.Millisecond)), "fetches are a tenth of a second apart, however fast the machine")
	assert.Contains(t, s.httpGet("/metrics"), `windvane_webhooks_total{result="accepted"} 2006`)
}

// receiver takes notifications.
type receiver struct {
	down   atomic.Bool
	mu     sync.Mutex
	bodies []string
}

// receive points a variable at a new receiver, which refuses a body that a secret has not signed.
func (s *scenario) receive(variable, secret string) *receiver {
	r := &receiver{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		if r.down.Load() || secret != "" && request.Header.Get("X-Windvane-Signature") != "sha256="+signature(secret, body) {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		r.bodies = append(r.bodies, string(body))
	}))
	s.Cleanup(server.Close)
	s.setenv(variable, server.URL+"/hooks/the-secret-path")
	return r
}

func received[T any](s *scenario, r *receiver, count int) []T {
	s.Helper()
	var bodies []string
	s.eventually(fmt.Sprint(count, " notifications"), func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		bodies = slices.Clone(r.bodies)
		return len(bodies) >= count
	})
	var all []T
	require.NoError(s, json.Unmarshal([]byte("["+strings.Join(bodies, ",")+"]"), &all))
	return all
}

func TestEachFailureRecoveryAndHoldIsToldOnce(t *testing.T) {
	s := newScenario(t)
	slack, hook := s.receive("WINDVANE_SLACK_URL", ""), s.receive("WINDVANE_NOTIFY_URL", "the-key")
	s.setenv("WINDVANE_NOTIFY_SECRET", "the-key")
	s.write(shop())
	s.push(files{"apps/shop/volume.yaml": volumeClaim, "clusters/shop.yaml": app("shop", "wait: false")})
	s.serve()
	s.await(api.Ready)

	broken := s.push(files{"apps/shop/c.yaml": configMap("'<!channel> ``` @here'", "x")})
	failed := received[api.Notification](s, hook, 1)[0]
	assert.Equal(t, []string{"failed", s.name, broken}, []string{string(failed.Event), failed.Cluster, failed.Revision})
	assert.Contains(t, failed.Message, "apps/shop/c.yaml:")
	type message struct{ Text string }
	text := received[message](s, slack, 1)[0].Text
	assert.Contains(t, text, "Cluster `"+s.name+"` has failed at `"+broken[:8]+"`:\n```\n")
	assert.Contains(t, text, "&lt;!channel&gt; ''' @here")
	assert.Equal(t, 2, strings.Count(text, "```"))

	// Neither retries nor other commits nor a restart tell it again.
	s.push(files{"README.md": "Unrelated."})
	s.await(api.Failed)
	s.stop(syscall.SIGTERM)
	s.serve()
	s.windvane(1, "sync", "--wait")

	slack.down.Store(true)
	s.remove("apps/shop/c.yaml")
	s.push(nil)
	received[api.Notification](s, hook, 2)
	s.eventually("the outage to show", func() bool { return strings.Contains(s.status().NotifyError, "503") })
	slack.down.Store(false)
	assert.Contains(t, received[message](s, slack, 2)[1].Text, "has recovered")

	s.remove("apps/shop/volume.yaml")
	s.push(nil)
	held := s.await(api.AwaitingApproval).Held
	assert.Equal(t, held[0].ID, received[api.Notification](s, hook, 3)[2].Held[0].ID)
	assert.Contains(t, received[message](s, slack, 3)[2].Text, "windvane approve "+s.name+" "+held[0].ID)
	s.stop(syscall.SIGTERM)
	s.once(api.AwaitingApproval)
	s.approveByTrailer(held...)
	s.once(api.Ready)
	s.pushValue("[")
	s.once(api.Failed)

	var events []api.Event
	for _, each := range received[api.Notification](s, hook, 4) {
		events = append(events, each.Event)
	}
	assert.Equal(t, []api.Event{api.EventFailed, api.EventRecovered, api.EventHeld, api.EventFailed}, events)
	assert.Len(t, received[message](s, slack, 4), 4)
	s.requireHidden("the-secret-path", "the-key")
}
