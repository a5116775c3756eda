package machines

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/windvane-dev/windvane/apply"
	"github.com/windvane-dev/windvane/apply/machines/internal/pools"
	"github.com/windvane-dev/windvane/render/spec"
)

// situation is all that a decision goes by.
type situation struct {
	desired *spec.DesiredMachines
	record  *record
	survey
	digest      func(...string) string
	reportDrift bool
	// rented has the machines of cloud pools, and lacking is set if one of those cannot get all of its own.
	rented  map[string]pools.Machine
	lacking bool
	now     time.Time
	// broken has why each machine is repaired.
	broken    map[string]string
	snapshots []spec.SnapshotName
	// addresses are those in the mesh, if there is one.
	addresses map[string]string
}

// intent is what is to be done. A replacement is a removal, and an addition that waits for it.
type intent struct {
	steps []apply.Step
	// members stay. Each, like an addition, has its NodeAddress.
	members   []spec.Machine
	additions []addition
	removals  []removal
	// strays are rented machines that are to go, and that the cluster does not have.
	strays []string
	// problems keep a machine as it is, and refusal keeps all.
	problems map[string]error
	refusal  error
	// first is set until a cluster has been founded.
	first bool
	// incomplete is set if a machine of the definition cannot be had.
	incomplete bool
	// rebuild is set if the cluster is lost, or is to be restored. It is then all that is done.
	rebuild bool
}

type addition struct {
	spec.Machine
	// after are the machines that have its name, its host or its address, and so leave first.
	after []string
}

type removal struct {
	name string
	was  *machine
	seen *sighting
	// alive is set if its node has pods that can be moved.
	alive bool
	// back is set for one that was removed before, and has been switched on again.
	back bool
	// deleted is set if its server goes too.
	deleted bool
	// broken is set if it is repaired.
	broken bool
}

// goesFirst reports whether it leaves before any machine joins. etcd takes no new member while it has a dead one.
func (r removal) goesFirst() bool { return !r.alive || r.broken && r.deleted }

// stopped reports whether nothing may be done. Half a first build is of no use to anyone.
func (i intent) stopped() bool { return i.refusal != nil || i.first && i.incomplete }

func decide(s situation) intent {
	i := intent{problems: map[string]error{}, first: !s.founded(s.record)}
	if !i.first {
		i.refusal = errors.Join(s.record.Fixed.allows(fixedOf(s.desired)), s.checkVersion())
	} else if s.record.Restoring != "" {
		i.refusal = s.fitsSnapshot(s.record.Restoring)
	}
	if s.wantsRestore() {
		if i.refusal = s.checkRestore(); i.refusal == nil {
			i.rebuild, i.steps = true, []apply.Step{s.restoreStep()}
		}
		return i
	}
	if s.lost() || i.first && s.record.Restoring != "" && s.desired.Etcd.RestoreFrom == "" {
		i.rebuild, i.refusal, i.steps = true, nil, []apply.Step{s.rebuildStep()}
		return i
	}
	s.addresses = s.meshAddresses()
	for _, m := range s.desired.Machines {
		s.place(&i, m)
	}
	s.findRemovals(&i)
	s.order(&i)
	i.steps, i.incomplete = s.steps(i), (s.lacking || len(i.problems) > 0) && !s.canRefound(i)
	return i
}

// lost reports whether every control plane has answered, and none has the cluster any more.
func (s situation) lost() bool {
	return s.record.UID != "" && s.nodes == nil && !slices.ContainsFunc(s.record.controlPlanes(), func(name string) bool {
		seen := s.holder(s.record, name)
		// A host that has lost nothing but Windvane's mark still has etcd's data.
		return seen.err != nil || s.record.holds(seen, name) || seen.facts.Owner.ID == "" && seen.facts.Leftovers != ""
	})
}

// place makes a machine of the definition a member, an addition or a problem.
func (s situation) place(i *intent, m spec.Machine) {
	seen := s.wanted[m.Name]
	if seen.err != nil {
		i.problems[m.Name] = seen.err
		return
	}
	m.NodeAddress = s.nodeAddress(m, seen.facts)
	found, member := s.checkAlways(m, seen), s.isMember(m) && s.broken[m.Name] == ""
	if !member {
		found = slices.Concat(found, s.checkNew(m, seen), s.checkUnique(m, seen.facts))
	}
	if m.Provider != "" && member && len(shutOut(s.desired, seen)) > 0 {
		i.refusal = cmp.Or(i.refusal, errors.New("nothing is changed, since allowSSH is also that of the cloud's firewall"))
	}
	switch {
	case len(found) > 0:
		i.problems[m.Name] = found.err()
	case member:
		i.members = append(i.members, m)
	default:
		i.additions = append(i.additions, addition{Machine: m})
	}
}

