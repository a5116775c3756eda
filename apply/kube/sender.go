package kube

import (
	"context"
	"sync"

	"github.com/fluxcd/pkg/ssa"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/windvane-dev/windvane/render/spec"
)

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

func (m *memo) forget(object client.Object) { *m.exchange(object) = exchange{} }

// fetch returns the live object, or nil if there is none.
func (s *sender) fetch(ctx context.Context, object *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	live := &unstructured.Unstructured{}
	live.SetGroupVersionKind(object.GroupVersionKind())
	if err := s.Client().Get(ctx, client.ObjectKeyFromObject(object), live); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return live, nil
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
