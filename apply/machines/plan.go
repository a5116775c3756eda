// Package machines plans and does what makes a set of hosts a Kubernetes cluster. A
// survey says how the hosts and the cluster stand, a pure function decides what to
// do, and the plan then does that in a safe order.
package machines

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/windvane-dev/windvane/apply"
	"github.com/windvane-dev/windvane/apply/hosts"
	"github.com/windvane-dev/windvane/apply/machines/internal/pools"
	"github.com/windvane-dev/windvane/apply/stacks"
	"github.com/windvane-dev/windvane/apply/store"
	"github.com/windvane-dev/windvane/render/spec"
	"github.com/windvane-dev/windvane/secrets"
)

// Cluster is one that Windvane builds.
type Cluster struct {
	Store *store.Store
	// ID is the key of its record. It outlasts renames.
	ID, Name string
	// Desired may be nil for [Destroy] and [Forget].
	Desired *spec.DesiredMachines
	// Secrets are masked in all that is shown.
	Secrets []string
	// ReportDrift leaves what was changed by hand as it is.
	ReportDrift bool
	// Again tries the settings that a host has had to undo, and with Thorough the pools that were rolled back.
	Again bool
	// Preview is for a plan that will not be done.
	Preview bool

	// Stacks runs the templates of Providers. An apply ends only with Lasting.
	Stacks  *stacks.Runner
	Lasting context.Context
	// Thorough has OpenTofu also look at what the definition has not changed.
	Thorough bool
	// CaughtUp is that of a [stacks.Stack], and so is the PlanEnv of each Provider.
	CaughtUp bool
	PlanEnv  map[string]map[string]string
	// Rented is how many machines the cluster is said to rent, should it have no record.
	Rented int

	// SnapshotDir has a folder for each cluster. AutoscalerAddress is empty unless the daemon serves autoscalers.
	SnapshotDir, AutoscalerAddress string

	// These are optional. Report is called whenever there is news of a machine.
	Log, Progress func(string)
	Report        func(Summary)
}

// Plan is that of a cluster's machines.
type Plan struct {
	cluster   Cluster
	mask      *secrets.Mask
	pool      *hosts.Pool
	api       *apiServer
	rental    *pools.Plan
	now       time.Time
	diagnosis diagnosis
	intent
	// cause is why the pools have stopped this plan.
	cause error

	// mu guards all that follows, and the facts in each sighting.
	mu     sync.Mutex
	record *record
	// saved is the record as the store has it.
	saved string
	seen  survey
	// rented is as it was when the plan was made.
	rented map[string]pools.Machine
	// sites are the hosts that may be worked on, by the name of their machine in the record.
	sites map[string]*site
	// doing, waiting and failures say how a machine stands, where its node does not.
	doing, waiting map[string]string
	failures       map[string]error
	// touched are the machines that this run has restarted, and those that have not been Ready since they joined.
	touched map[string]bool
}

func open(cluster Cluster) (*Plan, error) {
	p := &Plan{
		cluster: cluster, now: time.Now(), pool: &hosts.Pool{Guard: cluster.Store.Allowed},
		sites: map[string]*site{}, doing: map[string]string{}, waiting: map[string]string{}, failures: map[string]error{}, touched: map[string]bool{},
	}
	var err error
	p.record, err = load(cluster.Store, cluster.ID)
	p.saved, p.mask = asJSON(p.record), p.newMask()
	return p, cmp.Or(p.openRental(), err)
}

// New looks at the hosts and the cluster, and changes neither.
func New(ctx context.Context, cluster Cluster) (*Plan, error) {
	p, err := open(cluster)
	if err == nil {
		err = p.look(ctx)
	}
	if err != nil {
		p.Discard()
		return nil, p.mask.Error(err)
	}
	return p, nil
}

func (p *Plan) look(ctx context.Context) error {
	p.listRented()
	p.surveyHosts(ctx)
	p.findFormerKeys(ctx)
	// A rotated key counts at once, since apps reach the cluster by it whatever becomes of this plan.
	p.record.takeLogins(p.seen.wanted, p.cluster.Secrets)
	if err := cmp.Or(p.save(), p.surveyCluster(ctx), ctx.Err()); err != nil {
		return err
	}
	if p.observe(); p.record.Owner != "" {
		if err := p.save(); err != nil {
			return err
		}
	}
	p.record.chooseRelay(func(name string) bool { return p.record.owns(p.seen.holder(p.record, name)) })
	if s := p.situation(); !s.lost() && !s.wantsRestore() {
		if err := p.planRental(ctx); err != nil {
			return err
		}
	}
	s := p.situation()
	s.snapshots = p.snapshots()
	p.settleOn(decide(s))
	if p.report(); !p.stopped() || p.cluster.Preview {
		return nil
	}
	if needed, err := p.planRetreat(ctx); needed || err != nil {
		return err
	}
	return p.problem()
}

func (p *Plan) settleOn(i intent) {
	p.intent = i
	maps.Copy(p.failures, p.problems)
	for _, a := range p.additions {
		p.waiting[a.Name] = "it is yet to join"
	}
	for _, r := range p.removals {
		p.waiting[r.name] = "it is yet to leave"
	}
}

// observe takes in what the survey has found, which holds whatever becomes of the plan.
func (p *Plan) observe() {
	if p.cluster.Again && p.cluster.Thorough {
		p.record.Repairs = nil
	}
	p.record.takeRanges(p.seen.nodes)
	p.record.Wished = p.cluster.Desired.Etcd.RestoreFrom
	s := p.situation()
	s.takeVersions()
	s.takeSickness()
	p.diagnosis = s.diagnose()
}

func (p *Plan) digest(parts ...string) string {
	return p.cluster.Store.Key().Digest("machines", parts...)[:24]
}

// Steps has those of networks and names, at most one for each machine, and one for the cluster.
func (p *Plan) Steps() []apply.Step {
	steps := slices.Concat(p.rental.Steps(), p.steps)
	for i, step := range steps {
		steps[i].Address, steps[i].Reason, steps[i].Diff = p.mask.Text(step.Address), p.mask.Text(step.Reason), p.mask.Text(step.Diff)
	}
	return steps
}

// Problem is all that the plan is known to fail by, or nil.
func (p *Plan) Problem() error { return p.mask.Error(p.problem()) }

func (p *Plan) problem() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	errs := []error{p.refusal, p.cause, p.rental.Problem()}
	for _, name := range slices.Sorted(maps.Keys(p.failures)) {
		errs = append(errs, fmt.Errorf("%s: %w", name, p.failures[name]))
	}
	return errors.Join(append(errs, p.seen.unreachable)...)
}

// Discard implements [apply.Plan].
func (p *Plan) Discard() {
	p.api.close()
	p.pool.Close()
	p.rental.Discard()
}

// each works on machines side by side, and notes what fails.
func (p *Plan) each(names []string, do func(name string) error) {
	var group errgroup.Group
	group.SetLimit(p.parallel())
	for _, name := range names {
		group.Go(func() error {
			p.conclude(name, do(name))
			return nil
		})
	}
	_ = group.Wait()
}

// A cluster whose definition cannot be read can still be destroyed.
func (p *Plan) parallel() int {
	if p.cluster.Desired == nil {
		return spec.DefaultParallel
	}
	return int(p.cluster.Desired.Parallel)
}

// locked is for the short steps of work that goes on side by side.
func (p *Plan) locked(do func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	do()
}
