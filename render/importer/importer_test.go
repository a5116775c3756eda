package importer

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/windvane-dev/windvane/render/internal/node"
	"github.com/windvane-dev/windvane/secrets"
)

// planted starts each secret in the scenarios' files, which these tests share.
const planted = "hunter2"

type files map[string]string

type translator func(Input) (*Repo, error)

func (f files) importWith(translate translator) (*Repo, error) {
	tree := fstest.MapFS{}
	for name, content := range f {
		tree[name] = &fstest.MapFile{Data: []byte(content)}
	}
	return translate(Input{Tree: tree, Path: ".", Folder: "old", Keyring: &secrets.Keyring{}})
}

// sample returns a file or a folder of the scenarios'.
func sample(t testing.TB, root string) files {
	all, tree := files{}, os.DirFS("../../test/testdata/import")
	require.NoError(t, fs.WalkDir(tree, root, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			var content []byte
			content, err = fs.ReadFile(tree, name)
			all[strings.TrimPrefix(name, root+"/")] = string(content)
		}
		return err
	}))
	return all
}

func kustomization(name, spec string) string {
	return fmt.Sprintf("---\napiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata:\n  name: %s\n  namespace: flux-system\n"+
		"spec:\n  sourceRef: {kind: GitRepository, name: flux-system}\n  %s\n", name, strings.ReplaceAll(spec, "\n", "\n  "))
}

const configMap = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n"

// fluxApp is a repo whose one Kustomization applies app/.
func fluxApp(more files) files {
	more["clusters/prod/app.yaml"] = kustomization("app", "path: app\npostBuild: {substitute: {REPLICAS: '3'}}")
	return more
}

// requireReadable expects definitions that the renderer can parse, with no token left in any file.
func requireReadable(t testing.TB, repo *Repo) {
	for name, content := range repo.Files {
		require.NotRegexp(t, tokenWord, string(content), name)
		if strings.HasPrefix(name, "clusters/") {
			_, problems := node.Parse(name, content)
			require.Empty(t, problems, "%s", content)
		}
	}
	require.NotRegexp(t, tokenWord, repo.Report())
}

func TestAManifestInJSONThatHasToChangeBecomesYAML(t *testing.T) {
	repo, err := fluxApp(files{
		"app/kustomization.yaml": "resources: [web.json, key.json, same.json]\npatches: [{path: more.json}]\n",
		"app/web.json":           `{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": {"replicas": "${REPLICAS}"}}`,
		"app/more.json":          `{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": {"minReadySeconds": "${REPLICAS}"}}`,
		"app/key.json":           `{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "key"}, "stringData": {"a": "hunter2"}}`,
		"app/same.json":          `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "same"}}`,
	}).importWith(Flux)
	require.NoError(t, err)

	assert.YAMLEq(t, "{resources: [web.json.yaml, key.json.yaml, same.json], patches: [{path: more.json.yaml}]}", string(repo.Files["manifests/app/kustomization.yaml"]))
	assert.Contains(t, string(repo.Files["manifests/app/web.json.yaml"]), ": ${{ vars.REPLICAS }}\n")
	assert.Contains(t, string(repo.Files["manifests/app/key.json.yaml"]), ": ${{ secrets.key.a }}\n")
	for name, content := range repo.Files {
		_, problems := node.Parse(name, content)
		assert.Empty(t, problems)
		assert.NotContains(t, string(content), planted, name)
	}
}

func TestASecretBehindAByteOrderMarkIsNotCopiedInPlaintext(t *testing.T) {
	utf16 := "\xff\xfe" + strings.Join(strings.Split("password = hunter2\r\n", ""), "\x00") + "\x00"
	for content, want := range map[string]string{"\ufeffpassword = hunter2\r\n": "a secret is in plaintext", utf16: "encrypt it with sops"} {
		repo, err := fluxApp(files{"app/kustomization.yaml": "configMapGenerator: [{name: web, files: [web.ini]}]\n", "app/web.ini": content}).importWith(Flux)
		require.NoError(t, err)
		assert.Contains(t, repo.Report(), want)
		for name, content := range repo.Files {
			assert.NotContains(t, string(node.UTF8(content)), planted, name)
		}
	}
}

