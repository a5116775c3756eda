package render

import (
	"cmp"
	"encoding/base64"
	"slices"
	"strings"

	"github.com/windvane-dev/windvane/render/internal/kustomize"
	"github.com/windvane-dev/windvane/render/internal/limit"
	"github.com/windvane-dev/windvane/render/internal/node"
	"github.com/windvane-dev/windvane/render/spec"
	"github.com/windvane-dev/windvane/secrets"
)

func (b appBuilder) readManifests(name string, namedAt spec.Position) (objects []*node.Node) {
	for _, document := range b.readYAML(name, namedAt) {
		objects = append(objects, b.objectsIn(document)...)
	}
	return objects
}

func (b appBuilder) readAsKubectl(name string, namedAt spec.Position) []*node.Node {
	return node.ListOf(b.readManifests(name, namedAt)...).AsKubectl().Items
}

// objectsIn returns a document, or its items if it is a list. A document that is
// no object is a problem: dropped, it would be pruned.
func (b appBuilder) objectsIn(document *node.Node) (objects []*node.Node) {
	if strings.HasSuffix(document.Get("kind").String(), "List") && document.Get("metadata", "name") == nil {
		for _, item := range document.Get("items").Elements() {
			objects = append(objects, b.objectsIn(item)...)
		}
		return objects
	}
	for _, field := range []string{"apiVersion", "kind", "metadata.name"} {
		if document.Get(strings.Split(field, ".")...).String() == "" && !b.failed() {
			b.problemf(document.At, "this document has no %s, so it is no Kubernetes object. Add it, or move the file out of the app", field)
			return nil
		}
	}
	if !b.spend(&b.budgets.read, "this object", document.At, one(limit.Objects)) {
		return nil
	}
	return []*node.Node{document}
}

// identify checks each document, and reads what its annotations ask for.
func (b appBuilder) identify(documents []*node.Node) (manifests []manifest) {
	clusterScoped := map[spec.ObjectID]bool{}
	for _, crd := range documents {
		clusterScoped[definedBy(crd)] = crd.Get("spec", "scope").String() == "Cluster"
	}
	for _, document := range documents {
		apiVersion := document.Get("apiVersion").String()
		m := manifest{spec.Object{At: document.At, ID: spec.ObjectID{Kind: document.Get("kind").String()}, Version: apiVersion, Defines: definedBy(document)}, document}
		if group, version, grouped := strings.Cut(apiVersion, "/"); grouped {
			m.ID.Group, m.Version = group, version
		}
		if !clusterScoped[m.ID] && !kustomize.IsClusterScoped(apiVersion, m.ID.Kind) {
			m.ID.Namespace = cmp.Or(document.Get("metadata", "namespace").String(), b.namespace())
		}
		m.ID.Name = document.Get("metadata", "name").String()
		if err := limit.Check(limit.Name, len(m.ID.String())); err != nil {
			b.problemf(m.At, "the object's name %v", err)
			return nil
		}
		m.Keep = !b.release.Prune || annotation(document, spec.PruneAnnotation).String() == "false" || b.release.Chart != nil && keptByHelm(m)
		m.Ignore = append(m.Ignore, items(annotation(document, spec.IgnoreAnnotation))...)
		for _, check := range b.release.Health {
			if check.Kind == m.ID.Kind && (check.Group == "" || check.Group == m.ID.Group) {
				m.Condition = check.Condition
			}
		}
		b.checkObject(m.ID, document)
		b.checkTenancy(m.ID, m.At)
		m.document = b.normalize(m.ID, document)
		manifests = append(manifests, m)
	}
	return manifests
}

func definedBy(document *node.Node) spec.ObjectID {
	if document.Get("kind").String() != "CustomResourceDefinition" {
		return spec.ObjectID{}
	}
	return spec.ObjectID{Group: document.Get("spec", "group").String(), Kind: document.Get("spec", "names", "kind").String()}
}

func (b appBuilder) checkObject(id spec.ObjectID, document *node.Node) {
	for _, field := range []string{"labels", "annotations"} {
		for key, value := range document.Get("metadata", field).Fields() {
			if value.Kind != node.String && value.Kind != node.Null {
				b.problemf(value.At, "%s: metadata.%s.%s is %s, and must be text. Put it in quotes", id, field, key.Text, value.Kind)
			}
		}
	}
	for _, name := range []string{spec.PruneAnnotation, spec.RecreateAnnotation, spec.RollAnnotation} {
		if value := annotation(document, name); value.Is(node.String) && !value.Opaque && value.Text != "false" && value.Text != "true" {
			b.problemf(value.At, `%s: %s must be "false" or "true"`, id, name)
		}
	}
	if ignore := annotation(document, spec.IgnoreAnnotation); slices.ContainsFunc(items(ignore), func(pointer string) bool { return pointer[0] != '/' }) {
		b.problemf(ignore.At, "%s: %s must list JSON pointers, such as /spec/replicas", id, spec.IgnoreAnnotation)
	}
	if paused := annotation(document, spec.PausedAnnotation); paused != nil {
		b.problemf(paused.At, "%s: %s is for a live object, and set from here it could never be taken off. Use the App's paused", id, spec.PausedAnnotation)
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

	data := map[string]*node.Node{}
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
				data[key.Text] = value
			default:
				data[key.Text] = node.Text(base64.StdEncoding.EncodeToString(plain), value.At)
			}
		}
	}
	if len(data) > 0 {
		document = document.With("data", node.MapOf(document.At, data))
	}
	return document.With("stringData", nil)
}
