package reconcile

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"reflect"
	"slices"

	"github.com/windvane-dev/windvane/gitsource"
	"github.com/windvane-dev/windvane/reconcile/internal/review"
	"github.com/windvane-dev/windvane/render"
	"github.com/windvane-dev/windvane/render/spec"
)

// proposals plans pull requests, one at a time.
type proposals struct {
	planner  *planner
	renderer *render.Renderer
}

// plan shows the units in which the result of a merge differs from its base, on
// each cluster that would get it now or once it is promoted.
func (p proposals) plan(ctx context.Context, view *review.View, proposal review.Proposal) (review.Plan, error) {
	branch, sources := proposal.Branch, map[spec.Source]spec.Fetched{}
	base, err := p.planner.newPreviewer(ctx, p.renderer, treesWith(view, branch, view.Bases[branch]), sources)
	if err != nil {
		return review.Plan{}, err
	}
	v, err := p.planner.newPreviewer(ctx, p.renderer, treesWith(view, branch, proposal.Merged), sources)
	if err != nil {
		return review.Plan{}, err
	}
	touched := v.touchedFrom(base.fleet)
	v.base, v.wanted = base.fleet, func(u *unit) bool {
		return touched(u) || refollows(base.clusterLike(u.cluster), u.cluster) && !u.asApplied() || proposal.Held && u.Hold != nil || slices.Contains(proposal.Also[u.cluster.Name], u.id().Local())
	}
	v.walk(ctx)

	plan := review.Plan{Plan: v.collect(func(*cluster) bool { return true }), Digests: map[string][]string{}, Applied: map[string]string{}}
	for _, c := range v.sortedClusters() {
		summary := review.Cluster{Name: c.Name, InForce: c.Accepted}
		if c.desired != nil && len(c.desired.Problems) == 0 {
			summary.InForce.Follow, summary.InForce.Paused, summary.Policy = c.desired.Follow, c.desired.Paused || c.Pause != nil, &c.desired.Policy
		}
		if was := base.clusterLike(c); was != nil && was.desired != nil && len(was.desired.Problems) == 0 {
			summary.FormerPolicy = &was.desired.Policy
		}
		for _, u := range slices.DeleteFunc(c.sortedUnits(), func(u *unit) bool { return !v.wanted(u) }) {
			summary.Units = append(summary.Units, u.id().Local())
			if held := v.planned[u].hold; held != nil {
				plan.Digests[held.ID] = held.Digests
			}
			if plan.Applied[u.ID] = u.Applied; u.leaving() {
				continue
			}
			for _, id := range u.desired.Needs {
				if need := v.unit(id); id.Cluster != c.Name && need != nil && v.wanted(need) {
					summary.Needs = append(summary.Needs, id.Cluster)
				}
			}
		}
		plan.Clusters = append(plan.Clusters, summary)
	}
	return plan, ctx.Err()
}

// treesWith puts a tree in the place of one branch. Promotion is left out, so that
// the plan is also that of the clusters which get the change later.
func treesWith(view *review.View, branch string, tree *gitsource.Commit) trees {
	from := trees{head: view.Bases[view.Branch]}
	if branch == view.Branch {
		from.head = tree
	}
	from.pin = func(c *spec.DesiredCluster) (fs.FS, bool) {
		switch {
		case c.Follow == nil || c.Follow.Branch == "":
			return nil, false
		case c.Follow.Branch == branch:
			return tree, true
		case view.Bases[c.Follow.Branch] != nil:
			return view.Bases[c.Follow.Branch], true
		}
		return nil, true
	}
	return from
}

// touchedFrom picks the units that differ from the base's: in the repo, or by the
// outputs of one that does.
func (v *previewer) touchedFrom(base *fleet) func(*unit) bool {
	differs := func(u *unit) bool { return u.asked() != base.unit(u.id()).asked() }
	touched := map[spec.UnitID]bool{}
	for u := range v.units() {
		touched[u.id()] = differs(u) && u.cluster.desired != nil && !u.cluster.frozen()
	}
	return func(u *unit) bool {
		if !touched[u.id()] && !u.leaving() && differs(u) {
			touched[u.id()] = slices.ContainsFunc(u.desired.Needs, func(id spec.UnitID) bool { return id.Kind == spec.KindStack && touched[id] })
		}
		return touched[u.id()]
	}
}

// refollows reports whether a cluster is to take its commits from elsewhere, which
// brings it all that it has been kept from.
func refollows(before, after *cluster) bool {
	return before != nil && before.desired != nil && after.desired != nil && !after.frozen() && !reflect.DeepEqual(before.desired.Follow, after.desired.Follow)
}

// asApplied reports whether what the repo asks of a unit is what it was last given.
func (u *unit) asApplied() bool { return !u.leaving() && u.Applied == u.digest }

// asked changes with all that the repo asks of a unit, which may be nil.
func (u *unit) asked() string {
	if u == nil || u.cluster.desired == nil || u.cluster.frozen() {
		return "unknown"
	}
	if u.leaving() {
		return fmt.Sprint("leaving ", u.pausedInGit())
	}
	return fmt.Sprint(u.digest, u.pausedInGit(), u.desired.Problems)
}

// clusterLike finds a cluster of another copy of the fleet, even under a former name.
func (f *fleet) clusterLike(other *cluster) *cluster {
	return cmp.Or(f.byID(other.ID), f.clusters[other.Name])
}

// counterpart does the same for a unit. The fleet may be nil.
func (f *fleet) counterpart(other *unit) *unit {
	if f == nil || f.clusterLike(other.cluster) == nil {
		return nil
	}
	c := f.clusterLike(other.cluster)
	for _, u := range c.Units {
		if u.ID == other.ID {
			return u
		}
	}
	return c.unit(other.Kind, other.Name)
}

// lendPlanEnv keeps a pull request from trading a stack's or a Provider's read-only credentials for its others.
func (f *fleet) lendPlanEnv(u *unit, t *task) {
	base := f.counterpart(u)
	if base == nil || base.desired == nil {
		return
	}
	if stack := base.desired.Stack; stack != nil {
		t.planEnv, t.planSecrets = stack.PlanEnv, base.desired.Secrets
	} else if build := base.desired.Machines; build != nil {
		t.providerPlanEnv, t.planSecrets = map[string]map[string]string{}, base.desired.Secrets
		for _, module := range build.Modules() {
			t.providerPlanEnv[module.Provider] = module.PlanEnv
		}
	}
}
