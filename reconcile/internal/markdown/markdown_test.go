package markdown_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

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
