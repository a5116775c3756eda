package pools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/windvane-dev/windvane/apply"
	"github.com/windvane-dev/windvane/render/spec"
)

// Machine is a rented one.
type Machine struct {
	// Machine has a login once it is Made. Sketch is the same before and after.
	spec.Machine
	Sketch spec.Machine
	Stage  Stage
	Zone   string
	// Exists is set once it has been asked for.
	Exists bool
	// Terms are what it is rented as, and Identity is that for an approval. Diff has its resources, if they could be planned.
	Terms          []string
	Identity, Diff string
	// Surplus says why it goes in this wave, and Later in another.
	Surplus, Later string
	// Unasked is set if its coming, or its going, is repair's or the autoscaler's. Broken is set for repair's alone.
	Unasked, Broken bool
	// Autoscaled is its pool's. Vanished is set if OpenTofu has missed something of it.
	Autoscaled, Vanished bool
}

// List leaves out those that a blocked pool has yet to get.
func (p *Plan) List() map[string]Machine {
	p.mu.Lock()
	defer p.mu.Unlock()
	all := map[string]Machine{}
	for name, m := range p.Machines {
		g := p.Generations[m.Generation]
		if m.Stage.IsComing() && p.blocked[g.Like.Pool] != nil {
			continue
		}
		rented := Machine{Sketch: g.sketch(name, m.Zone), Stage: m.Stage, Zone: m.Zone, Exists: !m.fresh, Identity: g.Digest + " " + m.Zone, Diff: p.diffs[name], Surplus: p.why[name]}
		rented.Later, rented.Broken, rented.Vanished = p.later[name], m.Broken != "", m.Vanished
		rented.Unasked = p.expelled(name) != "" || m.Unasked && rented.Surplus+rented.Later == ""
		rented.Autoscaled = cmp.Or(p.wanted(g.Like.Pool), &spec.CloudPool{}).Autoscale != nil
		if rented.Machine = rented.Sketch; m.Host.Address != "" {
			rented.Machine = g.fill(rented.Sketch, m.Host, p.desired)
		}
		for _, term := range [][2]string{{"provider", g.Like.Provider}, {"region", g.Given.Region}, {"zone", m.Zone}, {"type", g.Hardware.Type}, {"image", g.Hardware.Image}} {
			if term[1] != "" {
				rented.Terms = append(rented.Terms, term[0]+": "+term[1])
			}
		}
		all[name] = rented
	}
	return all
}

// Begin saves what has been decided, and applies the networks. A pool whose network fails is rolled back.
func (p *Plan) Begin(ctx context.Context) error {
	if err := p.update(func() {
		for name, m := range p.Machines {
			if m.fresh = false; m.Stage == Queued {
				delete(p.Machines, name)
			}
		}
		p.dropEmpty()
		if p.cluster.CaughtUp {
			p.Restored = time.Time{}
		}
	}); err != nil {
		return err
	}
	errs := []error{p.saveScales()}
	sideBySide(slices.DeleteFunc(p.wantedSites(), func(j job) bool { return p.prepared[j.Key].Plan == nil }), func(j job) {
		_, err := p.run(ctx, j, nil)
		if p.isFailure(err) {
			var waiting []string
			p.locked(func() {
				p.problems[j.label] = err
				waiting = p.where(func(m *machine) bool { return m.Stage == Ordered && p.Generations[m.Generation].Site == j.Key })
			})
			err = p.rollBack(waiting, fmt.Errorf("%s: %w", j.label, err))
		}
		p.locked(func() { errs = append(errs, err) })
	})
	return errors.Join(errs...)
}

// Create has OpenTofu make the ordered machines, and restore what the machines of a pool share. If
// it fails for a pool, all that was ordered there is doomed.
func (p *Plan) Create(ctx context.Context) error {
	type work struct {
		job
		g       *generation
		ordered []string
	}
	var due []work
	for _, g := range p.Generations {
		if err := p.takeNetwork(g); err != nil {
			return err
		}
		ordered := p.of(g, Ordered)
		if len(ordered) > 0 && p.blocked[g.Like.Pool] == nil || len(p.of(g, Ordered, Doomed)) == 0 && p.prepared[g.Key].Plan != nil {
			due = append(due, work{p.poolJob(g, Ordered), g, ordered})
		}
	}
	var errs []error
	sideBySide(due, func(w work) {
		outputs, err := p.run(ctx, w.job, func(steps []apply.Step) error { return w.g.checkKeys(w.ordered, steps) })
		if err == nil {
			err = p.takeHosts(w.g, outputs)
		}
		if p.isFailure(err) && len(w.ordered) > 0 {
			err = p.rollBack(w.ordered, err)
		} else if p.isFailure(err) {
			p.locked(func() { p.problems[w.label], err = err, nil })
		}
		p.locked(func() { errs = append(errs, err) })
	})
	return errors.Join(errs...)
}

