package machines

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/windvane-dev/windvane/apply/hosts"
	"github.com/windvane-dev/windvane/apply/store"
	"github.com/windvane-dev/windvane/render/spec"
)

// record is what the hosts cannot say of a cluster. A machine enters it before its
// host is changed, and leaves it after the host is reset.
type record struct {
	// Owner marks its hosts. It is empty until the first is changed.
	Owner string     `json:"owner"`
	Fixed fixed      `json:"fixed"`
	Keys  hosts.Keys `json:"keys"`
	// UID is that of kube-system. It is empty until the cluster has answered.
	UID string `json:"uid"`
	// Built is when it first did.
	Built time.Time `json:"built,omitzero"`
	// Addons is the version that CoreDNS and kube-proxy are for. They are the last of the control plane to be upgraded.
	Addons    spec.Version `json:"addons"`
	Snapshots schedule     `json:"snapshots"`
	// Restoring is the snapshot that the next cluster is founded on. RestoredFrom is the definition's once that has
	// begun, and Wished as soon as it is seen.
	Restoring    spec.SnapshotName `json:"restoring,omitempty"`
	RestoredFrom spec.SnapshotName `json:"restoredFrom,omitempty"`
	Wished       spec.SnapshotName `json:"wished,omitempty"`
	// BeforeUpgrade is the one that was last taken for an upgrade.
	BeforeUpgrade spec.SnapshotName `json:"beforeUpgrade,omitempty"`
	// Repairs has the times of the recent ones, by host or pool.
	Repairs map[string][]time.Time `json:"repairs,omitempty"`
	// Settings is a digest of those that the cluster gives to machines that join.
	Settings string              `json:"settings"`
	Hostname spec.Address        `json:"hostname,omitempty"`
	Entrance *entrance           `json:"entrance,omitempty"`
	Machines map[string]*machine `json:"machines"`
	// Relay names the machine that passes the mesh on from one NAT to another, if one has to.
	Relay string `json:"relay,omitempty"`
	// Gone are those that were removed while they could not be reset. A worker that is switched on again registers by itself.
	Gone map[string]*machine `json:"gone,omitempty"`
}

type machine struct {
	// ID is random, so an approval to remove a machine is of no use for its successor.
	ID     string       `json:"id"`
	Pool   string       `json:"pool"`
	Role   spec.Role    `json:"role"`
	Target hosts.Target `json:"target"`
	// Secrets are those of the definition that its login and its addresses were written with.
	Secrets []string `json:"secrets,omitempty"`
	// Provider is empty in a static pool.
	Provider string `json:"provider,omitempty"`
	// Link is empty with no mesh.
	Link hosts.Link `json:"link,omitzero"`
	// Front is the name or the address that people most likely reach it at, and Public is that as an address.
	Front  string `json:"front"`
	Public string `json:"public"`
	// Version is that of its binaries.
	Version spec.Version `json:"version,omitempty"`
	// Upgrading is set from before its drain until it is back in service. Cordoned is how it was found.
	Upgrading bool      `json:"upgrading,omitempty"`
	Cordoned  bool      `json:"cordoned,omitempty"`
	SickSince time.Time `json:"sickSince,omitzero"`
	// Retiring is an SSH key that is yet to be taken off its host.
	Retiring spec.PublicKey `json:"retiring,omitempty"`
	// ProviderID, Address and Pods are its node's.
	ProviderID string `json:"providerID,omitempty"`
	Address    string `json:"address"`
	Pods       string `json:"pods,omitempty"`
	// Asked is a digest of the settings that it last had in full.
	Asked   string `json:"asked,omitempty"`
	Joined  bool   `json:"joined,omitempty"`
	Leaving bool   `json:"leaving,omitempty"`
	// Worked is set once its node has been seen Ready, and so may have data.
	Worked bool `json:"worked,omitempty"`
}

func (m *machine) isControlPlane() bool { return m.Role == spec.RoleControlPlane }

func (m *machine) hasWorked() bool { return m.Worked || m.Asked != "" }

// fixed are the settings that a built cluster keeps. Only an upgrade changes Version.
type fixed struct {
	Version      spec.Version      `json:"version"`
	Pods         spec.Range        `json:"pods"`
	Services     spec.Range        `json:"services"`
	Mesh         spec.Range        `json:"mesh,omitempty"`
	Plugin       spec.Plugin       `json:"plugin"`
	DNSDomain    string            `json:"dnsDomain"`
	ExternalEtcd bool              `json:"externalEtcd"`
	Encrypted    bool              `json:"encrypted"`
	CA           spec.Certificates `json:"ca,omitempty"`
}

