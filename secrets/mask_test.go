package secrets_test

import (
	"errors"
	"fmt"
	"io/fs"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/windvane-dev/windvane/secrets"
)

func TestAMaskHidesAValueInItsUsualEncodings(t *testing.T) {
	mask := secrets.NewMask([]string{`p@ss "w<rd`, "token\n", "key: {\n  a-long-line-of-a-file\n}", "42"})
	for text, want := range map[string]string{
		`is p@ss "w<rd.`: "is ***.", `"p@ss \"w<rd"`: `"***"`, `"p@ss \"w\u003crd"`: `"***"`, "?p=p%40ss+%22w%3Crd": "?p=***", "cEBzcyAidzxyZA==": "***",
		"Bearer token": "Bearer ***", "near a-long-line-of-a-file": "near ***", "line 42": "line 42",
	} {
		assert.Equal(t, want, mask.Text(text))
	}
	assert.Equal(t, "***", mask.Value("42"))
}

func TestAMaskedErrorKeepsItsKindAndNotItsCause(t *testing.T) {
	err := secrets.NewMask([]string{"the-secret"}).Error(fmt.Errorf("the-secret: %w", fs.ErrNotExist))

	assert.EqualError(t, err, "***: file does not exist")
	assert.ErrorIs(t, err, fs.ErrNotExist)
	assert.NoError(t, errors.Unwrap(err))
}
