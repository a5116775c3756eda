package kube

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var errTimeout = errors.New("timed out")

// settle notes that an object is as it should be, in the state given.
func (p *appPlan) settle(t *target, live *unstructured.Unstructured) {
	t.UID, t.ResourceVersion, t.settled = string(live.GetUID()), live.GetResourceVersion(), true
	p.cluster.see(t.ID, t.ResourceVersion)
	t.assess(live)
}

// assess reports whether the object has failed for good.
func (t *target) assess(live *unstructured.Unstructured) (failed bool) {
	result, err := status.Compute(live)
	if err != nil {
		t.Healthy, t.status = false, err.Error()
		return false
	}
	t.Healthy, t.status = result.Status == status.CurrentStatus, result.Message
	return result.Status == status.FailedStatus
}

// poll calls done, ever less often, until it is true or the app's time is up.
func (p *appPlan) poll(ctx context.Context, done func() (bool, error)) error {
	deadline := time.Now().Add(p.timeout())
	for pause := 20 * time.Millisecond; ; pause = min(pause*3/2, 2*time.Second) {
		if finished, err := done(); finished || err != nil {
			return err
		}
		if time.Now().After(deadline) {
			return errTimeout
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(min(pause, time.Until(deadline))):
		}
	}
}

// await waits for the objects to be healthy. It leaves their recorded versions
// alone: it has not compared what it reads.
func (p *appPlan) await(ctx context.Context, targets []*target) error {
	pending := slices.Clone(targets)
	healthy := func(t *target) bool { return t.Healthy }
	err := p.poll(ctx, func() (bool, error) {
		err := each(slices.DeleteFunc(slices.Clone(pending), healthy), func(t *target) error {
			live, err := p.cluster.get(ctx, entryFor(t.Object))
			switch {
			case apierrors.IsNotFound(err):
				p.cluster.see(t.ID, "")
				return t.fail(errors.New("it was deleted before it was healthy"))
			case err != nil:
				t.status = err.Error()
			case t.assess(live):
				return t.fail(fmt.Errorf("it failed: %s", t.status))
			}
			return nil
		})
		pending = slices.DeleteFunc(pending, healthy)
		return len(pending) == 0, err
	})
	if !errors.Is(err, errTimeout) {
		return err
	}
	return each(pending, func(t *target) error {
		return t.fail(fmt.Errorf("not healthy after %s: %s. Look at it with `kubectl describe`, or raise the App's timeout", p.timeout(), t.status))
	})
}

// awaitKinds waits for discovery, which lags a little behind an established CRD.
func (p *appPlan) awaitKinds(ctx context.Context, crds []*target) error {
	for _, t := range p.targets {
		if !t.unserved || !slices.ContainsFunc(crds, func(crd *target) bool { return entryFor(crd.Object).contains(entryFor(t.Object)) }) {
			continue
		}
		const tries = 10
		var err error
		for try := 0; try < tries && ctx.Err() == nil; try++ {
			if _, err = p.cluster.client.RESTMapper().RESTMapping(entryFor(t.Object).gvk().GroupKind(), t.Version); err == nil {
				break
			}
			time.Sleep(time.Duration(try) * 20 * time.Millisecond)
		}
		if err != nil {
			return t.fail(err)
		}
	}
	return nil
}

func (c *Cluster) get(ctx context.Context, e entry) (*unstructured.Unstructured, error) {
	live := &unstructured.Unstructured{}
	live.SetGroupVersionKind(e.gvk())
	return live, c.client.Get(ctx, client.ObjectKey{Namespace: e.Namespace, Name: e.Name}, live)
}
