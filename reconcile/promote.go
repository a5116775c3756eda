package reconcile

import (
	"errors"
	"fmt"
	"io/fs"
	"reflect"
	"slices"
	"time"

	"github.com/windvane-dev/windvane/reconcile/api"
	"github.com/windvane-dev/windvane/render/spec"
)

// promotion is the part of a cluster that says which commit it is at, and why.
type promotion struct {
	// Accepted is the last accepted policy. It counts beside a looser one, until a
	// commit with the looser one is wholly applied.
	Accepted spec.Policy `json:"accepted"`
	// Pin is the commit that its units are from, and Ref the tag or branch of that.
	Pin string `json:"pin"`
	Ref string `json:"ref,omitempty"`
	// Expedited is a commit that an operator has let past soak and windows.
	Expedited string `json:"expedited,omitempty"`
	// Trials are for the clusters that come after this one, by the apps that they wait on.
	Trials map[string]trial `json:"trials,omitempty"`

	course course
	// closedUntil is zero while its windows are open.
	closedUntil time.Time
}

// course is where a cluster is to be now, and what keeps it from going further.
type course struct {
	candidate
	// target is the best commit that it follows.
	target string
	// wait and why are set if it is short of that.
	wait *api.Wait
	why  string
	// refused is set if there is a better one that must not be used.
	refused error
}

// tighten takes on what is stricter in a policy.
func (p *promotion) tighten(policy spec.Policy) {
	p.Accepted.Gate = p.Accepted.Gate.Stricter(policy.Gate)
	if p.Accepted.After == nil {
		p.Accepted.After = policy.After
	}
	if len(p.Accepted.Windows) == 0 {
		p.Accepted.Windows = policy.Windows
	}
}

// loosen is for a cluster that is wholly applied. One that is behind the head has
// yet to be judged for the commit that changed its policy.
func (p *promotion) loosen(desired *spec.DesiredCluster) {
	if desired.OwnPolicy.Gate == desired.Gate {
		p.Accepted.Gate = desired.Gate
	}
	if reflect.DeepEqual(desired.OwnPolicy.After, desired.After) {
		p.Accepted.After = desired.After
	}
	if slices.Equal(desired.OwnPolicy.Windows, desired.Windows) {
		p.Accepted.Windows = desired.Windows
	}
}

// conditions are what a commit has to meet under a policy. The policy's own is first.
func (p *promotion) conditions(policy spec.Policy) (all []spec.After) {
	if policy.After != nil {
		all = append(all, *policy.After)
	}
	if former := p.Accepted.After; former != nil && !reflect.DeepEqual(former, policy.After) {
		all = append(all, *former)
	}
	return all
}

// steer returns the course of a cluster under a policy. With nowhere to go, it stays.
func (f *fleet) steer(p *promotion, policy spec.Policy) course {
	stay := candidate{p.Pin, p.Ref}
	candidates, refused := f.commits.candidates(policy.Follow)
	result := course{candidate: stay, refused: refused}
	if len(candidates) == 0 {
		if f.commits.knows(policy.Follow) {
			result.wait, result.why = &api.Wait{For: api.WaitRef}, "waits for "+policy.Follow.String()
		}
		return result
	}
	best := candidates[0]
	if result.target = best.revision; best.revision != p.Pin {
		result.wait, result.why = f.unmet(p, policy, best)
	}
	if result.wait == nil {
		result.candidate = best
		return result
	}

	if policy.Follow == nil || policy.Follow.Branch != "" {
		candidates = f.between(p, policy, best)
	}
	for _, earlier := range candidates {
		if wait, _ := f.unmet(p, policy, earlier); wait == nil || earlier.revision == p.Pin {
			result.candidate = earlier
			break
		}
	}
	return result
}

// between lists the commits of a branch that have been tried upstream and are
// ahead of the cluster, the newest first.
func (f *fleet) between(p *promotion, policy spec.Policy, tip candidate) (candidates []candidate) {
	after := p.conditions(policy)[0]
	for _, revision := range slices.Backward(f.trial(after.Clusters[0], after).revisions()) {
		behind := f.commits.contains(tip.revision, p.Pin) && f.commits.contains(p.Pin, revision)
		if behind {
			break
		}
		if f.commits.contains(tip.revision, revision) {
			candidates = append(candidates, candidate{revision, tip.ref})
		}
	}
	return candidates
}