func fixedOf(desired *spec.DesiredMachines) fixed {
	f := fixed{
		Version: desired.Version, Pods: desired.Network.Pods, Services: desired.Network.Services, Plugin: desired.Network.Plugin,
		Mesh: desired.Network.Mesh, DNSDomain: hosts.DNSDomain(desired), ExternalEtcd: desired.Etcd.External != nil, Encrypted: *desired.Hardening.EncryptSecrets,
	}
	if desired.CA != nil {
		f.CA = ownCA(*desired.CA).Certificate
	}
	return f
}

// allows says what a definition would change that cannot be changed.
func (f fixed) allows(now fixed) error {
	var errs []error
	keep := func(field string, same bool, was string) {
		if !same {
			errs = append(errs, fmt.Errorf("spec.build.%s cannot change once a cluster is built, and was %s. Put it back, or destroy the cluster first", field, was))
		}
	}
	set := map[bool]string{true: "set", false: "not set"}
	keep("network.pods", f.Pods == now.Pods, string(f.Pods))
	keep("network.services", f.Services == now.Services, string(f.Services))
	keep("network.mesh", f.Mesh == now.Mesh, cmp.Or(string(f.Mesh), set[false]))
	keep("network.plugin", f.Plugin == now.Plugin, string(f.Plugin))
	keep("patches.kubeadm.clusterConfiguration.networking.dnsDomain", f.DNSDomain == now.DNSDomain, f.DNSDomain)
	keep("etcd.external", f.ExternalEtcd == now.ExternalEtcd, set[f.ExternalEtcd])
	keep("hardening.encryptSecrets", f.Encrypted == now.Encrypted, fmt.Sprint(f.Encrypted))
	keep("ca", f.CA == now.CA, map[bool]string{true: "another certificate", false: "not set"}[f.CA != ""])
	return errors.Join(errs...)
}

func recordKey(id string) string { return "machines/" + id }

func load(s *store.Store, id string) (*record, error) {
	r, err := store.Get[record](s, recordKey(id))
	r.Machines, r.Gone = maps.Collect(maps.All(r.Machines)), maps.Collect(maps.All(r.Gone))
	return &r, err
}

func asJSON[T any](value T) string {
	encoded, _ := json.Marshal(value) // only plain data is passed
	return string(encoded)
}

func (p *Plan) save() error { return p.update(func() {}) }

// update changes the record, and has it in the store when it returns.
func (p *Plan) update(change func()) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
	now := asJSON(p.record)
	if p.cluster.Preview || now == p.saved {
		return nil
	}
	err := store.Put(p.cluster.Store, recordKey(p.cluster.ID), p.record)
	if err == nil {
		p.saved = now
	}
	return err
}

func (r *record) names() []string { return slices.Sorted(maps.Keys(r.Machines)) }

// owns reports whether a host has answered, and has this cluster's mark.
func (r *record) owns(s *sighting) bool {
	return s != nil && s.err == nil && r.Owner != "" && s.facts.Owner.ID == r.Owner
}

// holds reports whether a host has joined this cluster under a name.
func (r *record) holds(s *sighting, name string) bool {
	return r.owns(s) && s.facts.Membership.Name == name
}

// takeLogins notes each login that has led to the machine that it was meant for.
func (r *record) takeLogins(wanted map[string]*sighting, secrets []string) {
	for name, m := range r.Machines {
		if r.holds(wanted[name], name) {
			m.Target = wanted[name].target
			m.takeSecrets(slices.Concat(secrets, m.Secrets))
		}
	}
}

func (r *record) takeRanges(nodes map[string]*corev1.Node) {
	for name, m := range r.Machines {
		if node := nodes[name]; node != nil {
			m.Pods, m.ProviderID = cmp.Or(node.Spec.PodCIDR, m.Pods), node.Spec.ProviderID
		}
	}
}

func (r *record) takeReadiness(nodes map[string]*corev1.Node) {
	for name, m := range r.Machines {
		m.Worked = m.Worked || nodes[name] != nil && isReady(nodes[name])
	}
}

func (r *record) peers() (peers []hosts.Peer) {
	for _, name := range r.names() {
		m := r.Machines[name]
		peers = append(peers, hosts.Peer{
			Name: name, Address: m.Address, Pool: m.Pool, ServesAPI: m.isControlPlane() && !m.Leaving, IsTarget: m.Role.IsNode() && m.serves() && !m.Upgrading, Link: m.Link, Pods: m.Pods,
		})
	}
	return peers
}

// controlPlanes are those that may answer, the likeliest first.
func (r *record) controlPlanes() []string {
	rank := func(name string) int {
		switch m := r.Machines[name]; {
		case !m.Joined:
			return 2
		case m.Leaving:
			return 1
		}
		return 0
	}
	names := slices.DeleteFunc(r.names(), func(name string) bool { return !r.Machines[name].isControlPlane() })
	slices.SortStableFunc(names, func(a, b string) int { return rank(a) - rank(b) })
	return names
}