func (s situation) isMember(m spec.Machine) bool {
	seen := s.wanted[m.Name]
	as := seen.facts.Membership
	if known := s.record.Machines[m.Name]; known != nil && known.Address != m.NodeAddress {
		return false
	}
	// A control plane that has lost its place in etcd cannot get it back but by joining again.
	inEtcd := m.Role != spec.RoleControlPlane || s.voters == nil || slices.Contains(s.voters, m.NodeAddress)
	return s.record.holds(seen, m.Name) && as.Role == m.Role && as.Address == m.NodeAddress && inEtcd && s.founded(s.record)
}

// findRemovals takes each recorded machine that the definition lacks, or has another in place of.
func (s situation) findRemovals(i *intent) {
	for _, name := range s.record.names() {
		was, seen := s.record.Machines[name], s.holder(s.record, name)
		at := slices.IndexFunc(i.additions, func(a addition) bool { return a.Name == name })
		if s.wanted[name] != nil && at < 0 {
			continue
		}
		// One that never got to join is simply tried again.
		if at >= 0 && !was.Joined && !s.record.holds(seen, name) && s.former[name] == nil && was.Role == i.additions[at].Role && was.Address == i.additions[at].NodeAddress {
			continue
		}
		r := removal{name: name, was: was, seen: seen, alive: s.record.holds(seen, name), deleted: was.Provider != "" && s.wanted[name] == nil}
		r.broken = s.rented[name].Broken || s.broken[name] != ""
		if node := s.nodes[name]; r.deleted && node != nil && isReady(node) {
			r.alive = true
		} else if !s.record.owns(seen) && node != nil && isReady(node) {
			// Its pods would run on, beside those that take their place.
			i.problems[name] = fmt.Errorf("its node is Ready, and its host cannot be reset: %w. Mend that, or switch the host off",
				cmp.Or(seen.err, errors.New("what answers at its address is not this cluster's")))
			continue
		}
		i.removals = append(i.removals, r)
	}
	for _, name := range slices.Sorted(maps.Keys(s.rented)) {
		if s.rented[name].Surplus != "" && s.record.Machines[name] == nil {
			i.strays = append(i.strays, name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.record.Gone)) {
		if seen := s.former[name]; s.record.Machines[name] == nil && s.record.holds(seen, name) {
			i.removals = append(i.removals, removal{name: name, was: s.record.Gone[name], seen: seen, alive: true, back: true})
		}
	}
}

// order has each addition wait for those in its way, and drops what cannot be done.
func (s situation) order(i *intent) {
	i.keepAControlPlane(s)
	for again := true; again; {
		again = false
		for at := 0; at < len(i.additions); at++ {
			a := &i.additions[at]
			a.after = s.inTheWayOf(*a, i.removals)
			if stays := slices.IndexFunc(a.after, func(name string) bool { return !i.removes(name) }); stays >= 0 {
				i.giveUp(a.Name, fmt.Errorf("its host or its address is that of the machine %s, which stays", a.after[stays]))
				again = true
				break
			}
		}
	}
}

func (i *intent) removes(name string) bool {
	return slices.ContainsFunc(i.removals, func(r removal) bool { return r.name == name })
}

// giveUp leaves a machine as it is: one whose successor cannot join is not removed.
func (i *intent) giveUp(name string, why error) {
	i.problems[name] = cmp.Or(i.problems[name], why)
	i.additions = slices.DeleteFunc(i.additions, func(a addition) bool { return a.Name == name })
	i.removals = slices.DeleteFunc(i.removals, func(r removal) bool { return r.name == name })
}

func (s situation) inTheWayOf(a addition, removals []removal) (names []string) {
	facts := s.wanted[a.Name].facts
	sameHost := func(seen *sighting) bool { return s.record.owns(seen) && seen.facts.MachineID == facts.MachineID }
	for _, r := range removals {
		if r.name == a.Name || sameHost(r.seen) {
			names = append(names, r.name)
		}
	}
	for _, name := range s.record.names() {
		was := s.record.Machines[name]
		if name == a.Name && was.Joined || name != a.Name && (was.Address == a.NodeAddress || s.record.holds(s.wanted[a.Name], name)) {
			names = append(names, name)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// keepAControlPlane refuses to remove the only one, unless another can join first.
func (i *intent) keepAControlPlane(s situation) {
	alive := slices.DeleteFunc(s.record.controlPlanes(), func(name string) bool { return !s.record.holds(s.holder(s.record, name), name) })
	relieved := slices.ContainsFunc(i.additions, func(a addition) bool {
		return a.Role == spec.RoleControlPlane && !slices.ContainsFunc(s.inTheWayOf(a, i.removals), func(name string) bool { return slices.Contains(alive, name) })
	})
	if len(alive) == 1 && i.removes(alive[0]) && !relieved && !s.awaitsControlPlane() {
		i.giveUp(alive[0], errLastControlPlane)
	}
}

var errLastControlPlane = errors.New("it is the last control plane, so it cannot leave. Add another under a new name first")
