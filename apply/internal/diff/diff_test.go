package diff_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/windvane-dev/windvane/apply/internal/diff"
	"github.com/windvane-dev/windvane/secrets"
)

func TestTheValueThatASecretReplacesIsHiddenToo(t *testing.T) {
	before := map[string]any{"args": []any{"--password=unknown-to-the-mask"}, "marked": diff.Secret{Value: "same"}, "size": 1}
	after := map[string]any{"args": []any{"--password=the-new-one"}, "marked": diff.Secret{Value: "same"}, "size": 2}

	assert.Equal(t, ` args:
-  - '*** (before)'
+  - '*** (after)'
 marked: '***'
-size: 1
+size: 2
`, diff.Text(before, after, secrets.NewMask([]string{"the-new-one"})))
}

func TestPathsShowsNoValueAndNoDeepKey(t *testing.T) {
	before := map[string]any{"same": 1, "tags": map[string]any{"made-from-a-secret": 1}}
	after := map[string]any{"same": 1, "tags": map[string]any{}, "new": "value"}

	assert.Equal(t, "+new: ***\n-tags: ***\n+tags: ***\n", diff.Paths(before, after))
}
