package machines

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/windvane-dev/windvane/apply"
	"github.com/windvane-dev/windvane/apply/hosts"
	"github.com/windvane-dev/windvane/render/spec"
)

const (
	joinTries  = 3
	justJoined = "it has joined, and is yet to be Ready"
	// tokenLifetime matters only if the daemon dies before it deletes the token.
	tokenLifetime = 15 * time.Minute
)

// add sets hosts up side by side, joins them, and waits until they can take pods.
func (p *Plan) add(ctx context.Context, machines []spec.Machine) error {
	if len(machines) == 0 {
		return nil
	}
	var names []string
	err := p.update(func() {
		for _, m := range machines {
			p.enlistAnew(m)
			names = append(names, m.Name)
		}
	})
	if err != nil {
		return err
	}
	p.each(names, func(name string) error { return p.clear(ctx, name) })
	if err := p.converge(ctx); err != nil {
		return err
	}

	byRole := map[spec.Role][]string{}
	for _, m := range machines {
		if p.failures[m.Name] == nil {
			byRole[m.Role] = append(byRole[m.Role], m.Name)
		}
	}
	planes := byRole[spec.RoleControlPlane]
	if p.api == nil {
		if len(planes) == 0 || !p.found(ctx, planes[0]) {
			return errors.New("the cluster has no control plane yet")
		}
		planes = planes[1:]
	}
	if err := p.noteBuilt(ctx); err != nil {
		return err
	}
	// etcd takes one new member at a time.
	for _, name := range planes {
		p.conclude(name, p.join(ctx, name))
	}
	p.each(byRole[spec.RoleWorker], func(name string) error { return p.join(ctx, name) })
	p.each(byRole[spec.RoleLoadBalancer], func(name string) error { return p.enrol(ctx, name) })
	err = p.settle(ctx)
	p.spreadDNS(ctx)
	return err
}

func (p *Plan) enlistAnew(m spec.Machine) {
	was := p.enlist(m)
	was.Pods, was.Asked, was.Leaving, was.Version, p.waiting[m.Name] = "", "", false, p.record.Fixed.Version, "it is yet to join"
}

// clear takes away what an earlier try, or an earlier life, has left on a host.
func (p *Plan) clear(ctx context.Context, name string) error {
	at := p.sites[name]
	if !p.record.owns(at.sighting) {
		return nil
	}
	p.say(name, "clears what an earlier node has left")
	if p.api != nil && !p.record.Fixed.ExternalEtcd {
		if err := p.leaveEtcd(ctx, at.machine.NodeAddress); err != nil {
			return err
		}
	}
	if err := at.host.Leave(ctx, p.owner()); err != nil {
		return err
	}
	facts, err := at.host.Inspect(ctx)
	if err == nil {
		p.locked(func() { at.facts = facts })
	}
	return err
}

func (p *Plan) nodeOf(name string) (node hosts.Node) {
	p.locked(func() { node = p.situation().node(p.sites[name].machine, p.sites[name].facts) })
	return node
}

// found runs kubeadm init.
func (p *Plan) found(ctx context.Context, name string) bool {
	// These are the ones that init is about to store.
	err := p.update(func() { p.record.Settings = p.digest(hosts.Settings(p.cluster.Desired)) })
	host, snapshot := p.sites[name].host, p.record.Restoring
	if err == nil && snapshot != "" {
		err = p.timed(name, "gets the snapshot", "got the snapshot", func() error {
			return p.readSnapshot(snapshot, func(plain io.Reader) error { return host.Seed(ctx, plain) })
		})
	}
	if err == nil {
		err = p.timed(name, "runs kubeadm init", "ran kubeadm init", func() error { return host.Init(ctx, p.owner(), p.nodeOf(name), snapshot != "") })
	}
	if err == nil {
		err = cmp.Or(p.noteJoined(name), p.connect())
	}
	p.conclude(name, err)
	return err == nil
}

func (p *Plan) noteJoined(name string) error {
	as := p.nodeOf(name).Membership()
	return p.update(func() {
		at := p.sites[name]
		p.record.Machines[name].Joined, p.touched[name], at.facts.Membership, at.facts.Owner, at.registering = true, true, as, p.owner(), true
		p.waiting[name] = justJoined
	})
}

