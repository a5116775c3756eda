package machines

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/windvane-dev/windvane/apply"
	"github.com/windvane-dev/windvane/apply/hosts"
	"github.com/windvane-dev/windvane/render/spec"
)

// world stands in for hosts and a cluster, so that many decisions can be tried. The lab's scenarios have real ones.
type world struct {
	desired *spec.DesiredMachines
	record  *record
	// facts go by address. A host that is down has none.
	facts map[string]*hosts.Facts
	nodes map[string]*corev1.Node
}

func at(host int) string { return fmt.Sprintf("192.0.2.%d", host) }

func freshHost(host int) *hosts.Facts {
	address := netip.MustParseAddr(at(host))
	return &hosts.Facts{
		OS: "ubuntu 24.04", Arch: "aarch64", Hostname: fmt.Sprint("host", host), MachineID: fmt.Sprint(host), Systemd: true, CPUs: 2, MemoryMiB: 2048,
		Addresses: []netip.Addr{address}, At: netip.AddrPortFrom(address, 22), Parts: map[string]hosts.PartState{},
	}
}

// newWorld has eight hosts, and has built the machines.
func newWorld(machines ...spec.Machine) *world {
	w := &world{
		desired: &spec.DesiredMachines{Machines: machines, Build: spec.Build{
			Repair: spec.Repair{After: time.Minute, MaxUnhealthy: "40%"}, Version: "1.34.3", Network: spec.Network{Pods: "10.244.0.0/16", Services: "10.96.0.0/12", Plugin: spec.PluginBuiltin}, Hardening: spec.Hardening{EncryptSecrets: new(true)},
		}},
		record: &record{Owner: "ours", Machines: map[string]*machine{}}, facts: map[string]*hosts.Facts{}, nodes: map[string]*corev1.Node{},
	}
	for host := 1; host <= 8; host++ {
		w.facts[at(host)] = freshHost(host)
	}
	w.do(w.decide())
	return w
}

// on makes a control plane if the name starts with a c.
func on(host int, name string) spec.Machine {
	m := spec.Machine{Name: name, Pool: "pool", Role: spec.RoleWorker, Login: spec.Login{Address: spec.Address(at(host)), Port: 22, User: "root"}}
	if name[0] == 'c' {
		m.Role = spec.RoleControlPlane
	}
	return m
}

func (w *world) sight(target hosts.Target) *sighting {
	if facts := w.facts[string(target.Login.Address)]; facts != nil {
		return &sighting{target: target, facts: *facts}
	}
	return &sighting{target: target, err: errors.New("it is down")}
}

func (w *world) situation() situation {
	s := situation{desired: w.desired, record: w.record, survey: survey{wanted: map[string]*sighting{}, former: map[string]*sighting{}}}
	s.digest = func(parts ...string) string {
		return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(parts, "\n"))))
	}
	for _, m := range w.desired.Machines {
		s.wanted[m.Name] = w.sight(w.record.targetFor(m))
	}
	for name, m := range w.record.Machines {
		if s.wanted[name] == nil || s.wanted[name].target.Endpoint() != m.Target.Endpoint() {
			s.former[name] = w.sight(m.Target)
		}
		if m.isControlPlane() && w.record.holds(s.holder(w.record, name), name) {
			s.nodes = w.nodes
		}
	}
	return s
}

func (w *world) decide() intent { return decide(w.situation()) }

func (w *world) setReady(name string, status corev1.ConditionStatus) {
	w.nodes[name].Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: status}}
}

// fail switches a host off, or wipes it, and lets its node time out.
func (w *world) fail(host int, wipe bool) {
	if facts := w.facts[at(host)]; facts != nil && facts.Membership.Name != "" {
		w.setReady(facts.Membership.Name, corev1.ConditionUnknown)
	}
	if delete(w.facts, at(host)); wipe {
		w.facts[at(host)] = freshHost(host)
	}
}

func (w *world) do(i intent) {
	for _, r := range i.removals {
		if w.record.owns(r.seen) {
			facts := w.facts[string(r.seen.target.Login.Address)]
			facts.Owner, facts.Membership, facts.Parts = hosts.Owner{}, hosts.Membership{}, map[string]hosts.PartState{}
		}
		delete(w.record.Machines, r.name)
		delete(w.nodes, r.name)
	}
	all := i.members
	for _, a := range i.additions {
		facts, m := w.facts[string(a.Login.Address)], w.situation().machineOf(a.Machine, w.sight(hosts.Target{Login: a.Login}))
		facts.Owner.ID, facts.Membership = "ours", hosts.Membership{Name: a.Name, Role: a.Role, Address: a.NodeAddress}
		m.ID, m.Joined, m.Version = a.Name+" at "+a.NodeAddress, true, w.desired.Version
		w.record.Machines[a.Name], w.nodes[a.Name], all = &m, &corev1.Node{}, append(all, a.Machine)
		w.setReady(a.Name, corev1.ConditionTrue)
	}
	s := w.situation()
	w.record.UID, w.record.Fixed, w.record.Addons, w.record.Settings = "uid", fixedOf(w.desired), w.desired.Version, s.digest(hosts.Settings(w.desired))
	for _, m := range all {
		for _, c := range s.chores(m, s.wanted[m.Name]) {
			w.facts[string(m.Login.Address)].Parts[c.Name] = hosts.PartState{Digest: c.digest}
		}
		w.nodes[m.Name], w.record.Machines[m.Name].Asked = marksOf(m).putOn(w.nodes[m.Name]), s.asked(m)
	}
}

