package store

import (
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/windvane-dev/windvane/secrets"
)

// testBackend is the contract of a backend. Each call of open gives the same data.
func testBackend(t *testing.T, open func() (backend, error)) {
	b, err := open()
	require.NoError(t, err)
	missing, err := b.get("a/1")
	require.NoError(t, err)
	assert.Nil(t, missing)
	large := make([]byte, 3<<20)
	for key, value := range map[string][]byte{"a/2": large, "a/1": []byte("old"), "a/3": []byte("gone"), "ab": []byte("other")} {
		require.NoError(t, b.put(key, value))
	}
	require.NoError(t, b.put("a/1", []byte("new")))
	require.NoError(t, b.delete("a/3"))
	require.NoError(t, b.delete("never there"))
	require.NoError(t, b.close())

	b, err = open()
	require.NoError(t, err)
	defer func() { assert.NoError(t, b.close()) }()
	keys, err := b.list("a/")
	require.NoError(t, err)
	assert.Equal(t, []string{"a/1", "a/2"}, keys)
	for key, want := range map[string][]byte{"a/1": []byte("new"), "a/2": large} {
		value, err := b.get(key)
		require.NoError(t, err)
		assert.Equal(t, want, value)
	}
}

func TestBolt(t *testing.T) {
	file := filepath.Join(t.TempDir(), storeFile)
	testBackend(t, func() (backend, error) { return openBolt(file, true) })
}

func openIn(dir string) (*Store, error) {
	return Open(dir, &secrets.Keyring{}, slog.New(slog.DiscardHandler))
}

func TestARecordIsSealedToItsKey(t *testing.T) {
	dir := t.TempDir()
	s, err := openIn(dir)
	require.NoError(t, err)
	defer s.Close()
	require.NoError(t, Put(s, "a", "the-plain-text"))
	sealed, err := s.backend.get("a")
	require.NoError(t, err)
	require.NoError(t, s.backend.put("b", sealed))

	text, err := Get[string](s, "a")
	require.NoError(t, err)
	assert.Equal(t, "the-plain-text", text)
	assert.NotContains(t, string(sealed), text)
	_, err = Get[string](s, "b")
	assert.ErrorContains(t, err, "Restore the state dir from a backup")
}

func TestANewerFormatIsRefused(t *testing.T) {
	dir := t.TempDir()
	s, err := openIn(dir)
	require.NoError(t, err)
	require.NoError(t, s.backend.put(headerKey, []byte(`{"format": 99}`)))
	require.NoError(t, s.Close())

	_, err = openIn(dir)
	assert.ErrorContains(t, err, "it has format 99")
}

func TestStateWithoutItsStoreIsRefused(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.MkdirAll(filepath.Join(dir, "stacks", "one"), 0o700))

	_, err := openIn(dir)
	assert.ErrorContains(t, err, "is missing or empty")
	assert.False(t, Exists(dir))
}
