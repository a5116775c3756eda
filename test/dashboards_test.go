package test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/windvane-dev/windvane/metrics"
	"github.com/windvane-dev/windvane/test/internal/bed"
)

type dashboard struct {
	UID        string
	Panels     []panel
	Templating struct {
		List []struct{ Name, Type, Query string }
	}
}

type panel struct {
	ID              int
	Type, Title     string
	Datasource      struct{ UID string }
	GridPos         struct{ X, Y, W, H int }
	Targets         []struct{ RefID, Expr, LegendFormat string }
	Transformations []struct {
		Options struct{ RenameByName map[string]string }
	}
}

func readSource(t testing.TB, name string) string {
	text, err := os.ReadFile(filepath.Join(bed.Root(), name))
	require.NoError(t, err)
	return string(text)
}

func readDashboard(t testing.TB, name string) (d dashboard) {
	require.NoError(t, json.Unmarshal([]byte(readSource(t, "metrics/dashboards/"+name+".json")), &d))
	return d
}

// selector finds the series that an expression reads from a daemon, and not from a rule.
var selector = regexp.MustCompile(`(?:^|[^:\w])((?:windvane|process)_\w+(?:\{[^}]*\})?)`)

func TestEachPanelKeepsToItsVariablesAndItsPlace(t *testing.T) {
	for _, name := range []string{"fleet", "cluster"} {
		d := readDashboard(t, name)
		assert.Equal(t, "windvane-"+name, d.UID, "the dashboards link to each other by it")
		ids, cells := map[int]bool{}, map[[2]int]bool{}
		for _, p := range d.Panels {
			assert.False(t, ids[p.ID], "%s has the ID of another panel", p.Title)
			ids[p.ID] = true
			for i := range p.GridPos.W * p.GridPos.H {
				cell := [2]int{p.GridPos.X + i%p.GridPos.W, p.GridPos.Y + i/p.GridPos.W}
				require.False(t, cells[cell] || cell[0] >= 24, "%s overlaps another panel, or the edge", p.Title)
				cells[cell] = true
			}
			for _, target := range p.Targets {
				assert.Equal(t, "${datasource}", p.Datasource.UID, p.Title)
				for _, match := range selector.FindAllStringSubmatch(target.Expr, -1) {
					assert.Contains(t, match[1], `job="$job"`, p.Title)
					if regexp.MustCompile(`^windvane_(cluster|unit|node|reconcile|steps|drift|commit)`).MatchString(match[1]) {
						assert.Contains(t, match[1], `"$cluster"`, p.Title)
					}
				}
			}
		}
	}
}

// monitor is a real Prometheus, with the alert rules, that scrapes a scenario's daemon.
type monitor struct {
	*scenario
	prometheus *bed.Prometheus
	// moments are those at which a panel has shown what was expected.
	moments []time.Time
}

// The daemon is scraped as two replicas that both own every cluster, as in the worst
// instant of a move, and with a target label that clashes with its own.
const monitorConfig = `
global: {scrape_interval: 400ms, evaluation_interval: 400ms}
rule_files: [%[1]q]
scrape_configs:
  - job_name: any-name
    honor_labels: true
    static_configs:
      - {targets: [%[2]q], labels: {instance: one, cluster: management}}
      - {targets: [%[2]q], labels: {instance: two, cluster: management}}
`

func (s *scenario) monitor() *monitor { return s.monitorAt(s.daemon.URL) }

func (s *scenario) monitorAt(url string) *monitor {
	config := fmt.Sprintf(monitorConfig, filepath.Join(bed.Root(), "metrics", "alerts.yaml"), strings.TrimPrefix(url, "http://"))
	prometheus, err := bed.StartPrometheus(s.TempDir(), config)
	require.NoError(s, err)
	s.Cleanup(prometheus.Stop)
	return &monitor{scenario: s, prometheus: prometheus}
}

// query fills in the variables as Grafana does.
func (m *monitor) query(expression, cluster string, at time.Time) []bed.Sample {
	m.Helper()
	variables := strings.NewReplacer("$job", "any-name", "$cluster", m.expand(cluster), "$__rate_interval", "2m", "$__range", "1h")
	samples, err := m.prometheus.Query(variables.Replace(expression), at)
	require.NoError(m, err)
	return samples
}

// await waits for an expression to have a result.
func (m *monitor) await(expression string) {
	m.Helper()
	m.eventually(expression, func() bool { return len(m.query(m.expand(expression), "", time.Now())) > 0 })
}

