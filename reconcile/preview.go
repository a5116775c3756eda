package reconcile

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"slices"
	"sync"

	"github.com/windvane-dev/windvane/apply/kube"
	"github.com/windvane-dev/windvane/apply/machines"
	"github.com/windvane-dev/windvane/apply/stacks"
	"github.com/windvane-dev/windvane/apply/store"
	"github.com/windvane-dev/windvane/reconcile/api"
	"github.com/windvane-dev/windvane/reconcile/internal/review"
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
	open, firstRun := environment.openReadOnly, environment.StateDir == ""
	if firstRun {
		dir, err := os.MkdirTemp("", "windvane-plan-")
		if err != nil {
			return api.Plan{}, err
		}
		defer os.RemoveAll(dir)
		environment.StateDir = dir
		open = func() (*store.Store, error) {
			return store.Open(dir, environment.Keyring, slog.New(slog.DiscardHandler))
		}
	}
	opened, err := open()
	if err != nil {
		return api.Plan{}, err
	}
	p, err := newPlanner(opened, Options{Environment: environment})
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

// PlanMarkdown writes a plan as a pull request's comment shows it.
func PlanMarkdown(plan api.Plan) string { return review.Markdown(plan) }

func (p planner) previewTree(ctx context.Context, ring *secrets.Keyring, tree fs.FS, only string) (api.Plan, error) {
	v, err := p.newPreviewer(ctx, render.New(render.Options{Keyring: ring}), trees{head: tree}, map[spec.Source]spec.Fetched{})
	if err != nil {
		return api.Plan{}, err
	}
	if _, _, unknown := v.find(only, ""); only != "" && unknown != nil && len(v.desired.Loose) == 0 {
		return api.Plan{}, unknown
	}
	shown := func(c *cluster) bool { return only == "" || c.Name == only }
	v.wanted = func(u *unit) bool { return shown(u.cluster) }
	v.walk(ctx)
	return v.collect(shown), ctx.Err()
}

// previewer plans trees on a copy of the fleet, which is never saved.
type previewer struct {
	*fleet
	planner  planner
	renderer *render.Renderer
	from     trees
	// wanted picks the units to show. What they need is planned too.
	wanted func(*unit) bool
	// base is the fleet as a pull request's base has it, or nil.
	base    *fleet
	planned map[*unit]preview
}

func (p planner) newPreviewer(ctx context.Context, renderer *render.Renderer, from trees, sources map[spec.Source]spec.Fetched) (*previewer, error) {
	p.preview, p.takeOver = true, true
	f, _, err := p.loadFleet()
	if err != nil {
		return nil, err
	}
	for u := range f.units() {
		u.Rollback = nil
	}
	f.sources = sources
	v := &previewer{fleet: f, planner: p, renderer: renderer, from: from, planned: map[*unit]preview{}}
	v.refresh(ctx)
	return v, nil
}

func (v *previewer) refresh(ctx context.Context) {
	for v.render(v.renderer, v.from); v.planner.previewFetcher.Missing(ctx, v.desired.Sources, v.sources); {
		v.render(v.renderer, v.from)
	}
}

// walk goes through the graph in waves. After each it renders again, with the
// outputs that the stacks' plans promise.
func (v *previewer) walk(ctx context.Context) {
	for wave := v.nextWave(); len(wave) > 0; wave = v.nextWave() {
		previews := make([]preview, len(wave))
		var group sync.WaitGroup
		for i, u := range wave {
			t, refusal := v.task(u), v.refusal(u)
			v.base.lendPlanEnv(u, &t)
			if by := u.builtBy(); u.goesWithMachines() || by != nil && by.Built == "" {
				// There is no cluster to ask yet, or the plan of the machines says it all.
				refusal = cmp.Or(refusal, waitingFor("machines"))
			}
			t.unbuilt = u.cluster.machines() != nil && u.cluster.machines().Built == "" && !t.remove
			group.Go(func() { previews[i] = v.planner.previewUnit(ctx, t, refusal) })
		}
		group.Wait()
		for i, u := range wave {
			v.planned[u] = previews[i]
			if previews[i].connection != nil {
				u.cluster.connection = previews[i].connection
			} else if previews[i].outputs != nil {
				u.outputs = previews[i].outputs
			}
		}
		if slices.ContainsFunc(wave, func(u *unit) bool { return u.Kind == spec.KindStack }) {
			v.refresh(ctx)
		}
	}
}