// takeHosts follows a machine to a new address. It keeps its host key.
func (p *Plan) takeHosts(g *generation, outputs map[string]spec.Output) (err error) {
	saving := p.update(func() {
		for _, name := range p.of(g, Ordered, Made, Booted, Proven) {
			m := p.Machines[name]
			found, wrong := hostIn(outputs, name)
			if m.Stage == Ordered && wrong != nil {
				err = cmp.Or(err, wrong)
			} else if wrong == nil {
				found.HostKey = cmp.Or(found.HostKey, m.Host.HostKey)
				if m.Host = found; m.Stage == Ordered {
					m.Stage = Made
				}
			}
		}
	})
	return cmp.Or(err, saving)
}

// Admit notes that a machine has let Windvane in, and the key that it showed.
func (p *Plan) Admit(name string, key spec.PublicKey) error {
	return p.update(func() {
		m := p.Machines[name]
		m.Stage, m.Host.HostKey = Booted, key
	})
}

// Prove notes that machines work. Those that are not rented are passed over.
func (p *Plan) Prove(names ...string) error {
	return p.update(func() {
		for _, name := range names {
			p.prove(name)
		}
	})
}

func (r *record) prove(name string) {
	if m := r.Machines[name]; m != nil && m.Stage == Booted {
		pool := r.Pools[r.poolOf(m)]
		m.Stage, pool.Last, pool.Setback = Proven, max(pool.Last, m.Number), nil
		if m.Unasked {
			pool.Owed = max(0, pool.Owed-1)
		}
	}
}

// Doom has the next sweep delete machines. Those that are not rented are passed over.
func (p *Plan) Doom(names ...string) error {
	return p.update(func() {
		for _, name := range names {
			if m := p.Machines[name]; m != nil {
				m.Stage = Doomed
			}
		}
	})
}

// GiveUp has the next plan replace machines, as repair does.
func (p *Plan) GiveUp(names []string, why string) error {
	return p.update(func() {
		for _, name := range names {
			p.giveUp(p.Machines[name], why)
		}
	})
}

func (r *record) giveUp(m *machine, why string) {
	if m.Broken == "" && why != "" {
		m.Broken = why
		r.Pools[r.poolOf(m)].Owed++
	}
}

// RollBack dooms new machines that have failed, and keeps their pools from trying again at once.
func (p *Plan) RollBack(failures map[string]error) error {
	reasons := map[string][]string{}
	err := p.update(func() {
		for _, name := range keys(failures) {
			m := p.Machines[name]
			m.Stage, reasons[p.poolOf(m)] = Doomed, append(reasons[p.poolOf(m)], failures[name].Error())
		}
		for pool, all := range reasons {
			p.setBack(pool, strings.Join(slices.Compact(all), "\n"), time.Now())
			p.blocked[pool] = p.Pools[pool].Setback.err()
		}
	})
	if err != nil || len(reasons) == 0 {
		return err
	}
	return p.saveScales(keys(reasons)...)
}

func (p *Plan) rollBack(names []string, why error) error {
	failures := map[string]error{}
	for _, name := range names {
		failures[name] = why
	}
	return p.RollBack(failures)
}

// Sweep deletes the doomed machines, and then the networks that are to go. What fails stays in the record.
func (p *Plan) Sweep(ctx context.Context) error {
	var errs []error
	conclude := func(j job, err error, drop func()) {
		if p.isFailure(err) {
			p.locked(func() { p.problems[j.label], err = fmt.Errorf("the deletion failed, and is tried again: %w", err), nil })
		} else if err == nil {
			err = p.update(func() {
				delete(p.problems, j.label)
				drop()
			})
		}
		p.locked(func() { errs = append(errs, err) })
	}
	var jobs []job
	for _, g := range p.Generations {
		if len(p.of(g, Doomed)) > 0 {
			jobs = append(jobs, p.poolJob(g, Doomed))
		}
	}
	sideBySide(jobs, func(j job) {
		_, err := p.run(ctx, j, nil)
		conclude(j, err, func() {
			maps.DeleteFunc(p.Machines, func(_ string, m *machine) bool { return m.Generation == j.Key && m.Stage == Doomed })
			if j.stack.Remove {
				delete(p.Generations, j.Key)
			}
		})
	})

	jobs = nil
	for key, s := range p.Sites {
		if p.leaving[key] && len(p.where(func(m *machine) bool { return p.Generations[m.Generation].Site == key })) == 0 {
			jobs = append(jobs, p.newJob(&s.state, s.label(), nil))
		}
	}
	sideBySide(jobs, func(j job) {
		_, err := p.run(ctx, j, nil)
		conclude(j, err, func() { delete(p.Sites, j.Key) })
	})
	return errors.Join(append(errs, p.update(p.tidy))...)
}

// tidy drops the keys and credentials that nothing needs any more.
func (p *Plan) tidy() {
	pools, providers := map[string]bool{}, map[string]bool{}
	for _, g := range p.Generations {
		pools[g.Like.Pool], providers[g.Module.Provider] = true, true
	}
	for _, s := range p.Sites {
		providers[s.Module.Provider] = true
	}
	for _, n := range p.Names {
		providers[n.Module.Provider] = true
	}
	for _, module := range p.desired.Modules() {
		providers[module.Provider] = true
	}
	maps.DeleteFunc(p.Pools, func(name string, _ *pool) bool { return !pools[name] && p.wanted(name) == nil })
	maps.DeleteFunc(p.Access, func(name string, _ access) bool { return !providers[name] })
}
