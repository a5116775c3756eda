package test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"gopkg.in/yaml.v3"

	"github.com/windvane-dev/windvane/reconcile/api"
	"github.com/windvane-dev/windvane/secrets"
	"github.com/windvane-dev/windvane/test/internal/bed"
)

const apiToken = "the-api-token"

var patience = 2 * time.Minute

// files are the content of files, by path. In both, NAME stands for the
// scenario's name, and SCRATCH for a folder outside the repo.
type files map[string]string

// scenario is one user, with a repo and a state dir. Its name is that of its
// Cluster and of its namespace, so scenarios can share the API server.
type scenario struct {
	testing.TB
	name                       string
	dir, work, origin, scratch string
	state, repo, recipient     string
	env                        []string
	daemon                     *bed.Daemon
	// output is all that Windvane has printed or logged.
	output strings.Builder
}

var scenarios atomic.Int32

func newScenario(t *testing.T) *scenario {
	t.Parallel()
	return setUp(t)
}

func setUp(t testing.TB) *scenario {
	dir := t.TempDir()
	s := &scenario{
		TB: t, name: fmt.Sprintf("s%d", scenarios.Add(1)), dir: dir, work: filepath.Join(dir, "work"),
		origin: filepath.Join(dir, "origin.git"), scratch: filepath.Join(dir, "scratch"), state: filepath.Join(dir, "state"),
	}
	s.repo = s.origin
	require.NoError(t, errors.Join(os.Mkdir(s.work, 0o700), os.Mkdir(s.scratch, 0o700)))
	var keyFile string
	keyFile, s.recipient = s.newAgeKey("age.key")
	s.env = bed.Env(dir, "KUBECONFIG="+plane.Kubeconfig, "SOPS_AGE_KEY_FILE="+keyFile, "WINDVANE_API_TOKEN="+apiToken)
	s.git("init", "--bare", "--initial-branch=main", s.origin)
	s.git("init", "--initial-branch=main")
	s.git("remote", "add", "origin", s.origin)
	t.Cleanup(func() {
		if s.daemon != nil {
			s.stop(syscall.SIGKILL)
		}
		if t.Failed() {
			t.Log("Windvane's output:\n" + s.output.String())
		}
	})
	return s
}

func (s *scenario) newAgeKey(name string) (file, recipient string) {
	key, err := secrets.NewAgeKey()
	require.NoError(s, err)
	ring, err := secrets.ParseKeyring(key)
	require.NoError(s, err)
	file = filepath.Join(s.dir, name)
	require.NoError(s, os.WriteFile(file, []byte(key), 0o600))
	return file, ring.Recipients()[0]
}

func (s *scenario) setenv(name, value string) {
	s.env = slices.DeleteFunc(s.env, func(variable string) bool { return strings.HasPrefix(variable, name+"=") })
	if value != "" {
		s.env = append(s.env, name+"="+value)
	}
}

func (s *scenario) expand(text string) string {
	return strings.NewReplacer("NAME", s.name, "SCRATCH", s.scratch).Replace(text)
}

func (s *scenario) tool(name string, args ...string) string {
	s.Helper()
	out, err := bed.Run(s.work, s.env, name, args...)
	require.NoError(s, err)
	return out
}

func (s *scenario) git(args ...string) string {
	s.Helper()
	return strings.TrimSpace(s.tool("git", args...))
}

func (s *scenario) write(content files) {
	for name, text := range content {
		name = filepath.Join(s.work, s.expand(name))
		require.NoError(s, os.MkdirAll(filepath.Dir(name), 0o700))
		require.NoError(s, os.WriteFile(name, []byte(s.expand(text)), 0o600))
	}
}

func (s *scenario) read(name string) string {
	text, err := os.ReadFile(filepath.Join(s.work, name))
	require.NoError(s, err)
	return string(text)
}

func (s *scenario) edit(name, from, to string) {
	s.Helper()
	require.Contains(s, s.read(name), s.expand(from))
	s.write(files{name: strings.ReplaceAll(s.read(name), s.expand(from), to)})
}

func (s *scenario) remove(names ...string) {
	for _, name := range names {
		require.NoError(s, os.RemoveAll(filepath.Join(s.work, name)))
	}
}

// encrypt writes a file with the real sops.
func (s *scenario) encrypt(name, plain string, args ...string) {
	s.Helper()
	s.write(files{name: plain})
	s.tool("sops", slices.Concat([]string{"encrypt", "--in-place", "--age", s.recipient}, args, []string{name})...)
}

