package test

import (
	"net/http"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gopkg.in/yaml.v3"

	"github.com/windvane-dev/windvane/reconcile/api"
	"github.com/windvane-dev/windvane/test/internal/bed"
	"github.com/windvane-dev/windvane/test/internal/forges"
)

type alertRule struct{ Alert, Expr string }

func readRules(t testing.TB) (rules []alertRule) {
	var file struct{ Groups []struct{ Rules []alertRule } }
	require.NoError(t, yaml.Unmarshal([]byte(readSource(t, "metrics/alerts.yaml")), &file))
	for _, group := range file.Groups {
		rules = append(rules, group.Rules...)
	}
	require.NotEmpty(t, rules)
	return rules
}

func TestEachAlertIsTestedAndDocumented(t *testing.T) {
	t.Parallel()
	for _, args := range [][]string{{"check", "rules", "--lint-fatal", "metrics/alerts.yaml"}, {"test", "rules", "metrics/alerts_test.yaml"}} {
		out, err := bed.Run(bed.Root(), bed.Env(t.TempDir()), "promtool", args...)
		require.NoError(t, err, out)
	}
	cases, manual := readSource(t, "metrics/alerts_test.yaml"), readSource(t, "docs/metrics.md")
	for _, rule := range readRules(t) {
		if rule.Alert != "" {
			assert.True(t, strings.Contains(cases, rule.Alert), "%s has no test", rule.Alert)
			assert.True(t, strings.Contains(manual, "`"+rule.Alert+"`"), "%s is not in the docs", rule.Alert)
		}
	}
}

// awaitSeries waits for one scrape to have a line that starts with each of some texts.
func (s *scenario) awaitSeries(series ...string) (scraped string) {
	s.Helper()
	s.eventually(strings.Join(series, " and "), func() bool {
		scraped = s.httpGet("/metrics")
		return !slices.ContainsFunc(series, func(start string) bool { return !strings.Contains(scraped, "\nwindvane_"+s.expand(start)) })
	})
	return scraped
}

// assertWellFormed holds a scrape to Prometheus's rules, and to the docs.
func (s *scenario) assertWellFormed(scraped string) {
	promtool, err := bed.Tool("promtool")
	require.NoError(s, err)
	check := exec.CommandContext(s.Context(), promtool, "check", "metrics")
	check.Stdin = strings.NewReader(scraped)
	out, err := check.CombinedOutput()
	assert.NoError(s, err, string(out))

	manual := readSource(s, "docs/metrics.md")
	for _, family := range regexp.MustCompile(`# TYPE windvane_(\w+)`).FindAllStringSubmatch(scraped, -1) {
		assert.True(s, strings.Contains(manual, "`"+family[1]+"`"), "%s is not in the docs", family[1])
	}
	for _, series := range regexp.MustCompile(`(?m)^(\w+)\{.*[0-9a-f]{40}`).FindAllStringSubmatch(scraped, -1) {
		assert.Equal(s, "windvane_cluster_info", series[1], "no other series has a commit")
	}
}

// seriesOfABuiltCluster need hosts, so it is the lab that looks for them.
var seriesOfABuiltCluster = []string{"windvane_node_certificate_expiry_timestamp_seconds", "windvane_cluster_snapshot_due_timestamp_seconds"}

