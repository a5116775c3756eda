package render_test

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/windvane-dev/windvane/render"
	"github.com/windvane-dev/windvane/render/spec"
)

func TestAFileWithAnAtSignIsNoRepo(t *testing.T) {
	repo := files{
		"apps/shop/kustomization.yaml": "resources: [web@v2.yaml]\nconfigMapGenerator: [{name: a, behavior: merge, files: [logo=logo@2x.txt], literals: [name=web@v2.yaml]}]",
		"apps/shop/web@v2.yaml":        configMap("a", "a: b"), "apps/shop/logo@2x.txt": "big",
	}
	assert.JSONEq(t, `{"a": "b", "logo": "big", "name": "web@v2.yaml"}`, repo.field(t, "data"))
}

func TestAGeneratorsDownloadsKeepTheirNames(t *testing.T) {
	repo := files{"apps/shop/kustomization.yaml": "configMapGenerator: [{name: a, files: ['https://example.com/a/nodes.json', 'https://example.com/a/b/nginx.conf']}]"}
	known := render.Known{Sources: map[spec.Source]spec.Fetched{}}
	for _, source := range repo.render().Sources {
		known.Sources[source] = spec.Fetched{Revision: "1", Content: []byte(source.Kind)}
	}
	object := unit(t, newRenderer().Render(repo.tree(), known), "app/shop").App.Objects[0]
	assert.Contains(t, string(object.JSON), `"data":{"nginx.conf":"file","nodes.json":"file"}`)
}

func TestKustomizeDownloadsNothingThatAPatchedPluginNames(t *testing.T) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
	defer server.Close()
	problems := files{
		"apps/shop/kustomization.yaml":   "generators: [../plugin]",
		"apps/plugin/a.yaml":             "{apiVersion: builtin, kind: ConfigMapGenerator, metadata: {name: a}}",
		"apps/plugin/kustomization.yaml": `{resources: [a.yaml], patches: [{target: {}, patch: '[{"op": "add", "path": "/files", "value": ["` + server.URL + `/a"]}]'}]}`,
	}.render().Problems()
	assert.Contains(t, problems.Error(), "only a kustomization itself can name a URL")
	assert.Zero(t, requests.Load())
}
