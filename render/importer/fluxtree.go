package importer

import (
	"cmp"
	"io/fs"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/gitignore"
	"gopkg.in/yaml.v3"
	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/windvane-dev/windvane/render/internal/limit"
	"github.com/windvane-dev/windvane/render/internal/node"
	"github.com/windvane-dev/windvane/render/spec"
)

// role is what a kustomization uses a file for.
type role int

const (
	roleData role = iota
	roleKustomization
	roleManifests
	roleYAML
)

// file is a file of a tree. Its documents are its own to change.
type file struct {
	source
	role role
	// entries are where kustomizations name it.
	entries []*value
}

// tree is a kustomization with all the files that it reads.
type tree struct {
	root  string
	files map[string]*file
	// remotes are the entries that name other repos, which are not read.
	remotes []*value
}

var (
	// remote matches what kustomize would download, or run git for.
	remote = regexp.MustCompile(`(?i)^(git::|[a-z][a-z0-9+.-]*://|[a-z][a-z0-9-]*@|github\.com[/:])`)

	resourceFields  = []string{"resources", "bases", "components"}
	patchFields     = []string{"patchesStrategicMerge", "patches", "patchesJson6902"}
	generatorFields = map[string]string{"configMapGenerator": "ConfigMap", "secretGenerator": "Secret"}
)

func (f *flux) kustomizationIn(dir string) string {
	for _, name := range konfig.RecognizedKustomizationFileNames() {
		if f.exists(path.Join(dir, name)) {
			return path.Join(dir, name)
		}
	}
	return ""
}

func newKustomization(resources ...string) *value {
	list := &value{kind: yaml.SequenceNode}
	for _, name := range resources {
		list.items = append(list.items, text(name))
	}
	return newMap().set("apiVersion", text(types.KustomizationVersion)).set("kind", text(types.KustomizationKind)).set("resources", list)
}

func (f *flux) load(name, target string, namedAt spec.Position) (s *source, err error) {
	f.touched[name] = true
	if f.sources[name] == nil {
		if f.sources[name], err = f.readSource(name, target, namedAt); err != nil {
			return nil, err
		}
	}
	return f.sources[name], nil
}

// kustomization returns a folder's own, or the one that Flux would generate for it.
func (f *flux) kustomization(dir string, namedAt spec.Position) (*value, error) {
	if name := f.kustomizationIn(dir); name != "" {
		s, err := f.load(name, "", namedAt)
		if err != nil || len(s.documents) == 0 {
			return newKustomization(), err
		}
		return s.documents[0].clone(), nil
	}
	var resources []string
	var ignored []gitignore.Pattern
	err := fs.WalkDir(f.Tree, ".", func(name string, entry fs.DirEntry, err error) error {
		relative, inside := strings.CutPrefix(name, strings.TrimPrefix(dir+"/", "./"))
		inside = inside && name != "."
		parts := strings.Split(name, "/")
		skip := name != "." && (strings.HasPrefix(path.Base(name), ".") && inside || gitignore.NewMatcher(ignored).Match(parts, entry.IsDir()))
		switch {
		case err != nil:
			return err
		case !entry.IsDir():
			if inside && !skip && hasExtension(name, ".yaml", ".yml") {
				resources = append(resources, relative)
			}
			return nil
		case !inside && name != "." && !strings.HasPrefix(dir+"/", name+"/"), inside && skip:
			return fs.SkipDir
		case inside && f.kustomizationIn(name) != "":
			resources = append(resources, relative)
			return fs.SkipDir
		}
		ignored = append(ignored, f.sourceIgnore(name)...)
		return nil
	})
	generated := newKustomization(resources...)
	generated.each(func(v *value) { v.at = namedAt })
	return generated, err
}

func (f *flux) sourceIgnore(dir string) (patterns []gitignore.Pattern) {
	data, _ := f.read(path.Join(dir, ".sourceignore")) // most folders have none
	var domain []string
	if dir != "." {
		domain = strings.Split(dir, "/")
	}
	for line := range strings.Lines(string(node.UTF8(data))) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			patterns = append(patterns, gitignore.ParsePattern(line, domain))
		}
	}
	return patterns
}

// collector gathers a tree, without the objects that drop picks and the patches for them.
type collector struct {
	*flux
	tree
	drop   func(document *value) bool
	open   []string
	budget limit.Budget
	err    error
}

// collect takes root as the kustomization of dir.
func (f *flux) collect(dir string, root *value, drop func(*value) bool) (tree, error) {
	c := collector{flux: f, tree: tree{root: dir, files: map[string]*file{}}, drop: drop}
	c.folder(dir, root.clone())
	return c.tree, c.err
}

func dropNothing(*value) bool { return false }

func (c *collector) fail(err error) bool {
	if c.err == nil || limit.Is(err) && !limit.Is(c.err) {
		c.err = err
	}
	return false
}

// afford counts a file each time that it is used, as bases that share bases double at each level.
func (c *collector) afford(at spec.Position, raw []byte, documents ...*value) bool {
	if err := cmp.Or(c.budget.SpendFile(len(raw)), c.budget.Spend(limit.ImportedValues, size(documents...))); err != nil {
		c.fail(tooMuch(at, "with this, the kustomization", err))
	}
	return c.budget.Err == nil
}

