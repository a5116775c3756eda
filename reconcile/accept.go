package reconcile

import (
	"io/fs"
	"slices"

	"github.com/windvane-dev/windvane/reconcile/api"
	"github.com/windvane-dev/windvane/render"
	"github.com/windvane-dev/windvane/render/spec"
)

// trees are the head of the tracked branch, and what picks another for a cluster.
type trees struct {
	head fs.FS
	pin  func(*spec.DesiredCluster) (tree fs.FS, pinned bool)
}

// render makes trees the desired state.
func (f *fleet) render(renderer *render.Renderer, from trees) {
	if f.renderOnce(renderer, from); f.generateCredentials() {
		f.renderOnce(renderer, from)
	}
	f.links = f.linksDigest()
}

func (f *fleet) renderOnce(renderer *render.Renderer, from trees) {
	f.desired = renderer.Render(from.head, f.known(from))
	for _, c := range f.clusters {
		c.problems = nil
	}
	// What is known goes by name, so a rename changes it.
	if f.rename() {
		f.desired = renderer.Render(from.head, f.known(from))
	}
	for _, desired := range f.desired.Clusters {
		// One whose rename has to wait is not new.
		if f.clusters[desired.Name] == nil && f.clusters[desired.RenamedFrom] == nil {
			f.clusters[desired.Name] = f.create(desired.Name)
		}
	}
	for _, c := range f.clusters {
		f.accept(c)
	}
}

func (u *unit) exists() bool { return u != nil && (u.Touched || u.cancel != nil) }

func (f *fleet) accept(c *cluster) {
	c.desired = f.desired.Cluster(c.Name)
	for _, u := range c.Units {
		u.desired, u.digest = nil, ""
	}
	if c.behind = f.isBehind(c); c.behind {
		c.desired, c.problems = nil, nil
		return
	}
	if f.commits != nil && c.owned() {
		c.Head = f.commits.head.Revision()
	}
	if c.desired == nil {
		// It has left the repo, unless it is in a file that cannot be read.
		c.problems = f.looseProblems(c, false)
		return
	}
	if c.steerable() && f.commits != nil {
		f.arrive(c)
	}
	if c.problems = slices.Concat(c.problems, c.desired.Problems); len(c.problems) > 0 {
		c.problems = append(c.problems, f.looseProblems(c, true)...)
		return
	}
	if len(f.desired.Loose)+len(c.desired.Loose) == 0 && !c.desired.Absent {
		c.Files, c.TenantFolders = nil, c.desired.TenantFolders
	}
	c.Files = slices.Compact(slices.Sorted(slices.Values(slices.Concat(c.Files, c.desired.Files))))
	if c.tighten(c.desired.Policy); c.desired.Absent {
		return
	}

	apps := slices.Clone(c.desired.Claims.Unsure)
	for _, desired := range c.desired.Units {
		u := f.unit(desired.ID)
		if resources := f.provisioned[desired.ID]; u == nil && (!c.desired.Destroy || resources > 0) {
			u = c.add(&unit{ID: newID(), Kind: desired.ID.Kind, Name: desired.ID.Name, Size: resources, Outcome: api.Unit{Phase: api.Progressing}})
		}
		if c.owned() {
			delete(f.provisioned, desired.ID)
		}
		if u == nil {
			continue
		}
		u.desired, u.digest = desired, f.key.Digest("unit", desired.Fingerprint)
		switch u.Kind {
		case spec.KindApp:
			apps = append(apps, u.Name, u.digest)
			u.PausedInGit = desired.Paused || u.PausedInGit && (len(desired.Problems) > 0 || desired.PauseUnknown)
		case spec.KindConnect:
			// The inventory goes by the cluster's name.
			u.digest = f.key.Digest("unit", desired.Fingerprint, c.Name)
		}
	}

	claims := c.desired.Claims
	if c.desired.Destroy {
		claims, apps = spec.NewClaims(nil), nil
	}
	c.claims.Store(claims)
	if digest := f.key.Digest("apps", apps...); digest != c.appsDigest {
		// What one app may prune depends on what all the others want.
		c.appsDigest = digest
		c.pokeUnreadyApps()
	}
}

func (c *cluster) pokeUnreadyApps() {
	for _, u := range c.Units {
		u.poked = u.poked || u.Kind == spec.KindApp && u.Outcome.Phase != api.Ready
	}
}

// looseProblems are those in the files that a cluster was made from. One in a
// file that no cluster has used may be meant for any that is in the repo.
func (f *fleet) looseProblems(c *cluster, inRepo bool) spec.Problems {
	loose := f.desired.Loose
	if inRepo {
		loose = c.desired.Loose
	} else if f.desired.Partial && !c.Orphaned {
		return loose
	}
	return slices.DeleteFunc(slices.Clone(loose), func(problem spec.Problem) bool {
		usedBy := func(c *cluster) bool { return slices.Contains(c.Files, problem.At.File) }
		return !usedBy(c) && (!inRepo || slices.ContainsFunc(f.sortedClusters(), usedBy))
	})
}

// tidy gives a unit to each app that only the inventory knows of, and forgets
// what has left the repo without ever having existed.
func (f *fleet) tidy() {
	for _, c := range f.clusters {
		if f.desired == nil || c.frozen() || !c.owned() {
			continue
		}
		for _, u := range c.Units {
			// A stack that was planned has a folder, which its removal deletes.
			if !u.exists() && u.leaving() && u.Size == 0 && (u.Kind != spec.KindStack || c.desired == nil) {
				c.drop(u)
			}
		}
		if c.desired == nil && len(c.Units) == 0 {
			delete(f.clusters, c.Name)
		}
		if c.connection == nil {
			continue
		}
		for _, name := range c.connection.Apps() {
			u := c.unit(spec.KindApp, name)
			if u == nil {
				u = c.add(&unit{ID: newID(), Kind: spec.KindApp, Name: name, Outcome: api.Unit{Phase: api.Progressing}})
			}
			u.Touched = true
		}
	}
}