// shows waits for the first query of a panel to give rows that match patterns. A row is its
// labels' values and then its own. The panel is the cluster's, or with no cluster the fleet's.
func (m *monitor) shows(cluster, title string, want ...string) {
	m.Helper()
	name := "cluster"
	if cluster == "" {
		name, cluster = "fleet", ".+"
	}
	panels := readDashboard(m, name).Panels
	i := slices.IndexFunc(panels, func(p panel) bool { return p.Title == title })
	require.GreaterOrEqual(m, i, 0, "there is no panel %q", title)
	var rows []string
	defer func() {
		if m.Failed() {
			m.Logf("%s last showed %q", title, rows)
		}
	}()
	pattern := regexp.MustCompile("^" + m.expand(strings.Join(want, "\n")) + "$")
	var now time.Time
	m.eventually(fmt.Sprintf("%s to show %q", title, want), func() bool {
		now, rows = time.Now(), nil
		for _, sample := range m.query(panels[i].Targets[0].Expr, cluster, now) {
			rows = append(rows, strings.TrimSpace(fmt.Sprint(labelValues(sample, slices.Sorted(maps.Keys(sample.Labels))), " ", sample.Value)))
		}
		slices.Sort(rows)
		return pattern.MatchString(strings.Join(rows, "\n"))
	})
	m.moments = append(m.moments, now)
}

func labelValues(sample bed.Sample, names []string) string {
	var values []string
	for _, name := range names {
		values = append(values, sample.Labels[name])
	}
	return strings.Join(values, " ")
}

var (
	legendLabel = regexp.MustCompile(`\{\{(\w+)\}\}`)
	labelQuery  = regexp.MustCompile(`^label_values\((.*), (\w+)\)$`)
)

// showsUpkeep reports whether a panel reads a series that a daemon has only with real hosts.
func (p panel) showsUpkeep() bool {
	for _, target := range p.Targets {
		for _, series := range append([]string{"windvane_node_pending"}, seriesOfABuiltCluster...) {
			if strings.Contains(target.Expr, series) {
				return true
			}
		}
	}
	return false
}

// requireData is for all panels but those of upkeep, which have a test of their own.
func (m *monitor) requireData(name string, clusters ...string) {
	m.requireDataIn(name, func(p panel) bool { return !p.showsUpkeep() }, clusters...)
}

// requireDataIn goes back over the moments, with each choice of the cluster variable.
// Every query must at some time have given more than zero, as one that is wrong
// often falls back to that.
func (m *monitor) requireDataIn(name string, chosen func(panel) bool, clusters ...string) {
	m.await(fmt.Sprintf("min(timestamp(windvane_build_info)) > %f", float64(time.Now().UnixMilli())/1000))
	d := readDashboard(m, name)
	for _, variable := range d.Templating.List {
		if match := labelQuery.FindStringSubmatch(variable.Query); variable.Type == "query" {
			samples := m.query(match[1], "", time.Now())
			require.NotEmpty(m, samples, variable.Name)
			assert.NotEmpty(m, samples[0].Labels[match[2]], variable.Name)
		}
	}
	for _, p := range d.Panels {
		if !chosen(p) {
			continue
		}
		// Columns are named as Grafana names them: by label, and by query.
		columns, nonZero := map[string]bool{}, map[string]bool{}
		for _, cluster := range clusters {
			for _, moment := range m.moments {
				var results [][]bed.Sample
				for _, target := range p.Targets {
					samples := m.query(target.Expr, cluster, moment)
					results = append(results, samples)
					for _, sample := range samples {
						nonZero[target.RefID] = nonZero[target.RefID] || sample.Value > 0 && !math.IsInf(sample.Value, 0)
						columns["Value"], columns["Value #"+target.RefID] = len(p.Targets) == 1, len(p.Targets) > 1
						for label := range sample.Labels {
							columns[label] = true
						}
					}
				}
				m.assertMergeable(p, results)
			}
		}
		for _, target := range p.Targets {
			assert.True(m, nonZero[target.RefID], "%s: %s has had no data: %s", name, p.Title, target.Expr)
			for _, label := range legendLabel.FindAllStringSubmatch(target.LegendFormat, -1) {
				assert.True(m, columns[label[1]], "%s: the legend of %s has %s", name, p.Title, label[0])
			}
		}
		for _, transformation := range p.Transformations {
			for column := range transformation.Options.RenameByName {
				assert.True(m, columns[column], "%s: %s has no column %s", name, p.Title, column)
			}
		}
		if !slices.Contains([]string{"Replica", "Replicas", "Memory", "CPU"}, p.Title) {
			assert.False(m, columns["instance"], "%s: %s changes when a cluster moves", name, p.Title)
		}
	}
}

