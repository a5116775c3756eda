package test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
)

// echo answers every request with a status, and with all the credentials that it was sent.
// Its body reads as an error to Kubernetes, to a registry and to a forge.
func echo(status int) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		_, password, _ := r.BasicAuth()
		text := fmt.Sprintf("echo: %s %s %s", r.URL.Path, password, r.Header.Get("Authorization")+r.Header.Get("Private-Token")+r.Header.Get("Proxy-Authorization"))
		w.Header().Set("Content-Type", "application/json")
		if w.Header().Set("WWW-Authenticate", `Basic realm="echo"`); r.Header.Get("Authorization") == "" {
			w.WriteHeader(http.StatusUnauthorized) // a registry's client waits to be asked
		} else {
			w.WriteHeader(status)
		}
		fmt.Fprintf(w, `{"kind": "Status", "apiVersion": "v1", "status": "Failure", "message": %q, "errors": [{"code": "DENIED", "message": %[1]q}]}`, text)
	}
}

func kubeconfigFor(server, token string) string {
	return fmt.Sprintf("clusters: [{name: a, cluster: {server: %q, insecure-skip-tls-verify: true}}]\nusers: [{name: a, user: {token: %q}}]\n"+
		"contexts: [{name: a, context: {cluster: a, user: a}}]\n", server, token)
}

func TestNoCredentialOfTheRepoLeaksThroughAServerThatEchoesIt(t *testing.T) {
	s := newSweep(t)
	server, caFile := s.serveTLS(echo(http.StatusForbidden))
	s.setenv("WINDVANE_CA_FILE", caFile)
	s.encrypt("secrets/access.yaml", threeWays("access"))
	s.encrypt("secrets/kubeconfig.yaml", kubeconfigFor(server, marker("bearer")))
	chart := func(name, repo string) string {
		return ownApp(name, fmt.Sprintf(`chart: {repo: %q, name: shop, version: 1.0.0, username: reader, password: "${{ secrets.access.awkward }}"}`, repo))
	}
	s.start(files{
		"clusters/cluster.yaml": cluster(),
		"clusters/source.yaml":  ownApp("source", "path: a", `source: {repo: "`+server+`/a.git", token: "${{ secrets.access.awkward }}"}`),
		"clusters/index.yaml":   chart("index", server+"/${{ secrets.access.plain }}"),
		"clusters/oci.yaml":     chart("oci", strings.Replace(server, "https", "oci", 1)+"/charts"),
		"clusters/inurl.yaml":   ownApp("inurl", "path: a", `source: {repo: "`+strings.Replace(server, "//", "//reader:${{ secrets.access.plain }}@", 1)+`/a.git"}`),
		"clusters/other.yaml":   definition("Cluster", "other", `connect: {kubeconfig: "${{ secrets.kubeconfig }}"}`),
		"clusters/garbled.yaml": definition("Cluster", "garbled", `connect: {kubeconfig: "${{ secrets.access.lines }}"}`),
	})

	s.awaitFailures(map[string]string{"app/source": "info/refs *** Basic", "app/index": "/***/shop", "app/oci": "response status code 403", "app/inurl": "holds a password"})
	assert.Contains(t, s.awaitFailureOf("other"), "reach the API server")
	assert.Contains(t, s.awaitFailureOf("garbled"), "not a kubeconfig")
	s.windvane(1, "validate")
	s.windvane(1, "plan")
	s.finish()
}

func TestNoSecretOfTheDaemonLeaksThroughAServerThatEchoesIt(t *testing.T) {
	s := newScenario(t)
	server := httptest.NewServer(echo(http.StatusForbidden))
	t.Cleanup(server.Close)
	withUser := func(user string) string { return strings.Replace(server.URL, "//", "//"+user+"@", 1) }
	for variable, value := range map[string]string{
		"WINDVANE_LOG_LEVEL": "debug", "WINDVANE_GIT_TOKEN": marker("git"), "WINDVANE_FORGE_TOKEN": marker("forge"), "WINDVANE_NOTIFY_SECRET": marker("notify"),
		"WINDVANE_SLACK_URL": server.URL + "/" + marker("slack"), "WINDVANE_NOTIFY_URL": withUser("user:" + marker("hook")),
	} {
		s.setenv(variable, value)
	}
	run := func(want string, args ...string) {
		s.Helper()
		assert.Regexp(t, want, s.windvane(1, append([]string{"run", "--once", "--state-dir", s.state}, args...)...))
	}

	s.push(files{"clusters/broken.yaml": cluster("nonsense: 1")})
	s.serve("--forge", "github", "--forge-url", server.URL, "--forge-repo", "acme/fleet")
	s.eventually("the forge and the receivers to fail", func() bool {
		return strings.Contains(s.status().ForgeError, "echo: ") && s.status().NotifyError != ""
	})
	s.windvane(0, "status")
	s.requireHidden(stem)
	s.stop(syscall.SIGTERM)

	// Each of these is refused at the start.
	for variable, want := range map[string]string{"WINDVANE_REPO": "holds a password", "WINDVANE_PROXY": "must be a URL", "WINDVANE_SLACK_URL": "must be an https", "SOPS_AGE_KEY": "not an age key"} {
		former := slices.Clone(s.env)
		s.setenv("WINDVANE_REPO", s.repo)
		s.setenv(variable, withUser("user:"+marker("start"))+map[bool]string{false: "%"}[variable == "WINDVANE_REPO"])
		run(want)
		s.env = former
	}
	s.requireHidden(stem)
}