// lines lead a destructive step with a "!", and a repair with a "~".
func lines(steps []apply.Step) (lines []string) {
	for _, step := range steps {
		lines = append(lines, map[bool]string{true: "!"}[step.Destructive]+map[bool]string{true: "~"}[step.Repair]+string(step.Action)+" "+strings.TrimPrefix(step.Address, "machine/"))
	}
	return lines
}

func TestEachChangeHasItsSteps(t *testing.T) {
	want := func(machines ...spec.Machine) func(*world) {
		return func(w *world) { w.desired.Machines = machines }
	}
	for name, test := range map[string]struct {
		change  func(*world)
		steps   []string
		problem string
	}{
		"nothing":                  {change: func(*world) {}},
		"a new worker":             {want(on(1, "c"), on(2, "w"), on(3, "x")), []string{"create x"}, ""},
		"one worker less":          {want(on(1, "c")), []string{"!delete w"}, ""},
		"another host":             {want(on(1, "c"), on(3, "w")), []string{"!replace w"}, ""},
		"another name":             {want(on(1, "c"), on(2, "x")), []string{"!delete w", "create x"}, ""},
		"a new control plane":      {want(on(3, "c2"), on(2, "w")), []string{"!delete c", "create c2"}, ""},
		"the only one, moved":      {want(on(3, "c"), on(2, "w")), nil, "last control plane"},
		"the only one, renamed":    {want(on(1, "c2"), on(2, "w")), nil, "machine c, which stays"},
		"a typo in an address":     {want(on(1, "c"), on(99, "w")), nil, "it is down"},
		"a host that is down":      {func(w *world) { w.fail(2, false) }, nil, "it is down"},
		"a wiped worker":           {func(w *world) { w.fail(2, true) }, []string{"!replace w"}, ""},
		"a wiped control plane":    {func(w *world) { w.fail(1, true) }, []string{"!replace cluster"}, ""},
		"a dead worker, removed":   {func(w *world) { w.fail(2, false); want(on(1, "c"))(w) }, []string{"!delete w"}, ""},
		"cut off, but still Ready": {func(w *world) { delete(w.facts, at(2)); want(on(1, "c"))(w) }, nil, "switch the host off"},
		"a label":                  {func(w *world) { w.desired.Machines[1].Labels = map[string]string{"a": "b"} }, []string{"update w"}, ""},
		"a taint that evicts":      {func(w *world) { w.desired.Machines[1].Taints = []spec.Taint{{Key: "a", Effect: "NoExecute"}} }, []string{"!update w"}, ""},
		"a rotated key":            {change: func(w *world) { w.desired.Machines[1].Login.SSHKey = "new" }},
		"a time server":            {func(w *world) { w.desired.Hardening.TimeServers = []spec.Address{"time"} }, []string{"update c", "update w"}, ""},
		"a deleted node":           {func(w *world) { delete(w.nodes, "w") }, []string{"~update w"}, ""},
		"a kubeadm patch": {func(w *world) { w.desired.Patches.Kubeadm.Cluster = []byte(`{"clusterName": "x"}`) },
			[]string{"update cluster", "update c"}, ""},
		"no IPv6, over IPv6": {func(w *world) {
			w.desired.Hardening.DisableIPv6, w.facts[at(2)].At = true, netip.MustParseAddrPort("[2001:db8::2]:22")
		}, []string{"update c"}, "disableIPv6 would lock"},
		"an edited file": {func(w *world) {
			w.facts[at(2)].Parts["kernel"] = hosts.PartState{Digest: w.facts[at(2)].Parts["kernel"].Digest, Drifted: true}
		}, []string{"~update w"}, ""},
		"a store from before it joined": {func(w *world) { delete(w.record.Machines, "w") }, []string{"update w"}, ""},
		"the mark alone is lost": {func(w *world) { w.facts[at(1)] = freshHost(1); w.facts[at(1)].Leftovers = "/var/lib/etcd/member" },
			nil, "did not build"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(on(1, "c"), on(2, "w"))
			test.change(w)
			i := w.decide()
			assert.Equal(t, test.steps, lines(i.steps))
			if problems := errors.Join(slices.Collect(maps.Values(i.problems))...); test.problem == "" {
				assert.NoError(t, problems)
			} else {
				assert.ErrorContains(t, problems, test.problem)
			}
		})
	}
}