// assertMergeable wants the same rows from each query of a table. Grafana merges them by
// the labels that all have, and renames the columns if one is empty.
func (m *monitor) assertMergeable(p panel, results [][]bed.Sample) {
	if p.Type != "table" || len(results) < 2 {
		return
	}
	var shared []string
	if all := slices.Concat(results...); len(all) > 0 {
		shared = slices.DeleteFunc(slices.Sorted(maps.Keys(all[0].Labels)), func(label string) bool {
			return slices.ContainsFunc(all, func(sample bed.Sample) bool { return sample.Labels[label] == "" })
		})
	}
	keys := func(samples []bed.Sample) (rows []string) {
		for _, sample := range samples {
			rows = append(rows, labelValues(sample, shared))
		}
		return slices.Sorted(slices.Values(rows))
	}
	for i, samples := range results {
		assert.Equal(m, slices.Compact(keys(results[0])), keys(samples), "the rows of query %s of %s", p.Targets[i].RefID, p.Title)
	}
}

// Prometheus scrapes the daemon's collectors here, and no daemon: that would need hosts.
func TestThePanelsOfUpkeepShowWhatIsAheadAndWhatIsLate(t *testing.T) {
	s := newScenario(t) // which may wait long for its turn
	// With 500 seconds to spare, the thousands of a time left do not change while the test runs.
	in := func(thousands time.Duration) time.Time { return time.Now().Add((thousands*1000 + 500) * time.Second) }
	const rest = `\d{3}(\.\d+)?`
	edge := metrics.Cluster{Name: "edge", SnapshotDue: in(21), Nodes: []metrics.Node{
		{Name: "cp-1", CertificatesExpire: in(900)}, {Name: "cp-2", CertificatesExpire: in(70), Pending: "upgrade"},
		{Name: "web-1", Pending: "upgrade"}, {Name: "web-2", Pending: "repair"},
	}}
	// Its nodes have the names of the other's.
	core := metrics.Cluster{Name: "core", SnapshotDue: in(-8), Nodes: []metrics.Node{
		{Name: "cp-1", CertificatesExpire: in(-3)}, {Name: "web-1", Pending: "upgrade"}, {Name: "web-2", Pending: "delete"},
	}}
	collectors := metrics.New("1.0.0")
	collectors.SetFleet(metrics.Fleet{Clusters: []metrics.Cluster{edge, core, {Name: "connected"}}})
	server := httptest.NewServer(collectors.Handler())
	t.Cleanup(server.Close)
	m := s.monitorAt(server.URL)
	m.await("count(windvane_build_info) == 2")

	m.shows("", "Work ahead", "delete 1", "repair 1", "upgrade 3")
	m.shows("", "Pending nodes", "core web-1 upgrade 1", "core web-2 delete 1", "edge cp-2 upgrade 1", "edge web-1 upgrade 1", "edge web-2 repair 1")
	m.shows("", "Certificates", "core cp-1 -2"+rest, "edge cp-1 900"+rest, "edge cp-2 70"+rest)
	m.shows("", "Next snapshot", "core -7"+rest, "edge 21"+rest)
	m.shows("edge", "Work ahead", "repair 1", "upgrade 2")
	m.shows("edge", "Pending nodes", "cp-2 upgrade 1", "web-1 upgrade 1", "web-2 repair 1")
	m.shows("edge", "Certificates", "cp-1 900"+rest, "cp-2 70"+rest)
	m.shows("edge", "Next snapshot", "edge 21"+rest)
	m.shows("connected", "Next snapshot")
	m.requireDataIn("fleet", panel.showsUpkeep, ".+")
	m.requireDataIn("cluster", panel.showsUpkeep, "edge", "core")

	// Core's work ends, and its snapshots are turned off.
	collectors.SetFleet(metrics.Fleet{Clusters: []metrics.Cluster{edge, {Name: "core", Nodes: []metrics.Node{{Name: "web-1"}}}}})
	m.shows("", "Work ahead", "repair 1", "upgrade 2")
	m.shows("", "Next snapshot", "edge 21"+rest)
	m.shows("core", "Pending nodes")
}
