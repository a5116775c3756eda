package machines

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/windvane-dev/windvane/apply"
)

// Destroy plans to reset every host, and to delete all that is rented. It asks nothing of the cluster, so it also ends one that is broken or half built.
func Destroy(ctx context.Context, cluster Cluster) (apply.Plan, error) {
	p, err := open(cluster)
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(p.record.Machines, func(_ string, m *machine) bool { return m.Provider != "" })
	for name, m := range p.record.Gone {
		if p.record.Machines[name] == nil {
			p.record.Machines[name] = m
		}
	}
	if cluster.Desired != nil {
		// A host that never got as far as the record has not been changed.
		desired := *cluster.Desired
		desired.Machines = nil
		for _, m := range cluster.Desired.Machines {
			if p.record.Machines[m.Name] != nil {
				desired.Machines = append(desired.Machines, m)
			}
		}
		p.cluster.Desired = &desired
	}
	p.surveyHosts(ctx)
	var again []*sighting
	for name, seen := range p.seen.wanted {
		// The definition's key may have changed since the host was last reached.
		if seen.err != nil && p.seen.former[name] == nil && asJSON(seen.target) != asJSON(p.record.Machines[name].Target) {
			p.seen.former[name] = p.sightFormer(p.record.Machines[name])
			again = append(again, p.seen.former[name])
		}
	}
	p.inspect(ctx, again)
	if err := p.rental.MakeDestruction(ctx); err != nil {
		p.Discard()
		return nil, p.mask.Error(err)
	}
	p.steps = destroySteps(p.record, p.seen)
	for name, m := range p.rental.List() {
		p.steps = append(p.steps, apply.Step{
			Address: address(name), Action: apply.Delete, Destructive: true, Identity: m.Identity + " destroy", Diff: describeOrder("-", m),
			Reason: "its server is deleted with no drain. The cluster's apps and their data go with it",
		})
	}
	sortSteps(p.steps)
	return destruction{p}, nil
}

// destroySteps go by what the record has, so an approval holds while hosts come and go.
func destroySteps(r *record, seen survey) (steps []apply.Step) {
	reached := slices.ContainsFunc(r.names(), func(name string) bool { return seen.holder(r, name).err == nil })
	for _, name := range r.names() {
		m := r.Machines[name]
		step := apply.Step{
			Address: address(name), Action: apply.Delete, Destructive: true, Identity: m.ID + " destroy", Diff: describe("-", *m),
			Reason: "its host is reset with no drain. The cluster's apps and their data go with it",
		}
		if err := seen.holder(r, name).err; err != nil {
			// If none answers, the fault is likelier to be the daemon's, and the whole cluster would be left running.
			step.Action, step.Unsure, step.Reason = apply.Forget, !reached && r.UID != "" && m.Joined, fmt.Sprintf("its host is left as it is: %v", err)
		}
		steps = append(steps, step)
	}
	return steps
}

type destruction struct{ *Plan }

func (d destruction) Do(ctx context.Context) error {
	p := d.Plan
	p.cluster.Desired = nil
	for name := range p.record.Machines {
		p.waiting[name] = "it is yet to be reset"
	}
	holders := map[string]*sighting{}
	for _, name := range p.record.names() {
		holders[name] = p.seen.holder(p.record, name)
	}
	p.each(slices.Sorted(maps.Keys(holders)), func(name string) error {
		seen := holders[name]
		if seen.err != nil {
			p.logf("%s: not reset: %v", name, seen.err)
		} else if p.record.owns(seen) {
			if err := p.timed(name, "is being reset", "reset", func() error { return seen.host.Reset(ctx, p.owner()) }); err != nil {
				return err
			}
		}
		return p.update(func() {
			delete(p.record.Machines, name)
			delete(p.record.Gone, name)
		})
	})
	// A host that cannot be reset keeps no server from being deleted.
	err := p.rental.Destroy(ctx)
	p.report()
	if err = cmp.Or(p.save(), ctx.Err(), p.mask.Error(err), p.Problem()); err != nil {
		return err
	}
	return p.cluster.Store.Delete(recordKey(p.cluster.ID))
}

// Forget plans to leave a cluster running, and to drop all that is known of it.
func Forget(cluster Cluster) (apply.Plan, error) {
	p, err := open(cluster)
	if err = cmp.Or(err, p.rental.MayForget()); len(p.record.Machines) > 0 {
		p.steps = []apply.Step{{
			Address: clusterAddress, Action: apply.Forget, Destructive: true, Identity: p.record.Owner,
			Reason: "the Cluster has no build any more. Its machines stay as they are, and Windvane drops its keys and cannot take them back. To reset them, keep build and set `destroy: true`",
		}}
	}
	return forgetting{p}, err
}

type forgetting struct{ *Plan }

func (f forgetting) Do(context.Context) error {
	if err := f.rental.Forget(); err != nil {
		return err
	}
	return f.cluster.Store.Delete(recordKey(f.cluster.ID))
}
