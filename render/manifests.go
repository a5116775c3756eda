package render

import (
	"cmp"
	"encoding/base64"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/openapi"
	kyaml "sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/windvane-dev/windvane/render/internal/node"
	"github.com/windvane-dev/windvane/render/spec"
	"github.com/windvane-dev/windvane/secrets"
)

// readManifests returns the objects in a file, with lists opened. A document
// that is no object is a problem: dropped, it would be pruned.
func (b appBuilder) readManifests(name string, namedAt spec.Position) []*node.Node {
	var objects []*node.Node
	var add func(document *node.Node)
	add = func(document *node.Node) {
		if items := document.Get("items"); strings.HasSuffix(document.Get("kind").String(), "List") && document.Get("metadata", "name") == nil {
			for _, item := range items.Elements() {
				add(item)
			}
			return
		}
		for _, field := range []string{"apiVersion", "kind", "metadata.name"} {
			if document.Get(strings.Split(field, ".")...).String() == "" && !b.failed() {
				b.problemf(document.At, "this document has no %s, so it is no Kubernetes object. Add it, or move the file out of the app", field)
				return
			}
		}
		objects = append(objects, document)
	}
	for _, document := range b.readYAML(name, namedAt) {
		add(document)
	}
	return objects
}

// objects never returns nil.
func (b appBuilder) objects(documents []*node.Node) []spec.Object {
	clusterScoped := map[spec.ObjectID]bool{}
	for _, crd := range documents {
		clusterScoped[definedBy(crd)] = crd.Get("spec", "scope").String() == "Cluster"
	}

	objects := []spec.Object{}
	seen := map[spec.ObjectID]spec.Object{}
	for _, document := range documents {
		apiVersion := document.Get("apiVersion").String()
		object := spec.Object{At: document.At, ID: spec.ObjectID{Kind: document.Get("kind").String()}, Version: apiVersion, Defines: definedBy(document)}
		if group, version, grouped := strings.Cut(apiVersion, "/"); grouped {
			object.ID.Group, object.Version = group, version
		}
		if !clusterScoped[object.ID] && !isBuiltinClusterScoped(apiVersion, object.ID.Kind) {
			object.ID.Namespace = cmp.Or(document.Get("metadata", "namespace").String(), b.release.Namespace, "default")
		}
		object.ID.Name = document.Get("metadata", "name").String()
		object.Keep = !b.release.Prune || document.Get("metadata", "annotations", spec.PruneAnnotation).String() == "false"
		b.checkObject(object.ID, document)
		object.JSON = b.normalize(object.ID, document).JSON()

		if first, twice := seen[object.ID]; !twice {
			seen[object.ID], objects = object, append(objects, object)
		} else if string(first.JSON) != string(object.JSON) && !b.partial() {
			b.problemf(object.At, "%s is defined differently at %s. Keep one", object.ID, first.At)
		}
	}
	return objects
}

func definedBy(document *node.Node) spec.ObjectID {
	if document.Get("kind").String() != "CustomResourceDefinition" {
		return spec.ObjectID{}
	}
	return spec.ObjectID{Group: document.Get("spec", "group").String(), Kind: document.Get("spec", "names", "kind").String()}
}

func isBuiltinClusterScoped(apiVersion, kind string) bool {
	kustomizeLock.Lock()
	defer kustomizeLock.Unlock()
	return openapi.IsCertainlyClusterScoped(kyaml.TypeMeta{APIVersion: apiVersion, Kind: kind})
}

func (b appBuilder) checkObject(id spec.ObjectID, document *node.Node) {
	for _, field := range []string{"labels", "annotations"} {
		for key, value := range document.Get("metadata", field).Fields() {
			if value.Kind != node.String && value.Kind != node.Null {
				b.problemf(value.At, "%s: metadata.%s.%s is %s, and must be text. Put it in quotes", id, field, key.Text, value.Kind)
			}
		}
	}
	if prune := document.Get("metadata", "annotations", spec.PruneAnnotation); prune.Is(node.String) && !prune.Opaque && prune.Text != "false" && prune.Text != "true" {
		b.problemf(prune.At, `%s: %s must be "false" or "true"`, id, spec.PruneAnnotation)
	}
	for scalar := range document.Scalars() {
		if secrets.HasCiphertext([]byte(scalar.Text)) {
			b.problemf(scalar.At, "%s has a value that is still encrypted (ENC[...]), without the sops section that opens it. "+
				"Keep each encrypted file whole, as sops wrote it", id)
			return
		}
	}
}

// normalize leaves out the namespace, which is in the ID, and what the server
// sets. It sends stringData as data: else a key that is removed would stay.
func (b appBuilder) normalize(id spec.ObjectID, document *node.Node) *node.Node {
	metadata := document.Get("metadata")
	for _, field := range []string{"namespace", "uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "selfLink"} {
		metadata = metadata.With(field, nil)
	}
	document = document.With("metadata", metadata)
	if id.Group != "" || id.Kind != "Secret" {
		return document
	}

	data := document.Get("data")
	for _, field := range []string{"data", "stringData"} {
		if values := document.Get(field); !values.Absent() && !values.Is(node.Map) && !values.Opaque {
			b.problemf(values.At, "%s: %s is %s, and must be a map", id, field, values.Kind)
		}
		for key, value := range document.Get(field).Fields() {
			plain, err := []byte(value.String()), error(nil)
			if field == "data" {
				plain, err = base64.StdEncoding.DecodeString(value.String())
			}
			switch {
			case value.Kind != node.String && value.Kind != node.Null:
				b.problemf(value.At, "%s: %s.%s is %s, and must be text. Put it in quotes", id, field, key.Text, value.Kind)
			case err != nil && !b.partial():
				b.problemf(value.At, "%s: data.%s is not base64. Encode it, or move it to stringData", id, key.Text)
			case secrets.HasCiphertext(plain):
				b.problemf(value.At, "%s: %s.%s is still encrypted (ENC[...]). Keep each encrypted file whole, as sops wrote it", id, field, key.Text)
			case strings.Contains(value.String(), spec.Unknown):
				data = data.With(key.Text, value)
			default:
				data = data.With(key.Text, node.Text(base64.StdEncoding.EncodeToString(plain), value.At))
			}
		}
	}
	return document.With("stringData", nil).With("data", data)
}
