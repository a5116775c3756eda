package machines

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/windvane-dev/windvane/apply/hosts"
	"github.com/windvane-dev/windvane/render/spec"
)

// surveyTimeout is for the API server. It leaves time to find a control plane that is up.
const surveyTimeout = 30 * time.Second

// survey is how the hosts and the cluster stand.
type survey struct {
	// wanted is what answers at each login of the definition.
	wanted map[string]*sighting
	// former is what answers at a machine's recorded login, where the definition has another or none.
	former map[string]*sighting
	// nodes is nil if the cluster has not answered, and unreachable then says why, unless it is yet to be built.
	nodes       map[string]*corev1.Node
	unreachable error
	// voters are the addresses of etcd's members. It is nil if they are not known.
	voters []string
}

type sighting struct {
	host *hosts.Host
	// target has the host keys that were shown.
	target hosts.Target
	facts  hosts.Facts
	err    error
	// asBastion has the address that it sees Windvane at, if it is also a bastion and there is an allow-list.
	asBastion []netip.Addr
	// registering is set once its kubelet has been started.
	registering bool
}

// targetFor gives a login the host keys that were pinned. A host's is the machine's, so
// another machine at the same address has its own. A bastion has one for all.
func (r *record) targetFor(m spec.Machine) hosts.Target {
	target := hosts.Target{Login: m.Login, Bastion: m.Bastion}
	if known := r.Machines[m.Name]; known != nil && known.Target.Endpoint() == target.Endpoint() {
		target.Login.HostKey = cmp.Or(target.Login.HostKey, known.Target.Login.HostKey)
	}
	for _, name := range r.names() {
		if known := r.Machines[name].Target.Bastion; known != nil && target.Bastion != nil && hosts.Endpoint(*known) == hosts.Endpoint(*target.Bastion) {
			bastion := *target.Bastion
			bastion.HostKey = cmp.Or(bastion.HostKey, known.HostKey)
			target.Bastion = &bastion
		}
	}
	return target
}

func (p *Plan) sight(target hosts.Target) *sighting { return &sighting{host: p.pool.Host(target)} }

// sightFormer also offers the pool's present key, which may have been rotated while the machine was down.
func (p *Plan) sightFormer(m *machine) *sighting {
	target := m.Target
	for _, other := range p.machines() {
		if other.Pool == m.Pool {
			target.SpareKey = other.Login.SSHKey
		}
	}
	return p.sight(target)
}

func (p *Plan) machines() []spec.Machine {
	if p.cluster.Desired == nil {
		return nil
	}
	return p.cluster.Desired.Machines
}

func (s *sighting) inspect(ctx context.Context) {
	s.facts, s.err = s.host.Inspect(ctx)
	s.target = s.host.Target()
}

func (p *Plan) inspect(ctx context.Context, sightings []*sighting) {
	var group errgroup.Group
	group.SetLimit(p.parallel())
	for _, s := range sightings {
		group.Go(func() error {
			s.inspect(ctx)
			return nil
		})
	}
	_ = group.Wait()
}

func (p *Plan) surveyHosts(ctx context.Context) {
	p.seen.wanted, p.seen.former = map[string]*sighting{}, map[string]*sighting{}
	var all []*sighting
	endpoints := map[string]string{}
	for _, m := range p.machines() {
		target := p.record.targetFor(m)
		p.seen.wanted[m.Name], endpoints[m.Name] = p.sight(target), target.Endpoint()
		all = append(all, p.seen.wanted[m.Name])
	}
	for name, m := range p.record.Machines {
		if endpoints[name] != m.Target.Endpoint() {
			p.seen.former[name] = p.sightFormer(m)
			all = append(all, p.seen.former[name])
		}
	}
	if p.inspect(ctx, all); p.cluster.Desired != nil && p.cluster.Desired.Hardening.AllowSSH != nil {
		findBastions(ctx, all)
	}
}

// findBastions knows one by the address that those behind it are reached from.
func findBastions(ctx context.Context, all []*sighting) {
	for _, behind := range all {
		from := behind.facts.From
		for _, door := range all {
			isDoor := slices.Contains(door.facts.Addresses, from) && (!from.IsLoopback() || door == behind)
			if isDoor && behind.target.Bastion != nil && door.asBastion == nil {
				door.asBastion = []netip.Addr{behind.host.SeenByBastion(ctx)}
			}
		}
	}
}

// holder is the host of a machine in the record. A machine that has moved is found at its new login.
func (s survey) holder(r *record, name string) *sighting {
	if s.former[name] == nil || r.holds(s.wanted[name], name) {
		return s.wanted[name]
	}
	return s.former[name]
}

// founded reports whether a cluster has come into being, though it may be lost by now.
func (s survey) founded(r *record) bool {
	return r.UID != "" || slices.ContainsFunc(r.controlPlanes(), func(name string) bool { return r.holds(s.holder(r, name), name) })
}

func (p *Plan) connect() (err error) {
	p.api.close()
	p.api, err = newAPIServer(p.record.Keys, func() (targets []hosts.Target, _ error) {
		p.locked(func() { targets = p.record.ways() })
		return targets, nil
	})
	return err
}

func (p *Plan) surveyCluster(ctx context.Context) error {
	if !p.seen.founded(p.record) {
		return nil
	}
	if err := p.connect(); err != nil {
		return err
	}
	short, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	if err := p.listNodes(short); err != nil {
		p.seen.unreachable = fmt.Errorf("the API server does not answer, so no machine joins or leaves: %w", err)
		return nil
	}
	if !p.record.Fixed.ExternalEtcd {
		// A control plane is taken for a member, should etcd not say.
		members, _ := p.etcdMembers(ctx)
		for _, member := range members {
			p.seen.voters = append(p.seen.voters, member.address)
		}
	}
	var back []*sighting
	for name, m := range p.record.Gone {
		if node := p.seen.nodes[name]; node != nil && p.seen.wanted[name] == nil && addressOf(node) == m.Address {
			p.seen.former[name] = p.sightFormer(m)
			back = append(back, p.seen.former[name])
		}
	}
	p.inspect(ctx, back)
	return nil
}

func (p *Plan) listNodes(ctx context.Context) error {
	list, err := p.api.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	nodes := map[string]*corev1.Node{}
	for _, node := range list.Items {
		nodes[node.Name] = &node
	}
	p.locked(func() {
		p.seen.nodes = nodes
		p.record.takeReadiness(nodes)
	})
	return nil
}
