package machines

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/windvane-dev/windvane/apply"
	"github.com/windvane-dev/windvane/apply/hosts"
	"github.com/windvane-dev/windvane/render/spec"
)

// planesBehind are the control planes whose pods are yet to be upgraded.
func (p *Plan) planesBehind() []string {
	s := p.situation()
	return slices.DeleteFunc(p.record.controlPlanes(), func(name string) bool {
		return !p.record.Machines[name].Joined || s.planeOf(name).Compare(p.cluster.Desired.Version) >= 0
	})
}

// upgradePlanes takes the control planes' pods to the new version, one machine at a time.
func (p *Plan) upgradePlanes(ctx context.Context) error {
	target := p.cluster.Desired.Version
	if p.api == nil || p.record.UID == "" || p.record.Addons == target {
		return nil
	}
	due := p.planesBehind()
	if len(due) == 0 {
		// kubeadm upgrades the add-ons with the last control plane, and that has left in place of being upgraded.
		due = p.record.controlPlanes()[:1]
	}
	for _, name := range due {
		err := p.upgradePlane(ctx, name)
		if p.conclude(name, err); err != nil {
			return nil
		}
	}
	return p.update(func() { p.record.Addons = target })
}

func (p *Plan) upgradePlane(ctx context.Context, name string) error {
	target := p.cluster.Desired.Version
	first := p.record.Fixed.Version != target
	// One that has got half way can only go on.
	untouched := first && p.situation().serverOf(name) == p.record.Fixed.Version
	if untouched && p.record.Settings != p.digest(hosts.Settings(p.cluster.Desired)) {
		return apply.Waiting("the upgrade waits for the control planes to have their new settings")
	}
	if err := p.awaitPlanes(ctx, name); err != nil {
		return err
	}
	// A retry takes no other, or those would push out the older ones.
	taken, version := p.record.BeforeUpgrade.Parts()
	fresh := version == p.record.Fixed.Version && time.Since(taken) < p.record.Snapshots.Every && !p.cluster.Again
	if untouched && !p.record.Fixed.ExternalEtcd && !fresh {
		snapshot := p.nextSnapshot()
		if err := p.timed(name, "has a snapshot of etcd taken", "had a snapshot of etcd taken", func() error { return p.takeSnapshot(ctx, snapshot) }); err != nil {
			return err
		}
		if err := p.timed(name, "has etcd save its members", "had etcd save its members", func() error { return p.settleMembers(ctx) }); err != nil {
			return err
		}
		if err := p.update(func() { p.record.BeforeUpgrade = snapshot }); err != nil {
			return err
		}
	}
	at, node := p.sites[name], p.nodeOf(name)
	node.Cluster = p.cluster.Desired
	err := p.timed(name, "upgrades its control plane", "upgraded its control plane", func() error {
		return at.host.UpgradePlane(ctx, p.owner(), node, p.digest(string(target), p.record.Settings), first, p.cluster.Again)
	})
	if err != nil {
		return fmt.Errorf("upgrade to %s: %w", target, err)
	}
	// The way to the API may have led through a server that has ended.
	p.api.close()
	return p.update(func() { at.facts.Plane, p.record.Fixed.Version = target, target })
}

// awaitPlanes gives the control planes a while to be all healthy. It is for one that is about to be restarted.
func (p *Plan) awaitPlanes(ctx context.Context, name string) error {
	var why string
	p.say(name, "waits for all control planes to be healthy")
	poll(ctx, patience, func() (final bool) {
		why, final = p.planeTrouble(ctx, name)
		return why == "" || final
	})
	if why == "" || ctx.Err() != nil {
		return ctx.Err()
	}
	return apply.Waiting("its upgrade waits for " + why)
}

// planeTrouble is final if waiting cannot end it.
func (p *Plan) planeTrouble(ctx context.Context, name string) (why string, final bool) {
	planes := slices.DeleteFunc(p.record.controlPlanes(), func(name string) bool { return !p.record.Machines[name].Joined })
	for _, other := range planes {
		if !p.isSound(other) {
			return other + " to be mended, or removed", true
		}
	}
	if err := p.listNodes(ctx); err != nil {
		return "the API server", false
	}
	for _, other := range planes {
		if state, _ := p.judge(p.seen.nodes[other]); state == Failed && (other != name || !p.record.Machines[name].Upgrading) {
			return "the node " + other + " to be Ready", false
		}
	}
	if p.record.Fixed.ExternalEtcd {
		return "", false
	}
	members, err := p.etcdMembers(ctx)
	if err != nil {
		return "etcd to answer", false
	}
	for _, m := range p.probe(ctx, members) {
		if !m.healthy || m.learner {
			return "the member of etcd at " + m.address + " to be healthy", false
		}
	}
	return "", false
}

