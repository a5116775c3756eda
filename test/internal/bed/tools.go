// Package bed starts the real parts that the tests and the demo run against. All
// of them listen on loopback alone.
package bed

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
)

// Root is the folder of Windvane's source.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..", "..")
}

// ToolsDir is where test/tools/install links the programs.
func ToolsDir() string { return filepath.Join(Root(), ".tools", "bin") }

// Tool returns the path of a program, from [ToolsDir] or else from PATH.
func Tool(name string) (string, error) {
	if path, err := filepath.EvalSymlinks(filepath.Join(ToolsDir(), name)); err == nil {
		return path, nil
	}
	path, err := exec.LookPath(name)
	if err != nil {
		return "", fmt.Errorf("%s is missing. `make test` installs what the tests need", name)
	}
	return path, nil
}

// Env is an environment with nothing of the user's in it but PATH.
func Env(home string, more ...string) []string {
	return append([]string{
		"PATH=" + ToolsDir() + string(os.PathListSeparator) + os.Getenv("PATH"), "HOME=" + home, "TMPDIR=" + os.TempDir(),
		"GIT_CONFIG_NOSYSTEM=1", "GIT_AUTHOR_NAME=Test", "GIT_AUTHOR_EMAIL=test@example.com",
		"GIT_COMMITTER_NAME=Test", "GIT_COMMITTER_EMAIL=test@example.com", "SOPS_DISABLE_VERSION_CHECK=1",
	}, more...)
}

// Run runs a program in a folder, and returns what it prints.
func Run(dir string, env []string, name string, args ...string) (string, error) {
	path, err := Tool(name)
	if err != nil {
		return "", err
	}
	var stderr bytes.Buffer
	command := exec.Command(path, args...)
	command.Dir, command.Env, command.Stderr = dir, env, &stderr
	out, err := command.Output()
	if err != nil {
		return string(out), fmt.Errorf("%s %s: %w: %s", name, strings.Join(args, " "), err, stderr.String())
	}
	return string(out), nil
}
