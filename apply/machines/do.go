package machines

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/windvane-dev/windvane/apply"
	"github.com/windvane-dev/windvane/apply/hosts"
	"github.com/windvane-dev/windvane/render/spec"
)

// site is a host that is being worked on.
type site struct {
	*sighting
	machine spec.Machine
	// leaving is set if the definition has no more to say of it.
	leaving bool
}

type phase func(context.Context) error

// Do goes on with the other machines when one fails. Each phase looks at what is
// there, so the next plan takes up where this one was cut short.
func (p *Plan) Do(ctx context.Context) error {
	phases := []phase{
		p.noteRepairs, p.provision, p.noteMembers, p.rotateKeys, p.renewCertificates, p.removeDead, p.converge, p.storeSettings,
		p.upgradePlanes, p.awaitSuccessors, p.addAndRemove, p.upgradeNodes, p.settle, p.equipAutoscaler,
	}
	// These follow a failure too.
	closing := []phase{p.rollBack, p.publish, p.rental.Sweep, p.takeDueSnapshot}
	before, goesOn, restoring := stages(p.rented), p.hasLaterWave() && !p.stopped(), p.record.Restoring != ""
	switch {
	case p.stopped():
		phases, closing = nil, []phase{p.rollBack, p.rental.Sweep}
	case p.rebuild:
		phases, closing = []phase{p.abandon}, nil
	case p.seen.unreachable != nil:
		// A stopped kubelet may be why, or a network's firewall.
		phases = []phase{p.provision, p.noteMembers, p.rotateKeys, p.renewCertificates, p.converge}
	}
	var err error
	for _, phase := range phases {
		if err = cmp.Or(phase(ctx), ctx.Err()); err != nil {
			break
		}
	}
	for _, phase := range closing {
		if !errors.Is(err, apply.ErrPlanAgain) && ctx.Err() == nil {
			err = errors.Join(err, phase(ctx))
		}
	}
	p.locked(func() { p.first = p.first && p.record.UID == "" })
	p.report()
	if errors.Is(err, apply.ErrPlanAgain) {
		return err
	}
	if goesOn && err == nil && len(p.removals)+len(p.rental.Blocked()) == 0 && !slices.Equal(before, stages(p.rental.List())) {
		return apply.ErrNextWave
	}
	if err = errors.Join(p.problem(), err); err != nil {
		return p.mask.Error(err)
	}
	// An approval lasts only through a run that says that it is not done.
	for _, name := range slices.Sorted(maps.Keys(p.waiting)) {
		if p.removes(name) || p.record.Machines[name] != nil && (!p.record.Machines[name].Joined || p.situation().lags(name)) {
			return apply.Waiting(p.mask.Text(name + ": " + p.waiting[name]))
		}
	}
	if restoring && p.record.Restoring == "" && len(p.rented) > 0 {
		// The pools may have changes that waited for this.
		return apply.ErrPlanAgain
	}
	if goesOn {
		return apply.Waiting("the next machines are replaced once all of their pool are Ready")
	}
	return nil
}

func (p *Plan) situation() situation {
	return situation{
		desired: p.cluster.Desired, record: p.record, survey: p.seen, digest: p.digest, reportDrift: p.cluster.ReportDrift,
		rented: p.rented, lacking: len(p.rental.Blocked()) > 0, now: p.now, broken: p.diagnosis.broken,
	}
}

func (p *Plan) owner() hosts.Owner { return hosts.Owner{ID: p.record.Owner, Cluster: p.cluster.Name} }

// noteMembers has the record say what the survey has found. Until a cluster is founded, all may still change.
func (p *Plan) noteMembers(context.Context) (err error) {
	desired, keys := p.cluster.Desired, p.record.Keys
	if p.first && (keys.Encryption == nil || p.record.Fixed.CA != fixedOf(desired).CA) {
		if keys, err = newKeys(desired.CA); err != nil {
			return err
		}
	}
	if p.record.Keys.Encryption != nil {
		// A host may have it already, and keeps a part for as long as the settings stay.
		keys.Encryption = p.record.Keys.Encryption
	}
	return p.update(func() {
		r := p.record
		r.Owner, r.Keys, r.Hostname = cmp.Or(r.Owner, rand.Text()), keys, desired.API.Hostname
		r.Snapshots, r.RestoredFrom = schedule{desired.Etcd.Snapshots.Every, int(*desired.Etcd.Snapshots.Keep)}, desired.Etcd.RestoreFrom
		if p.first {
			r.Fixed, r.Addons, p.mask = fixedOf(desired), desired.Version, p.newMask()
		}
		for _, m := range p.members {
			member := p.enlist(m)
			member.Joined, p.touched[m.Name] = true, member.Asked == ""
		}
		r.takeRanges(p.seen.nodes)
		for _, gone := range p.removals {
			if gone.alive && !gone.back && r.owns(gone.seen) {
				p.sites[gone.name] = &site{gone.seen, spec.Machine{Name: gone.name, Pool: gone.was.Pool, Role: gone.was.Role, NodeAddress: gone.was.Address}, true}
			}
		}
	})
}

