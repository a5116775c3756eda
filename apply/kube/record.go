package kube

import (
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/windvane-dev/windvane/apply/store"
	"github.com/windvane-dev/windvane/render/spec"
)

// appRecord is the last applied render.
type appRecord struct {
	// Cluster is the UID of the cluster that it was applied to.
	Cluster  string    `json:"cluster"`
	Objects  []applied `json:"objects"`
	Secrets  []string  `json:"secrets"`
	Settings settings  `json:"settings"`
	Releases releases  `json:"releases"`
}

// settings are what a repair or a removal needs to know of an App that is not at hand.
type settings struct {
	Namespace      string        `json:"namespace"`
	ServiceAccount string        `json:"serviceAccount"`
	Timeout        time.Duration `json:"timeout"`
	Adopt          bool          `json:"adopt"`
	HideValues     bool          `json:"hideValues"`
}

// applied is an object as it was sent, and what the server made of it.
type applied struct {
	spec.Object
	// Implied is set for the App's namespace, which is not in the inventory.
	Implied bool `json:"implied,omitempty"`
	// UID is empty if the object is not known to have been sent.
	UID             string `json:"uid"`
	ResourceVersion string `json:"resourceVersion"`
	Stamp           string `json:"stamp"`
	Healthy         bool   `json:"healthy,omitempty"`
	// ConfigMark is the configAnnotation of a workload's pods.
	ConfigMark string `json:"configMark,omitempty"`
	// These are set while a StatefulSet is being made anew: its count, if Git does not decide that, and its pods' restartedAt.
	Replicas    int64  `json:"replicas,omitempty"`
	RestartMark string `json:"restartMark,omitempty"`
	// Superseded is set before the object is changed or deleted. From then on this
	// is not what a repair should restore.
	Superseded bool `json:"superseded,omitempty"`
}

type objectKey struct {
	id      spec.ObjectID
	implied bool
}

func (a applied) key() objectKey { return objectKey{a.ID, a.Implied} }

func decodeObject(object spec.Object) (*unstructured.Unstructured, error) {
	decoded := &unstructured.Unstructured{}
	if err := decoded.UnmarshalJSON(object.JSON); err != nil {
		// The decoder's error quotes the object.
		return nil, errors.New("its apiVersion or kind is malformed")
	}
	decoded.SetNamespace(object.ID.Namespace)
	return decoded, nil
}

// setMetadata sets one label or annotation. SetLabels would drop them all if one were null.
func setMetadata(object *unstructured.Unstructured, key, value string, path ...string) {
	values, _, _ := unstructured.NestedNullCoercingStringMap(object.Object, path...)
	if values == nil {
		values = map[string]string{}
	}
	values[key] = value
	_ = unstructured.SetNestedStringMap(object.Object, values, path...) // the server refuses what has no map there
}

func (a applied) unstructured() (*unstructured.Unstructured, error) {
	object, err := decodeObject(a.Object)
	if err == nil && !a.Implied {
		setMetadata(object, managedLabel, "true", "metadata", "labels")
	}
	return object, err
}

func appKey(id string) string { return "app/" + id }

// forgetApp deletes an app's record, and the renders that are stored under it.
func forgetApp(s *store.Store, id string) error {
	keys, err := s.List(appKey(id) + "/")
	for _, key := range append(keys, appKey(id)) {
		if err == nil {
			err = s.Delete(key)
		}
	}
	return err
}

// intent is what has to be on record before an object is sent, since the cluster will not tell it after a crash:
// the configuration that a new workload starts with, and the state of a StatefulSet that is deleted to grow.
func (t *target) intent() (intent applied, needed bool) {
	if t.step == nil || t.settled || t.grows == nil && (t.was != nil || len(t.Config) == 0) {
		return intent, false
	}
	if intent = t.applied; t.was != nil {
		intent = *t.was
	} else if t.live != nil {
		intent.ConfigMark = podAnnotation(t.live, configAnnotation)
	}
	if intent.Superseded = true; t.grows != nil {
		intent.RestartMark = podAnnotation(t.outgoing, restartedAt)
		if t.autoscaled || len(t.Ignore) > 0 {
			intent.Replicas, _ = replicasOf(t.outgoing)
		}
	}
	return intent, true
}

// save records what is known to be applied, and keeps the record of all else
// that the app still owns. The caller holds the app's lock.
func (p *AppPlan) save() error {
	next := appRecord{Cluster: p.cluster.inventory.clusterUID, Secrets: p.secrets, Settings: p.settings, Releases: p.releases}
	done := map[objectKey]bool{}
	for _, t := range p.targets {
		if t.settled {
			next.Objects, done[t.key()] = append(next.Objects, t.applied), true
		}
	}
	owned := map[spec.ObjectID]bool{}
	for _, e := range p.cluster.inventory.current()[p.app.Name] {
		owned[e.ObjectID] = true
	}
	for _, object := range slices.Concat(p.intents, p.record.Objects) {
		if !done[object.key()] && (p.repairing || owned[object.ID] && !object.Implied) {
			done[object.key()], object.Superseded = true, object.Superseded || p.superseded[object.ID]
			next.Objects, next.Secrets = append(next.Objects, object), slices.Concat(p.record.Secrets, p.secrets)
			next.Settings.HideValues = p.hideValues()
		}
	}
	next.Secrets = slices.Compact(slices.Sorted(slices.Values(next.Secrets)))
	if len(owned) == 0 && p.desired == nil && !p.repairing {
		return forgetApp(p.store, p.app.ID)
	}
	if reflect.DeepEqual(next, p.record) {
		return nil
	}
	p.record = next
	return store.Put(p.store, appKey(p.app.ID), next)
}

func namespaceTarget(desired *spec.DesiredApp) *target {
	manifest, _ := json.Marshal(struct {
		APIVersion string        `json:"apiVersion"`
		Kind       string        `json:"kind"`
		Metadata   spec.Metadata `json:"metadata"`
	}{"v1", "Namespace", spec.Metadata{Name: desired.Namespace, Labels: desired.NamespaceLabels}})
	return &target{applied: applied{Object: spec.Object{ID: spec.NamespaceID(desired.Namespace), Version: "v1", JSON: manifest}, Implied: true}}
}
