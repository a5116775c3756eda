package kube

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/fluxcd/pkg/ssa"
	ssaerrors "github.com/fluxcd/pkg/ssa/errors"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/windvane-dev/windvane/render/spec"
)

// send applies the objects that have steps, stage by stage.
func (p *appPlan) send(ctx context.Context) error {
	for _, stage := range stages(p.targets) {
		for _, implied := range []bool{false, true} {
			batch := slices.DeleteFunc(slices.Clone(stage), func(t *target) bool { return t.step == nil || t.Implied != implied })
			if err := p.sendBatch(ctx, p.senders[implied], batch); err != nil {
				return err
			}
		}
		crds := slices.DeleteFunc(slices.Clone(stage), func(t *target) bool { return t.step == nil || t.Defines == spec.ObjectID{} })
		if err := p.await(ctx, crds); err != nil {
			return err
		}
		if err := p.awaitKinds(ctx, crds); err != nil {
			return err
		}
	}
	return nil
}

func (p *appPlan) sendBatch(ctx context.Context, sender *sender, batch []*target) error {
	var objects []*unstructured.Unstructured
	for _, t := range batch {
		object, err := t.unstructured()
		if err != nil {
			return t.fail(err)
		}
		objects = append(objects, object)
		// A request that fails may still have been carried out.
		p.cluster.see(t.ID, "")
	}
	_, err := sender.ApplyAll(ctx, slices.Clone(objects), ssa.ApplyOptions{})
	var errs []error
	for i, t := range batch {
		switch result := sender.exchange(objects[i]); {
		case result.stored != nil:
			p.settle(t, result.stored)
		case result.patchErr != nil && !errors.Is(result.patchErr, context.Canceled):
			errs = append(errs, t.fail(explain(result.patchErr)))
		case err == nil && result.live != nil:
			p.settle(t, result.live)
		}
	}
	if len(errs) > 0 {
		return errors.Join(errs...)
	}
	return err
}

// explain drops ssa's lead-in, and adds the next step where there is a usual one.
func explain(err error) error {
	if dryRun, ok := errors.AsType[*ssaerrors.DryRunErr](err); ok {
		err = dryRun.Unwrap()
	}
	switch text := err.Error(); {
	case strings.Contains(text, "field not declared in schema"):
		return fmt.Errorf("%w. Correct its spelling and its indentation; `kubectl explain` lists the fields", err)
	case strings.Contains(text, "immutable"):
		return fmt.Errorf("%w. Undo the change, or give the object a new name", err)
	case apierrors.IsNotFound(err) && strings.HasPrefix(text, "namespaces "):
		return fmt.Errorf("%w. Add the Namespace to an app, or set it as the App's namespace", err)
	}
	return err
}

// sender is ssa's manager on a client that remembers. ssa gets and dry-runs an
// object to compare it, and again to apply it; here the server is asked once.
type sender struct {
	*ssa.ResourceManager
	*memo
}

type memo struct {
	mu        sync.Mutex
	exchanges map[spec.ObjectID]*exchange
}

// exchange is what the server has said about one object.
type exchange struct {
	live, merged, stored *unstructured.Unstructured
	getErr, patchErr     error
}

func newSender(api client.Client, manager string) *sender {
	m := &memo{exchanges: map[spec.ObjectID]*exchange{}}
	s := &sender{ssa.NewResourceManager(memoClient{api, m}, nil, ssa.Owner{Field: manager, Group: "windvane.dev"}), m}
	s.SetConcurrency(concurrency)
	return s
}

func (m *memo) exchangeAt(kind schema.GroupVersionKind, key client.ObjectKey) *exchange {
	m.mu.Lock()
	defer m.mu.Unlock()
	id := spec.ObjectID{Group: kind.Group, Kind: kind.Kind, Namespace: key.Namespace, Name: key.Name}
	if m.exchanges[id] == nil {
		m.exchanges[id] = &exchange{}
	}
	return m.exchanges[id]
}

func (m *memo) exchange(object client.Object) *exchange {
	return m.exchangeAt(object.GetObjectKind().GroupVersionKind(), client.ObjectKeyFromObject(object))
}

func (m *memo) noteAbsent(object client.Object) {
	m.exchange(object).getErr = apierrors.NewNotFound(schema.GroupResource{}, object.GetName())
}

// answers returns a nil live object if there is none.
func (m *memo) answers(object client.Object) (live, merged *unstructured.Unstructured, err error) {
	e := m.exchange(object)
	return e.live, e.merged, client.IgnoreNotFound(e.getErr)
}

// memoClient is used by ssa alone, which passes only unstructured objects.
type memoClient struct {
	client.Client
	memo *memo
}

func (c memoClient) Get(ctx context.Context, key client.ObjectKey, object client.Object, options ...client.GetOption) error {
	out, e := object.(*unstructured.Unstructured), c.memo.exchangeAt(object.GetObjectKind().GroupVersionKind(), key)
	if e.live != nil {
		e.live.DeepCopyInto(out)
	} else if e.getErr == nil {
		if e.getErr = c.Client.Get(ctx, key, out, options...); e.getErr == nil {
			e.live = out.DeepCopy()
		}
	}
	return e.getErr
}

func (c memoClient) Patch(ctx context.Context, object client.Object, patch client.Patch, options ...client.PatchOption) error {
	out, e := object.(*unstructured.Unstructured), c.memo.exchange(object)
	result := &e.stored
	if len((&client.PatchOptions{}).ApplyOptions(options).DryRun) > 0 {
		result = &e.merged
	}
	if *result != nil {
		(*result).DeepCopyInto(out)
	} else if e.patchErr = c.Client.Patch(ctx, out, patch, options...); e.patchErr == nil {
		*result = out.DeepCopy()
	}
	return e.patchErr
}
