package reconcile

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/windvane-dev/windvane/reconcile/api"
	"github.com/windvane-dev/windvane/render/spec"
)

// Errors that callers can tell apart with [errors.Is].
var (
	ErrNotFound   = errors.New("not found")
	ErrNotAllowed = errors.New("not allowed")
	ErrInvalid    = errors.New("cannot be done")
)

var errStopping = errors.New("the daemon is stopping")

// inLoop runs a function in the loop, and waits for it.
func (r *Reconciler) inLoop(event func()) error {
	done := make(chan struct{})
	select {
	case r.events <- func() { event(); close(done) }:
	case <-r.stopped:
	}
	select {
	case <-done:
		return nil
	case <-r.stopped:
		return errStopping
	}
}

// withCluster runs a function on a cluster in the loop, and waits for it.
func (r *Reconciler) withCluster(name string, do func(*cluster) error) (err error) {
	stopping := r.inLoop(func() {
		var c *cluster
		if c, _, err = r.fleet.find(name, ""); err == nil {
			err = do(c)
		}
	})
	if stopping != nil {
		return stopping
	}
	return err
}

// settle returns the status once the loop has taken in all that it has been told.
func (r *Reconciler) settle(ctx context.Context) (api.Status, error) {
	settled := make(chan api.Status, 1)
	if err := r.inLoop(func() { r.syncing = append(r.syncing, settled) }); err != nil {
		return api.Status{}, err
	}
	return await(ctx, r, settled)
}

func await[T any](ctx context.Context, r *Reconciler, from <-chan T) (value T, err error) {
	select {
	case value = <-from:
	case <-r.stopped:
		err = errStopping
	case <-ctx.Done():
		err = ctx.Err()
	}
	return value, err
}

// find returns no unit if no app is named.
func (f *fleet) find(name, app string) (*cluster, *unit, error) {
	c := f.clusters[name]
	if c == nil {
		return nil, nil, fmt.Errorf("%w: cluster %q%s", ErrNotFound, name, spec.Suggest(name, slices.Collect(maps.Keys(f.clusters))))
	}
	if u := c.unit(spec.KindApp, app); u != nil || app == "" {
		return c, u, nil
	}
	var known []string
	for _, u := range c.Units {
		if u.Kind == spec.KindApp {
			known = append(known, u.Name)
		}
	}
	return nil, nil, fmt.Errorf("%w: app %q in cluster %s%s", ErrNotFound, app, name, spec.Suggest(app, known))
}

// find takes a name such as "stack/net".
func (c *cluster) find(local string) (*unit, error) {
	if u := c.Units[local]; u != nil {
		return u, nil
	}
	return nil, fmt.Errorf("%w: %s in cluster %s%s", ErrNotFound, local, c.Name, spec.Suggest(local, slices.Collect(maps.Keys(c.Units))))
}
