//go:build slow

package test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync/atomic"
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
func TestLongAppsComeThroughAWriteThatHangs(t *testing.T) {
	for seed, fault := range []apiFault{apiHangs, apiDoesItAnd(apiHangs), apiAnswersHalfAnd(apiHangs)} {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			s := newScenario(t)
			proxy := s.proxyAPI()
			var writesToGo atomic.Int32
			writesToGo.Store(1 + rand.New(rand.NewPCG(uint64(seed), 0)).Int32N(40))
			proxy.meddle(func(r *http.Request) apiFault {
				if r.Method == http.MethodGet || r.URL.Query().Has("dryRun") || writesToGo.Add(-1) != 0 {
					return nil
				}
				t.Log(r.Method, r.URL.Path, "hangs")
				return fault
			})
			s.liveThroughAPIFaults(func() {})
			assert.LessOrEqual(t, writesToGo.Load(), int32(0))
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
