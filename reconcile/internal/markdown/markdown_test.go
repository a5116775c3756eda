package markdown_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/windvane-dev/windvane/reconcile/internal/markdown"
)

func TestTextCannotEndItsQuoting(t *testing.T) {
	assert.Equal(t, "`` `@all` # heading ``", markdown.Code("`@all`\n\n# heading"))
	assert.Equal(t, "`````diff\n````\n@all\n`````\n", markdown.Block("diff", "````\n@all\n"))
}