// nextWave returns the units that can be planned now.
func (v *previewer) nextWave() (wave []*unit) {
	v.tidy()
	done := map[*unit]bool{}
	var visit func(u *unit) bool
	visit = func(u *unit) bool {
		if _, planned := v.planned[u]; planned || u == nil || u.cluster.desired == nil || u.cluster.frozen() {
			return true
		}
		if result, seen := done[u]; seen {
			return result
		}
		done[u] = false
		ready := u.Kind != spec.KindApp || visit(u.cluster.unit(spec.KindConnect, ""))
		if !u.leaving() && len(u.desired.Problems) == 0 {
			for _, need := range u.desired.Needs {
				ready = visit(v.unit(need)) && ready
			}
		}
		// Others need a connection, and the outputs of a stack that is yet to change.
		if needed := u.Kind == spec.KindConnect || u.Kind == spec.KindStack && !u.current(); !needed && !v.wanted(u) {
			done[u] = ready
		} else if ready || v.refusal(u).Phase != "" {
			wave = append(wave, u)
		}
		return done[u]
	}
	for u := range v.units() {
		if v.wanted(u) {
			visit(u)
		}
	}
	return wave
}

func (v *previewer) collect(shown func(*cluster) bool) api.Plan {
	plan, problems := api.Plan{Units: []api.UnitPlan{}}, slices.Clone(v.desired.Loose)
	for _, c := range v.sortedClusters() {
		if !shown(c) {
			continue
		}
		if problems = append(problems, c.problems...); c.desired != nil {
			problems = append(problems, c.desired.Loose...)
		} else if len(c.problems) == 0 && !c.Orphaned {
			plan.Units = append(plan.Units, api.UnitPlan{Cluster: c.Name, Unit: "cluster", Note: "it leaves the repo, so it becomes Orphaned and is left running"})
		}
		for _, u := range c.sortedUnits() {
			unit := v.planned[u].UnitPlan
			if len(unit.Steps) > 0 {
				unit.Warnings = append(unit.Warnings, v.caveats(u)...)
			}
			if !v.wanted(u) {
				// It was planned for another's sake, whose plan is in doubt if that failed.
				unit = api.UnitPlan{Cluster: c.Name, Unit: u.id().Local(), Error: unit.Error}
				if unit.Error == "" && !u.leaving() && len(u.desired.Problems) > 0 {
					unit.Warnings = []string{"it cannot be planned, with this change or without: " + u.desired.Problems[0].Error()}
				}
			}
			if len(unit.Steps)+len(unit.Warnings) > 0 || unit.Note != "" || unit.Error != "" {
				plan.Units = append(plan.Units, unit)
			}
		}
	}
	plan.Problems = problems.Lines()
	return plan
}

// caveats are for a unit that has steps.
func (v *previewer) caveats(u *unit) (warnings []string) {
	if u.Pause != nil || u.cluster.Pause != nil {
		warnings = append(warnings, "it is paused, so none of this is done before `windvane resume`")
	}
	if u.pausedInGit() {
		warnings = append(warnings, "it is paused in Git, so none of this is done before a commit ends that")
	}
	if before := v.base.counterpart(u); before != nil && !before.asApplied() {
		warnings = append(warnings, "some of this is from earlier commits, which have not been applied here yet")
	}
	return warnings
}

type preview struct {
	api.UnitPlan
	hold       *hold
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
		if t.desired.Machines != nil {
			result.Steps, err = machines.Sketch(p.machinesOf(t))
		}
	case t.id.Kind == spec.KindApp && t.connection == nil:
		if result.Steps, err = kube.Sketch(p.store, t.app()); len(result.Steps) > 0 || t.remove {
			result.Note = "the cluster cannot be asked, so this is against what was last applied, and shows no pruning"
			if t.unbuilt {
				result.Note = "it is deployed once the cluster has been built"
			}
		}
	default:
		plan, planErr := p.plan(ctx, t)
		if err = planErr; err != nil {
			break
		}
		defer plan.Discard()
		result.Steps = t.steps(plan)
		if held := holdFor(p.store.Key(), t.id, t.gate, result.Steps); held != nil {
			result.hold, result.HoldID = held, held.ID
		}
		if stack, ok := plan.(*stacks.Plan); ok && !t.remove {
			result.outputs = stack.Outputs()
		} else if connect, ok := plan.(*kube.ConnectPlan); ok {
			result.connection = connect.Cluster()
		} else if app, ok := plan.(*kube.AppPlan); ok {
			result.Warnings = app.Warnings()
		} else if built, ok := plan.(*machines.Plan); ok {
			err = built.Problem()
		}
	}
	result.Error += errorText(err)
	return result
}
