package machines

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/windvane-dev/windvane/apply"
	"github.com/windvane-dev/windvane/apply/hosts"
	"github.com/windvane-dev/windvane/apply/machines/internal/pools"
	"github.com/windvane-dev/windvane/render/spec"
)

// clusterAddress is that of a step which is no one machine's.
const clusterAddress = "cluster"

func address(name string) string { return "machine/" + name }

func (s situation) steps(i intent) (steps []apply.Step) {
	for _, m := range i.members {
		if step, needed := s.updateStep(m); needed {
			steps = append(steps, step)
		}
	}
	for _, a := range i.additions {
		step := s.createStep(a)
		if at := slices.IndexFunc(i.removals, func(r removal) bool { return r.name == a.Name }); at >= 0 {
			old := s.deleteStep(i.removals[at])
			step.Action, step.Destructive, step.Identity = apply.Replace, old.Destructive, old.Identity+" "+step.Identity
			step.Reason, step.Diff = s.whyReplaced(a, i.removals[at])+". First "+old.Reason, old.Diff+step.Diff
			if r := i.removals[at]; r.broken && r.seen == s.wanted[a.Name] && r.was.Role == a.Role && r.was.Address == a.NodeAddress {
				step.Destructive, step.Repair, step.Reason = false, true, s.broken[a.Name]+". Its host is reset, and joins again"
			}
		}
		steps = append(steps, step)
	}
	for _, r := range i.removals {
		if !slices.ContainsFunc(i.additions, func(a addition) bool { return a.Name == r.name }) {
			steps = append(steps, s.deleteStep(r))
		}
	}
	for name, m := range s.rented {
		if known := s.record.Machines[name]; m.Stage.IsComing() || m.Stage == pools.Queued {
			steps = append(steps, apply.Step{Address: address(name), Action: apply.Create, Repair: m.Unasked, Identity: s.orderIdentity(m), Diff: describeOrder("+", m) + m.Diff})
		} else if m.Later != "" && known != nil {
			steps = append(steps, s.deleteStep(removal{name: name, was: known, seen: s.wanted[name], alive: true, deleted: true}))
		} else if slices.Contains(i.strays, name) || m.Later != "" {
			steps = append(steps, apply.Step{
				Address: address(name), Action: apply.Delete, Destructive: !m.Unasked, Repair: m.Unasked, Identity: m.Identity, Diff: describeOrder("-", m), Reason: m.Surplus + m.Later,
			})
		} else if m.Stage == pools.Doomed && s.record.Machines[name] == nil {
			steps = append(steps, sweepStep(name, m))
		}
	}
	sortSteps(steps)
	if step, needed := s.upgradeStep(); needed && !i.first && s.record.UID != "" {
		steps = slices.Insert(steps, 0, step)
	}
	if settings := s.digest(hosts.Settings(s.desired)); !i.first && settings != s.record.Settings {
		steps = slices.Insert(steps, 0, apply.Step{
			Address: clusterAddress, Action: apply.Update, Identity: settings, Reason: "its settings are stored for machines that join later, and CoreDNS and kube-proxy get theirs",
		})
	}
	return steps
}

func sortSteps(steps []apply.Step) {
	slices.SortStableFunc(steps, func(a, b apply.Step) int { return strings.Compare(a.Address, b.Address) })
}

func signed(sign string, lines ...string) string { return sign + strings.Join(lines, "\n"+sign) + "\n" }

func describeOrder(sign string, m pools.Machine) string {
	return signed(sign, append([]string{"pool: " + m.Pool, "role: " + string(m.Role)}, m.Terms...)...)
}

// orderIdentity has no address in it, so one approval is for making a machine and for its joining.
func (s situation) orderIdentity(m pools.Machine) string {
	return m.Identity + s.asked(m.Sketch) + asJSON(marksOf(m.Sketch))
}

func sweepStep(name string, m pools.Machine) apply.Step {
	return apply.Step{Address: address(name), Action: apply.Delete, Repair: true, Diff: describeOrder("-", m), Reason: "its server is of no use to the cluster, and is deleted"}
}

func describe(sign string, m machine) string {
	lines := []string{"pool: " + m.Pool, "role: " + string(m.Role), "ssh: " + m.Target.Login.User + "@" + m.Target.Endpoint(), "nodeAddress: " + m.Address}
	if key, err := m.Target.Login.HostKey.Parse(); err == nil {
		lines = append(lines, "hostKey: "+ssh.FingerprintSHA256(key))
	}
	return signed(sign, lines...)
}

func (s situation) machineOf(m spec.Machine, seen *sighting) machine {
	known := machine{Pool: m.Pool, Role: m.Role, Provider: m.Provider, Target: seen.target, Address: m.NodeAddress}
	inside := m.NodeAddress
	if s.desired.Network.Mesh != "" {
		known.Link = linkOf(m, seen.facts)
		inside = cmp.Or(known.Link.Remote, known.Link.Local)
	}
	known.Front, known.Public = cmp.Or(m.PublicAddress, inside), cmp.Or(m.PublicAddress, inside)
	if m.PublicAddress == "" && m.Bastion == nil {
		if known.Front = string(m.Login.Address); seen.facts.Dialled.Is4() && seen.facts.Dialled.IsGlobalUnicast() {
			known.Public = seen.facts.Dialled.String()
		}
	}
	return known
}