// folder, and each method like it, reports whether anything is left of what it was given.
func (c *collector) folder(dir string, k *value) bool {
	name := cmp.Or(c.kustomizationIn(dir), path.Join(dir, konfig.DefaultKustomizationFileName()))
	if slices.Contains(c.open, dir) {
		return c.fail(k.at.Problemf("the kustomization in %s includes itself. Break the circle", dir))
	}
	if !c.afford(k.at, nil, k) {
		return false
	}
	c.open = append(c.open, dir)
	defer func() { c.open = c.open[:len(c.open)-1] }()
	for key, item := range k.fields() {
		if !isKustomizationField(key) {
			return c.fail(item.at.Problemf("unknown field %q in a kustomization. Remove it", key))
		}
	}
	left := false
	for _, field := range resourceFields {
		left = filter(k, field, func(entry *value) bool { return c.resource(dir, entry, roleManifests) }) || left
	}
	for field, kind := range generatorFields {
		left = filter(k, field, func(entry *value) bool { return c.generator(dir, kind, entry) }) || left
	}
	if !left && k.peek("kind") != types.ComponentKind && k.get("generators") == nil && len(c.open) > 1 {
		return false
	}
	for _, field := range patchFields {
		filter(k, field, func(entry *value) bool { return c.patch(dir, entry) })
	}
	for _, field := range []string{"generators", "transformers", "validators", "configurations", "crds"} {
		filter(k, field, func(entry *value) bool { return strings.Contains(entry.text, "\n") || c.resource(dir, entry, roleYAML) })
	}
	for _, holder := range append(k.list("replacements"), k.get("openapi")) {
		if holder.peek("path") != "" {
			c.resource(dir, holder.get("path"), roleYAML)
		}
	}
	if k.clone().put("apiVersion", nil).put("kind", nil).isEmpty() {
		if len(c.open) > 1 {
			return false
		}
		k = newKustomization()
	}
	c.files[name] = &file{role: roleKustomization, source: source{documents: []*value{k}, plain: true}}
	if s := c.sources[name]; s != nil && len(s.documents) == 1 && equal(s.documents[0], k) {
		c.files[name].raw, c.files[name].plain = s.raw, s.plain
	}
	return true
}

// isKustomizationField is exact. Kustomize also takes a name in another case, which would get past the collector.
func isKustomizationField(key string) bool {
	return slices.ContainsFunc(reflect.VisibleFields(reflect.TypeFor[types.Kustomization]()), func(field reflect.StructField) bool {
		return strings.HasPrefix(field.Tag.Get("json"), key+",")
	})
}

func (c *collector) resource(dir string, entry *value, r role) bool {
	name := path.Join(dir, entry.text)
	switch {
	case limit.Is(c.err):
		return false
	case remote.MatchString(entry.text) && r == roleManifests:
		c.remotes = append(c.remotes, entry)
		return true
	case c.isDir(name) && c.kustomizationIn(name) != "":
		k, err := c.kustomization(name, entry.at)
		if err != nil {
			return c.fail(err)
		}
		return c.folder(name, k)
	}
	return c.yaml(dir, entry, r, "")
}

// yaml also gathers the files that kustomize's plugins in it name.
func (c *collector) yaml(dir string, entry *value, r role, target string) bool {
	kept := c.documents(dir, entry, r, target)
	for _, plugin := range kept {
		for _, named := range append(plugin.list("paths"), plugin.get("path")) {
			if plugin.peek("apiVersion") == "builtin" && named.isScalar() && !strings.Contains(named.text, "\n") {
				c.documents(dir, named, roleYAML, plugin.peek("target.kind"))
			}
		}
	}
	return len(kept) > 0
}

// documents returns those that are left of a file.
func (c *collector) documents(dir string, entry *value, r role, target string) []*value {
	name := path.Join(dir, entry.text)
	if remote.MatchString(entry.text) {
		c.fail(entry.at.Problemf("this names a file outside the repo, which import does not fetch. Commit a copy"))
		return nil
	}
	s, err := c.load(name, target, entry.at)
	if err != nil {
		c.fail(err)
		return nil
	}
	if !c.afford(entry.at, s.raw, s.documents...) {
		return nil
	}
	kept := slices.DeleteFunc(cloneAll(s.documents), c.drop)
	if len(kept) > 0 {
		entries := append(cmp.Or(c.files[name], &file{}).entries, entry)
		c.files[name] = &file{role: r, entries: entries, source: source{raw: s.raw, documents: kept, plain: s.plain || len(kept) < len(s.documents)}}
	}
	return kept
}

// patchParts returns the file or the text of an entry, in any of kustomize's forms.
func patchParts(entry *value) (named, inline *value) {
	switch {
	case entry.isMap():
		return entry.get("path").orNil(), entry.get("patch").orNil()
	case strings.ContainsAny(entry.text, "\n{"):
		return nil, entry
	}
	return entry, nil
}

func (c *collector) patch(dir string, entry *value) bool {
	target := entry.get("target")
	named, inline := patchParts(entry)
	if target != nil && c.drop(stub(target.peek("group"), target.peek("kind"), target.peek("name"))) {
		if named != nil {
			_, _ = c.load(path.Join(dir, named.text), target.peek("kind"), named.at) // only to count it as read
		}
		return false
	}
	if named != nil && remote.MatchString(named.text) {
		c.remotes = append(c.remotes, named)
		return true
	} else if named != nil {
		return c.yaml(dir, named, roleYAML, target.peek("kind"))
	}
	if inline == nil {
		return true
	}
	c.hideInPatch(inline, target.peek("kind"))
	documents := embedded(inline)
	kept := slices.DeleteFunc(slices.Clone(documents), c.drop)
	if len(kept) < len(documents) {
		inline.text = string(encode(kept...))
	}
	return len(kept) > 0 || len(documents) == 0
}

// stub is an object with a name and no more. Without a group, a kind of Flux's is taken for Flux's.
func stub(group, kind, name string) *value {
	if group == "" && slices.Contains(fluxKinds, kind) {
		group = "source.toolkit.fluxcd.io"
	}
	return newMap().set("apiVersion", text(group+"/v1")).set("kind", text(kind)).set("metadata.name", text(name))
}
