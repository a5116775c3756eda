// Package kube plans and applies the objects of apps with server-side apply. It
// keeps the inventory of which app owns which object, prunes by it, and waits
// for health.
package kube

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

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
	connect   spec.Connect
	client    *kubeclient.Client
	inventory *inventory

	mu sync.Mutex
	// versions is the latest resourceVersion seen of each object. One that is
	// not here may be in any state.
	versions     map[spec.ObjectID]string
	observations int
	handovers    map[string]int
}

// Epoch changes whenever an app is worth planning again for the cluster's sake:
// after each look at the cluster, and when the app is handed objects.
func (c *Cluster) Epoch(app string) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return fmt.Sprintf("%p %d %d", c, c.observations, c.handovers[app])
}

// Apps lists the apps that own objects.
func (c *Cluster) Apps() []string { return c.inventory.current().apps() }

// observe lists each kind in use once, by its metadata alone. The objects of a
// kind that cannot be listed are left unknown, so each of them is fetched.
func (c *Cluster) observe(ctx context.Context) {
	kinds := map[schema.GroupVersionKind]bool{namespaceKind: true}
	for _, entries := range c.inventory.current() {
		for _, e := range entries {
			kinds[e.gvk()] = true
		}
	}
	var mu sync.Mutex
	versions := map[spec.ObjectID]string{}
	var group errgroup.Group
	group.SetLimit(concurrency)
	for kind := range kinds {
		group.Go(func() error {
			var list metav1.PartialObjectMetadataList
			list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
			var options []client.ListOption
			if kind != namespaceKind {
				options = append(options, client.HasLabels{managedLabel})
			}
			err := c.client.List(ctx, &list, options...)
			mu.Lock()
			defer mu.Unlock()
			for _, item := range list.Items {
				versions[spec.ObjectID{Group: kind.Group, Kind: kind.Kind, Namespace: item.Namespace, Name: item.Name}] = item.ResourceVersion
			}
			return err
		})
	}
	_ = group.Wait()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.versions = versions
	c.observations++
}

func (c *Cluster) seen(id spec.ObjectID) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.versions[id]
}

func (c *Cluster) see(id spec.ObjectID, resourceVersion string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.versions[id] = resourceVersion
}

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