func TestABuiltClusterKeepsItsDNSDomain(t *testing.T) {
	w := newWorld(on(1, "c"))
	w.desired.Patches.Kubeadm.Cluster = []byte(`{"networking": {"dnsDomain": "other.local"}}`)
	assert.ErrorContains(t, w.decide().refusal, "dnsDomain cannot change once a cluster is built, and was cluster.local")
}

func TestAMachineThatIsReachedAnotherWayStays(t *testing.T) {
	w := newWorld(on(1, "c"), on(2, "w"))
	w.facts[at(9)] = w.facts[at(2)]
	w.facts[at(9)].At = netip.MustParseAddrPort(at(9) + ":22")
	w.desired.Machines[1] = on(9, "w")
	assert.Empty(t, w.decide().steps)
}

func TestNoDecisionEndangersTheClusterAndEachComesToRest(t *testing.T) {
	random, removed := rand.New(rand.NewPCG(1, 2)), 0
	pick := func() (machines []spec.Machine) {
		free := random.Perm(8)
		for i, name := range []string{"c1", "c2", "c3", "w1", "w2", "w3"} {
			if host := i + 1; i == 0 || random.IntN(3) > 0 {
				if random.IntN(4) == 0 {
					host = free[i] + 1
				}
				if !slices.ContainsFunc(machines, func(m spec.Machine) bool { return string(m.Login.Address) == at(host) }) {
					machines = append(machines, on(host, name))
				}
			}
		}
		return machines
	}
	for round := range 200 {
		w := newWorld(pick()...)
		for range random.IntN(3) {
			w.fail(1+random.IntN(8), random.IntN(2) == 0)
		}
		w.desired.Machines = pick()
		s := w.situation()
		i := decide(s)
		if i.rebuild || s.nodes == nil {
			continue
		}
		story := fmt.Sprint("round ", round, lines(i.steps), i.problems)
		for _, r := range i.removals {
			removed++
			step := i.steps[slices.IndexFunc(i.steps, func(step apply.Step) bool { return step.Address == address(r.name) })]
			require.True(t, step.Destructive && strings.Contains(step.Identity, r.was.ID), story)
			require.True(t, s.wanted[r.name] == nil || s.wanted[r.name].err == nil, "one is removed whose successor is down: %s", story)
		}
		for _, a := range i.additions {
			if tenant := s.wanted[a.Name].facts.Membership.Name; tenant != "" {
				require.Contains(t, a.after, tenant, story)
			}
			require.False(t, slices.ContainsFunc(a.after, func(name string) bool { return !i.removes(name) }), story)
		}
		w.do(i)
		require.NotNil(t, w.situation().nodes, "no control plane is left: %s", story)
		if len(i.problems) == 0 {
			require.Empty(t, lines(w.decide().steps), story)
		}
	}
	assert.Greater(t, removed, 100)
}

func TestAMemberLeavesEtcdOnlyIfAQuorumStays(t *testing.T) {
	// Each letter is a member: up, down or a learner. The first is to leave.
	for members, may := range map[string]bool{
		"u": false, "uu": true, "ud": false, "uuu": true, "uud": false, "duu": true, "uuud": true, "uudd": false, "ul": false, "lu": true, "uul": true, "uuudd": false,
	} {
		var list []member
		for i, state := range members {
			list = append(list, member{address: at(i), healthy: state != 'd', learner: state == 'l'})
		}
		assert.Equal(t, may, keepsQuorum(list, at(0)) == nil, members)
	}
}

func TestADestroyThatReachesNoHostIsInDoubt(t *testing.T) {
	w := newWorld(on(1, "c"), on(2, "w"))
	w.fail(2, false)
	steps := destroySteps(w.record, w.situation().survey)
	assert.Equal(t, []string{"!delete c", "!forget w"}, lines(steps))
	assert.False(t, steps[1].Unsure)
	w.fail(1, false)
	assert.True(t, destroySteps(w.record, w.situation().survey)[0].Unsure)
}

func TestAHostKeyGoesWithTheMachineAndABastionsWithItsAddress(t *testing.T) {
	w := newWorld(on(1, "c"))
	known := &w.record.Machines["c"].Target
	known.Login.HostKey, known.Bastion = "the host's", &spec.Login{Address: "door", Port: 22, HostKey: "the bastion's"}
	same, other := on(1, "c"), on(1, "c2")
	same.Bastion, other.Bastion = &spec.Login{Address: "door", Port: 22}, &spec.Login{Address: "door", Port: 22}
	assert.Equal(t, *known, w.record.targetFor(same))
	assert.Equal(t, hosts.Target{Login: other.Login, Bastion: known.Bastion}, w.record.targetFor(other))
}
