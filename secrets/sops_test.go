package secrets_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gopkg.in/yaml.v3"

	"github.com/windvane-dev/windvane/secrets"
)

func encrypted(t testing.TB, ring *secrets.Keyring, plain string) string {
	file, err := secrets.Encrypt("db.yaml", []byte(plain), ring.Recipients())
	require.NoError(t, err)
	return string(file)
}

func TestAValueOfTheTypeBytesIsRead(t *testing.T) {
	ring := newKeyring(t)
	text := strings.Replace(encrypted(t, ring, "password: the-password\n"), "type:str", "type:bytes", 1)

	file, err := ring.Decrypt("db.yaml", []byte(text))

	require.NoError(t, err)
	assert.Equal(t, "password: the-password\n", string(file.Plain))
}

func TestWhatWouldOverwhelmSOPSIsRefused(t *testing.T) {
	ring := newKeyring(t)
	good := encrypted(t, ring, "password: the-password\n")
	doubling := "a0: &a0 [x, x]\n"
	for i := range 40 {
		doubling += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	asJSON := func(value string) string { return `{"a": ` + value + `, "b": "ENC[AES256_GCM,data:", "sops": {}}` }
	for text, want := range map[string]string{
		good + "---\na: &a [*a]\n":           "has an alias",
		good + "---\n" + doubling:            "has an alias",
		"a: " + nested(9000) + "\n" + good:   "nested more than 100 deep",
		asJSON(nested(9000)):                 "nested more than 100 deep",
		asJSON(nested(1 << 20)):              "nested more than 100 deep",
		asJSON(`"` + nested(9000) + `\\" }`): "SOPS cannot parse",
	} {
		_, err := ring.Decrypt("db.yaml", []byte(text))
		assert.ErrorContains(t, err, want)
		_, err = secrets.Outline("db.yaml", []byte(text))
		assert.ErrorContains(t, err, want)
	}
}

func TestAnOutlineHasTheShapeOfTheFile(t *testing.T) {
	file, err := secrets.Outline("db.yaml", []byte(encrypted(t, newKeyring(t), "hosts:\n  - a\n  # spare\n  - b\nempty: ''\n")))
	require.NoError(t, err)

	var outline struct {
		Hosts []string
		Empty string
	}
	require.NoError(t, yaml.Unmarshal(file.YAML, &outline))
	assert.Equal(t, []string{secrets.Undecrypted, secrets.Undecrypted}, outline.Hosts)
	assert.Empty(t, outline.Empty)
}

func TestAPasswordInACommentIsASecret(t *testing.T) {
	ring := newKeyring(t)

	file, err := ring.Decrypt("db.yaml", []byte(encrypted(t, ring, "# name\n# it was the-old-password\npassword: the-password\n")))

	require.NoError(t, err)
	assert.Equal(t, []string{"it was the-old-password", "the-password"}, file.Values)
}

// The keyring is closed, so that no mutation can reach a key service.
func FuzzADamagedFileIsRefusedWithoutItsValues(f *testing.F) {
	ring := newKeyring(f)
	ring = ring.Only(ring.Recipients()[0])
	good := encrypted(f, ring, "# a comment\nlist: [1, 2.5, true, 2020-01-01]\npassword: the-password\n")
	for _, seed := range []string{
		good, good[:len(good)/2], good + "---\n" + good, "\xef\xbb\xbf" + strings.ReplaceAll(good, "\n", "\r\n"),
		strings.ReplaceAll(good, "type:str", "type:int"), strings.ReplaceAll(good, "type:str", "type:comment"), strings.ReplaceAll(good, "type:str]", "type:bytes] "),
		`{"data": "ENC[AES256_GCM,data:", "sops": {"age": [null]}}`, "A=ENC[AES256_GCM,data:\nsops_mac=\nsops_age__list_9__map_enc=", "a=ENC[AES256_GCM,data:\n[sops]\nmac=",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		_, decryptErr := ring.Decrypt("db", data)
		_, outlineErr := secrets.Outline("db", data)
		for _, err := range []error{decryptErr, outlineErr} {
			if err != nil {
				require.ErrorAs(t, err, new(*secrets.Error))
				require.NotContains(t, err.Error(), "the-password")
			}
		}
	})
}