func (s situation) createStep(a addition) apply.Step {
	seen := s.wanted[a.Name]
	step := apply.Step{Address: address(a.Name), Action: apply.Create, Diff: describe("+", s.machineOf(a.Machine, seen))}
	step.Identity = step.Diff + s.asked(a.Machine) + asJSON(marksOf(a.Machine))
	if rented, is := s.rented[a.Name]; is {
		step.Identity, step.Repair = s.orderIdentity(rented), rented.Unasked && rented.Stage != pools.Proven
	}
	if was := seen.facts.Membership.Name; was != "" && !slices.Contains(a.after, was) {
		step.Destructive, step.Reason = true, "its host is reset first, since it still has what it had as the node "+was
	} else if others := slices.DeleteFunc(slices.Clone(a.after), func(name string) bool { return name == a.Name }); len(others) > 0 {
		step.Reason = "it joins once " + strings.Join(others, " and ") + " has left"
	}
	return step
}

func (s situation) deleteStep(r removal) apply.Step {
	step := apply.Step{Address: address(r.name), Action: apply.Delete, Destructive: r.was.Joined || r.alive, Identity: r.was.ID, Diff: describe("-", *r.was)}
	switch rented := s.rented[r.name]; {
	case r.deleted && rented.Surplus+rented.Later == "":
		step.Destructive, step.Repair, step.Reason = false, true, "what is left of it is removed"
	case r.deleted:
		step.Destructive, step.Reason = (step.Destructive || rented.Stage == pools.Proven) && !rented.Unasked, rented.Surplus+rented.Later+". Its server is deleted, with its disks"
		step.Repair = rented.Unasked
		if r.alive && r.was.Role.IsNode() {
			step.Reason += ", once its node is drained"
		}
	case !r.was.Role.IsNode() && r.alive:
		step.Reason = "it stops serving, and its host is reset"
	case r.back:
		step.Destructive, step.Repair, step.Reason = false, true, "it was removed while it was down, and has come back. Its node is drained and its host is reset"
	case r.alive:
		step.Reason = "its node is drained and its host is reset"
	case r.seen.err != nil:
		step.Reason = "its node is removed. Its host cannot be reached, so it is not reset"
	default:
		step.Reason = "what is left of it is removed"
	}
	return step
}

func (s situation) whyReplaced(a addition, r removal) string {
	switch {
	case r.seen != s.wanted[a.Name]:
		return "it is to be on another host"
	case r.was.Role != a.Role:
		return "its role changes"
	case !r.alive:
		return "its host has been wiped or reset"
	case r.was.Address != a.NodeAddress:
		return "its node address changes"
	}
	return "it has no member in etcd"
}

func (s situation) rebuildStep() apply.Step {
	if s.record.Restoring != "" {
		return apply.Step{
			Address: clusterAddress, Action: apply.Replace, Destructive: true, Unsure: true, Identity: string(s.record.Restoring),
			Reason: "the restore is given up. A new cluster is built, without what is in the snapshot",
		}
	}
	return apply.Step{
		Address: clusterAddress, Action: apply.Replace, Destructive: true, Unsure: true, Identity: s.record.UID,
		Reason: "no control plane has the cluster any more. Every node is reset and a new cluster is built, without what was in the control planes' etcd",
	}
}

// updateStep is a repair unless the definition has changed. So is what follows from another machine's step.
func (s situation) updateStep(m spec.Machine) (step apply.Step, needed bool) {
	was := cmp.Or(s.record.Machines[m.Name], &machine{})
	var set, restored, reasons []string
	for _, c := range s.chores(m, s.wanted[m.Name]) {
		if c.drifted {
			restored = append(restored, c.Name)
		} else {
			set = append(set, c.Name)
		}
	}
	asked, marks := s.asked(m), marksOf(m)
	changed := was.ID == "" || was.Leaving || len(set) > 0 && was.Asked != asked
	note := func(applies bool, format string, args ...any) {
		if applies {
			reasons = append(reasons, fmt.Sprintf(format, args...))
		}
	}
	note(was.ID == "", "it has joined, and the store has yet to note that")
	note(was.Leaving, "it stays after all, and is uncordoned")
	note(len(set) > 0, "new settings for %s", strings.Join(set, ", "))
	note(len(restored) > 0, "changed or stopped on the host: %s", strings.Join(restored, ", "))
	note(s.lags(m.Name), "it is drained, and upgraded to %s", s.desired.Version)
	note(s.needsCertificates(m.Name), "its certificates are renewed, and its control plane is restarted")
	retiring := s.retiringKey(m)
	note(retiring != "", "its host gets the new SSH key, and loses the former one")
	changed = changed || s.lags(m.Name) || retiring != ""
	now := s.machineOf(m, s.wanted[m.Name])
	moved := was.ID != "" && now.Link.Reach != was.Link.Reach
	renumbered := was.ID != "" && !m.Role.IsNode() && now.Public != was.Public
	note(moved, "the mesh reaches it at %s", cmp.Or(now.Link.Remote, now.Link.Local))
	note(renumbered, "its public address is now %s", now.Public)
	changed = changed || (moved || renumbered) && m.Provider == ""
	if node := s.nodes[m.Name]; node != nil && m.Role.IsNode() && s.marksAreDue(node, marks) {
		marked := marks.putOn(node)
		step.Diff, step.Destructive = diffMarks(node, marked), evicts(node, marked)
		changed = changed || !marks.wereGivenTo(node)
		note(true, "its node's labels, annotations or taints")
	}
	step.Address, step.Action, step.Reason = address(m.Name), apply.Update, strings.Join(reasons, "; ")
	step.Repair, step.Destructive, step.Identity = !changed, step.Destructive && changed || retiring != "", string(retiring)+asked+asJSON(marks)+asJSON(now.Link.Reach)+now.Public
	return step, len(reasons) > 0
}
