package secrets_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"filippo.io/age"
	"filippo.io/age/plugin"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/windvane-dev/windvane/secrets"
)

func newAgeKey(t testing.TB) string {
	key, err := secrets.NewAgeKey()
	require.NoError(t, err)
	return key
}

func parseKeyring(t testing.TB, text string) *secrets.Keyring {
	ring, err := secrets.ParseKeyring(text)
	require.NoError(t, err)
	return ring
}

func newKeyring(t testing.TB) *secrets.Keyring { return parseKeyring(t, newAgeKey(t)) }

func TestKeysThatOnlySOPSCanUseAreLeftToIt(t *testing.T) {
	key, file := newAgeKey(t), filepath.Join(t.TempDir(), "keys.txt")
	t.Setenv("SOPS_AGE_KEY", "")
	t.Setenv("SOPS_AGE_KEY_FILE", file)
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	for text, want := range map[string][]string{
		plugin.EncodeIdentity("token", []byte("slot 1")) + "\n" + key:                  parseKeyring(t, key).Recipients(),
		"-----BEGIN AGE ENCRYPTED FILE-----\nYWdl\n-----END AGE ENCRYPTED FILE-----\n": nil,
		"age-encryption.org/v1\n-> scrypt":                                             nil,
	} {
		require.NoError(t, os.WriteFile(file, []byte(text), 0o600))
		ring, err := secrets.LoadKeyring()
		require.NoError(t, err)
		assert.Equal(t, want, ring.Recipients())
	}
}

func TestAKeyRotatesToAPostQuantumOne(t *testing.T) {
	former := newAgeKey(t)
	next, err := age.GenerateHybridIdentity()
	require.NoError(t, err)

	sealed, err := parseKeyring(t, former+next.String()).Seal([]byte("the store's key"))

	require.NoError(t, err)
	for _, key := range []string{former, next.String()} {
		plain, err := parseKeyring(t, key).Open(sealed)
		require.NoError(t, err)
		assert.Equal(t, "the store's key", string(plain))
	}
}

func FuzzAKeyFileIsReadOrRefusedWithoutBeingQuoted(f *testing.F) {
	key := newAgeKey(f)
	for _, seed := range []string{"", "# nothing", key, key + key, key[:len(key)-5], strings.ToLower(key), strings.ReplaceAll(key, "\n", " \r\n"), "AGE-SECRET-KEY-PQ-1"} {
		f.Add(seed)
	}
	_, refusal := secrets.ParseKeyring("no key")
	f.Fuzz(func(t *testing.T, text string) {
		ring, err := secrets.ParseKeyring(text)
		if err != nil {
			require.EqualError(t, err, refusal.Error())
		} else if len(ring.Recipients()) > 0 {
			sealed, err := ring.Seal([]byte(text))
			require.NoError(t, err)
			plain, err := ring.Open(sealed)
			require.NoError(t, err)
			require.Equal(t, text, string(plain))
		}
	})
}