// push writes the files, commits all that has changed, and returns the revision.
func (s *scenario) push(content files, trailers ...string) string {
	s.Helper()
	s.write(content)
	s.git("add", "--all")
	s.git("commit", "--allow-empty", "--message", "Change\n\n"+strings.Join(trailers, "\n"))
	s.git("push", "--force", "origin", "main")
	return s.git("rev-parse", "HEAD")
}

func (s *scenario) approveByTrailer(held ...api.Hold) {
	s.Helper()
	require.NotEmpty(s, held)
	var trailers []string
	for _, hold := range held {
		trailers = append(trailers, "Windvane-Approve: "+hold.ID)
	}
	s.push(nil, trailers...)
}

// try runs Windvane, and returns its exit code and both of its streams.
func (s *scenario) try(args ...string) (code int, stdout, stderr string) {
	s.Helper()
	var out, errOut bytes.Buffer
	command := exec.CommandContext(s.Context(), binary, args...)
	command.Dir, command.Env, command.Stdout, command.Stderr = s.work, s.env, &out, &errOut
	if err := command.Run(); err != nil {
		require.ErrorAs(s, err, new(*exec.ExitError))
	}
	fmt.Fprintf(&s.output, "$ windvane %s\n%s%s", strings.Join(args, " "), errOut.String(), out.String())
	return command.ProcessState.ExitCode(), out.String(), errOut.String()
}

func (s *scenario) windvane(wantCode int, args ...string) string {
	s.Helper()
	code, stdout, stderr := s.try(args...)
	require.Equal(s, wantCode, code, "exit code of windvane %v", args)
	return stdout + stderr
}

// once reconciles, expects the scenario's cluster in a phase with the exit code
// that goes with it, and returns its status file.
func (s *scenario) once(want api.Phase, args ...string) api.Cluster {
	s.Helper()
	code, known := map[api.Phase]int{api.Ready: 0, api.Destroyed: 0, api.Failed: 1}[want]
	if !known {
		code = 3
	}
	s.windvane(code, append([]string{"run", "--once", "--repo", s.repo, "--state-dir", s.state}, args...)...)
	status := s.statusFile(s.name)
	require.Equal(s, want, status.Phase)
	return status
}

func (s *scenario) statusFile(cluster string) (status api.Cluster) {
	text, _ := bed.Run(s.origin, s.env, "git", "show", "windvane/status:status/"+cluster+".yaml")
	require.NoError(s, yaml.Unmarshal([]byte(text), &status))
	return status
}

func (s *scenario) serve(args ...string) {
	s.Helper()
	var err error
	s.daemon, err = bed.StartDaemon(binary, s.dir, filepath.Join(s.dir, "daemon.log"), s.env,
		append([]string{"--repo", s.repo, "--state-dir", s.state, "--interval", "100ms"}, args...)...)
	require.NoError(s, err)
	s.setenv("WINDVANE_SERVER", s.daemon.URL)
}

// stop expects a clean exit from any signal that can be caught.
func (s *scenario) stop(signal syscall.Signal) {
	s.Helper()
	err := s.daemon.Stop(signal)
	s.output.WriteString(s.daemon.Log())
	s.daemon = nil
	s.setenv("WINDVANE_SERVER", "")
	if signal != syscall.SIGKILL {
		require.NoError(s, err)
	}
}

func (s *scenario) eventually(what string, done func() bool) {
	s.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(20 * time.Millisecond) {
		require.True(s, time.Now().Before(deadline), "gave up waiting for %s", what)
	}
}

func (s *scenario) status() api.Status {
	s.Helper()
	status, err := api.Client{Server: s.daemon.URL, Token: apiToken}.Status(s.Context())
	require.NoError(s, err)
	return status
}

// awaitThat waits for the daemon to be at the latest commit with the scenario's
// cluster as wanted.
func (s *scenario) awaitThat(what string, matches func(api.Cluster) bool) (found api.Cluster) {
	s.Helper()
	head := s.git("rev-parse", "HEAD")
	s.eventually(what, func() bool {
		status := s.status()
		for _, found = range status.Clusters {
			if status.Revision == head && found.Name == s.name && matches(found) {
				return true
			}
		}
		return false
	})
	return found
}

// await also waits for all of the cluster's units to have come to rest.
func (s *scenario) await(phase api.Phase) api.Cluster {
	s.Helper()
	return s.awaitThat(string(phase), func(c api.Cluster) bool {
		for _, unit := range c.Units() {
			if unit.Phase == api.Progressing {
				return false
			}
		}
		return c.Phase == phase
	})
}

func addresses(held []api.Hold) (steps []string) {
	for _, hold := range held {
		for _, step := range hold.Steps {
			steps = append(steps, string(step.Action)+" "+step.Address)
		}
	}
	return steps
}
