package machines

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/windvane-dev/windvane/apply"
	"github.com/windvane-dev/windvane/apply/machines/internal/pools"
	"github.com/windvane-dev/windvane/render/spec"
)

// wantsRestore reports whether the definition names a snapshot that the cluster has not been built from.
func (s situation) wantsRestore() bool {
	return s.desired.Etcd.RestoreFrom != "" && s.desired.Etcd.RestoreFrom != s.record.RestoredFrom
}

// checkRestore finds, before any node is reset, what would keep the cluster from being built again.
func (s situation) checkRestore() error {
	name := s.desired.Etcd.RestoreFrom
	if !slices.Contains(s.snapshots, name) {
		return fmt.Errorf("etcd.restoreFrom names %s, and the daemon has no such snapshot. Choose one that `windvane status` lists, or remove the field", name)
	}
	var found faults
	for _, m := range s.desired.Machines {
		err := s.wanted[m.Name].err
		found.addf(m.Provider == "" && err != nil, "%s cannot be reset for the restore: %w. Mend it, or take it out of the definition", m.Name, err)
	}
	return errors.Join(s.fitsSnapshot(name), found.err())
}

// fitsSnapshot holds until the cluster is founded again. With another CA, for one, it would get new keys, and the snapshot needs its own.
func (s situation) fitsSnapshot(name spec.SnapshotName) error {
	if _, version := name.Parts(); version != s.desired.Version {
		return fmt.Errorf("the snapshot %s is of Kubernetes %s. Set spec.build.version to that", name, version)
	}
	return s.record.Fixed.allows(fixedOf(s.desired))
}

// unreachableRented names the machines that a restore gives up.
func (s situation) unreachableRented() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.rented)), func(name string) bool {
		return s.rented[name].Stage != pools.Proven || s.wanted[name].err == nil
	})
}

func (s situation) restoreStep() apply.Step {
	name := s.desired.Etcd.RestoreFrom
	step := apply.Step{
		Address: clusterAddress, Action: apply.Replace, Destructive: true, Unsure: true, Identity: s.record.Owner + string(name) + s.record.Built.String(),
		Reason: "every node is reset, and the cluster is built again from the snapshot " + string(name) + ". What has been written to etcd since is lost",
	}
	// It may be only Windvane that is cut off, so an approval is for just these.
	if lost := strings.Join(s.unreachableRented(), ", "); lost != "" {
		step.Identity, step.Reason = step.Identity+lost, step.Reason+". These cannot be reached, and are replaced, with their disks: "+lost
	}
	return step
}

// canRefound reports whether a cluster that is being restored can be founded. It is down until then, so it waits for no other machine.
func (s situation) canRefound(i intent) bool {
	return s.record.Restoring != "" && (s.awaitsControlPlane() || slices.ContainsFunc(i.additions, func(a addition) bool { return isControlPlane(a.Machine) }))
}
