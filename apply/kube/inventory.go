package kube

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/windvane-dev/windvane/apply/internal/batch"
	"github.com/windvane-dev/windvane/render/spec"
)

// entry is one object that an app owns.
type entry struct {
	spec.ObjectID
	Version string        `json:"version"`
	Defines spec.ObjectID `json:"defines,omitzero"`
	// Keep is the prune protection that was last applied.
	Keep    bool `json:"keep,omitempty"`
	Derived bool `json:"derived,omitempty"`
}

func entryFor(object spec.Object) entry {
	return entry{ObjectID: object.ID, Version: object.Version, Defines: object.Defines, Keep: object.Keep, Derived: object.Derived}
}

func (e entry) gvk() schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: e.Group, Version: e.Version, Kind: e.Kind}
}

// contains reports whether deleting e would delete another object with it.
func (e entry) contains(other entry) bool {
	return e.ObjectID == spec.NamespaceID(other.Namespace) || e.Defines == spec.ObjectID{Group: other.Group, Kind: other.Kind}
}

// owners has each app's entries. The slices are replaced, and never changed.
type owners map[string][]entry

func (o owners) apps() []string { return slices.Sorted(maps.Keys(o)) }

// add keeps the place of each entry that is already there.
func (o owners) add(app string, overwrite bool, entries ...entry) {
	merged := slices.Clone(o[app])
	index := map[spec.ObjectID]int{}
	for i, e := range merged {
		index[e.ObjectID] = i
	}
	for _, e := range entries {
		if i, listed := index[e.ObjectID]; !listed {
			merged = append(merged, e)
		} else if overwrite {
			merged[i] = e
		}
	}
	if len(merged) > 0 {
		o[app] = merged
	}
}

func (o owners) drop(app string, id spec.ObjectID) {
	if o[app] = slices.DeleteFunc(slices.Clone(o[app]), func(e entry) bool { return e.ObjectID == id }); len(o[app]) == 0 {
		delete(o, app)
	}
}

// using returns an app, other than one, that lists e or something inside it.
func (o owners) using(e entry, except string) string {
	for _, app := range o.apps() {
		if app != except && slices.ContainsFunc(o[app], func(other entry) bool { return other.ObjectID == e.ObjectID || e.contains(other) }) {
			return app
		}
	}
	return ""
}

// inventory is the one record of ownership. It lives in the cluster, so that
// two daemons can tell that they would fight.
type inventory struct {
	client       client.Client
	cluster      string
	clusterUID   string
	installation string

	owners atomic.Pointer[owners]
	kinds  atomic.Pointer[map[schema.GroupVersionKind]bool]
	// opened has the objects that were listed when it was last opened.
	opened atomic.Pointer[map[spec.ObjectID]bool]

	updates batch.Queue[func(owners)]
	// These change only while updates.Committing is held. Swept is set if it is known to have no shard but its head's.
	head  head
	swept bool
}

func (inv *inventory) current() owners { return *inv.owners.Load() }

func (inv *inventory) kindsInUse() map[schema.GroupVersionKind]bool { return *inv.kinds.Load() }

// take notes what the cluster has.
func (inv *inventory) take(found head, content owners) {
	kinds := map[schema.GroupVersionKind]bool{namespaceKind: true}
	for _, entries := range content {
		for _, e := range entries {
			kinds[e.gvk()] = true
		}
	}
	inv.head = found
	inv.owners.Store(&content)
	inv.kinds.Store(&kinds)
}

// open reads the inventory, or else the one under the Cluster's former name.
func (inv *inventory) open(ctx context.Context, former string, takeOver bool) error {
	inv.updates.Committing.Lock()
	defer inv.updates.Committing.Unlock()
	found, content, err := readInventory(ctx, inv.client, inv.cluster)
	if err == nil && found.resourceVersion == "" && former != "" {
		var old head
		old, content, err = readInventory(ctx, inv.client, former)
		found.installation = old.installation
	}
	if err != nil {
		return err
	}
	if found.installation != "" && found.installation != inv.installation && !takeOver {
		return fmt.Errorf("another Windvane (installation %s) keeps cluster %s on this API server, and two would overwrite each other. "+
			"Stop it and start this one with --take-over; if this is the same one, restore its state dir first", found.installation, inv.cluster)
	}
	objects := map[spec.ObjectID]bool{}
	for _, entries := range content {
		for _, e := range entries {
			objects[e.ObjectID] = true
		}
	}
	inv.opened.Store(&objects)
	inv.take(found, content)
	return nil
}

// claim makes sure that the inventory exists, in this installation's name.
func (inv *inventory) claim(ctx context.Context, former string) error {
	inv.updates.Committing.Lock()
	defer inv.updates.Committing.Unlock()
	if inv.head.resourceVersion == "" || inv.head.installation != inv.installation {
		if err := inv.write(ctx, inv.current()); err != nil {
			return err
		}
	}
	if former == "" {
		return nil
	}
	return removeInventory(ctx, inv.client, former)
}

func (inv *inventory) remove(ctx context.Context) error {
	if err := inv.update(ctx, func(owners) {}); err != nil {
		return err
	}
	return removeInventory(ctx, inv.client, inv.cluster)
}

// update changes the inventory and, even if that changes nothing, confirms that
// it is still this installation's. Updates that arrive together share a request.
func (inv *inventory) update(ctx context.Context, change func(owners)) error {
	// The others in the batch have not been cancelled.
	return inv.updates.Do(change, func(changes []func(owners)) error { return inv.commit(context.WithoutCancel(ctx), changes) })
}

func (inv *inventory) commit(ctx context.Context, changes []func(owners)) error {
	const attempts = 3
	for attempt := 1; ; attempt++ {
		next := maps.Clone(inv.current())
		for _, change := range changes {
			change(next)
		}
		var err error
		if inv.head.resourceVersion != "" && maps.EqualFunc(next, inv.current(), slices.Equal) {
			err = inv.confirm(ctx)
		} else {
			err = inv.write(ctx, next)
		}
		if stale := apierrors.IsConflict(err) || apierrors.IsNotFound(err) || apierrors.IsAlreadyExists(err); !stale || attempt == attempts {
			return err
		}
		if err := inv.reload(ctx); err != nil {
			return err
		}
	}
}

// reload follows a change that this process did not make.
func (inv *inventory) reload(ctx context.Context) error {
	if uid, err := clusterUID(ctx, inv.client); err != nil {
		return err
	} else if uid != inv.clusterUID {
		return fmt.Errorf("the API server of cluster %s is now another cluster's. The next resync asks for approval of that", inv.cluster)
	}
	found, content, err := readInventory(ctx, inv.client, inv.cluster)
	if err != nil {
		return err
	}
	if found.installation != "" && found.installation != inv.installation {
		return fmt.Errorf("another Windvane (installation %s) has taken over cluster %s. Stop one of the two", found.installation, inv.cluster)
	}
	inv.take(found, content)
	return nil
}
