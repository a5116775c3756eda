package kube

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/windvane-dev/windvane/render/spec"
)

// sighting is the latest that was seen of an object.
type sighting struct {
	version string
	// stamp is empty if the object is gone, or may be in any state.
	stamp string
	// tick orders it against the start of a list.
	tick int
	// apps are told when the stamp changes.
	apps []string
	// wary is set if others own fields that Git sets, so that the stamp does not
	// show a change to them. Then every change is told of.
	wary bool
	// lost is set if a list has failed since. Whatever is seen next is told of, even that the object is gone.
	lost bool
}

// stampOf changes when anyone changes or removes a field that Windvane has applied,
// since that takes the field from it, and when a rival adds one. It does not change
// with status, or with a controller's own fields, so those cost no request.
func stampOf(object metav1.Object) string {
	sum, owned := sha256.New(), false
	for _, entry := range object.GetManagedFields() {
		if own := strings.HasPrefix(entry.Manager, fieldManager); (own || isRival(entry)) && entry.FieldsV1 != nil {
			// The bytes differ with the encoding that the object came in.
			fields, _ := fieldsOf(entry).ToJSON()
			fmt.Fprintln(sum, entry.Manager, string(fields))
			owned = owned || own
		}
	}
	if !owned {
		fmt.Fprintln(sum, object.GetResourceVersion())
	}
	fmt.Fprintln(sum, object.GetUID(), object.GetDeletionTimestamp() != nil, object.GetAnnotations()[spec.PausedAnnotation])
	return fmt.Sprintf("%.12x", sum.Sum(nil))
}

// expect has an app told of changes to an object, and returns what is known of it.
func (c *Cluster) expect(app string, id spec.ObjectID) sighting {
	c.mu.Lock()
	defer c.mu.Unlock()
	seen := c.sightings[id]
	if !slices.Contains(seen.apps, app) {
		seen.apps = append(slices.Clip(seen.apps), app)
		c.sightings[id] = seen
	}
	return seen
}

// doubt comes before a request that changes an object: even one that fails may
// have been carried out.
func (c *Cluster) doubt(id spec.ObjectID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	seen := c.sightings[id]
	seen.stamp = ""
	c.sightings[id] = seen
}

func (c *Cluster) setWary(id spec.ObjectID, wary bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if seen, known := c.sightings[id]; known {
		seen.wary = wary
		c.sightings[id] = seen
	}
}

// see notes an object as a plan has read or written it.
func (c *Cluster) see(id spec.ObjectID, object metav1.Object) {
	c.sight(id, object.GetResourceVersion(), stampOf(object), -1)
}

// sight notes a version unless a later one is known, and returns the apps to tell.
// What was known by the tick `since` gives way in any case: a cluster that is
// restored from a backup counts its versions again.
func (c *Cluster) sight(id spec.ObjectID, version, stamp string, since int) (apps []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	seen := c.sightings[id]
	if order, err := resourceversion.CompareResourceVersion(version, seen.version); err == nil && order < 0 && seen.tick > since {
		return nil
	}
	if stamp != seen.stamp || seen.lost || seen.wary && version != seen.version {
		apps = seen.apps
	}
	c.ticks++
	if c.sightings[id] = (sighting{version: version, stamp: stamp, tick: c.ticks, apps: seen.apps, wary: seen.wary}); stamp == "" && len(seen.apps) == 0 {
		delete(c.sightings, id)
	}
	return apps
}

// notice takes in what a list or a watch shows, unless that is another Cluster's on the same server.
// An App's own namespace is in no inventory. To miss an object costs only a request for it.
func (c *Cluster) notice(id spec.ObjectID, object metav1.Object, since int) {
	c.mu.Lock()
	_, known := c.sightings[id]
	c.mu.Unlock()
	if known || id == spec.NamespaceID(id.Name) || (*c.inventory.opened.Load())[id] {
		c.hint(c.sight(id, object.GetResourceVersion(), stampOf(object), since))
	}
}

func (c *Cluster) hint(apps []string) {
	for _, app := range apps {
		if c.onDrift != nil {
			c.onDrift(app)
		}
	}
}

// forgetThePast drops what is kept of apps and objects that have left the inventory, or never got into it. It comes
// with a new [Epoch], so an app that it catches in mid-plan is planned again.
func (c *Cluster) forgetThePast() {
	owners, owned := c.inventory.current(), *c.inventory.opened.Load()
	hasLeft := func(app string) bool { return owners[app] == nil }
	c.mu.Lock()
	defer c.mu.Unlock()
	for id, seen := range c.sightings {
		if slices.ContainsFunc(seen.apps, hasLeft) {
			seen.apps = slices.DeleteFunc(slices.Clone(seen.apps), hasLeft)
			c.sightings[id] = seen
		}
		// An App's own namespace is in no inventory.
		if inUse := id == spec.NamespaceID(id.Name) && (seen.stamp != "" || len(seen.apps) > 0); !inUse && !owned[id] {
			delete(c.sightings, id)
		}
	}
	maps.DeleteFunc(c.handovers, func(app string, _ int) bool { return hasLeft(app) })
	maps.DeleteFunc(c.fights, func(_ spec.ObjectID, f fight) bool { return f.isOver() })
	maps.DeleteFunc(c.news, func(_ string, n news) bool { return time.Since(n.at) > newsLife })
}
