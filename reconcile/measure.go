package reconcile

import (
	"cmp"
	"time"

	"github.com/windvane-dev/windvane/metrics"
	"github.com/windvane-dev/windvane/reconcile/api"
	"github.com/windvane-dev/windvane/render/spec"
)

// measure leaves out the clusters of other replicas, so that each has one set of series.
func (r *Reconciler) measure(status api.Status) metrics.Fleet {
	f := r.fleet
	measured := metrics.Fleet{
		KnownClusters: len(status.Clusters), PollInterval: r.options.Interval,
		FetchDown: status.FetchError != "", PushDown: status.PublishError != "", ForgeDown: status.ForgeError != "", NotifyDown: status.NotifyError != "",
	}
	if f.desired != nil {
		measured.Problems = len(f.desired.Problems())
	}
	for _, fetched := range f.sources {
		if fetched.Err != nil {
			measured.FailingSources++
		}
	}
	for _, report := range status.Clusters {
		if c := f.clusters[report.Name]; c != nil && c.owned() {
			measured.Clusters = append(measured.Clusters, c.measure(report))
		}
	}
	return measured
}

func (c *cluster) measure(report api.Cluster) metrics.Cluster {
	measured := metrics.Cluster{
		Name: c.Name, Phase: string(report.Phase), Revision: c.Revision, AppliedRevision: c.AppliedRevision,
		BehindSince: c.BehindSince, Pause: measurePause(c.Pause, c.desired != nil && c.desired.Paused),
	}
	if !c.Orphaned {
		measured.NewestRevision = cmp.Or(c.course.target, c.Revision)
	}
	if report.Waiting != nil {
		measured.WaitsFor = string(report.Waiting.For)
	}
	// Units are rendered from the pin, so they can say nothing of a commit beyond it.
	atNewest := c.Pin == measured.NewestRevision && c.course.refused == nil
	for _, u := range c.Units {
		own := u.measure(atNewest)
		if u.Kind == spec.KindMachines {
			own.Objects, measured.SnapshotDue = len(report.Nodes), u.SnapshotDue
		}
		measured.Units = append(measured.Units, own)
		// A rollback leaves the applied revision as it was, though that is no longer what runs.
		if u.Rollback != nil && u.Pause != nil && (measured.BehindSince.IsZero() || u.Pause.Since.Before(measured.BehindSince)) {
			measured.BehindSince = u.Pause.Since
		}
	}
	for name, node := range report.Nodes {
		measured.Nodes = append(measured.Nodes, metrics.Node{
			Name: name, Pool: node.Pool, Role: node.Role, Phase: string(node.Phase), Version: node.Version, Pending: node.Pending, CertificatesExpire: node.CertificatesExpire,
		})
	}
	measured.UpToDate = measured.NewestRevision != "" && measured.BehindSince.IsZero()
	return measured
}

func (u *unit) measure(atNewest bool) metrics.Unit {
	phase := u.shown().Phase
	measured := metrics.Unit{
		Kind: string(u.Kind), Name: u.Name, Phase: string(phase), Objects: u.Size,
		UpToDate: atNewest && u.current() && u.Rollback == nil, Pause: measurePause(u.Pause, u.PausedInGit),
	}
	for _, drift := range u.Drift {
		measured.Drift = append(measured.Drift, drift.State)
	}
	// A hold counts while it is planned again, or its alert would end at each restart.
	if u.Hold != nil && (phase == api.AwaitingApproval || phase == api.Progressing) {
		measured.HeldSteps, measured.HeldSince = len(u.Hold.Steps), u.Hold.Since
	}
	return measured
}

func measurePause(byOperator *api.Pause, inGit bool) metrics.Pause {
	measured := metrics.Pause{InGit: inGit}
	if byOperator != nil {
		measured.Since = byOperator.Since
	}
	return measured
}

// measureApplied is for a cluster that has wholly applied a commit, other than its first.
func (r *Reconciler) measureApplied(c *cluster) {
	r.log.Debug("applied", "cluster", c.Name, "revision", c.AppliedRevision)
	if commit := r.fleet.commits.load(c.AppliedRevision); commit != nil {
		r.metrics.CountApplied(c.Name, time.Since(commit.Time()))
	}
}
