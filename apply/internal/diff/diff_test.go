package diff_test

import (
	"encoding/json"
	"strings"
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

// A secret is put beside, inside and in place of whatever two values have.
func FuzzNoDiffShowsASecret(f *testing.F) {
	f.Add(`{"a": [1, "x"]}`, `{"a": {"b": null}}`)
	f.Add(`{"a": "line\n@@ -1 +1 @@\nline"}`, `[[], {}, 1e400, "\u0000"]`)
	f.Add(`{"?": "?"}`, `{"x ?": ["y ? z"], "": true}`)
	f.Fuzz(func(t *testing.T, before, after string) {
		const known, marked = "known-to-the-mask", "secret-by-its-place"
		if strings.Contains(before+after, marked) {
			return
		}
		decode := func(text string) (value any) {
			decoder := json.NewDecoder(strings.NewReader(strings.ReplaceAll(text, "?", known)))
			decoder.UseNumber()
			_ = decoder.Decode(&value) // what is no JSON is an absent value
			return value
		}
		old := map[string]any{"value": decode(before), "place": diff.Secret{Value: marked}}
		next := map[string]any{"value": decode(after), "place": decode(after)}
		mask := secrets.NewMask([]string{known})

		for _, shown := range []string{diff.Text(old, next, mask), diff.Text(next, old, mask), diff.Masked(old, mask), diff.Fields(old, next, mask), diff.Paths(old, next)} {
			assert.NotContains(t, shown, known)
			assert.NotContains(t, shown, marked)
		}
		assert.Empty(t, diff.Text(next, next, mask))
	})
}