func TestJSONIsReadAsPHPAndPythonWriteIt(t *testing.T) {
	documents, err := parse("a.json", []byte("{\n\t\"path\":\t\"a\\/b \\\\/\",\n\t\"mood\": \"\\ud83d\\ude00 \\u00e9\x7f\"\n}"))
	require.NoError(t, err)
	assert.Equal(t, `a/b \/`, documents[0].peek("path"))
	assert.Equal(t, "😀 é\x7f", documents[0].peek("mood"))
	assert.Equal(t, "a.json:3", documents[0].where("mood").String())
}

func TestALocalSeesTheVariablesOfAFileInJSON(t *testing.T) {
	repo, err := files{
		"cluster.json":          `{"machines": [{"name": "control", "role": "controlplane"}]}`,
		"main.tf":               "locals {\n  name = try(\"${var.team}-k8s\", \"fallback\")\n}\nmodule \"cluster\" {\n  cluster_name = local.name\n}\n",
		"._main.tf":             "\x00\x05\x16\x07",
		"terraform.tfvars.json": `{"team": "science"}`,
	}.importWith(Radiant)
	require.NoError(t, err)
	assert.Contains(t, string(repo.Files["clusters/cluster.yaml"]), "name: science-k8s\n")
}

func TestAPoolThatNamesNoProviderGetsNoneThatLacksAName(t *testing.T) {
	repo, err := files{"a.yaml": `{kind: InputManifest, spec: {providers: [{providerType: hetzner}],
  nodePools: {dynamic: [{name: control}]}, kubernetes: {clusters: [{name: prod, pools: {control: [control]}}]}}}`}.importWith(Claudie)
	require.NoError(t, err)
	assert.Contains(t, repo.Report(), "the pool control: its provider is not there")
}

// Each round takes one value of a sample away, or gives it another shape.
func TestAFieldOfTheWrongShapeCrashesNoImport(t *testing.T) {
	shapes := []*value{nil, scalar(tagNull, ""), scalar(tagText, ""), text("x"), integer(-1), texts("x"), listOf(newMap()), newMap()}
	for _, tool := range []struct {
		sample    string
		translate translator
		rounds    int
	}{{"claudie.yaml", Claudie, 100}, {"radiant", Radiant, 30}, {"releases.yaml", Flux, 30}, {"flux", Flux, 10}} {
		random, clean := rand.New(rand.NewPCG(1, 2)), sample(t, tool.sample)
		var names []string
		for _, name := range slices.Sorted(maps.Keys(clean)) {
			if documents, _ := parse(name, []byte(clean[name])); firstOf(documents).isMap() {
				names = append(names, slices.Repeat([]string{name}, size(documents...))...)
			}
		}
		for round := range tool.rounds {
			name := names[random.IntN(len(names))]
			documents, _ := parse(name, []byte(clean[name]))
			var changes []func(*value)
			for _, document := range documents {
				document.each(func(holder *value) {
					for i := range holder.items {
						changes = append(changes, func(shape *value) {
							if holder.isMap() {
								holder.put(holder.keys[i].text, shape)
							} else {
								holder.items[i] = cmp.Or(shape, newMap())
							}
						})
					}
				})
			}
			changes[random.IntN(len(changes))](shapes[random.IntN(len(shapes))])
			input := maps.Clone(clean)
			input[name] = string(encode(documents...))
			assert.NotPanics(t, func() {
				if repo, err := input.importWith(tool.translate); err == nil {
					requireReadable(t, repo)
				}
			}, "round %d of %s:\n%s", round, tool.sample, input[name])
		}
	}
}
