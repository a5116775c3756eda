package render_test

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/windvane-dev/windvane/render"
	"github.com/windvane-dev/windvane/render/spec"
	"github.com/windvane-dev/windvane/secrets"
)

// files are a repo. Content that starts with "-> " is a link.
type files map[string]string

// definition has its first field of spec on line 5.
func definition(kind, name string, spec ...string) string {
	return fmt.Sprintf("apiVersion: windvane.dev/v1\nkind: %s\nmetadata: {name: %s}\nspec:\n  %s\n", kind, name, strings.ReplaceAll(strings.Join(spec, "\n"), "\n", "\n  "))
}

func cluster(spec ...string) string {
	return definition("Cluster", "prod", append([]string{"connect: {context: prod}"}, spec...)...)
}

func app(name string, spec ...string) string {
	return definition("App", name, append([]string{"clusters: [prod]", "path: apps/" + name}, spec...)...)
}

// configMap has its first line of data on line 5.
func configMap(name string, data ...string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: " + name + "}\ndata:\n  " + strings.Join(data, "\n  ") + "\n"
}

// tree lays the files over a cluster prod with an app shop.
func (f files) tree() fstest.MapFS {
	all := files{"clusters/prod.yaml": cluster(), "clusters/shop.yaml": app("shop"), "apps/shop/a.yaml": configMap("a", "key: value")}
	maps.Copy(all, f)
	tree := fstest.MapFS{}
	for name, content := range all {
		if target, isLink := strings.CutPrefix(content, "-> "); isLink {
			tree[name] = &fstest.MapFile{Data: []byte(target), Mode: fs.ModeSymlink}
		} else {
			tree[name] = &fstest.MapFile{Data: []byte(content)}
		}
	}
	return tree
}

func newRenderer() *render.Renderer { return render.New(render.Options{Keyring: &secrets.Keyring{}}) }

func (f files) render() *spec.Fleet { return newRenderer().Render(f.tree(), render.Known{}) }

func unit(t *testing.T, fleet *spec.Fleet, name string) *spec.Unit {
	t.Helper()
	require.Empty(t, fleet.Problems().Lines())
	for _, unit := range fleet.Cluster("prod").Units {
		if unit.ID.Local() == name {
			return unit
		}
	}
	require.FailNow(t, "there is no "+name)
	return nil
}

// field is a top-level field of the shop's first object, as JSON.
func (f files) field(t *testing.T, name string) string {
	t.Helper()
	var fields map[string]json.RawMessage
	require.NoError(t, json.Unmarshal(unit(t, f.render(), "app/shop").App.Objects[0].JSON, &fields))
	return string(fields[name])
}

func TestProfilesMergeMapsReplaceListsAndRemoveNulls(t *testing.T) {
	repo := files{
		"clusters/profiles.yaml": definition("Profile", "base", "vars: {a: {b: 1, c: 2, gone: 3}, list: [1, 2]}") + "---\n" +
			definition("Profile", "large", "extends: base", "vars: {a: {b: 10}}") + "---\n" + definition("Profile", "north", "extends: base", "vars: {list: [3]}"),
		"clusters/prod.yaml": cluster("extends: [large, north]", "vars: {a: {gone: null, child: 4}}"),
		"apps/shop/a.yaml":   configMap("a", "a: ${{ vars.a }}", "list: ${{ vars.list }}"),
	}
	assert.JSONEq(t, `{"a": {"b": 10, "c": 2, "child": 4}, "list": [3]}`, repo.field(t, "data"))
}

func TestOverridesApplyInOrderWhereTheyMatch(t *testing.T) {
	shop := unit(t, files{
		"clusters/prod.yaml": strings.Replace(cluster(), "name: prod", "name: prod, labels: {tier: live}", 1),
		"clusters/shop.yaml": app("shop", "version: 1.10", "images: {web: {tag: 1.30}}", `overrides:
- {clusters: [prod], spec: {namespace: first, images: {web: {name: mirror/web}}}}
- {selector: {tier: live}, spec: {namespace: second}}
- {selector: {tier: test}, spec: {namespace: third}}`),
		"apps/shop/a.yaml": "apiVersion: v1\nkind: Pod\nmetadata: {name: web}\nspec: {containers: [{name: web, image: web}]}",
	}.render(), "app/shop").App

	assert.Equal(t, "1.10", shop.Version)
	assert.Equal(t, "Pod/second/web", shop.Objects[0].ID.String())
	assert.Contains(t, string(shop.Objects[0].JSON), `"image":"mirror/web:1.30"`)
}

