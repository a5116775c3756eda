package test

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"
	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gopkg.in/yaml.v3"

	"github.com/windvane-dev/windvane/reconcile/api"
	"github.com/windvane-dev/windvane/test/internal/bed"
)

func TestInitStartsARepoThatReconciles(t *testing.T) {
	s := newScenario(t)
	s.setenv("SOPS_AGE_KEY_FILE", "")

	assert.Contains(t, s.windvane(0, "init", "--context", "envtest"), "Made an age key in "+s.dir)
	assert.Contains(t, s.windvane(1, "init"), "is a cluster repo already")
	s.write(files{"secrets/db.yaml": "password: the-password\n", "apps/hello/secret.yaml": secret("db", "${{ secrets.db.password }}")})
	s.tool("sops", "encrypt", "--in-place", "secrets/db.yaml")
	assert.Equal(t, "Valid: 1 cluster, with 0 stacks and 1 app.\n", s.windvane(0, "validate"))
	s.git("add", ".")
	s.git("commit", "--message", "Start")
	s.windvane(0, "run", "--repo", ".", "--once")

	assert.Equal(t, "the-password", s.data("Secret", "hello/db")["value"])
	assert.NotContains(t, s.git("log", "--all", "--patch"), "AGE-SECRET-KEY")
}

func TestValidateAndRenderNeedNoKeyAndNoCluster(t *testing.T) {
	s := newScenario(t)
	example := filepath.Join(bed.Root(), "example-repo")
	assert.Contains(t, s.windvane(1, "validate", example), "no key can decrypt this file")
	s.setenv("SOPS_AGE_KEY_FILE", "")
	s.setenv("KUBECONFIG", "")

	assert.Contains(t, s.windvane(0, "validate", example), "warning: secrets/shop.yaml: no key is at hand")
	_, stdout, _ := s.try("render", example, "--cluster", "prod", "--app", "shop")
	assert.Contains(t, stdout, "namespace: shop-prod")
	assert.Contains(t, stdout, "(known after apply)")
	assert.NotContains(t, stdout, "NetworkPolicy")
	assert.Contains(t, s.windvane(1, "render", example, "--cluster", "prd"), `did you mean "prod"?`)
}

func TestPlanShowsWhatAFolderWouldChangeAndChangesNothing(t *testing.T) {
	s := newScenario(t)
	s.push(shop())
	s.once(api.Ready)
	assert.Equal(t, "No changes.\n", s.windvane(0, "plan", "--state-dir", s.state, "--exit-code"))
	s.write(files{"apps/shop/a.yaml": configMap("a", `"`+"```"+` @all"`), "apps/shop/b.yaml": configMap("c", "new")})

	offline := s.windvane(2, "plan", "--state-dir", s.state, "--exit-code")
	assert.Contains(t, offline, "update ConfigMap/"+s.name+"/a")
	assert.Contains(t, offline, "-  value: one")
	assert.Contains(t, offline, "Plan: 1 to create, 1 to update, 1 to delete.")

	s.serve()
	s.await(api.Ready)
	assert.Equal(t, offline, s.windvane(0, "plan"))
	assert.Contains(t, s.windvane(0, "plan", "--color", "always"), "\x1b[31m-  value: one\x1b[0m")
	assert.Contains(t, s.windvane(0, "plan", "-o", "markdown"), "````diff\n")
	var plan api.Plan
	require.NoError(t, json.Unmarshal([]byte(s.windvane(0, "plan", "-o", "json")), &plan))
	assert.Len(t, plan.Units[0].Steps, 3)
	assert.Contains(t, s.windvane(1, "plan", "--cluster", "nowhere"), `cluster "nowhere"`)

	assert.Equal(t, []string{"one", "two"}, []string{s.value("a"), s.value("b")})
	assert.Nil(t, s.find("ConfigMap", "c"))
}

func TestTheSchemaAcceptsWhatWindvaneDoes(t *testing.T) {
	s := newScenario(t)
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(s.windvane(0, "schema")))
	require.NoError(t, err)
	compiler := jsonschema.NewCompiler()
	require.NoError(t, compiler.AddResource("schema.json", document))
	schema, err := compiler.Compile("schema.json")
	require.NoError(t, err)
	check := func(text []byte) (err error) {
		for decoder := yaml.NewDecoder(bytes.NewReader(text)); err == nil; {
			var definition map[string]any
			if decoder.Decode(&definition) != nil {
				break
			}
			err = schema.Validate(definition)
		}
		return err
	}

	examples, _ := filepath.Glob(filepath.Join(bed.Root(), "example-repo", "clusters", "*.yaml"))
	require.NotEmpty(t, examples)
	for _, name := range examples {
		text, err := os.ReadFile(name)
		require.NoError(t, err)
		assert.NoError(t, check(text), name)
	}
	assert.NoError(t, check([]byte(app("shop", "wait: ${{ vars.wait }}", "version: 1.30", "dependsOn: [db, {stack: net}]"))))
	for _, wrong := range []string{app("shop", "wiat: false"), app("shop", "timeout: soon"), cluster("gate: never"), definition("Clutser", "a", "{}")} {
		assert.Error(t, check([]byte(wrong)), wrong)
	}
}

