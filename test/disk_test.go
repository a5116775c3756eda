package test

import (
	"bufio"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/windvane-dev/windvane/reconcile/api"
	"github.com/windvane-dev/windvane/test/internal/bed"
)

var fullDisks = flag.Int("full-disks", 2, "how often the disk is filled")

// smallDisk is a real file system under a scenario's state dir, in namespaces of its own that need no root.
type smallDisk struct {
	s *scenario
	// program runs Windvane in those namespaces, and filler is a file on the disk as seen from outside.
	program, filler string
}

func (s *scenario) mountSmallDisk() smallDisk {
	require.NoError(s, os.Mkdir(s.state, 0o700))
	holder := exec.CommandContext(s.Context(), "unshare", "--user", "--map-root-user", "--mount",
		"sh", "-c", `mount -t tmpfs -o size=48m tmpfs "$0" && echo mounted && exec cat`, s.state)
	holder.Stderr = os.Stderr
	_, err := holder.StdinPipe()
	require.NoError(s, err)
	said, err := holder.StdoutPipe()
	require.NoError(s, err)
	require.NoError(s, holder.Start())
	s.Cleanup(func() { _ = holder.Wait() })
	require.True(s, bufio.NewScanner(said).Scan(), "this test needs user namespaces")

	program := filepath.Join(s.dir, "on-small-disk")
	script := fmt.Sprintf("#!/bin/sh\nexec nsenter --target %d --user --mount --preserve-credentials %q \"$@\"\n", holder.Process.Pid, binary)
	require.NoError(s, os.WriteFile(program, []byte(script), 0o700))
	return smallDisk{s, program, fmt.Sprintf("/proc/%d/root%s/filler", holder.Process.Pid, s.state)}
}

func (d smallDisk) serve() {
	var err error
	d.s.daemon, err = bed.StartDaemon(d.program, d.s.dir, filepath.Join(d.s.dir, "daemon.log"), d.s.env, "--repo", d.s.repo, "--state-dir", d.s.state, "--interval", "100ms")
	require.NoError(d.s, err)
}

// fill leaves some bytes free.
func (d smallDisk) fill(but int64) {
	require.ErrorIs(d.s, os.WriteFile(d.filler, make([]byte, 48<<20), 0o600), syscall.ENOSPC)
	info, err := os.Stat(d.filler)
	require.NoError(d.s, err)
	require.NoError(d.s, os.Truncate(d.filler, info.Size()-but))
}

// free also starts the daemon again, as a service manager does for one that could not write to its store.
func (d smallDisk) free() {
	require.NoError(d.s, os.Remove(d.filler))
	d.s.stop(syscall.SIGKILL)
	d.serve()
}

func TestADiskThatFillsDuringAnApplyLosesNoState(t *testing.T) {
	e := newEstate(newScenario(t), *seed)
	disk := e.mountSmallDisk()
	commands := e.logTofu()
	// The state must not fit in the room that OpenTofu makes by deleting its lock.
	e.write(files{"infra/servers/padding.tf": `resource "terraform_data" "padding" { input = format("%050000d", 0) }`})
	release := e.stallServers(0)
	e.commit()
	disk.serve()
	e.eventually("the first servers", func() bool { return len(e.ledger()) == len(e.servers) })
	require.Contains(t, commands(), "apply")
	tofu := e.lastTofu()

	disk.fill(0)
	release()
	e.eventually("OpenTofu to give up", func() bool { return syscall.Kill(tofu, 0) != nil })
	e.eventually("the daemon to say so", func() bool {
		_, now := e.standing()
		return strings.Contains(now.Stacks["servers"].Progress, "disk is full") || strings.Contains(e.daemon.Log(), "nothing can be recorded")
	})
	disk.free()

	e.audit()
}

func TestChangesOnADiskThatIsNearlyFullLoseNothing(t *testing.T) {
	e := newEstate(newScenario(t), *seed)
	disk := e.mountSmallDisk()
	e.commit()
	disk.serve()
	e.audit()
	for range *fullDisks {
		disk.fill(e.random.Int64N(24) << 12)
		e.changeApps()
		e.changeStack()
		e.commit()
		e.eventually("the daemon to say what is wrong", func() bool {
			if log := e.daemon.Log(); strings.Contains(log, "no space left on device") || strings.Contains(log, "Free some space") {
				return true
			}
			require.False(t, e.settled(), "an apply was begun with no room for its state")
			return false
		})
		disk.free()
		e.audit()
	}
}

func TestAnApplyThatEndsWithoutItsStateIsHeld(t *testing.T) {
	for name, workspace := range map[string]string{"in the default workspace": "", "in another": ", workspace: blue"} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t)
			module := "terraform {\n backend \"local\" {}\n}\n" + markedModule
			s.push(files{"infra/net/main.tf": module, "clusters/cluster.yaml": definition("Cluster", "NAME", "stacks: {net: {module: infra/net, inputs: {marks: SCRATCH}"+workspace+"}}")})
			s.once(api.Ready)

			// The real apply runs, and its state and the emergency copy are then cut short.
			s.setenv("WINDVANE_TOFU", s.saveFile("tofu", `#!/bin/sh
[ "$1" = apply ] || exec tofu "$@"
tofu "$@"
for state in errored.tfstate $(find "$TF_DATA_DIR/.." -name '*.tfstate' -size +0 ! -path '*/data/terraform.tfstate'); do printf '{"ver' > "$state"; done
exit 1
`))
			require.NoError(t, os.Chmod(filepath.Join(s.dir, "tofu"), 0o700))
			s.push(files{"infra/net/more.tf": `resource "terraform_data" "more" {}`})
			held := s.once(api.AwaitingApproval).Held
			assert.Contains(t, held[0].Steps[0].Reason, "Its log shows these created: [terraform_data.more=")

			s.setenv("WINDVANE_TOFU", "")
			s.approveByTrailer(held...)
			assert.Equal(t, 2, s.once(api.Ready).Stacks["net"].Resources)
			assert.Equal(t, []string{"create"}, s.marks())
		})
	}
}
