package importer

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/windvane-dev/windvane/render/internal/limit"
	"github.com/windvane-dev/windvane/render/spec"
)

// What is written must read back as the same values.
func FuzzYAML(f *testing.F) {
	for _, seed := range []string{
		"a: &a {b: 1.10, c: on}\nd: {<<: *a, e: ~}\n", "# head\n- |\n  text\n- >\n  folded\n\n   more\n---\n---\nx: '${{ y }}' # line\n",
		"\ufeff{\"a\":\t\"\\/\\ud83d\\ude00\"}", "&a [*a]", "? [a]\n: b\n", "a: !!binary aGk=\n", "{a: [\"${B}\", ''], \"\": \" x\\n\"}",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, input string) {
		documents, err := parse("a.yaml", []byte(input))
		if err != nil {
			require.True(t, strings.HasPrefix(err.Error(), "a.yaml"), err)
			return
		}
		written := encode(documents...)
		again, err := parse("a.yaml", written)
		require.NoError(t, err, "%s", written)
		// A null is always written in one way.
		listOf(slices.Concat(documents, again)...).each(func(v *value) {
			if v.tag == tagNull {
				v.text = ""
			}
		})
		require.True(t, slices.EqualFunc(documents, again, equal), "%s", written)
	})
}

// Hiding a secret loses nothing of the text around it.
func FuzzHideInText(f *testing.F) {
	for _, seed := range []string{"postgres://me:hunter2@db/x", "\ufeffpassword = hunter2\r\nuser: me\r\n", "- \"apiKey\": 'k',\ntoken: ${T}\n", "token: a://b:c@d"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, input string) {
		j := newJob(Input{})
		if hidden := j.hideInText(input, "file", spec.Position{}); !tokenWord.MatchString(input) {
			require.Equal(t, input, j.reveal(hidden))
		}
	})
}

// A secret variable reaches no text, whatever is done to it.
func FuzzVariables(f *testing.F) {
	for _, seed := range []string{"${A}-$${A}", "${NONE:=${KEY}}", "${KEY^^} ${KEY:1:3} ${KEY//u/x} ${A/a/b}", "${A:99999999999999999999}", "${KEY#h} ${", "${A:1:1}"} {
		f.Add(seed, "été")
	}
	f.Fuzz(func(t *testing.T, template, plain string) {
		s := &variables{flux: newFlux(Input{})}
		s.values = map[string]string{"A": plain, "KEY": s.word(token{file: "file", key: "KEY", value: text("\U0001F511 unguessable")})}
		if expanded := s.expand(template, spec.Position{}, literally); !strings.Contains(template+plain, "\x94") {
			require.NotContains(t, expanded, "\U0001F511")
		}
	})
}

// A targetPath and a value as for helm --set give values that can be written.
func FuzzTargetPath(f *testing.F) {
	f.Add(`a.b\.c[1].d`, `{x,y}`)
	f.Add(`[0]..`, `"1.10"`)
	f.Add(`a[9999]`, `a\,b`)
	f.Fuzz(func(t *testing.T, target, set string) {
		if !utf8.ValidString(target + "." + set) {
			return
		}
		values := setAt(newMap(), targetStep.FindAllString(target, -1), asSet(set, false))
		if _, err := parse("values.yaml", encode(values)); !limit.Is(err) {
			require.NoError(t, err)
		}
	})
}

func fuzzImport(f *testing.F, translate translator, root string, names ...string) {
	clean := sample(f, root)
	for i, name := range names {
		f.Add(uint(i), clean[name])
	}
	f.Fuzz(func(t *testing.T, which uint, content string) {
		input := maps.Clone(clean)
		input[names[which%uint(len(names))]] = content
		if repo, err := input.importWith(translate); err == nil && !tokenWord.MatchString(content) {
			requireReadable(t, repo)
		}
	})
}

func FuzzClaudie(f *testing.F) { fuzzImport(f, Claudie, "claudie.yaml", "claudie.yaml") }

func FuzzRadiant(f *testing.F) {
	fuzzImport(f, Radiant, "radiant", "cluster.json", "main.tf", "terraform.tfvars")
}

func FuzzFlux(f *testing.F) { fuzzImport(f, Flux, "releases.yaml", "releases.yaml") }
