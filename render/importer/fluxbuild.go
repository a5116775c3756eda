package importer

import (
	"cmp"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/windvane-dev/windvane/render/internal/limit"
	"github.com/windvane-dev/windvane/render/internal/worker"
)

// originAnnotation carries through a build which document an object is from.
const originAnnotation = "import.windvane.dev/origin"

// object is one that a kustomization has built.
type object struct {
	*value
	// built is the object before any variable went in, and origin stands for its document in the input.
	built, origin *value
	layer         *layer
	// consumed is set once it has been translated.
	consumed bool
}

func (o *object) kindName() string  { return o.peek("kind") }
func (o *object) name() string      { return o.peek("metadata.name") }
func (o *object) namespace() string { return cmp.Or(o.peek("metadata.namespace"), "default") }
func (o *object) id() string        { return objectID(o.kindName(), o.namespace(), o.name()) }

// own returns the object to be changed. Until then it is one with built, which halves the memory for CRDs.
func (o *object) own() *value {
	if o.value == o.built {
		o.value = o.built.clone()
	}
	return o.value
}

var nameHash = regexp.MustCompile(`-[a-z0-9]{10}$`)

// isHashed reports whether a generator has made the object, with a hash in its name.
func (o *object) isHashed() bool {
	return o.origin.get("generated") != nil && nameHash.MatchString(o.name()) && !strings.HasSuffix(o.name(), o.origin.peek("metadata.name"))
}

func objectID(kind, namespace, name string) string { return kind + " " + namespace + "/" + name }

// writtenAs identifies a document, and the patches for it, before kustomize has renamed it.
func writtenAs(document *value) string {
	return document.peek("kind") + "/" + document.peek("metadata.name")
}

// build runs kustomize on a tree. What is from other repos is left out.
func (f *flux) build(t tree) (objects []*object, err error) {
	files, origins, patches := t.marked()
	built, err := worker.KustomizeToYAML(files, t.root)
	if err != nil {
		return nil, err
	}
	values := 0
	for _, encoded := range built {
		documents, err := parse(path.Join(t.root, "kustomization.yaml"), []byte(encoded))
		if values += size(documents...); err == nil {
			err = limit.Check(limit.ImportedValues, values)
		}
		if err != nil {
			return nil, err
		}
		o := &object{value: documents[0], origin: documents[0]}
		marks := o.get("metadata.annotations")
		if i, err := strconv.Atoi(marks.child(originAnnotation).peek("")); err == nil && i >= 0 && i < len(origins) {
			o.origin = origins[i]
			o.get("metadata").put("annotations", marks.put(originAnnotation, nil).orNil())
		}
		if isFlux(o.value) {
			// Its other fields are text, where a version must stay as it is written.
			o.get("spec.values").each(normalize)
		} else {
			o.each(normalize)
		}
		locate(o.value, writers(o.origin, patches), o.origin)
		o.origin = originOf(o.origin, o.origin.peek("kind"), o.origin.peek("metadata.name")).put("generated", o.origin.get("generated"))
		if o.built = o.value; isFlux(o.value) {
			o.own()
		}
		objects = append(objects, o)
	}
	return objects, nil
}

// originOf names and places what is written, without keeping it in memory.
func originOf(written *value, kind, name string) *value {
	origin := stub("", kind, name)
	origin.at = written.at
	return origin
}

// marked returns the files as kustomize is to read them. Each object in them has the number of its origin.
func (t tree) marked() (files map[string][]byte, origins, patches []*value) {
	mark := func(document *value, field string, origin *value) {
		if document.isMap() {
			marks := cmp.Or(document.get(field).orNil(), newMap())
			document.set(field, marks.put(originAnnotation, text(strconv.Itoa(len(origins)))))
			origins = append(origins, origin)
		}
	}
	files = map[string][]byte{}
	for _, name := range slices.Sorted(maps.Keys(t.files)) {
		file := t.files[name]
		if file.role == roleData {
			files[name] = file.raw
			continue
		}
		files[name] = nil
		for i, original := range file.documents {
			document := original.clone()
			switch file.role {
			case roleManifests:
				if document.peek("apiVersion") != "builtin" {
					mark(document, "metadata.annotations", original)
				}
			case roleKustomization:
				for field, kind := range generatorFields {
					for _, g := range document.list(field) {
						mark(g, "options.annotations", originOf(g, kind, g.peek("name")).put("generated", flag(true)))
					}
				}
				patches = append(patches, t.withoutRemotes(path.Dir(name), document)...)
			}
			if i > 0 {
				files[name] = append(files[name], "---\n"...)
			}
			files[name] = append(files[name], encode(document)...)
		}
	}
	return files, origins, patches
}

