package kube

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/fluxcd/pkg/ssa"
	"github.com/fluxcd/pkg/ssa/utils"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/windvane-dev/windvane/render/spec"
)

// sender is ssa's manager on a client that remembers. ssa gets and dry-runs an
// object to compare it, and again to apply it; here the server is asked once.
type sender struct {
	*ssa.ResourceManager
	*memo
	manager client.FieldOwner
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
	return &sender{ssa.NewResourceManager(memoClient{api, m}, nil, ssa.Owner{Field: manager, Group: "windvane.dev"}), m, client.FieldOwner(manager)}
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

func (s *sender) fetch(ctx context.Context, object *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	live := &unstructured.Unstructured{}
	live.SetGroupVersionKind(object.GroupVersionKind())
	if err := s.Client().Get(ctx, client.ObjectKeyFromObject(object), live); err != nil {
		return nil, err
	}
	return live, nil
}

// skipDryRunIfAbsent is for an object that is sent whatever a dry run says of it.
func (m *memo) skipDryRunIfAbsent(object *unstructured.Unstructured) {
	if e := m.exchange(object); e.merged == nil && apierrors.IsNotFound(e.getErr) {
		e.merged = object.DeepCopy()
		e.merged.SetResourceVersion("")
	}
}

// try makes sure that an object has had its dry run.
func (s *sender) try(ctx context.Context, object *unstructured.Unstructured) error {
	utils.RemoveCABundleFromCRD(object)
	if s.exchange(object).merged != nil {
		return nil
	}
	_, _, _, err := s.Diff(ctx, object, ssa.DiffOptions{})
	return s.refusal(object, err)
}

// apply returns the object as it then is. It sends none that is the same already.
func (s *sender) apply(ctx context.Context, object *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	if _, err := s.Apply(ctx, object, ssa.ApplyOptions{}); err != nil {
		return nil, s.refusal(object, err)
	}
	e := s.exchange(object)
	if e.stored == nil && tiesDiffer(e.live, e.merged) {
		whole, _ := object.MarshalJSON() // it is decoded JSON
		err := s.Client().Patch(ctx, object.DeepCopy(), client.RawPatch(types.ApplyPatchType, whole), s.manager, client.ForceOwnership)
		return e.stored, err
	}
	return cmp.Or(e.stored, e.live), nil
}

// tiesDiffer compares what ssa does not: of the metadata, it sees only labels and annotations.
func tiesDiffer(a, b client.Object) bool {
	return !slices.Equal(a.GetFinalizers(), b.GetFinalizers()) || !equality.Semantic.DeepEqual(a.GetOwnerReferences(), b.GetOwnerReferences())
}

// refusal gives the server's own words, without ssa's around them.
func (m *memo) refusal(object client.Object, err error) error {
	if err == nil {
		return nil
	}
	return cmp.Or(m.exchange(object).patchErr, err)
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
