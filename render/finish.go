package render

import (
	"cmp"
	"slices"
	"strings"

	"github.com/windvane-dev/windvane/render/internal/limit"
	"github.com/windvane-dev/windvane/render/internal/node"
	"github.com/windvane-dev/windvane/render/spec"
	"github.com/windvane-dev/windvane/secrets"
)

// manifest is an object whose document may still change.
type manifest struct {
	spec.Object
	document *node.Node
}

// finish does to the documents of a folder or a chart all that the App asks for.
// It reads no file, so that a chart can be finished after the pass has ended.
func (b appBuilder) finish(documents []*node.Node) (rendered spec.Rendered, complete bool) {
	documents = slices.Concat(documents, b.entry.Objects)
	if len(documents) > 0 && (len(b.release.Images) > 0 || len(b.release.Patches) > 0) {
		if documents, complete = b.overlay(documents); !complete {
			return rendered, false
		}
	}
	rendered.Images = map[string]string{}
	var manifests []manifest
	var budget limit.Budget
	for i, m := range b.identify(slices.Concat(documents, b.derived)) {
		if id := m.ID.String(); b.partial() && (strings.Contains(id, spec.Unknown) || strings.Contains(id, secrets.Undecrypted)) {
			return rendered, false
		}
		m.Derived, m.Late = i >= len(documents), b.entry.isLate(m.ID)
		m.document = b.fillDefaults(m.document)
		if !b.spend(&budget, m.ID.String(), m.At, one(limit.Objects)) || !b.spend(&budget, m.ID.String(), m.At, m.document.Extent().Spend) {
			return rendered, false
		}
		m.document = b.mirrorOwnImage(m.ID, b.mirrorImages(m.document, rendered.Images), rendered.Images)
		if pods, found := podsOf(m); found {
			rendered.Pods = append(rendered.Pods, pods)
		}
		if hook, isHook := b.hook(m); isHook {
			rendered.Hooks = append(rendered.Hooks, hook)
		} else {
			manifests = append(manifests, m)
		}
	}
	slices.SortStableFunc(manifests, func(a, b manifest) int {
		return cmp.Or(strings.Compare(a.ID.String(), b.ID.String()), strings.Compare(a.ID.Group, b.ID.Group))
	})
	b.notePulls(rendered.Images)
	noteConfig(manifests)
	rendered.Objects = b.objects(manifests)
	sortHooks(rendered.Hooks)
	rendered.Release = releaseFingerprint(rendered)
	if b.release.Stopped || b.release.SupportMode {
		for i := range manifests {
			manifests[i] = b.idle(manifests[i])
		}
		rendered.Objects = b.objects(manifests)
	}
	return rendered, !b.failed()
}

// objects never returns nil.
func (b appBuilder) objects(manifests []manifest) []spec.Object {
	objects := []spec.Object{}
	seen := map[spec.ObjectID]spec.Object{}
	for _, m := range manifests {
		m.JSON = m.document.JSON()
		if first, twice := seen[m.ID]; !twice {
			seen[m.ID], objects = m.Object, append(objects, m.Object)
		} else if string(first.JSON) != string(m.JSON) && !b.partial() {
			b.problemf(m.At, "%s is defined differently at %s. Keep one", m.ID, first.At)
		}
	}
	return objects
}

// releaseFingerprint has only what is sent to the cluster.
func releaseFingerprint(rendered spec.Rendered) string {
	var parts []string
	for _, object := range rendered.Objects {
		parts = append(parts, object.ID.Namespace, string(object.JSON))
	}
	for _, hook := range rendered.Hooks {
		parts = append(parts, hook.ID.Namespace, string(hook.JSON))
	}
	return fingerprint(parts)
}

// objectsFingerprint leaves out positions: a new comment changes nothing.
func objectsFingerprint(objects []spec.Object) string {
	objects = slices.Clone(objects)
	for i := range objects {
		objects[i].At = spec.Position{}
	}
	return fingerprint(objects)
}
