package render

import (
	"path"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/windvane-dev/windvane/render/internal/limit"
	"github.com/windvane-dev/windvane/render/spec"
)

func TestRemoteEntriesAreReadInKustomizesForms(t *testing.T) {
	for entry, want := range map[string][3]string{
		"https://example.com/a/b//c/d?ref=v1":             {"https://example.com/a/b", "v1", "c/d"},
		"https://example.com/a/b/c/d?version=v1":          {"https://example.com/a/b", "v1", "c/d"},
		"https://example.com/group/sub/b.git/c?timeout=9": {"https://example.com/group/sub/b.git", "", "c"},
		"git::https://example.com/a/b.git":                {"https://example.com/a/b.git", "", "."},
		"github.com/a/b/c?ref=release/1":                  {"https://github.com/a/b", "release/1", "c"},
		"git@example.com:a/b/c?ref=v1":                    {"git@example.com:a/b", "v1", "c"},
		"ssh://git@example.com:2222/a/b.git//c":           {"ssh://git@example.com:2222/a/b.git", "", "c"},
		"https://example.com/org/project/_git/b/c":        {"https://example.com/org/project/_git/b", "", "c"},
		"https://example.com/a/b//c.yaml?ref=v1":          {"https://example.com/a/b", "v1", "c.yaml"},
	} {
		source, name := parseRemote(entry)
		assert.Equal(t, spec.Source{Kind: spec.SourceGit, URL: want[0], Ref: want[1]}, source, entry)
		assert.Equal(t, want[2], name, entry)
	}
	const file = "https://example.com/a/b/releases/download/v1/install.yaml?raw=1"
	source, _ := parseRemote(file)
	assert.Equal(t, spec.Source{Kind: spec.SourceFile, URL: file}, source)
}

func FuzzARemoteEntryNamesOneSourceAndAPlaceInIt(f *testing.F) {
	for _, seed := range []string{"https://example.com/a/b//c?ref=v1", "git@example.com:a/b.git/c", "GitHub.com", "git::github.com:a/b", "https://example.com/a.yaml?b=/..", "http://.json"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, entry string) {
		source, name := parseRemote(entry)
		assert.Equal(t, path.Clean(name), name)
		assert.False(t, path.IsAbs(name))
		if source.Kind == spec.SourceFile {
			_, err := foreignFiles(source, spec.Fetched{}).read(name)
			assert.True(t, err == nil || len(name) > int(limit.Name.Max), err)
		} else {
			assert.NotContains(t, source.URL, "?")
		}
	})
}
