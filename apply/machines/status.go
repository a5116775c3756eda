package machines

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/windvane-dev/windvane/apply"
	"github.com/windvane-dev/windvane/apply/machines/internal/pools"
	"github.com/windvane-dev/windvane/render/spec"
)

// Summary is how a cluster's machines stand.
type Summary struct {
	// Built tells one cluster from another. It is empty, like Version, until one can take apps.
	Built, Version string
	Nodes          map[string]Node
	// Snapshots are those of etcd, the oldest first. SnapshotDue is zero if none is scheduled.
	Snapshots   []string
	SnapshotDue time.Time
	// Wake is when time alone next calls for a plan, or zero.
	Wake time.Time
}

// Node is how one machine stands.
type Node struct {
	Pool, Address string
	Role          spec.Role
	// Provider and Zone are a rented machine's. PublicAddress is empty unless it is another than Address.
	Provider, Zone, PublicAddress string
	// Version is its kubelet's.
	Version string
	// Pending is what it has ahead of it: "upgrade", "repair" or "delete". It is empty for nothing.
	Pending string
	// CertificatesExpire is zero unless it is a control plane.
	CertificatesExpire time.Time
	State              State
	Message            string
}

// State is a machine's.
type State string

// The states.
const (
	Ready       State = "Ready"
	Progressing State = "Progressing"
	Waiting     State = "Waiting"
	Failed      State = "Failed"
)

func readiness(node *corev1.Node) corev1.NodeCondition {
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			return condition
		}
	}
	return corev1.NodeCondition{}
}

func isReady(node *corev1.Node) bool { return readiness(node).Status == corev1.ConditionTrue }

func addressOf(node *corev1.Node) string {
	for _, address := range node.Status.Addresses {
		if address.Type == corev1.NodeInternalIP {
			return address.Address
		}
	}
	return ""
}

// awaitsNetwork excuses a node only until the App has come. If another was Ready before this
// one joined, or lost its network, then the cluster has one and the fault is this node's.
func (s situation) awaitsNetwork(node *corev1.Node) bool {
	own := readiness(node)
	if s.record.Fixed.Plugin != spec.PluginNone || !strings.Contains(own.Message, "NetworkPluginNotReady") {
		return false
	}
	for _, other := range s.nodes {
		if isReady(other) && readiness(other).LastTransitionTime.Time.Before(own.LastTransitionTime.Time) {
			return false
		}
	}
	return true
}

// judge says how a node stands by its own word. It may be nil.
func (p *Plan) judge(node *corev1.Node) (State, string) {
	switch {
	case node == nil:
		return Failed, "its node is not in the cluster. See `journalctl --unit kubelet` on the host"
	case isReady(node):
		return Ready, ""
	case (situation{record: p.record, survey: p.seen}).awaitsNetwork(node):
		return Waiting, "waits for an App to bring a pod network"
	}
	return Failed, "its node is not Ready: " + readiness(node).Message
}

// report holds the lock to its end, so that no report overtakes another.
func (p *Plan) report() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.cluster.Report == nil {
		return
	}
	summary := Summary{Nodes: map[string]Node{}}
	if p.record.UID != "" && !p.first {
		summary.Built, summary.Version = p.record.UID, string(p.record.Fixed.Version)
	}
	for _, name := range p.snapshots() {
		summary.Snapshots = append(summary.Snapshots, string(name))
	}
	summary.SnapshotDue = p.snapshotDue()
	wakes := slices.Concat(p.rental.Wake(), p.diagnosis.due)
	for _, m := range p.machines() {
		summary.Nodes[m.Name] = Node{Pool: m.Pool, Role: m.Role, Address: cmp.Or(m.NodeAddress, string(m.Login.Address))}
	}
	for name, m := range p.record.Machines {
		summary.Nodes[name] = Node{Pool: m.Pool, Role: m.Role, Address: m.Address, PublicAddress: m.Public}
	}
	rented := p.rental.List()
	for name, m := range rented {
		node := summary.Nodes[name]
		// The status branch says how many there are to a daemon that has lost its store.
		if node.Pool, node.Role = m.Pool, m.Role; m.Exists {
			node.Provider, node.Zone = m.Provider, m.Zone
		}
		node.PublicAddress = cmp.Or(node.PublicAddress, m.PublicAddress)
		summary.Nodes[name] = node
	}
	for name, node := range summary.Nodes {
		if node.PublicAddress == node.Address {
			node.PublicAddress = ""
		}
		if live := p.seen.nodes[name]; live != nil {
			node.Version = strings.TrimPrefix(live.Status.NodeInfo.KubeletVersion, "v")
		}
		node.State, node.Message = p.stateOf(name, node.Role, rented[name].Stage)
		if spared := p.diagnosis.spared[name]; spared != "" {
			node.Message += "\nIt is not repaired: " + spared
		}
		if seen := p.seen.holder(p.record, name); seen != nil {
			node.CertificatesExpire, wakes = seen.facts.Certificates.Expire, append(wakes, seen.facts.Certificates.Renew)
		}
		node.Pending = p.pending(name, rented[name])
		node.Message, node.Address, node.PublicAddress = p.mask.Text(node.Message), p.mask.Text(node.Address), p.mask.Text(node.PublicAddress)
		summary.Nodes[name] = node
	}
	if wakes = slices.DeleteFunc(wakes, func(at time.Time) bool { return !at.After(p.now) }); len(wakes) > 0 {
		summary.Wake = slices.MinFunc(wakes, time.Time.Compare)
	}
	p.cluster.Report(summary)
}

func (p *Plan) pending(name string, rented pools.Machine) string {
	at := slices.IndexFunc(p.steps, func(step apply.Step) bool {
		return step.Address == address(name) && (step.Action == apply.Delete || step.Action == apply.Replace)
	})
	switch {
	case rented.Broken || at >= 0 && p.diagnosis.broken[name] != "" && !p.touched[name]:
		return "repair"
	case at >= 0 && p.steps[at].Action == apply.Delete || rented.Stage == pools.Doomed:
		return "delete"
	case p.cluster.Desired != nil && p.situation().lags(name):
		return "upgrade"
	}
	return ""
}

func (p *Plan) stateOf(name string, role spec.Role, stage pools.Stage) (State, string) {
	switch {
	case p.failures[name] != nil:
		return Failed, p.failures[name].Error()
	case p.doing[name] != "":
		return Progressing, p.doing[name]
	case stage == pools.Doomed:
		return Waiting, "its server is yet to be deleted"
	case stage.IsComing():
		return Waiting, "its server is yet to be created"
	case p.waiting[name] != "":
		return Waiting, p.waiting[name]
	case !role.IsNode():
		return Ready, ""
	case p.seen.nodes == nil:
		return Waiting, "waits for the API server"
	}
	return p.judge(p.seen.nodes[name])
}
