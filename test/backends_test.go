package test

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/windvane-dev/windvane/reconcile/api"
	"github.com/windvane-dev/windvane/test/internal/bed"
)

const localBackend = "terraform {\n backend \"local\" { path = \"SCRATCH/own.tfstate\" }\n}\n"

// stateServer speaks the protocol of OpenTofu's http backend, whose locks never expire.
type stateServer struct {
	url string

	mu          sync.Mutex
	state, lock []byte
	full        bool
}

func (s *scenario) newStateServer() *stateServer {
	b := &stateServer{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		b.mu.Lock()
		defer b.mu.Unlock()
		switch {
		case r.Method == "LOCK" && b.lock != nil:
			w.WriteHeader(http.StatusLocked)
			_, _ = w.Write(b.lock)
		case r.Method == "LOCK":
			b.lock = body
		case r.Method == "UNLOCK":
			b.lock = nil
		case r.Method == http.MethodGet:
			_, _ = w.Write(b.state)
		case b.full:
			w.WriteHeader(http.StatusRequestEntityTooLarge)
		default:
			b.state = body
		}
	}))
	s.Cleanup(server.Close)
	b.url = server.URL
	return b
}

func (b *stateServer) with(do func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	do()
}

func (b *stateServer) block() string {
	return fmt.Sprintf("terraform {\n backend \"http\" {\n address = %q\n lock_address = %[1]q\n unlock_address = %[1]q\n }\n}\n", b.url)
}

// asOwner runs a program in the module's folder, as its owner would.
func (s *scenario) asOwner(program string, args ...string) string {
	s.Helper()
	s.tool(program, "-chdir=infra/net", "init")
	defer s.remove("infra/net/.terraform")
	return s.tool(program, append([]string{"-chdir=infra/net"}, args...)...)
}

func TestAModulesOwnerCanStillReadItsState(t *testing.T) {
	for name, settings := range map[string]string{
		"plain": localBackend,
		"with its own encryption": localBackend + `terraform {
  encryption {
    key_provider "pbkdf2" "own" {
      passphrase = "the-owners-own-passphrase"
      iterations = 200000
    }
    method "aes_gcm" "own" { keys = key_provider.pbkdf2.own }
    state { method = method.aes_gcm.own }
  }
}`,
	} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t)
			s.write(stackRepo())
			s.write(files{"infra/net/backend.tf": settings})
			s.asOwner("tofu", "apply", "-auto-approve", "-var", "marks="+s.scratch)
			s.push(files{"infra/net/more.tf": `resource "terraform_data" "more" {}`})

			s.once(api.Ready)

			assert.Equal(t, "terraform_data.more\nterraform_data.thing\n", s.asOwner("tofu", "state", "list"))
			assert.Equal(t, []string{"create"}, s.marks())
		})
	}
}

func TestClustersCannotShareAState(t *testing.T) {
	s := newScenario(t)
	s.push(files{
		"infra/net/main.tf":     markedModule + "terraform {\n backend \"local\" {\n path = \"SCRATCH/own.tfstate\"\n workspace_dir = \"SCRATCH/workspaces\"\n }\n}",
		"clusters/base.yaml":    definition("Profile", "base", "stacks:\n  net:\n    module: infra/net\n    inputs: {marks: SCRATCH}"),
		"clusters/cluster.yaml": definition("Cluster", "NAME", "extends: base"),
		"clusters/other.yaml":   definition("Cluster", "other", "extends: base"),
	})
	assert.Contains(t, s.once(api.Failed).Message, "would share one OpenTofu state")
	assert.Empty(t, s.marks())

	s.edit("clusters/base.yaml", "inputs:", "workspace: ${{ cluster.name }}\n      inputs:")
	assert.Contains(t, s.windvane(0, "plan", "--state-dir", s.state), "create terraform_data.thing")
	assert.NoDirExists(t, filepath.Join(s.scratch, "workspaces", "other"))
	s.push(nil)
	s.once(api.Ready)

	assert.Equal(t, []string{"create", "create"}, s.marks())
	assert.FileExists(t, filepath.Join(s.scratch, "workspaces", "other", "terraform.tfstate"))
}

