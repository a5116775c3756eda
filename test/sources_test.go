package test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/windvane-dev/windvane/reconcile/api"
)

// otherRepo is a second repo, on the scenario's Git server.
type otherRepo struct {
	*scenario
	url    string
	server *httpsGit
}

// serveOtherRepo leaves the cluster repo at its local path, so that the daemon has no token.
func (s *scenario) serveOtherRepo() otherRepo {
	server := s.serveHTTPS()
	url := strings.Replace(s.repo, "origin.git", "other.git", 1)
	s.repo = s.origin
	s.setenv("WINDVANE_GIT_TOKEN_FILE", "")
	s.setenv("SSL_CERT_FILE", "")
	s.setenv("WINDVANE_CA_FILE", filepath.Join(s.dir, "ca.pem"))
	s.encrypt("secrets/git.yaml", "token: "+gitToken+"\nother: the-other-secret\n")

	other := &scenario{TB: s.TB, name: s.name, dir: s.dir, work: filepath.Join(s.dir, "other"), env: s.env, recipient: s.recipient}
	s.git("init", "--bare", "--initial-branch=main", filepath.Join(s.dir, "other.git"))
	s.git("init", "--initial-branch=main", other.work)
	other.git("remote", "add", "origin", filepath.Join(s.dir, "other.git"))
	return otherRepo{other, url, server}
}

func (o otherRepo) source(ref string) string {
	return fmt.Sprintf(`source: {repo: %q, ref: %q, token: "${{ secrets.git.token }}"}`, o.url, ref)
}

func TestAnAppIsReadFromAnotherRepo(t *testing.T) {
	s := newScenario(t)
	other := s.serveOtherRepo()
	first := other.push(files{"apps/shop/a.yaml": configMap("a", "first")})
	tagged := other.push(files{"apps/shop/a.yaml": configMap("a", "tagged")})
	other.git("tag", "--annotate", "--message=Release", "v1")
	other.git("push", "origin", "v1")
	other.push(files{"apps/shop/a.yaml": configMap("a", "head")})

	s.push(files{"clusters/cluster.yaml": cluster(), "clusters/shop.yaml": app("shop", `source: {repo: "`+other.url+`"}`)})
	assert.Contains(t, s.once(api.Failed).Message, "set the App's source.token")
	s.push(files{"clusters/shop.yaml": app("shop", other.source("v9"))})
	assert.Contains(t, s.once(api.Failed).Message, `clusters/shop.yaml:8: fetch `+other.url+`@v9: it has no tag or branch "v9"`)
	s.push(files{"clusters/shop.yaml": app("shop", `source: {repo: "`+s.origin+`"}`)})
	assert.Contains(t, s.once(api.Failed).Message, "it must be an https or ssh URL")

	for ref, want := range map[string][2]string{first: {"first", first}, "v1": {"tagged", tagged}} {
		s.push(files{"clusters/shop.yaml": app("shop", other.source(ref))})
		assert.Equal(t, []api.Source{{URL: other.url, Ref: ref, Revision: want[1]}}, s.once(api.Ready).Apps["shop"].Sources)
		assert.Equal(t, want[0], s.value("a"))
		assert.NotContains(t, s.windvane(0, "validate"), "warning")
	}

	s.push(files{"clusters/shop.yaml": app("shop", other.source("main"))})
	assert.Contains(t, s.windvane(0, "validate"), "@main is not pinned")
	s.serve()
	s.awaitValue("a", "head")
	moved := other.push(files{"apps/shop/a.yaml": configMap("a", "moved")})
	s.awaitThat("the new commit", func(c api.Cluster) bool { return c.Apps["shop"].Sources[0].Revision == moved })
	assert.Equal(t, "moved", s.value("a"))

	other.remove("apps/shop/a.yaml")
	other.push(files{"apps/shop/README.md": "Gone."})
	s.await(api.AwaitingApproval)
	s.stop(syscall.SIGTERM)
	s.requireHidden(gitToken)
}

func TestAStacksModuleIsReadFromAnotherRepo(t *testing.T) {
	s := newScenario(t)
	other := s.serveOtherRepo()
	first := other.push(files{"net/main.tf": `module "part" { source = "../part" }`, "part/main.tf": `resource "terraform_data" "a" {}`})
	broken := other.push(files{"part/main.tf": "\nresource {"})
	at := func(ref string) files {
		return files{
			"clusters/git.yaml":     definition("Provider", "git", "token: ${{ secrets.git.token }}"),
			"clusters/cluster.yaml": definition("Cluster", "NAME", fmt.Sprintf(`stacks: {net: {provider: git, module: "%s//net?ref=%s"}}`, other.url, ref)),
		}
	}
	s.push(at(first))
	assert.Equal(t, 1, s.once(api.Ready).Stacks["net"].Resources)
	s.push(at(broken))
	assert.Regexp(t, `other.git.*part/main.tf.*:2: `, s.once(api.Failed).Message)
	s.requireHidden(gitToken)
}

