package importer

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/windvane-dev/windvane/render/internal/node"
	"github.com/windvane-dev/windvane/render/spec"
)

// manifestsDir has the input's files at their own paths, so that those between them still hold.
const manifestsDir = "manifests"

// carry copies the files of a layer, sets the App's path, and returns its patches and images.
// It takes the tidiest form that builds to the very objects that Flux applies.
func (f *flux) carry(l *layer, wanted []*object, drop func(*value) bool, body *value) (*value, error) {
	dir, wrapper := f.wrap(l)
	changes := newMap().set("patches", l.overlay.get("patches").clone()).set("images", l.overlay.get("images"))
	filter(changes, "patches", func(entry *value) bool { return (&collector{flux: f, drop: drop}).patch(l.dir, entry) })
	t, same := f.attempt(dir, wrapper, changes, drop, wanted)
	if !same {
		changes = newMap()
		t, same = f.attempt(l.dir, withOverlay(l.base, l.overlay), changes, drop, wanted)
	}
	if !same {
		var err error
		if t, err = f.collect(l.dir, withOverlay(l.base, l.overlay), dropNothing); err != nil {
			return nil, err
		}
		for _, o := range l.objects {
			if !slices.Contains(wanted, o) {
				changes.push("patches", deletion(o))
			}
		}
		f.check(l.at, "the files of %s do not build without Flux's objects. So those are still in them, where they do nothing, and the App's patches delete them", l.name)
	}
	files, literal := f.export(l, t, changes)
	body.set("path", text(path.Join(f.place(files, l.name), t.root)))
	if literal {
		body.set("substitute", boolean(false))
	}
	return changes, nil
}

// deletion is a patch that removes an object. A hash in its name is of the tokens, and will be another.
func deletion(o *object) *value {
	name := regexp.QuoteMeta(o.name())
	if o.isHashed() {
		name = nameHash.ReplaceAllLiteralString(name, `-\w{10}`)
	}
	target := newMap().set("kind", text(o.kindName())).set("name", text(name)).set("namespace", text(o.peek("metadata.namespace")))
	return newMap().set("target", target).set("patch", text(string(encode(anyObject().put("$patch", text("delete"))))))
}

func (f *flux) attempt(dir string, k, changes *value, drop func(*value) bool, wanted []*object) (t tree, same bool) {
	t, err := f.collect(dir, k, drop)
	if err != nil {
		return t, false
	}
	objects, err := f.build(t)
	if err == nil {
		objects, err = f.patched(objects, changes)
	}
	return t, err == nil && sameObjects(objects, wanted)
}

// wrap returns a kustomization beside the layer's folder, if the overlay has what an App has not.
func (f *flux) wrap(l *layer) (dir string, k *value) {
	rest := l.overlay.clone().put("patches", nil).put("images", nil)
	if rest.isEmpty() {
		return l.dir, l.base
	}
	if l.dir == "." {
		return l.dir, withOverlay(l.base, rest)
	}
	k = newKustomization(".")
	if f.kustomizationIn(l.dir) == "" {
		k = l.base
	}
	k = withOverlay(k, rest)
	for _, entry := range slices.Concat(k.list("resources"), k.list("components")) {
		if !remote.MatchString(entry.text) {
			entry.text = path.Join("..", path.Base(l.dir), entry.text)
		}
	}
	suffix := label(l.name)
	if suffix == path.Base(l.dir) {
		suffix = "overlay"
	}
	return unique(l.dir+"-"+suffix, f.exists), k
}

// export returns the content of a tree's files, with references for variables and secrets.
// It reports whether the App must turn references off, to keep ${{ as it is.
func (f *flux) export(l *layer, t tree, changes *value) (files map[string][]byte, literal bool) {
	off := map[string]bool{}
	for _, o := range l.objects {
		off[writtenAs(o.origin)] = off[writtenAs(o.origin)] || substitutionIsOff(o)
	}
	for _, name := range slices.Sorted(maps.Keys(t.files)) {
		f.hoistPatches(l, t, name)
	}
	for _, name := range slices.Sorted(maps.Keys(t.files)) {
		file := t.files[name]
		before := cloneAll(file.documents)
		for _, document := range file.documents {
			if file.role == roleKustomization {
				f.rewriteKustomization(l, t, path.Dir(name), document, off)
			} else if !off[writtenAs(document)] {
				l.variables.rewrite(document, l.cluster)
			}
		}
		file.plain = file.plain || !slices.EqualFunc(before, file.documents, equal)
	}
	t.renameJSON()
	refers := false
	for _, file := range t.files {
		refers = refers || file.plain && listOf(file.documents...).has(hasToken)
	}
	for _, entry := range changes.list("patches") {
		f.rewritePatch(l, entry.get("patch"))
		refers = refers || entry.has(hasToken)
	}
	l.variables.rewrite(cmp.Or(changes.get("images"), newMap()), l.cluster)

	files, used := map[string][]byte{}, map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(t.files)) {
		file := t.files[name]
		if file.role == roleKustomization {
			f.protectInputs(t, name, refers, used)
		}
		braces := strings.Contains(string(node.UTF8(file.raw)), "${{") || listOf(file.documents...).has(func(v *value) bool { return strings.Contains(f.reveal(v.text), "${{") })
		literal = literal || braces && !refers
		switch {
		case file.role == roleData:
		case refers && (file.plain || braces):
			files[name] = f.write(file.documents...)
		case file.plain:
			files[name] = encode(file.documents...)
		default:
			files[name] = file.raw
		}
		if strings.Contains(string(file.raw), `"$imagepolicy"`) {
			f.leftOut(spec.Position{File: name}, "nothing updates the images that are marked with $imagepolicy. Have Renovate or your CI commit new tags")
		}
	}
	for name := range used {
		if files[name] == nil {
			files[name] = t.files[name].raw
		}
	}
	return files, literal
}

