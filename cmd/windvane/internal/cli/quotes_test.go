package cli

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// sourceText is all of the product's code and scripts.
func sourceText(t *testing.T) string {
	var all strings.Builder
	require.NoError(t, fs.WalkDir(os.DirFS(sourceRoot), ".", func(name string, entry fs.DirEntry, err error) error {
		if name == "test" || name != "." && strings.HasPrefix(name, ".") && entry.IsDir() {
			return fs.SkipDir
		}
		if kind := path.Ext(name); kind == ".sh" || kind == ".go" && !strings.HasSuffix(name, "_test.go") {
			all.WriteString(readFile(t, filepath.Join(sourceRoot, name)))
		}
		return err
	}))
	return all.String()
}

func TestEachMessageThatTroubleshootingQuotesIsTheProducts(t *testing.T) {
	source := sourceText(t)
	quotes := regexp.MustCompile("(?m)^\\| `([^`]+)` \\|").FindAllStringSubmatch(readFile(t, filepath.Join(sourceRoot, "docs/troubleshooting.md")), -1)
	require.NotEmpty(t, quotes)
	for _, quote := range quotes {
		assert.True(t, regexp.MustCompile(strings.ReplaceAll(regexp.QuoteMeta(quote[1]), "…", ".+")).MatchString(source), "nothing says %q", quote[1])
	}
}

func TestEachLimitOnARepoIsInTheManual(t *testing.T) {
	page := readFile(t, filepath.Join(sourceRoot, "docs/limits.md"))
	limits := regexp.MustCompile(`&Limit\{[^"]+"([^"]+)"`).FindAllStringSubmatch(readFile(t, filepath.Join(sourceRoot, "render/internal/limit/limit.go")), -1)
	require.NotEmpty(t, limits)
	for _, limit := range limits {
		assert.True(t, strings.Contains(page, limit[1]), "docs/limits.md lacks %q", limit[1])
	}
}
