package render

import (
	"io/fs"
	"slices"

	"github.com/windvane-dev/windvane/render/spec"
)

// renderPinned renders a cluster from the tree that it stays at. The head, from
// which settled comes, still says what it is called and what its policy is.
func (p *pass) renderPinned(head *cluster, settled *spec.DesiredCluster, tree fs.FS) *spec.DesiredCluster {
	settled.Absent, head.pinned = true, true
	if tree == nil {
		return settled
	}
	if p.pinned[tree] == nil {
		p.pinned[tree] = p.read(tree)
	}
	own := p.pinned[tree]
	written := own.clusters[head.Name]
	if written == nil {
		written = own.clusters[settled.RenamedFrom]
	}
	if settled.Loose = own.looseProblems.Sorted(); written == nil {
		return settled
	}

	c := *written
	c.Name, c.head = head.Name, head
	desired := own.settle(&c)
	desired.Policy, desired.RenamedFrom, desired.Loose = settled.Policy, settled.RenamedFrom, settled.Loose
	desired.Files = slices.Concat(desired.Files, settled.Files)
	own.renderUnits(&c, desired)
	return desired
}

// fromHead reads part of a pinned cluster from the head of the tracked branch,
// with the head's vars and secrets. It reads the cluster's own tree where the head
// lacks that part, or makes it from a stack that has yet to be promoted.
func fromHead[T any](s *scope, read func(*scope) (value T, found bool)) T {
	if own, head := s.cluster, s.cluster.head; head != nil {
		trial := &scope{pass: head.pass, cluster: head, unit: &spec.Unit{ID: s.unit.ID}}
		unpromoted := func(id spec.UnitID) bool { return id.Cluster == own.Name && own.spec.Get("stacks", id.Name) == nil }
		if _, found := read(trial); found && trial.unit.Awaits == nil && !slices.ContainsFunc(trial.unit.Needs, unpromoted) {
			s.pass, s.cluster = head.pass, head
			defer func() { s.pass, s.cluster = own.pass, own }()
		}
	}
	value, _ := read(s)
	return value
}

// paused reports whether the App says so, and whether the cluster has that App.
func (s *scope) paused() (paused, found bool) {
	app := s.cluster.apps[s.unit.ID.Name]
	if app == nil || len(app.problems) > 0 {
		return false, false
	}
	var release spec.Release
	written, _ := s.override(app.spec)
	decode(s, only(written, "paused"), "spec", &release)
	return release.Paused, true
}
