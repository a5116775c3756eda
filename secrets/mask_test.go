package secrets_test

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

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

func TestAMaskHidesAValueAsProgramsQuoteIt(t *testing.T) {
	for _, c := range []struct{ what, secret, text, want string }{
		{"by a shell", "it's mine", `'it'\''s mine'`, "'***'"},
		{"by YAML", "it's mine", `'it''s mine'`, "'***'"},
		{"by a schema's validator", "it's \"a\"\nb", `'it\'s "a"\nb'`, "'***'"},
		{"in ASCII", "café", `"caf\u00e9"`, `"***"`},
		{"in HTML", "<b>&co", "<p>&lt;b&gt;&amp;co</p>", "<p>***</p>"},
		{"in a URL's path", "a b/c", "/a%20b%2Fc/", "/***/"},
		{"as a URL's password", "a b:c$", "//me:a%20b%3Ac$@", "//me:***@"},
		{"in JSON with no HTML escapes", "<a\x01>", `"<a\u0001>"`, `"***"`},
		{"in JSON that is quoted", `a"b\c`, `"\"a\\\"b\\\\c\""`, `"\"***\""`},
		{"in hex", "pass", "0x70617373", "0x***"},
		{"after a user, in base64", "the-password", "Basic dXNlcjp0aGUtcGFzc3dvcmQ=", "Basic dXNlcjp***Q="},
		{"out of base64", "dGhlLXBhc3N3b3Jk", "as the-password", "as ***"},
		{"without a dotenv's quotes", `"the-password"`, "as the-password", "as ***"},
		{"wrapped", "correct horse battery", "is correct horse\n    battery.", "is ***."},
		{"indented", "user\npass\n", "key: |\r\n  user\r\n  pass\r\n", "key: |\r\n  ***\r\n"},
		{"one line, escaped", "a\nthe \"second\" line of it", `"the \"second\" line of it"`, `"***"`},
		{"cut short by the YAML parser", "the-password", "!!str `the-pas...` into int", "!!str `***` into int"},
		{"but not a dotenv's names", "AWS_SECRET_ACCESS_KEY=f3Ab9xQ2mZ7kL1pW\nA=b", "set AWS_SECRET_ACCESS_KEY, not f3Ab9xQ2mZ7kL1pW", "set AWS_SECRET_ACCESS_KEY, not ***"},
		{"the password of a URL", "postgres://shop:the%20password@db/shop", "shop with the password", "shop with ***"},
		{"a token of a file", "kind: Config\ntoken: f3Ab9xQ2mZ7kL1pW\nname: production-eu-west-1", "f3Ab9xQ2mZ7kL1pW for production-eu-west-1", "*** for production-eu-west-1"},
	} {
		assert.Equal(t, c.want, secrets.NewMask([]string{c.secret}).Text(c.text), c.what)
	}
}

func TestSecretsThatOverlapAreBothHidden(t *testing.T) {
	assert.Equal(t, "as ***.", secrets.NewMask([]string{"user", "remember-me"}).Text("as useremember-me."))
}

func FuzzNoTextShowsASecret(f *testing.F) {
	f.Add("the-password", "other", "before ", " after")
	f.Add("abcdabcd", "xxab", "xx", "abcd")
	f.Add("a \"b\"\n\tc", "a \"b", "\n\n", "\t")
	f.Add("\xff\x00\xfe<é>", "", "\xc3", "\xa9")
	unquoted := strings.NewReplacer(`"`, " ", `'`, " ", `\`, " ")
	f.Fuzz(func(t *testing.T, secret, other, before, after string) {
		mask := secrets.NewMask([]string{secret}, []string{other})
		require.Equal(t, before, secrets.NewMask().Text(before))
		if secret != "" {
			require.Equal(t, secrets.Masked, mask.Value(secret))
		}
		if len(strings.Join(strings.Fields(unquoted.Replace(secret)), "")) < 4 || strings.Contains(secret, "*") {
			return
		}
		for _, form := range []string{secret, strconv.Quote(secret), url.QueryEscape(secret), base64.StdEncoding.EncodeToString([]byte(secret))} {
			require.NotContains(t, mask.Text(before+form+after), form)
		}
	})
}

func TestAMaskedErrorKeepsItsKindAndNotItsCause(t *testing.T) {
	err := secrets.NewMask([]string{"the-secret"}).Error(fmt.Errorf("the-secret: %w", fs.ErrNotExist))

	assert.EqualError(t, err, "***: file does not exist")
	assert.ErrorIs(t, err, fs.ErrNotExist)
	assert.NoError(t, errors.Unwrap(err))
}
