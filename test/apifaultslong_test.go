//go:build slow

package test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/windvane-dev/windvane/reconcile/api"
)

func TestLongAppsComeThroughAnAPIServerThatFailsAtRandom(t *testing.T) {
	for seed := 1; seed <= 10; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { newScenario(t).weatherAPIFaults(seed) })
	}
}

// Each of these waits out the minute that a request has.
func TestLongAppsComeThroughARequestThatHangs(t *testing.T) {
	for name, request := range map[string]struct {
		method, pathEnd string
		fault           apiFault
	}{
		"discovery, in its answer":            {http.MethodGet, "/apis", apiAnswersHalfAnd(apiHangs)},
		"the inventory's, in its answer":      {http.MethodPut, "/inventory.NAME", apiAnswersHalfAnd(apiHangs)},
		"a hook's, once it has been done":     {http.MethodPatch, "/jobs/pre-upgrade", apiDoesItAnd(apiHangs)},
		"a deletion, before it has been done": {http.MethodDelete, "/configmaps/old", apiHangs},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t)
			hung := s.proxyAPI().meddleOnce(request.method, s.expand(request.pathEnd), request.fault)
			s.liveThroughAPIFaults(func() {})
			assert.True(t, hung())
		})
	}
}

func TestLongAWatchThatHasSilentlyDiedIsReplaced(t *testing.T) {
	for name, fault := range map[string]apiFault{"before its headers": apiHangs, "after them": apiAnswersHalfAnd(apiHangs)} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t)
			proxy := s.proxyAPI()
			s.push(shop())
			s.serveWatching()
			s.await(api.Ready)

			dead := proxy.meddleOnce(http.MethodGet, "/api/v1/configmaps", fault)
			proxy.endWatches("/api/v1/configmaps")
			s.eventually("the dead watch", dead)
			s.kubectl("delete", "configmap", "a")
			s.awaitValue("a", "one")
		})
	}
}
