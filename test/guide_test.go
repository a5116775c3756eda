package test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/windvane-dev/windvane/test/internal/bed"
)

// guideBlocks returns the code in one language under a heading of the install guide in root.
func (s *scenario) guideBlocks(root, heading, language string) []string {
	s.Helper()
	return s.blocksIn(filepath.Join(root, "docs", "install.md"), heading, language)
}

func (s *scenario) blocksIn(page, heading, language string) (blocks []string) {
	s.Helper()
	text, err := os.ReadFile(page)
	require.NoError(s, err)
	_, section, _ := strings.Cut(string(text), "# "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n##")
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(section, -1) {
		blocks = append(blocks, match[1])
	}
	require.NotEmpty(s, blocks, "%s has no %s under %q", page, language, heading)
	return blocks
}

// reader is a user with a shell, who types what a guide says.
type reader struct {
	*scenario
	page string
	// session brings back the shell's variables and its folder.
	session string
}

func (s *scenario) newReader(guide, folder string) reader {
	return reader{s, filepath.Join(bed.Root(), "docs", guide), s.saveFile("session.sh", "cd '"+folder+"'\n")}
}

// follow runs a section's commands as they stand, and returns what they print.
func (r reader) follow(heading, typed string) string {
	r.Helper()
	return r.enter(strings.Join(r.blocksIn(r.page, heading, "sh"), ""), typed)
}

func (r reader) enter(commands, typed string) string {
	r.Helper()
	// -e overlooks a failure inside a chain of &&, so a chain is taken apart.
	script := `. "$0"` + "\n" + strings.ReplaceAll(commands, " && ", " || exit; ") + "\n" + `{ export -p; printf 'cd %q\n' "$PWD"; } > "$0"`
	shell := exec.CommandContext(r.Context(), "bash", "-euo", "pipefail", "-c", script, r.session)
	shell.Dir, shell.Env, shell.Stdin = r.dir, r.env, strings.NewReader(typed)
	out, err := shell.CombinedOutput()
	r.output.WriteString("$ " + commands + string(out))
	require.NoError(r, err, "%s\n%s", commands, out)
	return string(out)
}