// renameJSON gives another name to each such file that may be written again, since that is done in YAML.
// A generator that reads it too still finds it under the old one.
func (t tree) renameJSON() {
	for _, name := range slices.Sorted(maps.Keys(t.files)) {
		renamed := t.files[name]
		if renamed.role == roleData || path.Ext(name) != ".json" || !renamed.plain && !bytes.Contains(node.UTF8(renamed.raw), []byte("${{")) {
			continue
		}
		t.files[name+".yaml"], t.files[name] = renamed, &file{source: source{raw: renamed.raw}}
		for _, entry := range renamed.entries {
			entry.text += ".yaml"
		}
		for _, other := range t.files {
			other.plain = other.plain || listOf(other.documents...).has(func(v *value) bool { return slices.Contains(renamed.entries, v) })
		}
		// One that names it may be JSON too.
		t.renameJSON()
		return
	}
}

// hoistPatches moves to files the patches that will have references, since a value that is put into the text of YAML could break it.
func (f *flux) hoistPatches(l *layer, t tree, name string) {
	k := t.files[name]
	if k.role != roleKustomization {
		return
	}
	for _, field := range patchFields {
		for i, entry := range k.documents[0].list(field) {
			_, inline := patchParts(entry)
			if inline == nil || !hasToken(inline) && !l.variables.applies(inline) || embedded(inline) == nil {
				continue
			}
			hoisted := unique(fmt.Sprint("patch-", i+1), func(stem string) bool { return t.files[path.Join(path.Dir(name), stem+".yaml")] != nil }) + ".yaml"
			t.files[path.Join(path.Dir(name), hoisted)] = &file{role: roleYAML, source: source{documents: embedded(inline), plain: true}}
			k.plain = true
			if entry.isMap() {
				entry.put("patch", nil).put("path", text(hoisted))
			} else {
				entry.become(text(hoisted))
			}
		}
	}
}

func (f *flux) rewritePatch(l *layer, patch *value) {
	if patch == nil || !l.variables.applies(patch) {
		return
	}
	documents := embedded(patch)
	for _, document := range documents {
		l.variables.rewrite(document, l.cluster)
	}
	if documents != nil {
		patch.text = string(encode(documents...))
	}
}

// rewriteKustomization makes literals of a generator's files that have variables, since Windvane puts none into those.
// Flux puts none into a generated Secret.
func (f *flux) rewriteKustomization(l *layer, t tree, dir string, k *value, off map[string]bool) {
	for field, item := range k.fields() {
		if generatorFields[field] == "" {
			l.variables.rewrite(item, l.cluster)
		}
	}
	for field, kind := range generatorFields {
		for _, g := range k.list(field) {
			if l.variables == nil || !g.isMap() || off[kind+"/"+g.peek("name")] {
				continue
			}
			for key, item := range g.fields() {
				if !slices.Contains([]string{"literals", "files", "envs", "env"}, key) {
					l.variables.rewrite(item, l.cluster)
				}
			}
			if kind == "Secret" {
				continue
			}
			inlineInputs(dir, g, func(key, name string, _ spec.Position) ([]pair, bool) {
				pairs, err := f.generatorInput(g.peek("name"), key, name, t.files[name].raw, false)
				if err != nil || !expression.Match(t.files[name].raw) {
					return nil, false
				}
				return pairs, true
			})
			for _, literal := range g.list("literals") {
				if literal.at = g.at; l.variables.applies(literal) {
					literal.text = l.variables.referInText(literal, l.cluster)
				}
			}
		}
	}
}

// protectInputs notes which files a kustomization's generators still read. If there are references,
// it makes a literal of YAML with ${{ in it, which Windvane would resolve and encode again.
func (f *flux) protectInputs(t tree, name string, refers bool, used map[string]bool) {
	k := t.files[name]
	for _, g := range k.documents[0].list("configMapGenerator") {
		if !g.isMap() {
			continue
		}
		inlineInputs(path.Dir(name), g, func(key, name string, _ spec.Position) ([]pair, bool) {
			if raw := t.files[name].raw; refers && key != "" && hasExtension(name, ".yaml", ".yml") && strings.Contains(string(raw), "${{") {
				k.plain = true
				return []pair{{key, string(raw)}}, true
			}
			used[name] = true
			return nil, false
		})
	}
}

// place adds files under manifests/, or under manifests-OWNER/ if one of them is there in another form.
func (f *flux) place(files map[string][]byte, owner string) (root string) {
	taken := func(root string) bool {
		for name, content := range files {
			if other, taken := f.repo.Files[path.Join(root, name)]; taken && string(other) != string(content) {
				return true
			}
		}
		return false
	}
	if root = manifestsDir; taken(root) {
		root = unique(root+"-"+label(owner), taken)
	}
	for name, content := range files {
		f.repo.Files[path.Join(root, name)] = content
	}
	return root
}
