package markdown_test

import (
	"bytes"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/renderer/html"

	"github.com/windvane-dev/windvane/reconcile/internal/markdown"
)

func TestTextCannotEndItsQuoting(t *testing.T) {
	assert.Equal(t, "`` `@all` # heading ``", markdown.Code("`@all`\n\n# heading"))
	assert.Equal(t, "`````diff\n````\n@all\n`````\n", markdown.Block("diff", "````\n@all\n"))
}

func TestAMillionBackticksAreQuotedInOnePass(t *testing.T) {
	run := strings.Repeat("`", 1<<20)
	assert.True(t, markdown.Block("", run) == run+"`\n"+run+"\n"+run+"`\n")
}

func FuzzAllThatIsQuotedIsRenderedAsCode(f *testing.F) {
	for _, text := range []string{"`", "\n```\n@all", "a`\u00a0`b", `\\|`, "</code></details>", "\r/merge", "\n<!-- windvane plan 0 -->", "\x00\xff"} {
		f.Add(text)
	}
	code, renderer := regexp.MustCompile(`<code[^>]*>[^<]*</code>`), goldmark.New(goldmark.WithExtensions(extension.GFM), goldmark.WithRendererOptions(html.WithUnsafe()))
	outsideCode := func(t require.TestingT, text string) string {
		page := "- a " + markdown.Code(text) + "\n\n| a |\n| - |\n| " + markdown.Cell(markdown.Code(text)) + " |\n\n" +
			markdown.Block("", text) + "\n<details><summary>" + markdown.CodeInHTML(text) + "</summary></details>\n"
		require.NotRegexp(t, `(?m)^/|\r`, page, "GitLab would take it for a command")
		var rendered bytes.Buffer
		require.NoError(t, renderer.Convert([]byte(page), &rendered))
		return code.ReplaceAllString(rendered.String(), "")
	}
	plain := outsideCode(f, "x")
	f.Fuzz(func(t *testing.T, text string) {
		if strings.TrimSpace(text) != "" {
			require.Equal(t, plain, outsideCode(t, text))
		}
	})
}
