package metrics_test

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/windvane-dev/windvane/metrics"
)

func matches(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

func manual(t *testing.T) string {
	text, err := os.ReadFile("../docs/metrics.md")
	require.NoError(t, err)
	return string(text)
}

// everySeries is a scrape of a daemon to which everything has happened.
func everySeries(t *testing.T) string {
	m, now := metrics.New("1.0.0"), time.Now()
	pause := metrics.Pause{InGit: true, Since: now}
	m.SetFleet(metrics.Fleet{Clusters: []metrics.Cluster{{
		Name: "prod", BehindSince: now, Pause: pause, SnapshotDue: now,
		Units: []metrics.Unit{{Kind: "app", Name: "shop", Drift: []string{"Paused"}, HeldSteps: 1, HeldSince: now, Pause: pause}},
		Nodes: []metrics.Node{{Name: "head", Version: "1.34.3", Pending: "upgrade", CertificatesExpire: now}},
	}}})
	m.CountGit("fetch", nil)
	return scrape(t, m)
}

func TestTheManualHasEachMetricWithItsLabelsAndNoOther(t *testing.T) {
	const quoted = "`(\\w+)`"
	documented := map[string][]string{}
	for _, section := range strings.Split(manual(t), "\n### Of ")[1:] {
		shared := matches(quoted, strings.Join(matches(`Each has the labels? ([^.]*)\.`, section), ""))
		for _, row := range matches("(?m)^\\| (`.*)", section) {
			cells := strings.Split(row, "|")
			for _, name := range matches(quoted, cells[0]) {
				documented[name] = slices.Sorted(slices.Values(slices.Concat(shared, matches(quoted, cells[1]))))
			}
		}
	}

	served, scraped := map[string][]string{}, everySeries(t)
	for _, name := range matches(`# TYPE windvane_(\w+)`, scraped) {
		served[name] = matches(`(\w+)="`, matches(`(?m)^windvane_`+name+`(?:_count)?([{ ].*)`, scraped)[0])
	}
	assert.Equal(t, documented, served)
}

func TestNoLabelIsOneThatScrapersAttach(t *testing.T) {
	assert.NotRegexp(t, `[{,](job|instance|namespace|pod|container|service|endpoint|node)="`, everySeries(t))
}

func TestTheManualHasEachAlertWithItsSeverityAndNoOther(t *testing.T) {
	rules, err := os.ReadFile("alerts.yaml")
	require.NoError(t, err)
	var want []string
	for _, rule := range strings.Split(string(rules), "- alert: ")[1:] {
		want = append(want, "`"+strings.Fields(rule)[0]+"` | "+matches(`severity: (\w+)`, rule)[0])
	}
	assert.ElementsMatch(t, want, matches("(?m)^\\| (`Windvane\\w+` \\| \\w+)", manual(t)))
}
