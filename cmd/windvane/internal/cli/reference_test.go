package cli

import (
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var update = flag.Bool("update", false, "write the commands' part of docs/cli.md again")

const (
	sourceRoot    = "../../../.."
	referencePage = sourceRoot + "/docs/cli.md"
	generatedMark = "<!-- The rest is written from the commands' help: go test ./cmd/windvane/internal/cli -run Reference -update -->\n"
)

func readFile(t *testing.T, name string) string {
	text, err := os.ReadFile(name)
	require.NoError(t, err)
	return string(text)
}

func TestTheReferenceHasEachCommandAndFlag(t *testing.T) {
	t.Setenv("HOME", "~")
	t.Setenv("XDG_STATE_HOME", "")
	head, commands, found := strings.Cut(readFile(t, referencePage), generatedMark)
	require.True(t, found, "docs/cli.md has lost the line %s", generatedMark)
	want := describeCommands(rootCommand(io.Discard, io.Discard))
	if *update {
		require.NoError(t, os.WriteFile(referencePage, []byte(head+generatedMark+want), 0o644))
		return
	}
	assert.Equal(t, want, commands, "docs/cli.md is stale. Run `go test ./cmd/windvane/internal/cli -run Reference -update`")
}

func TestTheReferenceHasEachVariableAndExitCode(t *testing.T) {
	sources, _ := filepath.Glob("*.go")
	sources = slices.DeleteFunc(sources, func(name string) bool { return strings.HasSuffix(name, "_test.go") })
	var code string
	for _, name := range append(sources, "../terminal/terminal.go") {
		code += readFile(t, name)
	}
	head, _, _ := strings.Cut(readFile(t, referencePage), generatedMark)
	all := func(pattern, text string) (found []string) {
		for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
			found = append(found, match[1])
		}
		return slices.Compact(slices.Sorted(slices.Values(found)))
	}

	secrets := all(`(?:secret|token|privateKey)\("(\w+)"\)`, code)
	assert.Equal(t, secrets, all("(?m)^\\| `(WINDVANE_\\w+)` \\|", head))
	assert.Equal(t, secrets, all(`(WINDVANE_\w+)`, runCommand().Long))
	for _, name := range all(`env\("(\w+)"\)`, code) {
		assert.Contains(t, head, "`"+name+"`")
	}
	assert.Equal(t, append([]string{"0"}, all(`exitCode = (\d)`, code)...), all(`(?m)^\| (\d) \|`, head))
}

func describeCommands(root *cobra.Command) string {
	var index, sections strings.Builder
	index.WriteString("\n## Commands\n\n| Command | Does |\n| --- | --- |\n")
	for _, group := range append(root.Groups(), &cobra.Group{}) {
		for _, cmd := range root.Commands() {
			if cmd.GroupID != group.ID {
				continue
			}
			fmt.Fprintf(&index, "| [`%s`](#%[1]s) | %s |\n", cmd.Name(), cmd.Short)
			help := cmd.Long
			if help == "" {
				help = cmd.Short + "."
			}
			// Markdown takes four spaces for code.
			help = strings.ReplaceAll(help, "\n  ", "\n    ")
			fmt.Fprintf(&sections, "\n## %s\n\n`windvane %s`\n\n%s\n%s", cmd.Name(), cmd.Use, asCode(help), describeFlags(cmd.LocalNonPersistentFlags()))
		}
	}
	return index.String() + "\nEach also takes `--help`, and this:\n" + describeFlags(root.PersistentFlags()) + sections.String()
}

var flagOrVariable = regexp.MustCompile("`[^`]*`|--[a-z-]+|\\b[A-Z]+(_[A-Z]+)+\\b")

func asCode(text string) string {
	return flagOrVariable.ReplaceAllStringFunc(text, func(word string) string { return "`" + strings.Trim(word, "`") + "`" })
}

func describeFlags(flags *pflag.FlagSet) string {
	if !flags.HasFlags() {
		return ""
	}
	table := "\n| Flag | Variable | Default | Meaning |\n| --- | --- | --- | --- |\n"
	flags.VisitAll(func(flag *pflag.Flag) {
		value, usage := pflag.UnquoteUsage(flag)
		name := strings.TrimSpace("--" + flag.Name + " " + strings.ReplaceAll(value, "|", `\|`))
		if flag.Shorthand != "" {
			name = "-" + flag.Shorthand + ", " + name
		}
		usage, otherwise, _ := strings.Cut(usage, " (default ")
		otherwise = asCode(strings.TrimSuffix(otherwise, ")"))
		if written := strings.Trim(flag.DefValue, "[]"); !slices.Contains([]string{"", "0", "false"}, written) {
			otherwise = "`" + written + "`"
		}
		table += fmt.Sprintf("| `%s` | `%s` | %s | %s |\n", name, variableOf(flag), otherwise, asCode(strings.ToUpper(usage[:1])+usage[1:]))
	})
	return table
}
