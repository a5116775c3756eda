package metrics

import (
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

var (
	phases      = []string{"Ready", "Progressing", "AwaitingApproval", "Waiting", "Paused", "Failed", "Orphaned", "Destroyed"}
	waitReasons = []string{"ref", "cluster", "soak", "window"}
)

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, labels, nil)
}

func describeCluster(name, help string, labels ...string) *prometheus.Desc {
	return describe(name, help, append([]string{"cluster"}, labels...)...)
}

// All series of a unit start with the same labels, so that any two can be joined.
func describeUnit(name, help string, labels ...string) *prometheus.Desc {
	return describeCluster(name, help, append([]string{"kind", "name"}, labels...)...)
}

// A node's name is not under "node", which scrapers set to the one that Windvane runs on.
func describeNode(name, help string, labels ...string) *prometheus.Desc {
	return describeCluster(name, help, append([]string{"name", "pool", "role"}, labels...)...)
}

var (
	knownClusters  = describe("windvane_known_clusters", "Clusters that this daemon knows of, whichever replica owns them.")
	ownedClusters  = describe("windvane_owned_clusters", "Clusters that this daemon reconciles.")
	repoProblems   = describe("windvane_repo_problems", "Faults in the commit in use, each with a file and line.")
	failingSources = describe("windvane_failing_sources", "Charts, other repos and files whose last fetch failed.")
	pollInterval   = describe("windvane_poll_interval_seconds", "The time between polls of the repo.")
	outage         = describe("windvane_outage", "1 while the last try at fetching, pushing status, using the forge or notifying has failed.", "operation")

	clusterInfo = describeCluster("windvane_cluster_info", "The newest commit that a cluster follows, the one last tried, and the one last wholly applied.",
		"newest_revision", "revision", "applied_revision")
	clusterPhase       = describeCluster("windvane_cluster_phase", "1 for the phase that a cluster is in, and 0 for the others.", "phase")
	clusterUpToDate    = describeCluster("windvane_cluster_up_to_date", "1 if a cluster has wholly applied the newest commit that it follows.")
	clusterBehindSince = describeCluster("windvane_cluster_behind_since_timestamp_seconds", "When a cluster that is not up to date stopped being so.")
	clusterWaiting     = describeCluster("windvane_cluster_waiting", "1 for the rule of promotion that keeps a commit from a cluster, and 0 for the others.", "reason")
	clusterPaused      = describeCluster("windvane_cluster_paused", "1 while a cluster is paused in Git, or by an operator.", "by")
	clusterPausedSince = describeCluster("windvane_cluster_paused_since_timestamp_seconds", "When an operator paused a cluster.")

	unitPhase       = describeUnit("windvane_unit_phase", "1 for the phase that a unit is in.", "phase")
	unitUpToDate    = describeUnit("windvane_unit_up_to_date", "1 if a unit is applied as the newest commit that its cluster follows says.")
	unitObjects     = describeUnit("windvane_unit_objects", "Objects of an app, as last applied, resources in a stack's state, or machines.")
	unitDrifted     = describeUnit("windvane_unit_drifted_objects", "Objects of an app that are left as they are in the cluster, while there are any.", "state")
	unitHeldSteps   = describeUnit("windvane_unit_held_steps", "Steps of a unit that wait for approval, while there are any.")
	unitHeldSince   = describeUnit("windvane_unit_held_since_timestamp_seconds", "When a unit's steps were first held.")
	unitPaused      = describeUnit("windvane_unit_paused", "1 while an app itself is paused in Git, or by an operator.", "by")
	unitPausedSince = describeUnit("windvane_unit_paused_since_timestamp_seconds", "When an operator paused an app.")

	nodePhase   = describeNode("windvane_node_phase", "1 for the phase that a node is in.", "phase")
	nodeReady   = describeNode("windvane_node_ready", "1 if a node is Ready.")
	nodeInfo    = describeNode("windvane_node_info", "The version of Kubernetes on a node that has joined.", "version")
	nodePending = describeNode("windvane_node_pending", "1 for the operation that a node has ahead of it.", "operation")
	nodeExpiry  = describeNode("windvane_node_certificate_expiry_timestamp_seconds", "When the first certificate of a control plane expires.")
	snapshotDue = describeCluster("windvane_cluster_snapshot_due_timestamp_seconds", "When the next snapshot of a built cluster's etcd is due.")
)

