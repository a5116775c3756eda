package test

import (
	"flag"
	"regexp"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/windvane-dev/windvane/reconcile/api"
)

var commitsInARow = flag.Int("commits", 40, "how many commits one daemon is given")

func (s *scenario) gauge(name string) float64 {
	s.Helper()
	found := regexp.MustCompile(`(?m)^` + name + ` (\S+)$`).FindStringSubmatch(s.httpGet("/metrics"))
	require.NotNil(s, found, "there is no metric %s", name)
	value, err := strconv.ParseFloat(found[1], 64)
	require.NoError(s, err)
	return value
}

// Each commit is applied before the next is pushed. The second and the last quarter are compared by
// their medians, since any one reading may catch a fetch or a collection half way.
func TestCommitsInARowLeaveMemoryGoroutinesAndFilesFlat(t *testing.T) {
	e := newEstate(newScenario(t), *seed)
	e.serveHTTPS()
	e.commit()
	e.serve("--interval", "1h")
	daemon := api.Client{Server: e.daemon.URL, Token: apiToken}
	fetch := func() {
		_, err := daemon.Sync(t.Context(), api.Sync{})
		require.NoError(t, err)
	}

	// The heap's goal is twice what was live at the last collection.
	slack := map[string]float64{"go_goroutines": 5, "process_open_fds": 4, "go_memstats_next_gc_bytes": 8 << 20, "process_resident_memory_bytes": 24 << 20}
	readings := map[string][]float64{}
	for i := range *commitsInARow {
		if e.changeApps(); i%100 == 5 {
			e.addServers(1)
		}
		e.commit()
		fetch()
		e.eventually("the commit", func() bool {
			_, now := e.standing()
			return now.AppliedRevision == e.head
		})
		for name := range slack {
			readings[name] = append(readings[name], e.gauge(name))
		}
	}
	e.audit()

	quarter := *commitsInARow / 4
	median := func(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
	for name, values := range readings {
		early, late := median(values[quarter:2*quarter]), median(values[3*quarter:])
		t.Logf("%s: %.0f in the second quarter, %.0f in the last, at most %.0f", name, early, late, slices.Max(values))
		assert.LessOrEqual(t, late, early+slack[name], name)
	}
}