// enlist gives a machine of the definition a place in the record.
func (p *Plan) enlist(m spec.Machine) *machine {
	seen := p.seen.wanted[m.Name]
	s := p.situation()
	found, now := s.machineOf(m, seen), *cmp.Or(p.record.Machines[m.Name], &machine{ID: rand.Text()})
	now.Pool, now.Role, now.Provider, now.Target, now.Address = found.Pool, found.Role, found.Provider, found.Target, found.Address
	now.Link, now.Front, now.Public, now.Version = found.Link, found.Front, found.Public, s.versionOf(m.Name)
	now.takeSecrets(p.cluster.Secrets)
	p.record.Machines[m.Name], p.sites[m.Name] = &now, &site{sighting: seen, machine: m}
	delete(p.record.Gone, m.Name)
	return &now
}

// removeDead comes before any machine joins.
func (p *Plan) removeDead(ctx context.Context) error {
	for _, r := range p.removals {
		if r.goesFirst() {
			p.conclude(r.name, p.remove(ctx, r))
		}
	}
	p.removals = slices.DeleteFunc(p.removals, func(r removal) bool { return r.goesFirst() && p.record.Machines[r.name] == nil })
	return p.rental.Doom(p.strays...)
}

// awaitSuccessors keeps a machine from leaving before those that an earlier run has joined can take its pods.
func (p *Plan) awaitSuccessors(ctx context.Context) error {
	if len(p.removals) == 0 || !slices.ContainsFunc(p.joined(), func(name string) bool { return p.record.Machines[name].Asked == "" }) {
		return nil
	}
	return p.settle(ctx)
}

func (p *Plan) addAndRemove(ctx context.Context) error { return p.inOrder(ctx, p.add, p.remove) }

// inOrder adds all that it can before each removal, so that pods have somewhere to go.
func (p *Plan) inOrder(ctx context.Context, add func(context.Context, []spec.Machine) error, remove func(context.Context, removal) error) error {
	for ctx.Err() == nil {
		var free []spec.Machine
		p.additions = slices.DeleteFunc(p.additions, func(a addition) bool {
			if slices.ContainsFunc(a.after, p.removes) {
				return false
			}
			free = append(free, a.Machine)
			return true
		})
		if err := add(ctx, free); err != nil {
			return err
		}
		at := p.nextRemoval()
		if at < 0 {
			break
		}
		r := p.removals[at]
		if failed := p.failedSuccessor(); failed != "" {
			for _, r := range p.removals {
				p.conclude(r.name, apply.Waiting("it leaves once "+failed+", or is out of the definition"))
			}
			break
		}
		err := remove(ctx, r)
		if p.conclude(r.name, err); err != nil {
			// The next drain would most likely fail in the same way, and leave one more node cordoned.
			break
		}
		p.removals = slices.Delete(p.removals, at, at+1)
	}
	return nil
}

// nextRemoval prefers one that makes way for an addition. A load balancer goes before its targets.
func (p *Plan) nextRemoval() int {
	possible := func(r removal) bool { return p.failures[r.name] == nil }
	awaited := slices.IndexFunc(p.removals, func(r removal) bool {
		return possible(r) && slices.ContainsFunc(p.additions, func(a addition) bool { return slices.Contains(a.after, r.name) })
	})
	if awaited >= 0 {
		return awaited
	}
	if at := slices.IndexFunc(p.removals, func(r removal) bool { return possible(r) && !r.was.Role.IsNode() }); at >= 0 {
		return at
	}
	return slices.IndexFunc(p.removals, possible)
}

// failedSuccessor says what a new machine has yet to do that is not Ready. It may be meant to take over from one that leaves.
func (p *Plan) failedSuccessor() string {
	for _, m := range p.machines() {
		known, at := p.record.Machines[m.Name], p.sites[m.Name]
		waits := at != nil && !at.leaving && !known.Joined
		if waits || p.failures[m.Name] != nil && (known == nil || !known.Joined || known.Asked == "" || p.touched[m.Name]) {
			return m.Name + " has joined"
		}
	}
	if blocked := p.rental.Blocked(); len(blocked) > 0 {
		return "the pool " + blocked[0] + " has its new machines"
	}
	return ""
}

// storeSettings waits for every control plane to have taken them, which shows that they work.
func (p *Plan) storeSettings(ctx context.Context) error {
	settings := p.digest(hosts.Settings(p.cluster.Desired))
	if p.first || p.record.Settings == settings {
		return nil
	}
	var current []*site
	for _, m := range p.members {
		if m.Role != spec.RoleControlPlane {
			continue
		}
		if len(p.chores(m.Name)) > 0 || p.situation().serverOf(m.Name) != p.record.Fixed.Version {
			return nil
		}
		current = append(current, p.sites[m.Name])
	}
	if len(current) == 0 {
		return errors.New("the cluster's settings can change only on a control plane that stays. Change the settings and the control planes in separate commits")
	}
	if err := current[0].host.UploadSettings(ctx, p.owner()); err != nil {
		return fmt.Errorf("store the cluster's settings: %w", err)
	}
	return p.update(func() { p.record.Settings = settings })
}
