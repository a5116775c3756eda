package reconcile

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"slices"
	"sync"

	"github.com/windvane-dev/windvane/apply/kube"
	"github.com/windvane-dev/windvane/apply/stacks"
	"github.com/windvane-dev/windvane/apply/store"
	"github.com/windvane-dev/windvane/reconcile/api"
	"github.com/windvane-dev/windvane/render"
	"github.com/windvane-dev/windvane/render/spec"
	"github.com/windvane-dev/windvane/secrets"
)

// Preview says what a tree would change if it were pushed, in one cluster or,
// with no name, in all. It changes nothing, and does not hold up the loop.
func (r *Reconciler) Preview(ctx context.Context, tree fs.FS, cluster string) (api.Plan, error) {
	return r.planner.previewTree(ctx, r.options.Keyring, tree, cluster)
}

// Preview is like [Reconciler.Preview] where no daemon runs. With no state dir,
// it plans as for a first run.
func Preview(ctx context.Context, environment Environment, tree fs.FS, cluster string) (api.Plan, error) {
	open, firstRun := store.OpenReadOnly, environment.StateDir == ""
	if firstRun {
		dir, err := os.MkdirTemp("", "windvane-plan-")
		if err != nil {
			return api.Plan{}, err
		}
		defer os.RemoveAll(dir)
		environment.StateDir = dir
		open = func(dir string, ring *secrets.Keyring) (*store.Store, error) {
			return store.Open(dir, ring, slog.New(slog.DiscardHandler))
		}
	}
	opened, err := open(environment.StateDir, environment.Keyring)
	if err != nil {
		return api.Plan{}, err
	}
	p, err := newPlanner(opened, environment, nil)
	var plan api.Plan
	if err == nil {
		plan, err = p.previewTree(ctx, environment.Keyring, tree, cluster)
	}
	// An ID is keyed, so that of a store which is thrown away is of no use.
	for i := 0; firstRun && i < len(plan.Units); i++ {
		plan.Units[i].HoldID = ""
	}
	return plan, errors.Join(err, opened.Close())
}

// previewTree walks the graph in waves. After each it renders again, with the
// outputs that the stacks' plans promise.
func (p planner) previewTree(ctx context.Context, ring *secrets.Keyring, tree fs.FS, only string) (api.Plan, error) {
	p.preview, p.takeOver = true, true
	f, err := p.loadFleet()
	if err != nil {
		return api.Plan{}, err
	}
	for u := range f.units() {
		u.Rollback = nil
	}
	renderer := render.New(render.Options{Keyring: ring})
	refresh := func() {
		for f.render(renderer, tree); p.fetcher.Missing(ctx, f.desired.Sources, f.sources); {
			f.render(renderer, tree)
		}
	}
	refresh()
	plan := api.Plan{Units: []api.UnitPlan{}}
	if _, _, unknown := f.find(only, ""); only != "" && unknown != nil && len(f.desired.Loose) == 0 {
		return plan, unknown
	}

	planned := map[*unit]api.UnitPlan{}
	for wave := f.nextWave(only, planned); len(wave) > 0; wave = f.nextWave(only, planned) {
		previews := make([]preview, len(wave))
		var group sync.WaitGroup
		for i, u := range wave {
			t, refusal := f.task(u), f.refusal(u)
			group.Go(func() { previews[i] = p.previewUnit(ctx, t, refusal) })
		}
		group.Wait()
		for i, u := range wave {
			planned[u] = previews[i].UnitPlan
			if previews[i].connection != nil {
				u.cluster.connection = previews[i].connection
			} else if previews[i].outputs != nil {
				u.outputs = previews[i].outputs
			}
		}
		if slices.ContainsFunc(wave, func(u *unit) bool { return u.Kind == spec.KindStack }) {
			refresh()
		}
	}

	problems := slices.Clone(f.desired.Loose)
	for _, c := range f.sortedClusters() {
		if only != "" && c.Name != only {
			continue
		}
		if problems = append(problems, c.problems...); c.desired == nil && len(c.problems) == 0 && c.Revision == f.history.Revision {
			plan.Units = append(plan.Units, api.UnitPlan{Cluster: c.Name, Unit: "cluster", Note: "it leaves the repo, so it becomes Orphaned and is left running"})
		}
		for _, u := range c.sortedUnits() {
			unit := planned[u]
			if len(unit.Steps) > 0 && (u.Pause != nil || c.Pause != nil) {
				unit.Warnings = append(unit.Warnings, "it is paused, so none of this is done before `windvane resume`")
			}
			if len(unit.Steps)+len(unit.Warnings) > 0 || unit.Note != "" || unit.Error != "" {
				plan.Units = append(plan.Units, unit)
			}
		}
	}
	plan.Problems = problems.Lines()
	return plan, ctx.Err()
}

// nextWave returns the units of a cluster, and those that they need, which can be
// planned now.
func (f *fleet) nextWave(only string, planned map[*unit]api.UnitPlan) (wave []*unit) {
	f.tidy()
	seen := map[*unit]bool{}
	var visit func(u *unit) (done bool)
	visit = func(u *unit) bool {
		if _, done := planned[u]; done || u == nil || u.cluster.desired == nil || len(u.cluster.problems) > 0 {
			return true
		}
		if seen[u] {
			return false
		}
		seen[u] = true
		ready := u.Kind != spec.KindApp || visit(u.cluster.unit(spec.KindConnect, ""))
		if !u.leaving() && len(u.desired.Problems) == 0 {
			for _, need := range u.desired.Needs {
				ready = visit(f.unit(need)) && ready
			}
		}
		if ready || f.refusal(u).Phase != "" {
			wave = append(wave, u)
		}
		return false
	}
	for u := range f.units() {
		if only == "" || u.cluster.Name == only {
			visit(u)
		}
	}
	return wave
}

type preview struct {
	api.UnitPlan
	outputs    map[string]spec.Output
	connection *kube.Cluster
}

func (p planner) previewUnit(ctx context.Context, t task, refusal api.Unit) preview {
	result := preview{UnitPlan: api.UnitPlan{Cluster: t.id.Cluster, Unit: t.id.Local()}}
	var err error
	switch awaits := !t.remove && t.desired != nil && t.desired.Awaits != nil; {
	case refusal.Phase == api.Failed:
		result.Error = refusal.Message
	case refusal.Phase != "":
	case awaits && t.desired.App == nil:
		result.Note, result.outputs = "it is planned once the outputs that it needs exist, such as at "+t.desired.Awaits.At.String(), map[string]spec.Output{}
	case t.id.Kind == spec.KindApp && t.connection == nil:
		if result.Steps, err = kube.Sketch(p.store, t.app()); len(result.Steps) > 0 || t.remove {
			result.Note = "the cluster cannot be asked, so this is against what was last applied, and shows no pruning"
		}
	default:
		plan, planErr := p.plan(ctx, t)
		if err = planErr; err != nil {
			break
		}
		defer plan.Discard()
		result.Steps = t.steps(plan)
		if held := holdFor(p.store.Key(), t.id, t.gate, result.Steps); held != nil {
			result.HoldID = held.ID
		}
		if stack, ok := plan.(*stacks.Plan); ok && !t.remove {
			result.outputs = stack.Outputs()
		} else if connect, ok := plan.(*kube.ConnectPlan); ok {
			result.connection = connect.Cluster()
		} else if app, ok := plan.(*kube.AppPlan); ok {
			result.Warnings = app.Warnings()
		}
	}
	result.Error += errorText(err)
	return result
}
