package kube

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/windvane-dev/windvane/render/spec"
)

const (
	listTimeout = time.Minute
	// longestSilence ends a watch that may have died without a word. Most kinds' get a bookmark each minute.
	longestSilence = 90 * time.Second
	firstRewatch   = 250 * time.Millisecond
	lastRewatch    = 30 * time.Second
)

// selection leaves out the label for namespaces: an App's own does not have it.
func selection(kind schema.GroupVersionKind) metav1.ListOptions {
	if kind == namespaceKind {
		return metav1.ListOptions{}
	}
	return metav1.ListOptions{LabelSelector: managedLabel}
}

func idOf(kind schema.GroupVersionKind, object metav1.Object) spec.ObjectID {
	return spec.ObjectID{Group: kind.Group, Kind: kind.Kind, Namespace: object.GetNamespace(), Name: object.GetName()}
}

// list sees all objects of a kind, by their metadata alone. If it fails, they are
// left unknown, so that each of them is fetched.
func (c *Cluster) list(ctx context.Context, kind schema.GroupVersionKind) (version string, err error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	c.mu.Lock()
	since, missing := c.ticks, map[spec.ObjectID]bool{}
	for id := range c.sightings {
		if id.Group == kind.Group && id.Kind == kind.Kind {
			missing[id] = true
		}
	}
	c.mu.Unlock()

	var list *metav1.PartialObjectMetadataList
	api, err := c.client.Metadata(kind)
	if err == nil {
		list, err = api.List(ctx, selection(kind))
	}
	if err != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		for id := range missing {
			seen := c.sightings[id]
			seen.stamp, seen.lost = "", true
			c.sightings[id] = seen
		}
		return "", err
	}
	for _, item := range list.Items {
		delete(missing, idOf(kind, &item))
		c.notice(idOf(kind, &item), &item, since)
	}
	for id := range missing {
		c.hint(c.sight(id, list.ResourceVersion, "", since))
	}
	return list.ResourceVersion, nil
}

// observe lists each kind in use once.
func (c *Cluster) observe(ctx context.Context) {
	c.forgetThePast()
	_ = each(slices.Collect(maps.Keys(c.inventory.kindsInUse())), func(kind schema.GroupVersionKind) error {
		version, err := c.list(ctx, kind)
		c.mu.Lock()
		defer c.mu.Unlock()
		c.listed[kind] = version
		return err
	})
	c.mu.Lock()
	defer c.mu.Unlock()
	c.observations++
}

// watcher is the watch of one kind.
type watcher struct {
	stop context.CancelFunc
	// tried is closed once it has first been opened, or has failed to be.
	tried chan struct{}
}

// follow watches the kinds in use and no others, if anyone is listening.
func (c *Cluster) follow(ctx context.Context) {
	if c.onDrift == nil {
		return
	}
	kinds := c.inventory.kindsInUse()
	c.mu.Lock()
	for kind, w := range c.watchers {
		if !kinds[kind] {
			w.stop()
			delete(c.watchers, kind)
		}
	}
	if c.stopLooking == nil && !c.closed {
		var life context.Context
		life, c.stopLooking = context.WithCancel(context.WithoutCancel(ctx))
		go c.client.TellWhenOutdated(life, func() { c.onDrift("") })
	}
	var started []watcher
	for kind := range kinds {
		if _, watched := c.watchers[kind]; !watched && !c.closed {
			life, stop := context.WithCancel(context.WithoutCancel(ctx))
			w := watcher{stop, make(chan struct{})}
			c.watchers[kind], started = w, append(started, w)
			go c.keepWatching(life, kind, c.listed[kind], sync.OnceFunc(func() { close(w.tried) }))
			delete(c.listed, kind)
		}
	}
	c.mu.Unlock()
	for _, w := range started {
		select {
		case <-w.tried:
		case <-ctx.Done():
		case <-time.After(time.Second):
		}
	}
}

// keepWatching starts from a list's version, or with none from a list of its own.
func (c *Cluster) keepWatching(ctx context.Context, kind schema.GroupVersionKind, version string, tried func()) {
	for pause := firstRewatch; ctx.Err() == nil; {
		began := time.Now()
		if version == "" {
			version, _ = c.list(ctx, kind) // a failure is tried again
		}
		if version != "" {
			version = c.watch(ctx, kind, version, tried)
		}
		if tried(); time.Since(began) > lastRewatch {
			pause = firstRewatch
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
			pause = min(2*pause, lastRewatch)
		}
	}
}

// watch returns the version to go on from, or "" if the kind has to be listed again.
func (c *Cluster) watch(ctx context.Context, kind schema.GroupVersionKind, version string, opened func()) string {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	silence := time.AfterFunc(longestSilence, cancel)
	defer silence.Stop()
	options := selection(kind)
	options.ResourceVersion, options.AllowWatchBookmarks = version, true
	api, err := c.client.Metadata(kind)
	if err != nil {
		return ""
	}
	stream, err := api.Watch(ctx, options)
	if err != nil {
		return ""
	}
	defer stream.Stop()
	opened()
	for event := range stream.ResultChan() {
		silence.Reset(longestSilence)
		object, ok := event.Object.(*metav1.PartialObjectMetadata)
		if !ok && ctx.Err() == nil {
			return ""
		} else if !ok {
			break
		}
		// An object whose label is removed arrives as deleted.
		if version = object.ResourceVersion; event.Type == watch.Deleted {
			c.hint(c.sight(idOf(kind, object), version, "", -1))
		} else if event.Type != watch.Bookmark {
			c.notice(idOf(kind, object), object, -1)
		}
	}
	return version
}

// Close ends the watches. The cluster may be nil.
func (c *Cluster) Close() {
	if c == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, w := range c.watchers {
		w.stop()
	}
	if c.stopLooking != nil {
		c.stopLooking()
	}
	c.closed = true
}
