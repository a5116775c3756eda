package machines

import (
	"errors"
	"maps"
	"net/netip"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/windvane-dev/windvane/apply/hosts"
	"github.com/windvane-dev/windvane/apply/machines/internal/pools"
	"github.com/windvane-dev/windvane/render/spec"
)

func newMeshedWorld(mesh spec.Range, machines ...spec.Machine) *world {
	w := newWorld()
	w.record, w.desired.Machines, w.desired.Network.Mesh = &record{Owner: "ours", Machines: map[string]*machine{}}, machines, mesh
	w.do(w.decide())
	return w
}

func TestAMachineKeepsItsMeshAddressWhileOthersComeAndGo(t *testing.T) {
	w := newMeshedWorld("10.200.0.0/29", on(1, "c"), on(2, "w"), on(3, "x"))
	w.desired.Machines = []spec.Machine{on(4, "a"), on(1, "c"), on(3, "x")}
	s := w.situation()
	s.rented = map[string]pools.Machine{"b": {Stage: pools.Ordered}}
	assert.Equal(t, map[string]string{"c": "10.200.0.1", "w": "10.200.0.2", "x": "10.200.0.3", "a": "10.200.0.4", "b": "10.200.0.5"}, s.meshAddresses())

	w.do(w.decide())
	delete(w.record.Machines, "x")
	w.desired.Machines = append(w.desired.Machines, on(5, "d"), on(6, "e"))
	assert.Equal(t, map[string]string{"c": "10.200.0.1", "d": "10.200.0.2", "x": "10.200.0.3", "a": "10.200.0.4", "e": "10.200.0.5"}, w.situation().meshAddresses(),
		"a host that the store has yet to note keeps its own")
}

func TestAFullMeshIsAProblemOfTheNewMachineAlone(t *testing.T) {
	w := newMeshedWorld("10.200.0.0/30", on(1, "c"), on(2, "w"))
	w.desired.Machines[1] = on(3, "x")
	i := w.decide()
	assert.ErrorContains(t, errors.Join(slices.Collect(maps.Values(i.problems))...), "has no free address")
	assert.Len(t, i.problems, 1)
	w.desired.Network.Mesh = "10.200.0.0/24"
	assert.ErrorContains(t, w.decide().refusal, "network.mesh cannot change once a cluster is built, and was 10.200.0.0/30")
}

func TestTheRelayStaysUntilItFails(t *testing.T) {
	behind := func(site string) *machine {
		return &machine{Joined: true, Link: hosts.Link{Reach: spec.Reach{Site: site, BehindNAT: true}}}
	}
	r := &record{Machines: map[string]*machine{"a": behind("cellar"), "b": behind("cellar"), "c": {Joined: true, Role: spec.RoleLoadBalancer}, "d": {Joined: true}}}
	choose := func(down ...string) string {
		r.chooseRelay(func(name string) bool { return !slices.Contains(down, name) })
		return r.Relay
	}
	assert.Empty(t, choose())
	r.Machines["b"] = behind("attic")
	assert.Equal(t, []string{"d", "c", "c", "c"}, []string{choose(), choose("d"), choose(), choose("c", "d")})
	r.Machines["c"].Leaving = true
	assert.Equal(t, "d", choose())
}

func TestOneApprovalIsForRentingAMachineAndForItsJoining(t *testing.T) {
	w := newMeshedWorld("10.200.0.0/24", on(1, "c"))
	made := on(2, "c2")
	made.Provider, made.Proxied = "cloud", true
	rented := pools.Machine{Sketch: spec.Machine{Name: "c2", Role: spec.RoleControlPlane}, Stage: pools.Ordered, Identity: "small"}
	rented.Machine = rented.Sketch
	identities := func() (all []string) {
		s := w.situation()
		s.rented = map[string]pools.Machine{"c2": rented}
		i := decide(s)
		assert.Equal(t, []string{"!delete c", "create c2"}, lines(i.steps))
		for _, step := range i.steps {
			all = append(all, step.Identity)
		}
		return all
	}
	w.desired.Machines = nil
	ordered := identities()
	w.desired.Machines, rented.Machine, rented.Stage = []spec.Machine{made}, made, pools.Booted
	assert.Equal(t, ordered, identities())
}

func TestOneNarrowLinkDoesNotNarrowTheWholeMesh(t *testing.T) {
	w := newMeshedWorld("10.200.0.0/24", on(1, "c"))
	w.desired.Machines = append(w.desired.Machines, on(2, "w"))
	w.facts[at(2)].MTUs = map[netip.Addr]int{netip.MustParseAddr(at(2)): 68}
	assert.ErrorContains(t, w.decide().problems["w"], "an MTU of 68")
	w.desired.Network.MeshMTU = 1000
	assert.Empty(t, w.decide().problems)
}
