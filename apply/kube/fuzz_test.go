package kube

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/windvane-dev/windvane/render/spec"
)

const fuzzedDeployment = `{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web", "finalizers": ["a"], "labels": {"a/b": "c"}},
	"spec": {"replicas": 2, "paused": null, "template": {"spec": {"containers": [{"name": "web", "args": ["x", "y"], "env": [{"name": "A"}, {"name": "B"}]}]}}}}`

func decoded(text string) (object *unstructured.Unstructured, ok bool) {
	object = &unstructured.Unstructured{}
	return object, object.UnmarshalJSON([]byte(text)) == nil
}

// An inventory that is read can be added to and written again, and is not read as another once a byte has changed.
func FuzzInventory(f *testing.F) {
	for i, seed := range []string{`{"shop": [{"kind": "ConfigMap", "namespace": "shop", "name": "a", "version": "v1", "keep": true}]}`, `{}`, `null`, `{"a": null}`, `{"a": [null]}`, `[]`, `{} {}`, ``} {
		f.Add([]byte(seed), uint(40+i))
	}
	f.Fuzz(func(t *testing.T, text []byte, damageAt uint) {
		var compressed bytes.Buffer
		writer, _ := gzip.NewWriterLevel(&compressed, gzip.NoCompression)
		_, _ = writer.Write(text)
		require.NoError(t, writer.Close())
		content, err := decodeOwners(compressed.Bytes())
		if err != nil {
			return
		}

		compressed.Bytes()[damageAt%uint(compressed.Len())] ^= 1
		if damaged, err := decodeOwners(compressed.Bytes()); err == nil {
			require.Equal(t, content, damaged)
		}

		content.add("shop", true, entry{ObjectID: spec.NamespaceID("shop"), Version: "v1"})
		written, err := encodeOwners(content)
		require.NoError(t, err)
		again, err := decodeOwners(written)
		require.NoError(t, err)
		require.Equal(t, content, again)
	})
}

// Whatever fields a rival claims, removing its strays spares what is never a stray.
func FuzzStrayFields(f *testing.F) {
	for _, seed := range []string{
		`{"f:spec": {"f:template": {"f:spec": {"f:containers": {"k:{\"name\":\"web\"}": {"f:env": {"k:{\"name\":\"A\"}": {".": {}}}, "f:args": {"v:\"x\"": {}, "i:1": {}}}}}}}}`,
		`{"f:metadata": {"f:finalizers": {".": {}, "v:\"a\"": {}}, "f:labels": {"f:a/b": {}}}}`, `{"f:spec": {"f:replicas": {"f:deeper": {}}, "k:{}": {}}}`, `{".": {}}`, `{"x": 1}`, `[`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, fields string) {
		if !json.Valid([]byte(fields)) {
			return
		}
		object, _ := decoded(fuzzedDeployment)
		object.SetManagedFields([]metav1.ManagedFieldsEntry{
			{Manager: "kubectl-edit", FieldsV1: metav1.NewFieldsV1(fields)},
			{Manager: fieldManager, Operation: metav1.ManagedFieldsOperationApply, FieldsV1: metav1.NewFieldsV1(`{"f:metadata": {"f:name": {}}, "f:spec": {"f:replicas": {}}}`)},
		})
		before := object.DeepCopy()
		require.NotEmpty(t, stampOf(object))
		if stripped := withoutStrayFields(object); stripped != nil {
			count, _ := replicasOf(stripped)
			require.EqualValues(t, 2, count)
			require.Equal(t, []string{"a"}, stripped.GetFinalizers())
		}
		require.Equal(t, before, object)
	})
}

// To ignore fields that are as Git has them changes nothing, and no pointer is worse than an error.
func FuzzIgnoredFields(f *testing.F) {
	for _, seed := range []string{
		"/spec/replicas", "/metadata/labels/a~1b,/spec/missing/deeper", "/spec/template/spec/containers/0/env/1", "/spec/template/spec/containers/0/args/0",
		"/spec/template/spec/containers/9/image", "/spec/template/spec/containers/-", "/spec/paused", "/spec/replicas/x", "/kind", "/", "", "spec",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, pointers string) {
		live, _ := decoded(fuzzedDeployment)
		tailored := &target{applied: applied{Object: spec.Object{Ignore: strings.Split(pointers, ",")}}, live: live, outgoing: live.DeepCopy()}
		if leaveIgnored(tailored) == nil {
			require.Equal(t, live, tailored.outgoing)
		}
	})
}

// A controller may write a status of any shape, and a condition that it has is found.
func FuzzHealth(f *testing.F) {
	for _, seed := range []string{`1`, `"5d8f7c"`, `null`, `{"a": []}`, `[1]`, `1.5`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		live, ok := decoded(`{"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"generation": 1}, "status": {"observedGeneration": ` + value +
			`, "conditions": [{"type": "Other", "status": ` + value + `}, {"type": "Ready", "status": "True", "observedGeneration": 1}]}}`)
		if !ok || !json.Valid([]byte(value)) {
			return
		}
		(&target{}).assess(live)
		named := &target{applied: applied{Object: spec.Object{Condition: "Ready"}}}
		named.assess(live)
		require.True(t, named.Healthy, named.status)
	})
}
