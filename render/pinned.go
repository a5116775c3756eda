package render

import (
	"io/fs"
	"slices"

	"github.com/windvane-dev/windvane/render/spec"
)

// renderPinned renders a cluster from the tree that it stays at. The head, from
// which settled comes, still says what it is called and what its policy is.
func (p *pass) renderPinned(head *cluster, settled *spec.DesiredCluster, tree fs.FS) *spec.DesiredCluster {
	settled.Absent, settled.Pinned, head.pinned = true, true, true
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
	if settled.Loose = abridge(own.looseProblems); written == nil {
		return settled
	}

	c := *written
	c.Name, c.head = head.Name, head
	desired := own.settle(&c)
	desired.Policy, desired.RenamedFrom, desired.Loose = settled.Policy, settled.RenamedFrom, settled.Loose
	desired.Pinned, desired.Files = true, slices.Concat(desired.Files, settled.Files)
	own.renderUnits(&c, desired)
	return desired
}

// fromHead reads part of a pinned cluster from the head of the tracked branch. Where
// the head lacks that part, or makes it from a stack that has yet to be promoted, it
// reads the cluster's own: with the head's secrets, if the head still has them.
func fromHead[T any](s *scope, read func(*scope) (value T, found bool)) T {
	if own, head := s.cluster, s.cluster.head; head != nil {
		defer func() { s.pass, s.cluster, s.secrets = own.pass, own, nil }()
		atHead := &scope{pass: head.pass, cluster: head, unit: &spec.Unit{ID: s.unit.ID}}
		withSecrets := &scope{pass: own.pass, cluster: own, secrets: head.pass, unit: &spec.Unit{ID: s.unit.ID}}
		unpromoted := func(id spec.UnitID) bool { return id.Cluster == own.Name && own.spec.Get("stacks", id.Name) == nil }
		if _, found := read(atHead); found && atHead.unit.Awaits == nil && !slices.ContainsFunc(atHead.unit.Needs, unpromoted) {
			s.pass, s.cluster = head.pass, head
		} else if _, found := read(withSecrets); found && !withSecrets.failed() {
			s.secrets = head.pass
		}
	}
	value, _ := read(s)
	return value
}

// readPause goes by the head, unless the App has left the cluster there.
func (s *scope) readPause() {
	head := s.cluster.head
	if head == nil {
		s.unit.Paused = s.release.Paused
		return
	}
	app := head.apps[s.unit.ID.Name]
	if app == nil {
		s.unit.PauseUnknown = len(head.pass.looseProblems) > 0
		s.unit.Paused = s.release.Paused && !s.unit.PauseUnknown
		return
	}
	var release spec.Release
	atHead := &scope{pass: head.pass, cluster: head, unit: &spec.Unit{ID: s.unit.ID}}
	written, _ := atHead.override(app.spec)
	decode(atHead, only(written, "paused"), "spec", &release)
	s.unit.Paused, s.unit.PauseUnknown = release.Paused, len(app.problems) > 0 || atHead.failed()
}