// unmet says what a commit still waits for upstream, if anything.
func (f *fleet) unmet(p *promotion, policy spec.Policy, next candidate) (wait *api.Wait, why string) {
	for i, after := range p.conditions(policy) {
		soak, former, note := time.Duration(after.Soak), i > 0 || policy.After == nil, ""
		if next.revision == p.Expedited && former {
			continue
		} else if next.revision == p.Expedited {
			soak = 0
		} else if former {
			note = ". The former `after` holds until this change is applied; `windvane sync --now` skips it"
		}
		for _, name := range after.Clusters {
			switch passed, until := f.trial(name, after).verdict(next.revision, soak); {
			case passed:
			case until.Before(time.Now()):
				return &api.Wait{For: api.WaitCluster, Cluster: name, Revision: next.revision}, fmt.Sprintf("waits for %s to be Ready on %s%s", next, name, note)
			case wait == nil || until.After(wait.Until):
				wait = &api.Wait{For: api.WaitSoak, Cluster: name, Revision: next.revision, Until: until}
				why = fmt.Sprintf("waits for %s to soak on %s until %s%s", next, name, until.Format(time.RFC3339), note)
			}
		}
	}
	return wait, why
}

// pin is a [render.Known.Pin] that gives each cluster the commit on its course.
func (f *fleet) pin(desired *spec.DesiredCluster) (tree fs.FS, pinned bool) {
	revision := f.steer(f.promotionOf(desired), desired.Policy).revision
	if revision == f.commits.head.Revision() {
		return nil, false
	}
	return f.commits.tree(revision), true
}

func (f *fleet) promotionOf(desired *spec.DesiredCluster) *promotion {
	for _, name := range []string{desired.RenamedFrom, desired.Name} {
		if c := f.clusters[name]; c != nil {
			return &c.promotion
		}
	}
	return &promotion{}
}

// arrive notes the commit that a cluster has just been rendered from.
func (f *fleet) arrive(c *cluster) {
	c.course = f.steer(&c.promotion, c.desired.Policy)
	c.Pin, c.Ref = c.course.revision, c.course.ref
	if c.Expedited != c.Pin && c.Expedited != c.course.target {
		c.Expedited = ""
	}
}

// promote notes each cluster that is wholly applied, and reports whether any has
// another commit to go to.
func (f *fleet) promote(now time.Time) (moved bool) {
	for _, c := range f.clusters {
		if c.Orphaned = c.desired == nil && len(c.problems) == 0; c.desired != nil && len(c.desired.Problems) == 0 {
			c.Revision = c.Pin
		} else if len(c.problems) > 0 {
			c.Revision = f.history.Revision
		}
		if phase := f.summarize(c).Phase; phase == api.Ready || phase == api.Destroyed {
			c.AppliedRevision = c.Revision
			if c.loosen(c.desired); c.Expedited == c.Pin {
				c.Expedited = ""
			}
		}
	}
	f.watchTrials(now)
	for _, c := range f.clusters {
		if c.course = (course{}); c.desired != nil && len(c.desired.Problems) == 0 {
			c.course = f.steer(&c.promotion, c.desired.Policy)
			moved = moved || c.course.candidate != candidate{c.Pin, c.Ref}
		}
	}
	return moved
}

// withCourse adds to how a cluster's units stand what the cluster itself waits for.
func (c *cluster) withCourse(units api.Unit) (api.Unit, *api.Wait) {
	wait := c.course.wait
	if slices.ContainsFunc(c.sortedUnits(), (*unit).awaitsWindow) {
		wait = &api.Wait{For: api.WaitWindow, Revision: c.Pin, Until: c.closedUntil}
	}
	settled := units.Phase == api.Ready || units.Phase == api.Destroyed || units.Phase == api.Waiting && c.desired.Absent
	switch {
	case c.course.refused != nil:
		if units.Phase == api.Failed {
			return api.Unit{Phase: api.Failed, Message: errors.Join(c.course.refused, errors.New(units.Message)).Error()}, wait
		}
		return api.Unit{Phase: api.Failed, Message: c.course.refused.Error()}, wait
	case !settled:
	case c.course.candidate != candidate{c.Pin, c.Ref}:
		return api.Unit{Phase: api.Progressing}, wait
	case c.course.wait != nil:
		return api.Unit{Phase: api.Waiting, Message: c.course.why}, wait
	}
	return units, wait
}
