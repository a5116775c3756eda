package machines

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/kubectl/pkg/drain"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/windvane-dev/windvane/apply"
	"github.com/windvane-dev/windvane/apply/hosts"
)

// deadPodGrace is how long a drain waits for a pod on a node that is not Ready, whose kubelet may never answer.
const deadPodGrace = 30 * time.Second

// remove takes one machine out. All that it does can be done again.
func (p *Plan) remove(ctx context.Context, r removal) error {
	inEtcd := p.api != nil && r.was.isControlPlane() && !p.record.Fixed.ExternalEtcd && !r.back
	if r.alive && r.was.isControlPlane() && !r.back {
		if err := p.mayLeave(ctx, r); err != nil {
			return err
		}
	}
	if err := p.update(func() {
		if r.broken && !r.deleted && !r.was.Leaving {
			p.record.countRepair(repairKey(r.name, r.was), p.now)
		}
		r.was.Leaving = true
	}); err != nil {
		return err
	}
	if r.alive && p.api != nil {
		// The others first stop using it: as an API server, a target or a relay.
		if err := cmp.Or(p.converge(ctx), p.stillLeansOn(r)); err != nil {
			return err
		}
	}
	if !r.was.Role.IsNode() && r.was.Joined {
		if err := p.withdraw(ctx, r); err != nil {
			return err
		}
	} else if r.alive && p.api != nil {
		if err := p.drain(ctx, r.name); err != nil {
			return err
		}
	}
	if inEtcd {
		if err := p.timed(r.name, "leaves etcd", "left etcd", func() error { return p.leaveEtcd(ctx, r.was.Address) }); err != nil {
			return err
		}
	}
	p.locked(func() { delete(p.sites, r.name) })
	if p.record.owns(r.seen) && (r.alive || !r.deleted) {
		// A server that is to be deleted is reset only in case that takes long.
		if err := p.timed(r.name, "is being reset", "reset", func() error { return r.seen.host.Reset(ctx, p.owner()) }); err != nil && (!r.deleted || ctx.Err() != nil) {
			return fmt.Errorf("reset: %w", err)
		}
	}
	if p.api != nil && r.was.Role.IsNode() {
		// The way there may have led through this host.
		p.api.close()
		if err := p.deleteNode(ctx, r.name); err != nil {
			return err
		}
	}
	return p.strike(r)
}

// strike takes a machine that has left out of the record.
func (p *Plan) strike(r removal) error {
	if r.deleted {
		if err := p.rental.Doom(r.name); err != nil {
			return err
		}
	}
	return p.update(func() {
		delete(p.record.Machines, r.name)
		delete(p.waiting, r.name)
		if delete(p.record.Gone, r.name); r.seen.err != nil && r.was.Joined && r.was.Provider == "" {
			p.record.Gone[r.name] = r.was
		}
	})
}

// mayLeave is asked before a control plane's drain, which would else be in vain.
func (p *Plan) mayLeave(ctx context.Context, r removal) error {
	if !slices.ContainsFunc(p.sound(), func(name string) bool {
		other := p.record.Machines[name]
		return name != r.name && other.isControlPlane() && other.Joined && !other.Leaving
	}) {
		return errLastControlPlane
	}
	if p.record.Fixed.ExternalEtcd {
		return nil
	}
	members, err := p.etcdMembers(ctx)
	return cmp.Or(err, keepsQuorum(p.probe(ctx, members), r.was.Address))
}

// stillLeansOn waits for each working node that has not been told of the control planes that stay.
func (p *Plan) stillLeansOn(r removal) error {
	for _, name := range p.record.names() {
		if node := p.seen.nodes[name]; !r.was.isControlPlane() || r.back || name == r.name || node == nil || !isReady(node) {
			continue
		}
		if p.sites[name] == nil || slices.ContainsFunc(p.chores(name), func(c chore) bool { return c.Name == hosts.APIProxy }) {
			return apply.Waiting("it leaves once " + name + " can be told to use the other control planes, or is switched off")
		}
	}
	return nil
}

func (p *Plan) drain(ctx context.Context, name string) error {
	var ready bool
	if err := p.editNode(ctx, name, func(node *corev1.Node) *corev1.Node {
		node.Spec.Unschedulable, ready = true, isReady(node)
		return node
	}); err != nil {
		return client.IgnoreNotFound(err)
	}
	timeout := p.cluster.Desired.Rollout.DrainTimeout
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	// The host is about to be reset, so its pods go whether or not anything would make them again.
	helper := &drain.Helper{
		Ctx: limited, Client: p.api, Force: true, DeleteEmptyDirData: true, IgnoreAllDaemonSets: true, GracePeriodSeconds: -1,
		Timeout: timeout, EvictErrorRetryDelay: 2 * time.Second, Out: io.Discard, ErrOut: io.Discard,
	}
	if !ready {
		helper.SkipWaitForDeleteTimeoutSeconds = int(deadPodGrace.Seconds())
	}
	err := p.timed(name, strings.TrimSuffix("is being drained. "+p.obstacles(ctx, helper, name, false), ". "), "drained", func() (err error) {
		poll(limited, timeout, func() bool {
			err = drain.RunNodeDrain(helper, name)
			return err == nil
		})
		return err
	})
	if err == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	return fmt.Errorf("it was not drained in %s, and stays cordoned. %s", timeout, cmp.Or(p.obstacles(ctx, helper, name, true), err.Error()))
}

// obstacles names the budgets that keep pods on a node, and with all the other pods that are still there.
func (p *Plan) obstacles(ctx context.Context, helper *drain.Helper, name string, all bool) string {
	lister := *helper
	lister.Ctx = ctx
	left, _ := lister.GetPodsForDeletion(name)
	budgets, err := p.api.PolicyV1().PodDisruptionBudgets("").List(ctx, metav1.ListOptions{})
	if left == nil || err != nil {
		return ""
	}
	var reasons []string
	for _, pod := range left.Pods() {
		before := len(reasons)
		for _, budget := range budgets.Items {
			selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
			if err == nil && pod.DeletionTimestamp == nil && budget.Namespace == pod.Namespace && budget.Status.DisruptionsAllowed < 1 && selector.Matches(labels.Set(pod.Labels)) {
				reasons = append(reasons, fmt.Sprintf("The PodDisruptionBudget %s/%s lets no pod go: relax it, or add replicas", budget.Namespace, budget.Name))
			}
		}
		if all && len(reasons) == before {
			reasons = append(reasons, fmt.Sprintf("The pod %s/%s has not ended", pod.Namespace, pod.Name))
		}
	}
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(reasons))), ". ")
}