func (p *Plan) noteBuilt(ctx context.Context) error {
	if p.record.UID != "" {
		return nil
	}
	var namespace *corev1.Namespace
	if err := patiently(ctx, func() (err error) {
		namespace, err = p.api.CoreV1().Namespaces().Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
		return err
	}); err != nil {
		return fmt.Errorf("reach the new cluster: %w", err)
	}
	if p.record.Restoring != "" {
		if err := patiently(ctx, func() error { return p.listNodes(ctx) }); err != nil {
			return err
		}
		// The snapshot's nodes have been reset, or are gone.
		for _, name := range slices.Collect(maps.Keys(p.seen.nodes)) {
			if m := p.record.Machines[name]; m == nil || !m.Joined {
				if err := p.deleteNode(ctx, name); err != nil {
					return err
				}
			}
		}
	}
	return p.update(func() { p.record.UID, p.record.Built, p.record.Restoring = string(namespace.UID), time.Now().UTC(), "" })
}

func (p *Plan) join(ctx context.Context, name string) (err error) {
	at := p.sites[name]
	if isControlPlane(at.machine) && p.record.Settings != p.digest(hosts.Settings(p.cluster.Desired)) {
		return apply.Waiting("it joins once the other control planes have their new settings")
	}
	if !isControlPlane(at.machine) && p.record.Fixed.Version != p.record.Addons {
		return apply.Waiting("it joins once all control planes have been upgraded")
	}
	if err := p.awaitMesh(ctx, name); err != nil {
		return err
	}
	for try := 1; try <= joinTries && ctx.Err() == nil; try++ {
		if try > 1 {
			p.logf("%s: tries again to join, after: %v", name, err)
		}
		if err = p.joinOnce(ctx, name); err == nil {
			return p.noteJoined(name)
		}
		// A member that never starts must not stay in etcd, where it may count towards the quorum.
		if isControlPlane(at.machine) && !p.record.Fixed.ExternalEtcd {
			if stuck := p.leaveEtcd(ctx, at.machine.NodeAddress); stuck != nil {
				return errors.Join(err, stuck)
			}
		}
		if stuck := cmp.Or(at.host.Leave(ctx, p.owner()), p.deleteNode(ctx, name)); stuck != nil {
			return errors.Join(err, stuck)
		}
	}
	return cmp.Or(ctx.Err(), fmt.Errorf("kubeadm join failed %d times: %w", joinTries, err))
}

func (p *Plan) joinOnce(ctx context.Context, name string) error {
	// The node of an earlier life would pass on its range and its pods.
	if err := p.deleteNode(ctx, name); err != nil {
		return err
	}
	token, revoke, err := p.newToken(ctx, name)
	if err != nil {
		return fmt.Errorf("make a token to join with: %w", err)
	}
	defer revoke()
	return p.timed(name, "runs kubeadm join", "ran kubeadm join", func() error { return p.sites[name].host.Join(ctx, p.owner(), p.nodeOf(name), token) })
}

// newToken makes one for a single join.
func (p *Plan) newToken(ctx context.Context, name string) (token string, revoke func(), err error) {
	secrets := p.api.CoreV1().Secrets(metav1.NamespaceSystem)
	var id string
	err = patiently(ctx, func() error {
		random := strings.ToLower(rand.Text())
		id, token = random[:6], random[:6]+"."+random[6:22]
		_, err := secrets.Create(ctx, &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Name: "bootstrap-token-" + id}, Type: corev1.SecretTypeBootstrapToken,
			StringData: map[string]string{
				"token-id": id, "token-secret": random[6:22], "description": "Windvane joins " + name, "expiration": time.Now().Add(tokenLifetime).UTC().Format(time.RFC3339),
				"usage-bootstrap-authentication": "true", "auth-extra-groups": "system:bootstrappers:kubeadm:default-node-token",
			},
		}, metav1.CreateOptions{})
		return err
	})
	// If this fails, the token expires.
	return token, func() { _ = secrets.Delete(ctx, "bootstrap-token-"+id, metav1.DeleteOptions{}) }, err
}

// spreadDNS moves one of CoreDNS's pods, if all have started on the first node that was Ready.
func (p *Plan) spreadDNS(ctx context.Context) {
	pods := p.api.CoreV1().Pods(metav1.NamespaceSystem)
	list, err := pods.List(ctx, metav1.ListOptions{LabelSelector: "k8s-app=kube-dns"})
	if err != nil || len(list.Items) < 2 {
		return // the cluster works without this
	}
	first := list.Items[0]
	together := !slices.ContainsFunc(list.Items, func(pod corev1.Pod) bool { return pod.Spec.NodeName != first.Spec.NodeName })
	elsewhere := slices.ContainsFunc(p.sound(), func(name string) bool {
		return name != first.Spec.NodeName && p.seen.nodes[name] != nil && isReady(p.seen.nodes[name])
	})
	if together && elsewhere && first.Spec.NodeName != "" {
		_ = pods.Delete(ctx, first.Name, metav1.DeleteOptions{})
	}
}