func TestAChangeOfBackendIsHeldAndThenMovesTheState(t *testing.T) {
	s := newScenario(t)
	s.push(stackRepo())
	s.once(api.Ready)

	s.push(files{"infra/net/backend.tf": localBackend})
	held := s.once(api.AwaitingApproval).Held
	require.Equal(t, []string{"replace backend"}, addresses(held))
	s.approveByTrailer(held...)
	s.once(api.Ready)
	assert.Equal(t, "terraform_data.thing\n", s.asOwner("tofu", "state", "list"))

	s.remove("infra/net/backend.tf")
	s.push(nil)
	s.approveByTrailer(s.once(api.AwaitingApproval).Held...)
	s.once(api.Ready)
	assert.Equal(t, []string{"create"}, s.marks())
}

func TestTerraformNeedsTheModulesOwnBackend(t *testing.T) {
	s := newScenario(t)
	s.setenv("CHECKPOINT_DISABLE", "1")
	s.encrypt("secrets/db.yaml", "password: the-password\n")
	s.write(stackRepo())
	s.edit("clusters/cluster.yaml", "{marks:", `{note: "${{ secrets.db.password }}", marks:`)
	s.push(nil)
	assert.Contains(t, s.once(api.Failed, "--tofu", "terraform").Message, "the module needs a backend block of its own")

	s.push(files{"infra/net/backend.tf": localBackend})
	s.once(api.Ready, "--tofu", "terraform")

	assert.Equal(t, "terraform_data.thing\n", s.asOwner("terraform", "state", "list"))
	s.requireHidden("the-password")
}

func TestAStateThatTheBackendRefusesIsKeptAndWrittenLater(t *testing.T) {
	s := newScenario(t)
	backend := s.newStateServer()
	backend.with(func() { backend.full = true })
	s.write(stackRepo())
	s.push(files{"infra/net/backend.tf": backend.block()})

	assert.Contains(t, s.once(api.Failed).Message, "errored.tfstate")
	s.push(files{"infra/net/more.tf": `resource "terraform_data" "more" {}`})
	assert.Contains(t, s.once(api.Failed).Message, "The stack stays as it is until the backend takes it")

	backend.with(func() { backend.full = false })
	assert.Equal(t, 2, s.once(api.Ready).Stacks["net"].Resources)
	assert.Equal(t, []string{"create"}, s.marks())
	kept, err := os.ReadDir(filepath.Join(s.state, "errored"))
	require.NoError(t, err)
	assert.Len(t, kept, 1)
}

func TestTheLockOfADeadApplyIsReleased(t *testing.T) {
	s := newScenario(t)
	backend := s.newStateServer()
	s.stall(backend.block())

	s.killTofu()
	s.unstall()
	held := s.await(api.AwaitingApproval).Held
	backend.with(func() { require.NotNil(t, backend.lock) })
	s.approveByTrailer(held...)

	assert.Equal(t, 6, s.await(api.Ready).Stacks["net"].Resources)
}

func TestAnothersLockIsReported(t *testing.T) {
	s := newScenario(t)
	backend := s.newStateServer()
	backend.with(func() { backend.lock = []byte(`{"ID": "4711", "Who": "ci@runner", "Created": "2026-01-02T03:04:05Z"}`) })
	s.write(stackRepo())
	s.push(files{"infra/net/backend.tf": backend.block()})

	message := s.once(api.Failed).Message

	assert.Contains(t, message, "locked by ci@runner")
	assert.Contains(t, message, "tofu force-unlock 4711")
	backend.with(func() { assert.NotNil(t, backend.lock) })
	assert.Empty(t, s.marks())
}

