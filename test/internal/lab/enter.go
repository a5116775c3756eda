//go:build linux

// Package lab runs Debian hosts, with systemd and sshd, in namespaces of this machine, and
// serves them packages, Kubernetes programs and images. Nothing in it can reach another
// machine. It needs root, and cgroup v1 with the unified hierarchy beside it.
package lab

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
)

// The outer process hands these to the inner one.
const (
	dirVariable    = "WINDVANE_LAB_DIR"
	piecesVariable = "WINDVANE_LAB_PIECES"
)

//go:embed scripts
var scripts embed.FS

// Inside reports whether this is the process that [Enter] started.
func Inside() bool { return os.Getenv(piecesVariable) != "" }

// Dir is a temporary folder that is the same before and after [Enter], which removes it at the end.
func Dir() string { return runDir() }

var runDir = sync.OnceValue(func() string {
	if Inside() {
		return os.Getenv(dirVariable)
	}
	dir, err := os.MkdirTemp("", "windvane-lab-")
	if err != nil {
		exit(err)
	}
	return dir
})

// Enter is for TestMain. It runs the test binary again in new network, mount and PID namespaces
// with no uplink, and exits with its code. In that second process it returns. Whatever needs
// the network must be done before it. With olderRelease, the lab also serves Kubernetes 1.33.4.
func Enter(olderRelease bool) {
	if Inside() {
		return
	}
	err := enter(olderRelease)
	if err != nil {
		// The script has done this, unless the failure came before it.
		_ = os.RemoveAll(Dir())
	}
	exit(err)
}

func exit(err error) {
	if err == nil {
		os.Exit(0)
	}
	if failed, ok := errors.AsType[*exec.ExitError](err); ok && failed.ExitCode() > 0 {
		os.Exit(failed.ExitCode())
	}
	fmt.Fprintln(os.Stderr, "lab:", err)
	os.Exit(1)
}

func enter(olderRelease bool) error {
	if _, err := os.Stat("/sys/fs/cgroup/unified/cgroup.procs"); err != nil {
		return errors.New("hosts need hybrid cgroups: boot with systemd.unified_cgroup_hierarchy=0")
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	_, file, _, _ := runtime.Caller(0)
	build := exec.Command(filepath.Join(filepath.Dir(file), "..", "..", "tools", "lab"))
	if build.Stderr = os.Stderr; olderRelease {
		build.Args = append(build.Args, "--older-release")
	}
	pieces, err := build.Output()
	if err != nil {
		return err
	}

	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	command := shell(ctx, script("enter.sh"), append([]string{Dir(), self}, os.Args[1:]...)...)
	command.Env = append(os.Environ(), dirVariable+"="+Dir(), "TMPDIR="+Dir(), piecesVariable+"="+strings.TrimSpace(string(pieces)))
	command.Stdout, command.Stderr = os.Stdout, os.Stderr
	command.Cancel = func() error { return command.Process.Signal(syscall.SIGTERM) }
	// In its own session the script outlives even a SIGKILL of this process's group, and cleans up.
	// Pdeathsig follows the thread, not the process.
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGTERM}
	runtime.LockOSThread()
	return command.Run()
}

// Program returns the path of etcd, tinyproxy or kubectl. It works only after [Enter].
func Program(name string) string { return piece("bin", name) }

// TofuConfig returns a file for TF_CLI_CONFIG_FILE, with which OpenTofu finds the provider of
// a [Cloud], lab.test/windvane/lab, and no other. It works only after [Enter].
func TofuConfig() string { return piece("tofurc") }

// piece is a path in what test/tools/lab built.
func piece(path ...string) string {
	return filepath.Join(os.Getenv(piecesVariable), filepath.Join(path...))
}

func script(name string) string {
	text, err := scripts.ReadFile("scripts/" + name)
	if err != nil {
		panic(err)
	}
	return string(text)
}

// shell runs bash code that may call the functions of cgroups.sh.
func shell(ctx context.Context, code string, args ...string) *exec.Cmd {
	return exec.CommandContext(ctx, "bash", append([]string{"-c", script("cgroups.sh") + code, "lab"}, args...)...)
}

// output returns what a command prints. Its error holds the command's stderr.
func output(command *exec.Cmd) (string, error) {
	var stderr strings.Builder
	command.Stderr = &stderr
	out, err := command.Output()
	if err != nil {
		err = fmt.Errorf("%w: %s", err, strings.TrimSpace(stderr.String()))
	}
	return string(out), err
}