func TestAnotherRepoGetsNoSecretsUnlessTheAppSaysSo(t *testing.T) {
	s := newScenario(t)
	other := s.serveOtherRepo()
	other.push(files{"apps/shop/a.yaml": configMap("a", "${{ secrets.git.other }}")})
	s.push(files{"clusters/cluster.yaml": cluster(), "clusters/shop.yaml": app("shop", other.source("main"))})
	s.once(api.Ready)
	assert.Equal(t, "${{ secrets.git.other }}", s.value("a"))

	other.encrypt("apps/shop/secret.yaml", secret("login", "theirs"))
	other.push(nil)
	assert.Contains(t, s.once(api.Failed).Message, other.url+"//apps/shop/secret.yaml is encrypted, and is from another repo")

	s.push(files{"clusters/shop.yaml": app("shop", other.source("main"), "substitute: true")})
	s.once(api.Ready)
	assert.Equal(t, "the-other-secret", s.value("a"))
	assert.Equal(t, "theirs", s.data("Secret", "login")["value"])
}

func TestAChartIsReadFromAnotherRepoWithValuesFromThisOne(t *testing.T) {
	s := newScenario(t)
	other := s.serveOtherRepo()
	other.push(shopChart("1.0.0"))
	s.push(files{
		"clusters/cluster.yaml": cluster(), "values.yaml": "value: ${{ cluster.name }}",
		"clusters/shop.yaml": chartApp("{path: charts/shop}", other.source("main"), "valuesFiles: [values.yaml]", "wait: false"),
	})
	s.once(api.Ready)
	assert.Equal(t, s.name, s.value("shop"))
}

// serveProxy tunnels to loopback, and counts its tunnels.
func (s *scenario) serveProxy() (url string, tunnels *atomic.Int32) {
	tunnels = new(atomic.Int32)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, port, _ := net.SplitHostPort(r.Host)
		target, err := net.Dial("tcp", "127.0.0.1:"+port)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		defer target.Close()
		conn, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return
		}
		defer conn.Close()
		tunnels.Add(1)
		fmt.Fprint(conn, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(conn, target) }()
		_, _ = io.Copy(target, conn)
	}))
	s.Cleanup(server.Close)
	return server.URL, tunnels
}

func TestRemoteBasesComeThroughAProxyAndAPrivateCA(t *testing.T) {
	s := newScenario(t)
	other := s.serveOtherRepo()
	revision := other.push(files{
		"base/kustomization.yaml":   "resources: [../common/web.yaml]\nconfigMapGenerator: [{name: settings, literals: [value=base, kept=base]}]",
		"common/web.yaml":           configured + configMap("literal", "${{ secrets.git.other }}"),
		"scaled/kustomization.yaml": "{apiVersion: kustomize.config.k8s.io/v1alpha1, kind: Component, replicas: [{name: web, count: 3}]}",
		"nosy/kustomization.yaml":   "secretGenerator: [{name: x, files: [../../repo/secrets/git.yaml]}]",
	})
	other.git("push", "origin", "main:refs/tags/v1")
	site, _ := s.serveTLS(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, configMap("downloaded", "from-the-web")) }))

	// The other repo is on the cluster repo's server, so it gets the daemon's token.
	s.repo = strings.Replace(other.url, "other.git", "origin.git", 1)
	s.setenv("WINDVANE_GIT_TOKEN", gitToken)
	s.push(files{
		"clusters/cluster.yaml": cluster(), "clusters/shop.yaml": app("shop", "wait: false"),
		"apps/shop/kustomization.yaml": fmt.Sprintf("resources: [%q, %q]\ncomponents: [%q]\nconfigMapGenerator: [{name: settings, behavior: merge, literals: [value=ours]}]",
			other.url+"//base?ref=v1", site+"/releases/v1/install.yaml", other.url+"/scaled?ref=v1"),
	})
	s.windvane(1, "run", "--once", "--repo", s.repo, "--state-dir", s.state, "--proxy", fmt.Sprint("http://127.0.0.1:", s.listen(func(*net.TCPConn) {})))
	proxy, tunnels := s.serveProxy()
	sources := s.once(api.Ready, "--proxy", proxy).Apps["shop"].Sources
	require.Len(t, sources, 2)
	assert.Equal(t, api.Source{URL: other.url, Ref: "v1", Revision: revision}, sources[0])
	assert.GreaterOrEqual(t, tunnels.Load(), int32(2), "one for each server")

	assert.Equal(t, map[string]string{"value": "ours", "kept": "base"}, s.data("ConfigMap", s.field("Deployment", "web", "..configMapRef.name")))
	assert.Equal(t, "3", s.field("Deployment", "web", ".spec.replicas"))
	assert.Equal(t, []string{"from-the-web", "${{ secrets.git.other }}"}, []string{s.value("downloaded"), s.value("literal")})

	s.push(files{"apps/shop/kustomization.yaml": fmt.Sprintf("resources: [%q]", other.url+"//nosy?ref=v1")})
	assert.Contains(t, s.once(api.Failed).Message, other.url+"//nosy/kustomization.yaml:1: ../repo/secrets/git.yaml leads out of the repo")
}

func TestValidateChecksWhatItCanWithNoNetwork(t *testing.T) {
	s := newScenario(t)
	closed := httptest.NewServer(nil)
	closed.Close()
	s.write(files{
		"clusters/cluster.yaml": cluster(), "clusters/shop.yaml": chartApp(`{repo: "` + closed.URL + `", name: shop, version: 1.0.0}`),
		"clusters/blog.yaml": app("blog", `source: {repo: "`+closed.URL+`/blog.git", ref: v1}`),
	})
	assert.Equal(t, 2, strings.Count(s.windvane(0, "validate"), "What is made from it was not checked"))
	assert.Contains(t, s.windvane(1, "render", "--cluster", s.name), "connection refused")
}