// withoutRemotes takes what is from other repos out of a kustomization, and returns its patches.
// A patch may be for an object that is then missing, which is an error unless it has a target.
func (t tree) withoutRemotes(dir string, k *value) (patches []*value) {
	for _, field := range resourceFields {
		if list := k.get(field); list.isList() {
			list.items = slices.DeleteFunc(list.items, func(entry *value) bool { return remote.MatchString(entry.text) })
		}
	}
	for field := range generatorFields {
		for _, g := range k.list(field) {
			for _, inputs := range []string{"files", "envs"} {
				filter(g, inputs, func(entry *value) bool { return !isRemoteInput(entry) })
			}
		}
	}
	var targeted []*value
	for _, field := range patchFields {
		filter(k, field, func(entry *value) bool {
			var documents []*value
			if named, inline := patchParts(entry); inline != nil {
				documents = embedded(inline)
			} else if remote.MatchString(named.peek("")) {
				return false
			} else if file := t.files[path.Join(dir, named.peek(""))]; file != nil {
				documents = file.documents
			}
			patches = append(patches, documents...)
			if len(t.remotes) == 0 || entry.get("target") != nil {
				return true
			}
			for _, document := range documents {
				targeted = append(targeted, newMap().set("patch", text(string(encode(document)))).
					set("target.kind", text(document.peek("kind"))).set("target.name", text(regexp.QuoteMeta(document.peek("metadata.name")))))
			}
			return false
		})
	}
	k.set("patches", listOf(append(targeted, k.list("patches")...)...))
	return patches
}

// normalize gives a scalar the form in which it would reach the API server: there 1.10 is 1.1.
func normalize(v *value) {
	switch v.tag {
	case "!!int", "!!float", tagBool:
		if n, err := strconv.Atoi(v.text); v.tag == "!!int" && err == nil && strconv.Itoa(n) == v.text || v.tag == tagBool && (v.text == "true" || v.text == "false") {
			return // as nearly all are
		}
		if read := asYAML(v.text); read.isScalar() {
			v.tag, v.text = read.tag, read.text
		}
	case "!!timestamp":
		v.tag = tagText
	case tagNull:
		v.text = ""
	}
}

// writers lists an object's document, the patches with its name, and then those that a target may have led to it.
func writers(origin *value, patches []*value) []*value {
	own, others := []*value{origin}, []*value(nil)
	for _, patch := range patches {
		if writtenAs(patch) == writtenAs(origin) {
			own = append(own, patch)
		} else if patch.peek("kind") == origin.peek("kind") {
			others = append(others, patch)
		}
	}
	return append(own, others...)
}

// locate gives each part of a built object the position of the document or the patch that has it.
func locate(v *value, candidates []*value, parent *value) {
	v.at = parent.at
	if i := slices.IndexFunc(candidates, func(candidate *value) bool { return !v.isScalar() || candidate.text == v.text }); i >= 0 {
		v.at = candidates[i].at
	} else if len(candidates) > 0 {
		v.at = candidates[0].at
	}
	for i, item := range v.items {
		var inner []*value
		for _, candidate := range candidates {
			if v.isMap() && candidate.child(v.keys[i].text) != nil {
				inner = append(inner, candidate.child(v.keys[i].text))
			} else if v.isList() && i < len(candidate.list("")) {
				inner = append(inner, candidate.items[i])
			}
		}
		locate(item, inner, v)
	}
}

// patched applies an App's patches and images to objects, as Windvane will.
func (f *flux) patched(objects []*object, changes *value) ([]*object, error) {
	if changes.isEmpty() {
		return objects, nil
	}
	manifests := &file{role: roleManifests}
	for _, o := range objects {
		manifests.documents = append(manifests.documents, o.built)
	}
	k := newKustomization("objects.yaml").set("patches", changes.get("patches")).set("images", changes.get("images"))
	return f.build(tree{root: ".", files: map[string]*file{
		"objects.yaml": manifests, "kustomization.yaml": {role: roleKustomization, source: source{documents: []*value{k}}},
	}})
}

func sameObjects(a, b []*object) bool {
	byID := func(x, y *object) int { return strings.Compare(builtID(x), builtID(y)) }
	return slices.EqualFunc(slices.SortedFunc(slices.Values(a), byID), slices.SortedFunc(slices.Values(b), byID),
		func(x, y *object) bool { return equal(x.built, y.built) })
}

func builtID(o *object) string {
	return o.built.peek("apiVersion") + (&object{value: o.built}).id()
}
