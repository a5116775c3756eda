package kube

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/windvane-dev/windvane/apply"
	"github.com/windvane-dev/windvane/render/spec"
)

// An object may be repaired a few times in a row at once. From then on the pause
// before each repair doubles, until the object has been left alone for a while.
const (
	freeRepairs = 5
	firstTruce  = 2 * time.Second
	lastTruce   = 5 * time.Minute
	peaceTime   = time.Minute
)

// DriftState says why an object is left as it is.
type DriftState string

// The states.
const (
	// DriftReported is by the Cluster's policy.
	DriftReported DriftState = "Drifted"
	// DriftPaused is by an annotation on the object.
	DriftPaused DriftState = "Paused"
	// DriftFought is because something keeps undoing the repair.
	DriftFought DriftState = "Fought"
)

// Drift is an object that may differ from what was applied, and is left so.
type Drift struct {
	Object string
	State  DriftState
	// By names the field managers that have changed it, if they can be told.
	By string
	// Until is when a fought object is next repaired.
	Until time.Time
}

// fight is the repairs of one object that came in a row.
type fight struct {
	repairs int
	last    time.Time
}

func (f fight) truceEnds() time.Time {
	if f.repairs < freeRepairs {
		return f.last
	}
	return f.last.Add(min(firstTruce<<min(f.repairs-freeRepairs, 16), lastTruce))
}

func (f fight) isOver() bool { return time.Since(f.truceEnds()) > peaceTime }

func (c *Cluster) fightOver(id spec.ObjectID) fight {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.fights[id].isOver() {
		delete(c.fights, id)
	}
	return c.fights[id]
}

func (c *Cluster) countRepair(id spec.ObjectID) {
	repairs := c.fightOver(id).repairs
	c.mu.Lock()
	defer c.mu.Unlock()
	c.fights[id] = fight{repairs + 1, time.Now()}
}

// tolerate takes the step from an object whose drift is to stay for now.
func (p *AppPlan) tolerate(t *target) {
	if t.step == nil || !t.step.Repair || p.app.RollBackTo != "" {
		return
	}
	if until := p.cluster.fightOver(t.ID).truceEnds(); p.app.ReportDrift {
		t.step, t.drift = nil, &Drift{State: DriftReported, By: t.changedBy}
	} else if time.Now().Before(until) {
		t.step, t.drift = nil, &Drift{State: DriftFought, By: t.changedBy, Until: until}
	}
}

// heldBack says what keeps the plan from reaching all that it aims at.
func (p *AppPlan) heldBack() apply.Waiting {
	for _, t := range p.targets {
		if t.drift != nil && t.changed() {
			return waitingOnPause(p.mask.Text(t.ID.String()))
		}
	}
	return ""
}

func isPaused(live *unstructured.Unstructured) bool {
	return live.GetAnnotations()[spec.PausedAnnotation] == "true"
}

func waitingOnPause(object string) apply.Waiting {
	return apply.Waiting(fmt.Sprintf("%s is left as it is while it has the annotation %s", object, spec.PausedAnnotation))
}

// noteDrift keeps what the plan leaves alone, for [Cluster.Drift].
func (p *AppPlan) noteDrift() {
	found := map[spec.ObjectID]Drift{}
	for _, t := range p.targets {
		if t.drift != nil {
			t.drift.Object = p.mask.Text(t.ID.String())
			found[t.ID] = *t.drift
			p.warnf("%s is left as it is in the cluster: %s%s", t.ID, strings.ToLower(string(t.drift.State)), prefixed(", changed by ", t.drift.By))
		}
	}
	if p.app.Preview {
		return
	}
	c := p.cluster
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, object := range p.record.Objects {
		if last, noted := c.drift[p.app.ID][object.ID]; noted && p.repairing && object.Superseded {
			found[object.ID] = last
		}
	}
	if c.drift[p.app.ID] = found; len(found) == 0 {
		delete(c.drift, p.app.ID)
	}
}

// Drift lists what the last plan or repair of an app, by its ID, has left alone.
func (c *Cluster) Drift(id string) []Drift {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.SortedFunc(maps.Values(c.drift[id]), func(a, b Drift) int { return strings.Compare(a.Object, b.Object) })
}

// Repair restores the objects that were last applied, does nothing else, and
// returns the steps that it took. It may run beside a plan of the same app. With
// hinted, it looks only at objects whose owned fields a watch has seen change.
func (c *Cluster) Repair(ctx context.Context, app App, hinted bool) ([]apply.Step, error) {
	unlock, err := c.lock(ctx, app.ID)
	if err != nil {
		return nil, err
	}
	defer unlock()
	p, err := c.recordedPlan(app)
	if err != nil || len(p.record.Objects) == 0 {
		return nil, err
	}
	p.repairing, p.hinted, p.secrets = true, hinted, p.record.Secrets
	for _, object := range p.record.Objects {
		if wanting := app.Claims().Wanting(object.ID); object.Superseded {
			c.expect(app.Name, object.ID)
		} else if object.Implied || len(wanting) == 0 || slices.Contains(wanting, app.Name) {
			p.targets = append(p.targets, &target{applied: applied{Object: object.Object, Implied: object.Implied}})
		}
	}
	errs := []error{p.compare(ctx)}
	p.noteDrift()
	for _, t := range p.targets {
		if t.isTerminating() {
			t.step = nil // its end is the next hint
		} else if t.step != nil && t.step.Destructive {
			t.step, errs = nil, append(errs, t.fail(errors.New("it would have to be made anew, which is for a plan to ask")))
		}
	}
	steps := p.Steps()
	if len(steps) > 0 {
		if err := c.inventory.update(ctx, func(owners) {}); err != nil {
			return nil, err
		}
	}
	return steps, p.conceal(errors.Join(append(errs, p.send(ctx, p.targets), p.save())...))
}
