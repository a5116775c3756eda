package kube

import (
	"context"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func get(ctx context.Context, api client.Client, e entry) (*unstructured.Unstructured, error) {
	live := &unstructured.Unstructured{}
	live.SetGroupVersionKind(e.gvk())
	return live, api.Get(ctx, client.ObjectKey{Namespace: e.Namespace, Name: e.Name}, live)
}

// isAbsent reports whether the API server itself says that an object is not there. Any other 404 is for
// a kind that it does not serve, or from a load balancer that has lost it.
func isAbsent(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	return ok && apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err) && status.Status().Details != nil && status.Status().Details.Name != ""
}

func ignoreAbsent(err error) error {
	if isAbsent(err) {
		return nil
	}
	return err
}

// mayBeUnserved is for discovery to confirm.
func mayBeUnserved(err error) bool {
	return meta.IsNoMatchError(err) || apierrors.IsNotFound(err) && !isAbsent(err)
}

// ignoreMissing returns nil for a read that failed because the object is not there, or that version of its kind is not.
func (c *Cluster) ignoreMissing(ctx context.Context, kind schema.GroupVersionKind, readErr error) error {
	if !mayBeUnserved(readErr) {
		return ignoreAbsent(readErr)
	}
	versions, err := c.client.ServedVersions(ctx, kind.GroupKind())
	if slices.Contains(versions, kind.Version) {
		return readErr
	}
	return err
}

// find returns nil if an object is gone, or its whole kind is.
func (p *AppPlan) find(ctx context.Context, e entry) (*unstructured.Unstructured, error) {
	live, readErr := get(ctx, p.api, e)
	if mayBeUnserved(readErr) {
		// The object may be served in another version.
		versions, err := p.cluster.client.ServedVersions(ctx, e.gvk().GroupKind())
		if len(versions) == 0 {
			return nil, err
		}
		e.Version = versions[0]
		live, readErr = get(ctx, p.api, e)
	}
	if readErr != nil {
		return nil, ignoreAbsent(readErr)
	}
	return live, nil
}
