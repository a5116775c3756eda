package test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/windvane-dev/windvane/test/internal/bed"
)

var shortHash = regexp.MustCompile(`\b[0-9a-f]{8}\b`)

// sees expects the lines that a section shows to be among those that were printed, in their order.
func (r reader) sees(heading, printed string) {
	r.Helper()
	rest := shortHash.ReplaceAllString(printed, "HASH")
	for line := range strings.Lines(shortHash.ReplaceAllString(strings.Join(r.blocksIn(r.page, heading, "text"), ""), "HASH")) {
		var found bool
		_, rest, found = strings.Cut(rest, strings.TrimSuffix(line, "\n"))
		require.True(r, found, "under %q the guide shows %q, and this was printed:\n%s", heading, line, printed)
	}
}

// secondTerminal leaves a section's daemon running, and returns what presses Ctrl-C there.
func (r reader) secondTerminal(heading string) (interrupt func() error) {
	r.Helper()
	log, err := os.Create(filepath.Join(r.dir, "second-terminal.log"))
	require.NoError(r, err)
	defer log.Close()
	shown := func() string {
		text, _ := os.ReadFile(log.Name())
		return string(text)
	}
	// With the trap, the shell outlasts Ctrl-C as one in a terminal does.
	shell := exec.CommandContext(r.Context(), "bash", "-ec", "trap : INT\n"+r.blocksIn(r.page, heading, "sh")[0])
	shell.Dir, shell.Env, shell.Stdout, shell.Stderr = r.dir, r.env, log, log
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	shell.Cancel = func() error { return syscall.Kill(-shell.Process.Pid, syscall.SIGKILL) }
	require.NoError(r, shell.Start())
	r.Cleanup(func() {
		_ = shell.Wait() // it has ended, or has been killed
		r.output.WriteString(shown())
	})

	listening := regexp.MustCompile(`msg=listening address=(\S+) `)
	r.eventually("the daemon to listen", func() bool { return listening.MatchString(shown()) })
	r.setenv("WINDVANE_SERVER", listening.FindStringSubmatch(shown())[1])
	return func() error {
		require.NoError(r, syscall.Kill(-shell.Process.Pid, syscall.SIGINT))
		return shell.Wait()
	}
}

func TestTheGettingStartedGuideLeadsFromACloneToAnApprovedChange(t *testing.T) {
	s := newScenario(t)
	// The guide's names are fixed, so it gets a cluster of its own.
	own, err := bed.StartControlPlane(filepath.Join(s.dir, "plane"))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, own.Stop()) })
	// The default port may be taken. Naming the state dir keeps the first plan from asking there.
	state, bin := filepath.Join(s.dir, ".local", "state", "windvane"), filepath.Join(s.dir, "bin")
	s.env = bed.Env(s.dir, "KUBECONFIG="+own.Kubeconfig, "WINDVANE_LISTEN=127.0.0.1:0", "WINDVANE_STATE_DIR="+state)
	s.setenv("PATH", bin+":"+s.getenv("PATH"))
	user := s.newReader("getting-started.md", s.dir)
	read := func(heading string) string {
		printed := user.follow(heading, "")
		user.sees(heading, printed)
		return printed
	}
	approval := regexp.MustCompile(`windvane approve dev ([0-9a-f]{16})`)

	// Go finds the tests' own binary up to date, which saves linking another.
	require.NoError(t, os.Mkdir(bin, 0o700))
	require.NoError(t, os.Link(binary, filepath.Join(bin, "windvane")))
	_, err = bed.Run(bed.Root(), append(os.Environ(), "GOBIN="+bin), "bash", "-ec", s.blocksIn(user.page, "Build it", "sh")[0])
	require.NoError(t, err)

	assert.Contains(t, read("Start a repo"), "Made an age key in ")
	interrupt := user.secondTerminal("Run the daemon")
	read("See the first app")
	assert.Equal(t, 1, strings.Count(read("Add a secret"), "correct-horse"), "only kubectl shows it")
	assert.NotContains(t, user.enter("git log --all --patch", ""), "correct-horse")
	read("Add a stack")
	read("Drift is repaired")
	held := approval.FindStringSubmatch(read("A destructive change is held"))
	require.NotNil(t, held)
	assert.Equal(t, "db.north.example.com", user.enter("kubectl get configmap hello --namespace hello --output 'jsonpath={.data.database}'", ""))
	user.sees("Approve it", user.enter(strings.Replace(s.blocksIn(user.page, "Approve it", "sh")[0], " ID\n", " "+held[1]+"\n", 1), ""))
	assert.Regexp(t, `approved +stack/database +by \S*@`, user.enter("windvane history dev", ""))

	cleanUp := s.blocksIn(user.page, "Clean up", "sh")
	status := user.enter(cleanUp[0], "")
	require.Contains(t, status, "exit code 3")
	for !strings.Contains(status, "Destroyed") {
		require.Regexp(t, approval, status)
		status = user.enter(approval.FindString(status)+"\nwindvane sync --wait || true", "")
	}
	require.NoError(t, interrupt())
	user.enter(cleanUp[1], "")
	assert.NoDirExists(t, state)
	assert.NotRegexp(t, "hello|windvane", user.enter("kubectl get namespaces", ""))
}
