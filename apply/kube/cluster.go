// Package kube plans and applies the objects of apps with server-side apply. It
// keeps the inventory of which app owns which object, prunes by it, runs hooks,
// waits for health, and watches for drift.
package kube

import (
	"context"
	"errors"
	"sync"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/windvane-dev/windvane/apply/kubeclient"
	"github.com/windvane-dev/windvane/apply/store"
	"github.com/windvane-dev/windvane/render/spec"
)

const (
	fieldManager = "windvane"
	// managedLabel narrows lists. It never decides who owns an object.
	managedLabel = "windvane.dev/managed"
	// concurrency bounds the requests of one app.
	concurrency = 8
)

var namespaceKind = schema.GroupVersionKind{Version: "v1", Kind: "Namespace"}

// Cluster is one Cluster's connection to its API server. It is safe for
// concurrent use, by one plan for each app.
type Cluster struct {
	store     *store.Store
	connect   spec.DesiredConnect
	built     string
	client    *kubeclient.Client
	inventory *inventory
	*server

	// onDrift is nil if nothing is watched.
	onDrift func(app string)

	mu           sync.Mutex
	sightings    map[spec.ObjectID]sighting
	ticks        int
	observations int
	// listed has the version of each kind's last list, for its watch to start from.
	listed   map[schema.GroupVersionKind]string
	watchers map[schema.GroupVersionKind]watcher
	closed   bool
	// stopLooking is set once KUBECONFIG is being looked at.
	stopLooking context.CancelFunc
	fights      map[spec.ObjectID]fight
	handovers   map[string]int // by the app's name

	// These go by the app's ID.
	drift map[string]map[spec.ObjectID]Drift
	news  map[string]news
}

func newCluster(connection Connection, api *kubeclient.Client, uid string) *Cluster {
	return &Cluster{
		store: connection.Store, connect: connection.Desired, built: connection.Built, client: api, onDrift: connection.OnDrift,
		server:    connection.Servers.of(uid),
		inventory: &inventory{client: api, cluster: connection.Cluster, clusterUID: uid, installation: connection.Store.Installation()},
		sightings: map[spec.ObjectID]sighting{}, listed: map[schema.GroupVersionKind]string{}, watchers: map[schema.GroupVersionKind]watcher{},
		fights: map[spec.ObjectID]fight{}, handovers: map[string]int{},
		drift: map[string]map[spec.ObjectID]Drift{}, news: map[string]news{},
	}
}

// Epoch changes whenever an app is worth planning again for the cluster's sake:
// after each look at the cluster, and when the app is handed objects.
type Epoch struct {
	cluster                 *Cluster
	observations, handovers int
}

// Epoch returns an app's, as of now.
func (c *Cluster) Epoch(app string) Epoch {
	c.mu.Lock()
	defer c.mu.Unlock()
	return Epoch{c, c.observations, c.handovers[app]}
}

// Apps lists the apps that own objects.
func (c *Cluster) Apps() []string { return c.inventory.current().apps() }

// each calls do for the items side by side, and returns their errors in order.
func each[T any](items []T, do func(T) error) error {
	errs := make([]error, len(items))
	var group errgroup.Group
	group.SetLimit(concurrency)
	for i, item := range items {
		group.Go(func() error {
			errs[i] = do(item)
			return nil
		})
	}
	_ = group.Wait()
	return errors.Join(errs...)
}