// gauges writes how things stand. Units and nodes are many, so unlike a cluster they
// have no series for a state that they are not in.
type gauges chan<- prometheus.Metric

func (g gauges) fleet(f Fleet) {
	g.count(knownClusters, f.KnownClusters)
	g.count(ownedClusters, len(f.Clusters))
	g.count(repoProblems, f.Problems)
	g.count(failingSources, f.FailingSources)
	g.set(pollInterval, f.PollInterval.Seconds())
	g.flag(outage, f.FetchDown, "fetch")
	g.flag(outage, f.PushDown, "push")
	g.flag(outage, f.ForgeDown, "forge")
	g.flag(outage, f.NotifyDown, "notify")
}

func (g gauges) cluster(c Cluster) {
	g.count(clusterInfo, 1, c.Name, c.NewestRevision, c.Revision, c.AppliedRevision)
	for _, phase := range phases {
		g.flag(clusterPhase, phase == c.Phase, c.Name, phase)
	}
	g.flag(clusterUpToDate, c.UpToDate, c.Name)
	g.since(clusterBehindSince, c.BehindSince, c.Name)
	for _, reason := range waitReasons {
		g.flag(clusterWaiting, reason == c.WaitsFor, c.Name, reason)
	}
	g.flag(clusterPaused, c.Pause.InGit, c.Name, "git")
	g.flag(clusterPaused, !c.Pause.Since.IsZero(), c.Name, "operator")
	g.since(clusterPausedSince, c.Pause.Since, c.Name)
	g.since(snapshotDue, c.SnapshotDue, c.Name)
	for _, u := range c.Units {
		g.unit(c.Name, u)
	}
	for _, n := range c.Nodes {
		g.node(c.Name, n)
	}
}

func (g gauges) node(cluster string, n Node) {
	g.count(nodePhase, 1, cluster, n.Name, n.Pool, n.Role, n.Phase)
	g.flag(nodeReady, n.Phase == "Ready", cluster, n.Name, n.Pool, n.Role)
	g.since(nodeExpiry, n.CertificatesExpire, cluster, n.Name, n.Pool, n.Role)
	if n.Pending != "" {
		g.count(nodePending, 1, cluster, n.Name, n.Pool, n.Role, n.Pending)
	}
	if n.Version != "" {
		// A host reports it, and a label that is not UTF-8 would panic.
		g.count(nodeInfo, 1, cluster, n.Name, n.Pool, n.Role, strings.ToValidUTF8(n.Version, "?"))
	}
}

func (g gauges) unit(cluster string, u Unit) {
	g.count(unitPhase, 1, cluster, u.Kind, u.Name, u.Phase)
	g.flag(unitUpToDate, u.UpToDate, cluster, u.Kind, u.Name)
	if u.Kind != kindConnect {
		g.count(unitObjects, u.Objects, cluster, u.Kind, u.Name)
	}
	drift := map[string]int{}
	for _, state := range u.Drift {
		drift[state]++
	}
	for state, objects := range drift {
		g.count(unitDrifted, objects, cluster, u.Kind, u.Name, state)
	}
	if u.HeldSteps > 0 {
		g.count(unitHeldSteps, u.HeldSteps, cluster, u.Kind, u.Name)
		g.since(unitHeldSince, u.HeldSince, cluster, u.Kind, u.Name)
	}
	if u.Pause.InGit {
		g.count(unitPaused, 1, cluster, u.Kind, u.Name, "git")
	}
	if !u.Pause.Since.IsZero() {
		g.count(unitPaused, 1, cluster, u.Kind, u.Name, "operator")
		g.since(unitPausedSince, u.Pause.Since, cluster, u.Kind, u.Name)
	}
}

func (g gauges) set(desc *prometheus.Desc, value float64, labels ...string) {
	g <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
}

func (g gauges) count(desc *prometheus.Desc, value int, labels ...string) {
	g.set(desc, float64(value), labels...)
}

func (g gauges) flag(desc *prometheus.Desc, set bool, labels ...string) {
	if set {
		g.set(desc, 1, labels...)
	} else {
		g.set(desc, 0, labels...)
	}
}

// since writes nothing for the zero time, which would read as an age of decades.
func (g gauges) since(desc *prometheus.Desc, when time.Time, labels ...string) {
	if !when.IsZero() {
		g.set(desc, float64(when.UnixMilli())/1000, labels...)
	}
}