func TestEveryPanelAndRuleHasDataFromARealPrometheus(t *testing.T) {
	s := newHosted(t, forges.NewGitHub)
	slack := s.receive("WINDVANE_SLACK_URL", "")
	s.setenv("WINDVANE_WEBHOOK_SECRET", webhookSecret)
	brokenSource, _ := s.serveTLS(http.NotFoundHandler())
	withStack := func(size string) string {
		return cluster("stacks: {net: {module: infra/net, inputs: {marks: SCRATCH, size: " + size + "}}}")
	}
	s.start(twoClusters(), "--resync", "1h")
	m := s.monitor()
	m.await("count(windvane_build_info) == 2")
	m.shows("", "Clusters", "2")
	m.shows("", "Behind", "0")

	// A change goes through both layers of staging, and soaks there.
	head := s.push(files{
		"infra/net/main.tf": markedModule, "clusters/cluster.yaml": withStack("1"), "apps/shop/a.yaml": configMap("a", "two"),
		"clusters/prod.yaml": prodCluster("after: {clusters: [NAME], soak: 1h}"),
	})
	s.deliver(nil, "X-Gitlab-Token", webhookSecret)
	m.shows("", "Each cluster", "NAME Ready 1", prod+" Waiting 1")
	m.shows("", "Behind", "1")
	m.shows("NAME", "Applied commit", head[:8]+" 1")
	m.shows("NAME", "Time to apply", `[0-9.]+`)
	m.shows("NAME", "Units", "Ready app/shop 1", "Ready connect 1", "Ready stack/net 1")
	m.shows(prod, "Newest commit", head[:8]+" 1")
	m.shows(prod, "Waits for", "soak 1")

	// One drift is repaired, and one is left.
	s.kubectl("patch", "configmap", "a", "--patch", `{"data": {"value": "by hand"}}`)
	m.shows("", "Drift repairs", `NAME shop [0-9.]+`)
	s.kubectl("annotate", "configmap", "a", "windvane.dev/paused=true")
	m.shows("NAME", "Drift left in place", "Paused app/shop 1")
	m.shows("", "Drifted objects", "1")

	// The API server refuses one app, the source of another is down, and a replacement is held.
	s.push(files{
		"clusters/cluster.yaml": withStack("2"), "clusters/blog.yaml": everywhere("blog"), "apps/blog/a.yaml": configMap("Not_A_Name", "x"),
		"clusters/wiki.yaml": everywhere("wiki", `source: {repo: "`+brokenSource+`/wiki.git"}`),
	})
	m.shows("", "Units that are not Ready", "NAME AwaitingApproval stack/net 1", "NAME Failed app/blog 1", "NAME Failed app/wiki 1")
	m.shows("", "Failed", "1")
	m.shows("", "Failed runs", `NAME app [0-9.]+`)
	m.shows("NAME", "Held plans", "stack/net 1")
	m.await(`ALERTS{alertname="WindvaneUnitFailed", cluster="NAME", name="blog"}`)
	m.await(`ALERTS{alertname="WindvaneDriftUnrepaired", cluster="NAME", name="shop"}`)

	// An operator pauses what fails and all of prod, and Git pauses the shop, while the forge and Slack are down.
	s.site.(forges.StandIn).Fail(forges.Outage)
	slack.down.Store(true)
	s.windvane(0, "pause", s.name, "--app", "blog")
	s.windvane(0, "pause", s.expand(prod))
	s.push(files{"clusters/shop.yaml": everywhere("shop", "paused: true"), "clusters/docs.yaml": everywhere("docs")})
	m.shows("", "Pauses", "git NAME app/shop 0", "git "+prod+" app/shop 0", `operator NAME app/blog [0-9.]+`, "operator "+prod+` all [0-9.]+`)
	m.shows("", "Paused", "4")
	m.shows("", "Outages", "fetch 0", "forge 1", "notify 1", "push 0")

	// The host of a cluster that is to be built does not answer.
	s.writeUnreachable("edge")
	s.push(nil)
	m.shows("", "Nodes", "edge rack-1 Failed rack control-plane - 1")
	m.shows("edge", "Nodes ready", "Ready 0", "Wanted 1")
	m.await(`ALERTS{alertname="WindvaneNodeNotReady", cluster="edge", name="rack-1"}`)
	m.await(`ALERTS{alertname="WindvaneUnitFailed", cluster="edge", kind="machines"}`)
	s.assertWellFormed(s.httpGet("/metrics"))

	m.requireData("fleet", ".+")
	m.requireData("cluster", "NAME", prod, "edge")
	for _, rule := range readRules(t) {
		for _, match := range selector.FindAllStringSubmatch(rule.Expr, -1) {
			if slices.Contains(seriesOfABuiltCluster, match[1]) {
				continue
			}
			assert.NotEmpty(t, m.query("last_over_time("+match[1]+"[1h])", "", time.Now()), "a rule reads %s", match[1])
		}
	}
	for _, alert := range []string{"ForgeFailing", "NotificationsFailing", "SourceFailing", "RepoProblems"} {
		m.await(`ALERTS{alertname="Windvane` + alert + `", job="any-name"}`)
	}
	assert.Empty(t, m.query(`ALERTS{alertname=~"Windvane(Down|ClusterUnowned|PollStalled|FetchFailing)"}`, "", time.Now()))
	s.stop(syscall.SIGTERM)
	m.await(`ALERTS{alertname="WindvaneDown", job="any-name"}`)
}

