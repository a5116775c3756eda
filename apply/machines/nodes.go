package machines

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/windvane-dev/windvane/render/spec"
)

const (
	// patience is long enough for an API server to restart, or for another to be found.
	patience     = 90 * time.Second
	readyTimeout = 5 * time.Minute
	pollInterval = 400 * time.Millisecond
)

// poll calls done until it reports true, or the time is up.
func poll(ctx context.Context, timeout time.Duration, done func() bool) {
	for end := time.Now().Add(timeout); !done() && time.Now().Before(end); {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pollInterval):
		}
	}
}

// patiently tries a request again, unless the server has refused it for what it is.
func patiently(ctx context.Context, request func() error) (err error) {
	poll(ctx, patience, func() bool {
		err = request()
		return err == nil || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsForbidden(err) || apierrors.IsNotFound(err)
	})
	return err
}

func (p *Plan) deleteNode(ctx context.Context, name string) error {
	err := client.IgnoreNotFound(patiently(ctx, func() error { return p.api.CoreV1().Nodes().Delete(ctx, name, metav1.DeleteOptions{}) }))
	if err != nil {
		return fmt.Errorf("delete its node: %w", err)
	}
	p.locked(func() { delete(p.seen.nodes, name) })
	return nil
}

func (p *Plan) editNode(ctx context.Context, name string, edit func(*corev1.Node) *corev1.Node) error {
	nodes := p.api.CoreV1().Nodes()
	return patiently(ctx, func() error {
		node, err := nodes.Get(ctx, name, metav1.GetOptions{})
		if err == nil {
			_, err = nodes.Update(ctx, edit(node), metav1.UpdateOptions{FieldManager: "windvane"})
		}
		return err
	})
}

// settle gives each node its pod network and its marks, and sees how it stands.
func (p *Plan) settle(ctx context.Context) error {
	if err := p.noteBuilt(ctx); err != nil {
		return err
	}
	err := p.await(ctx, "waits for its range of addresses", func(node *corev1.Node) bool {
		return node != nil && (node.Spec.PodCIDR != "" || p.record.Fixed.Plugin == spec.PluginNone)
	})
	if err := cmp.Or(err, p.update(func() { p.record.takeRanges(p.seen.nodes) })); err != nil {
		return err
	}
	// Marks come first, so that no pod is placed without them.
	p.each(p.joined(), func(name string) error { return p.mark(ctx, name) })
	if err := p.converge(ctx); err != nil {
		return err
	}
	if err := p.await(ctx, "waits for its node to be Ready", func(node *corev1.Node) bool {
		state, _ := p.judge(node)
		return state != Failed
	}); err != nil {
		return err
	}
	p.locked(func() { maps.DeleteFunc(p.waiting, func(_, why string) bool { return why == justJoined }) })
	for _, name := range p.joinedNodes() {
		if state, why := p.judge(p.seen.nodes[name]); state == Failed {
			p.conclude(name, errors.New(why))
		}
	}
	if err := cmp.Or(p.noteAsked(), p.rental.Prove(p.joined()...)); err != nil {
		return err
	}
	// Only now do the load balancers get the new nodes.
	return p.converge(ctx)
}

// joined are the sound machines that stay.
func (p *Plan) joined() []string {
	return slices.DeleteFunc(p.sound(), func(name string) bool { return p.sites[name].leaving || !p.record.Machines[name].Joined })
}

func (p *Plan) joinedNodes() []string {
	return slices.DeleteFunc(p.joined(), func(name string) bool { return !p.record.Machines[name].Role.IsNode() })
}

// await waits for the touched nodes. Those that stay behind are judged later.
func (p *Plan) await(ctx context.Context, doing string, reached func(*corev1.Node) bool) (err error) {
	names := slices.DeleteFunc(p.joinedNodes(), func(name string) bool { return !p.touched[name] })
	if len(names) == 0 {
		return nil
	}
	for _, name := range names {
		p.locked(func() { p.doing[name] = doing })
	}
	p.announce()
	poll(ctx, readyTimeout, func() bool {
		err = p.listNodes(ctx)
		return err == nil && !slices.ContainsFunc(names, func(name string) bool { return !reached(p.seen.nodes[name]) })
	})
	p.locked(func() { clear(p.doing) })
	return cmp.Or(ctx.Err(), err)
}

func (p *Plan) mark(ctx context.Context, name string) error {
	var node *corev1.Node
	var staying, due, nameless bool
	marks := marksOf(p.sites[name].machine)
	p.locked(func() {
		node, staying = p.seen.nodes[name], p.record.Machines[name].Leaving
		nameless = node != nil && p.situation().lacksProviderID(node)
		due = node != nil && (staying || p.situation().marksAreDue(node, marks))
	})
	if !p.sites[name].machine.Role.IsNode() {
		return p.update(func() { p.record.Machines[name].Leaving = false })
	} else if !due {
		return nil
	}
	err := p.editNode(ctx, name, func(node *corev1.Node) *corev1.Node {
		node.Spec.Unschedulable = node.Spec.Unschedulable && !staying
		if nameless {
			node.Spec.ProviderID = cmp.Or(node.Spec.ProviderID, providerID(name))
		}
		return marks.putOn(node)
	})
	if err != nil {
		return fmt.Errorf("set its node's labels, annotations and taints: %w", err)
	}
	return p.update(func() { p.record.Machines[name].Leaving = false })
}