func TestAStateTooLargeForTheKubernetesBackendIsRefusedBeforeTheApply(t *testing.T) {
	s := newScenario(t)
	s.kubectl("create", "namespace", s.name)
	s.write(stackRepo())
	s.push(files{"infra/net/backend.tf": fmt.Sprintf(
		"terraform {\n backend \"kubernetes\" {\n secret_suffix = \"net\"\n namespace = \"NAME\"\n config_path = %q\n }\n}", plane.Kubeconfig)})
	s.once(api.Ready)

	s.push(files{"infra/net/large.tf": `
resource "terraform_data" "large" {
  input = [for a in range(20) : join("", [for b in range(1000) : base64sha512("${a} ${b}")])]
  provisioner "local-exec" { command = "echo large >> SCRATCH/marks" }
}`})

	assert.Contains(t, s.once(api.Failed).Message, "the kubernetes backend holds at most 1,024")
	assert.Equal(t, []string{"create"}, s.marks())
}

// mirrorNullProvider offers the real provider as a zip, so that OpenTofu has to
// unpack it into its cache as it would a download.
func (s *scenario) mirrorNullProvider() {
	program, err := bed.Tool("terraform-provider-null")
	require.NoError(s, err)
	content, err := os.ReadFile(program)
	require.NoError(s, err)
	dir := filepath.Join(s.dir, "mirror", "registry.opentofu.org", "hashicorp", "null")
	require.NoError(s, os.MkdirAll(dir, 0o700))
	file, err := os.Create(filepath.Join(dir, "terraform-provider-null_3.2.4_"+runtime.GOOS+"_"+runtime.GOARCH+".zip"))
	require.NoError(s, err)
	archive, header := zip.NewWriter(file), &zip.FileHeader{Name: "terraform-provider-null"}
	header.SetMode(0o755)
	entry, err := archive.CreateHeader(header)
	require.NoError(s, err)
	_, err = entry.Write(content)
	require.NoError(s, errors.Join(err, archive.Close(), file.Close()))
	s.setenv("TF_CLI_CONFIG_FILE", s.saveFile("tofurc", fmt.Sprintf("provider_installation {\n filesystem_mirror { path = %q }\n}", filepath.Join(s.dir, "mirror"))))
}

func TestStacksThatRunSideBySideShareOneCopyOfAProvider(t *testing.T) {
	s := newScenario(t)
	s.mirrorNullProvider()
	stacks := "stacks:"
	for i := range 6 {
		stacks += fmt.Sprintf("\n  s%d: {module: infra/net}", i)
	}
	s.push(files{"infra/net/main.tf": `resource "null_resource" "one" {}`, "clusters/cluster.yaml": definition("Cluster", "NAME", stacks)})

	s.once(api.Ready)

	assert.NotContains(t, s.output.String(), "level=ERROR")
	links, _ := filepath.Glob(filepath.Join(s.state, "stacks/*/data/providers/*/*/null/*/*_*[^k]"))
	require.Len(t, links, 6)
	for _, link := range links {
		target, err := os.Readlink(link)
		require.NoError(t, err)
		assert.Contains(t, target, filepath.Join(s.state, "cache", "providers"))
	}
}

func TestABackendThatHangsHoldsUpNoOtherStack(t *testing.T) {
	s := newScenario(t)
	s.mirrorNullProvider()
	var asked atomic.Bool
	port := s.listen(func(*net.TCPConn) { asked.Store(true); <-t.Context().Done() })
	const module = `resource "null_resource" "one" {}`
	s.push(files{
		"infra/hung/main.tf":    fmt.Sprintf("terraform {\n backend \"http\" { address = \"http://127.0.0.1:%d\" }\n}\n%s", port, module),
		"clusters/cluster.yaml": definition("Cluster", "NAME", "stacks: {hung: {module: infra/hung}}"),
	})
	s.serve()
	s.eventually("the backend to be asked", asked.Load)

	s.edit("clusters/cluster.yaml", "{hung:", "{net: {module: infra/net}, hung:")
	s.push(files{"infra/net/main.tf": module})
	s.awaitThat("the other stack", func(c api.Cluster) bool { return c.Stacks["net"].Phase == api.Ready })
}
