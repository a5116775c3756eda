package machines

import (
	"cmp"
	"context"
	"io"

	"github.com/windvane-dev/windvane/apply"
	"github.com/windvane-dev/windvane/render/spec"
)

// abandon resets what is left of a cluster. The keys stay, so a snapshot, or an external etcd's data, can still be read.
func (p *Plan) abandon(ctx context.Context) error {
	p.seen.unreachable = nil
	var snapshot spec.SnapshotName
	if p.situation().wantsRestore() {
		snapshot = p.cluster.Desired.Etcd.RestoreFrom
		if err := p.readSnapshot(snapshot, func(plain io.Reader) error {
			_, err := io.Copy(io.Discard, plain)
			return err
		}); err != nil {
			return err
		}
	}
	if addresses, at := p.etcdHosts(); snapshot != "" && len(addresses) > 0 {
		seen := at[addresses[0]]
		if err := seen.host.CanRestore(ctx, p.owner(), p.cluster.Desired, seen.facts.Membership); err != nil {
			return err
		}
	}
	var gone []string
	if snapshot != "" {
		gone = p.situation().unreachableRented()
	}
	p.each(p.record.names(), func(name string) error {
		if seen := p.seen.holder(p.record, name); p.record.owns(seen) {
			return p.timed(name, "is being reset", "reset", func() error { return seen.host.Leave(ctx, p.owner()) })
		}
		return nil
	})
	if len(p.failures) > 0 || ctx.Err() != nil {
		return nil
	}
	if err := p.rental.GiveUp(gone, "it could not be reached for the restore"); err != nil {
		return err
	}
	return cmp.Or(p.update(func() {
		r := p.record
		r.UID, r.Settings, r.Restoring, r.RestoredFrom = "", "", snapshot, p.cluster.Desired.Etcd.RestoreFrom
		for name, m := range r.Machines {
			// A host that leaves with no reset is remembered by this, should it come back.
			left := m.Joined && m.Provider == "" && p.seen.wanted[name] == nil && p.seen.holder(r, name).err != nil
			m.Joined, m.Leaving, m.Upgrading, m.Pods, m.Version = left, false, false, "", ""
		}
	}), apply.ErrPlanAgain)
}