func TestVersionCompletionAndUsage(t *testing.T) {
	s := newScenario(t)
	assert.Regexp(t, `^windvane \S+ go1`, s.windvane(0, "version"))
	s.tool("bash", "-n", s.saveFile("completion.bash", s.windvane(0, "completion", "bash")))
	assert.Contains(t, s.windvane(0, "__complete", "plan", "-o", ""), "markdown")
	assert.Contains(t, s.windvane(1, "run"), "--repo is missing")
	assert.Contains(t, s.windvane(1, "plan", "--clutser"), "windvane plan --help")
	s.setenv("WINDVANE_INTERVAL", "often")
	assert.Contains(t, s.windvane(1, "run", "--repo", s.repo), "WINDVANE_INTERVAL")
}

func TestOnceShowsProgressOnATerminal(t *testing.T) {
	s := newScenario(t)
	s.push(stackRepo())
	command := exec.CommandContext(t.Context(), binary, "run", "--once")
	command.Env = append(s.env, "WINDVANE_REPO="+s.repo, "WINDVANE_STATE_DIR="+s.state)
	terminal, err := pty.StartWithSize(command, &pty.Winsize{Rows: 24, Cols: 80})
	require.NoError(t, err)
	defer terminal.Close()

	screen, _ := io.ReadAll(terminal) // it ends in an error when the program does

	require.NoError(t, command.Wait())
	assert.Contains(t, string(screen), "0 of 1 units Ready")
	assert.Contains(t, string(screen), "\x1b[32mReady")
	assert.NotContains(t, string(screen), "level=")
}

func TestHealthMetricsAndLogs(t *testing.T) {
	s := newScenario(t)
	s.serve("--log-format", "json", "--log-level", "debug")
	s.httpGet("/healthz")
	code, _ := s.httpDo(http.MethodGet, "/readyz", http.Header{})
	assert.Equal(t, http.StatusServiceUnavailable, code)

	s.push(shop())
	s.await(api.Ready)
	s.httpGet("/readyz")
	metrics := s.httpGet("/metrics")
	for _, series := range []string{
		`windvane_cluster_phase{cluster="NAME",phase="Ready"} 1`, `windvane_cluster_phase{cluster="NAME",phase="Failed"} 0`,
		`windvane_unit_objects{cluster="NAME",kind="app",name="shop"} 2`, `windvane_steps_total{action="create",cluster="NAME",kind="app"} 3`,
	} {
		assert.Contains(t, metrics, s.expand(series))
	}
	assert.Equal(t, 3, strings.Count(metrics, s.git("rev-parse", "HEAD")), "only the one info series has a commit")
	problems, err := promlint.New(strings.NewReader(metrics)).Lint()
	require.NoError(t, err)
	assert.Empty(t, problems)
	assert.Regexp(t, `app/shop +Ready +2 objects`, s.windvane(0, "status"))
	assert.Contains(t, s.windvane(1, "run", "--once", "--repo", s.repo, "--state-dir", s.state), "another windvane is using it")

	log := s.daemon.Log()
	assert.Contains(t, log, `"level":"DEBUG"`)
	for line := range strings.Lines(log) {
		assert.True(t, json.Valid([]byte(line)), line)
	}
}

func TestTheAPINeedsItsTokenAndWithoutOneOnlyReadsOnLoopback(t *testing.T) {
	s := newScenario(t)
	s.push(shop())
	codeOf := func(method, route string, header http.Header) int {
		code, _ := s.httpDo(method, "/api/v1/"+route, header)
		return code
	}
	approvals, bearer := "clusters/"+s.name+"/approvals", http.Header{"Authorization": {"Bearer " + apiToken}}

	s.serve()
	assert.Equal(t, http.StatusUnauthorized, codeOf(http.MethodGet, "status", http.Header{}))
	assert.Equal(t, http.StatusUnauthorized, codeOf(http.MethodPost, approvals, http.Header{"Authorization": {"Bearer wrong"}}))
	assert.Equal(t, http.StatusOK, codeOf(http.MethodGet, "status", bearer))
	assert.Equal(t, http.StatusNotFound, codeOf(http.MethodPost, approvals, bearer))
	s.stop(syscall.SIGTERM)

	s.setenv("WINDVANE_API_TOKEN", "")
	s.serve()
	assert.Equal(t, http.StatusOK, codeOf(http.MethodGet, "status", http.Header{}))
	assert.Equal(t, http.StatusForbidden, codeOf(http.MethodGet, "status", http.Header{"Host": {"example.com"}}))
	assert.Equal(t, http.StatusForbidden, codeOf(http.MethodPost, approvals, bearer))
	assert.Equal(t, http.StatusForbidden, codeOf(http.MethodPost, "plan", http.Header{}))
}

func TestPlanSendsWhatAPushWould(t *testing.T) {
	s := newScenario(t)
	s.push(shop())
	s.serve()
	s.await(api.Ready)
	s.write(files{".gitignore": "apps/", "apps/shop/untracked.yaml": configMap("c", "three")})
	assert.Contains(t, s.windvane(0, "plan", "--exit-code"), "No changes.")
}