func TestReferencesKeepTypesAndCannotChangeStructure(t *testing.T) {
	// An unquoted on is true to kubectl, and text by the time that kustomize has built it.
	for on, more := range map[string]files{"true": {}, `"on"`: {"apps/shop/kustomization.yaml": "resources: [a.yaml]"}} {
		t.Run(on, func(t *testing.T) {
			more["clusters/prod.yaml"] = cluster(`vars: {count: 3, version: 1.30, mode: on, yaml: "x\nkind: Secret\n---\n${VAR} $${{ y }}"}`)
			more["apps/shop/a.yaml"] = configMap("a",
				"number: ${{ vars.count }}", `quoted: "${{ vars.count }}"`, "inside: n${{vars.count}}-${{ cluster.name }}", "version: ${{ vars.version }}",
				"mode: ${{ vars.mode }}", "yaml: ${{ vars.yaml }}", "escaped: $${{ vars.count }} {{ x }}", "asKubectl: on", "fraction: 1.30")
			assert.JSONEq(t, `{"number": 3, "quoted": "3", "inside": "n3-prod", "version": "1.30", "mode": "on", "yaml": "x\nkind: Secret\n---\n${VAR} ${{ y }}",
				"escaped": "${{ vars.count }} {{ x }}", "asKubectl": `+on+`, "fraction": 1.3}`, more.field(t, "data"))
		})
	}
}

func TestSubstituteFalseLeavesReferencesAlone(t *testing.T) {
	repo := files{"clusters/shop.yaml": app("shop", "substitute: false"), "apps/shop/a.yaml": configMap("a", "ci: ${{ github.sha }}")}
	assert.JSONEq(t, `{"ci": "${{ github.sha }}"}`, repo.field(t, "data"))
}

func TestAGeneratorDoesNotReadTheDaemonsEnvironment(t *testing.T) {
	t.Setenv("PRIVATE", "the-daemons-own")
	repo := files{"apps/shop/kustomization.yaml": "configMapGenerator: [{name: a, envs: [a.env]}]", "apps/shop/a.env": "PRIVATE\n"}
	assert.JSONEq(t, `{"PRIVATE": ""}`, repo.field(t, "data"))
}

// countingTree hashes as a commit does, and notes which files are read.
type countingTree struct {
	fstest.MapFS
	read *[]string
}

func (c countingTree) ReadFile(name string) ([]byte, error) {
	*c.read = append(*c.read, name)
	return c.MapFS.ReadFile(name)
}

func (c countingTree) Hash(name string) (string, error) {
	hash := ""
	err := fs.WalkDir(c.MapFS, name, func(name string, _ fs.DirEntry, err error) error {
		content, _ := c.MapFS.ReadFile(name)
		hash += name + string(content)
		return err
	})
	return hash, err
}

func TestOnlyWhatAChangeTouchesIsReadAgain(t *testing.T) {
	repo := files{
		"clusters/prod.yaml": cluster("vars: {a: one}"), "clusters/blog.yaml": app("blog"), "apps/shop/a.yaml": configMap("a", "key: ${{ vars.a }}"),
		"apps/blog/kustomization.yaml": "resources: [../base]", "apps/base/kustomization.yaml": "resources: [b.yaml]", "apps/base/b.yaml": configMap("b", "key: one"),
	}
	renderer := newRenderer()
	after := func(change files) (read []string) {
		maps.Copy(repo, change)
		fleet := renderer.Render(countingTree{repo.tree(), &read}, render.Known{})
		assert.Equal(t, repo.render(), fleet, "what is reused is what a fresh render gives")
		return read
	}
	after(nil)

	assert.Empty(t, after(files{"README.md": "new"}))
	assert.Equal(t, []string{"clusters/prod.yaml", "apps/shop/a.yaml"}, after(files{"clusters/prod.yaml": cluster("vars: {a: two}")}))
	assert.Equal(t, []string{"apps/shop/a.yaml", "apps/shop/new.yaml"}, after(files{"apps/shop/new.yaml": configMap("new", "key: one")}))
	assert.NotContains(t, after(files{"apps/base/b.yaml": configMap("b", "key: two")}), "apps/shop/a.yaml")
}

func TestACustomResourcesOwnImageIsMirrored(t *testing.T) {
	for image, want := range map[string]string{"quay.io/a/b:v1": "mirror.example.com/quay.io/a/b:v1", "ubuntu-24.04": "ubuntu-24.04", "https://example.com/a:b": "https://example.com/a:b"} {
		repo := files{
			"clusters/prod.yaml": cluster("mirror: {images: mirror.example.com}"),
			"apps/shop/a.yaml":   "{apiVersion: example.com/v1, kind: Server, metadata: {name: a}, spec: {image: '" + image + "'}}",
		}
		assert.JSONEq(t, `{"image": "`+want+`"}`, repo.field(t, "spec"))
	}
}