// upgradeNodes follows the control planes' pods, since a kubelet may be newer than none of them. It ends at the first failure.
func (p *Plan) upgradeNodes(ctx context.Context) error {
	for ctx.Err() == nil && p.mayUpgradeNodes() {
		if err := patiently(ctx, func() error { return p.listNodes(ctx) }); err != nil {
			return err
		}
		names, wait := p.situation().nextUpgrades(func(name string) bool { return p.isSound(name) && !p.sites[name].leaving })
		if len(names) == 0 {
			for _, name := range slices.DeleteFunc(p.record.names(), func(name string) bool { return !p.situation().lags(name) }) {
				p.conclude(name, apply.Waiting("its upgrade waits for "+wait+" to be Ready, or removed"))
			}
			return nil
		}
		if first := names[0]; p.record.Machines[first].isControlPlane() {
			if err := p.awaitPlanes(ctx, first); err != nil {
				p.conclude(first, err)
				return nil
			}
		}
		if err := p.beginUpgrades(names); err != nil {
			return err
		}
		// The load balancers stop sending to them.
		if err := p.converge(ctx); err != nil {
			return err
		}
		p.each(names, func(name string) error { return p.upgradeNode(ctx, name) })
		if slices.ContainsFunc(names, func(name string) bool { return p.record.Machines[name].Upgrading }) {
			return nil
		}
		if err := p.converge(ctx); err != nil || slices.ContainsFunc(names, func(name string) bool { return p.failures[name] != nil }) {
			return err
		}
	}
	return nil
}

// mayUpgradeNodes lets a replacement come first, whose new machines have the new version.
func (p *Plan) mayUpgradeNodes() bool {
	s := p.situation()
	if p.api == nil || p.record.Addons != s.desired.Version {
		return false
	}
	// New settings wait for the control planes' kubelets, and a new control plane for the settings.
	if p.record.Settings != p.digest(hosts.Settings(s.desired)) && slices.ContainsFunc(p.members, func(m spec.Machine) bool { return isControlPlane(m) && s.lags(m.Name) }) {
		return true
	}
	return len(p.removals)+len(p.rental.Blocked()) == 0 && !p.hasLaterWave() && slices.ContainsFunc(p.record.names(), s.lags)
}

func (p *Plan) isSound(name string) bool { return p.sites[name] != nil && p.failures[name] == nil }

func (p *Plan) beginUpgrades(names []string) error {
	return p.update(func() {
		for _, name := range names {
			if m, node := p.record.Machines[name], p.seen.nodes[name]; !m.Upgrading {
				m.Upgrading, m.Cordoned = true, node != nil && node.Spec.Unschedulable
			}
		}
	})
}

func (p *Plan) upgradeNode(ctx context.Context, name string) error {
	var failure error
	if p.locked(func() { failure = p.failures[name] }); failure != nil {
		return failure
	}
	target, began := p.cluster.Desired.Version, time.Now()
	if err := p.drain(ctx, name); err != nil {
		return err
	}
	var cordoned bool
	if err := p.update(func() { p.record.Machines[name].Version, cordoned = target, p.record.Machines[name].Cordoned }); err != nil {
		return err
	}
	if err := p.work(ctx, name, p.chores(name)); err != nil {
		return err
	}
	if err := p.timed(name, "upgrades its kubelet", "upgraded its kubelet", func() error { return p.sites[name].host.UpgradeKubelet(ctx, p.owner(), p.nodeOf(name)) }); err != nil {
		return fmt.Errorf("upgrade to %s: %w", target, err)
	}
	if err := p.editNode(ctx, name, func(node *corev1.Node) *corev1.Node {
		node.Spec.Unschedulable = cordoned
		return node
	}); err != nil {
		return fmt.Errorf("uncordon it: %w", err)
	}
	p.logf("%s: has %s, after %s out of service", name, target, time.Since(began).Round(time.Second))
	return p.update(func() {
		m := p.record.Machines[name]
		m.Upgrading, m.Cordoned, p.touched[name] = false, false, true
		delete(p.waiting, name)
	})
}