func TestSeriesGoWithTheirUnitOrCluster(t *testing.T) {
	s := newScenario(t)
	s.write(shop())
	s.push(files{"clusters/cluster.yaml": cluster("gate: none"), "clusters/blog.yaml": app("blog"), "apps/blog/c.yaml": configMap("c", "x")})
	s.serveWatching()
	s.await(api.Ready)
	s.awaitSeries(`drift_repairs_total{cluster="NAME",kind="app",name="blog"} 0`, `commit_to_applied_seconds_count{cluster="NAME"} 0`)
	s.kubectl("delete", "configmap", "a", "c")
	s.awaitSeries(`drift_repairs_total{cluster="NAME",kind="app",name="blog"} 1`, `drift_repairs_total{cluster="NAME",kind="app",name="shop"} 1`)

	s.remove("clusters/blog.yaml", "apps/blog")
	s.edit("clusters/shop.yaml", "name: shop", "name: store")
	s.push(nil)
	s.await(api.Ready)
	scraped := s.awaitSeries(`unit_up_to_date{cluster="NAME",kind="app",name="store"} 1`, `commit_to_applied_seconds_count{cluster="NAME"} 1`)
	assert.NotRegexp(t, `name="(blog|shop)"`, scraped)

	renamed := func(spec string) files {
		return files{"clusters/cluster.yaml": definition("Cluster", "NAME-new", "connect: {context: envtest}", "gate: none", spec)}
	}
	s.push(renamed("renamedFrom: NAME"))
	scraped = s.awaitSeries(`cluster_up_to_date{cluster="NAME-new"} 1`, `reconcile_duration_seconds_count{cluster="NAME-new",kind="app"}`, "known_clusters 1")
	assert.NotContains(t, scraped, s.expand(`cluster="NAME"`))

	s.remove("clusters/cluster.yaml")
	s.push(nil)
	s.awaitSeries(`cluster_phase{cluster="NAME-new",phase="Orphaned"} 1`, `cluster_up_to_date{cluster="NAME-new"} 0`)
	s.push(renamed("destroy: true"))
	assert.NotContains(t, s.awaitSeries(`cluster_phase{cluster="NAME-new",phase="Destroyed"} 1`), `name="store"`)
	s.remove("clusters/cluster.yaml")
	s.push(nil)
	assert.NotContains(t, s.awaitSeries("known_clusters 0"), "cluster=")
}

func TestAgesCountFromTheCommitAndOutlastARestart(t *testing.T) {
	s := newScenario(t)
	git := s.serveHTTPS()
	s.push(shop())
	s.serve()
	s.await(api.Ready)

	s.setenv("GIT_COMMITTER_DATE", time.Now().Add(-2*time.Hour).Format(time.RFC3339))
	s.pushValue("two hours old")
	s.awaitSeries(`commit_to_applied_seconds_bucket{cluster="NAME",le="3600"} 0`, `commit_to_applied_seconds_bucket{cluster="NAME",le="14400"} 1`)
	s.setenv("GIT_COMMITTER_DATE", "")

	s.windvane(0, "rollback", s.name, "--app", "shop")
	s.awaitValue("a", "one")
	s.awaitSeries(`cluster_up_to_date{cluster="NAME"} 0`, `unit_up_to_date{cluster="NAME",kind="app",name="shop"} 0`, `unit_paused{by="operator",cluster="NAME",kind="app",name="shop"} 1`)
	s.windvane(0, "resume", s.name, "--app", "shop")
	assert.NotContains(t, s.awaitSeries(`cluster_up_to_date{cluster="NAME"} 1`, `unit_up_to_date{cluster="NAME",kind="app",name="shop"} 1`), "_since_")

	s.push(files{"clusters/cluster.yaml": cluster("gate: always"), "apps/shop/a.yaml": configMap("a", "held")})
	s.await(api.AwaitingApproval)
	ages := func() []string {
		scraped := s.awaitSeries("unit_held_since_timestamp_seconds", "cluster_behind_since_timestamp_seconds")
		return regexp.MustCompile(`(?m)^\w+_since_.*`).FindAllString(scraped, -1)
	}
	before := ages()
	s.stop(syscall.SIGTERM)
	s.awaitNextSecond()
	git.down.Store(true)
	s.serve()
	s.awaitSeries(`outage{operation="fetch"} 1`, `outage{operation="push"} 1`, `cluster_phase{cluster="NAME",phase="AwaitingApproval"} 1`)
	assert.Equal(t, before, ages())

	git.down.Store(false)
	s.approveByTrailer(s.await(api.AwaitingApproval).Held...)
	assert.NotContains(t, s.awaitSeries(`outage{operation="fetch"} 0`, `outage{operation="push"} 0`, `cluster_up_to_date{cluster="NAME"} 1`), "_since_")
}
