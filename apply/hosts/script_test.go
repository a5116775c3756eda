package hosts

import (
	"io/fs"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func bash(input string, arguments ...string) (string, error) {
	command := exec.Command("bash", arguments...)
	command.Stdin, command.Env = strings.NewReader(input), []string{}
	output, err := command.CombinedOutput()
	return string(output), err
}

func FuzzAValueReachesAScriptAsItIs(f *testing.F) {
	for _, seed := range []string{"", "two words", "it's", `'\''`, `"$(echo ran)" $HOME \`, "`echo ran`", "one\n)\ntwo\n", "[3]=x", "* ~ {a,b} # !!", "\x01\x7f\xff\r", "é"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		// No string of bash's can have one.
		value = strings.ReplaceAll(value, "\x00", "")
		output, err := bash("{\n" + variables{"given": {value, "next"}}.source() + `printf '%s|' "${given[@]}"` + "\n}\n")
		require.NoError(t, err, output)
		require.Equal(t, value+"|next|", output)
	})
}

// With -n, bash runs nothing.
func TestEveryScriptIsOneCommand(t *testing.T) {
	names, err := fs.Glob(embedded, "scripts/*.sh")
	require.NoError(t, err)
	uses := []string{"etcdutl"}
	for _, name := range partOrder {
		uses = append(uses, "parts/"+name)
	}
	for _, name := range names {
		source := script{frame: frameChange, name: strings.TrimSuffix(strings.TrimPrefix(name, "scripts/"), ".sh"), uses: uses}.source()
		output, err := bash(source, "-n")
		assert.NoError(t, err, "%s: %s", name, output)
		_, err = bash(strings.TrimSuffix(source, "}\n"), "-n")
		assert.Error(t, err, "%s would run before all of it has arrived", name)
	}
}
