package secrets_test

import (
	"bytes"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/windvane-dev/windvane/secrets"
)

func newDataKey(t testing.TB) *secrets.DataKey {
	key, err := secrets.NewDataKey()
	require.NoError(t, err)
	return key
}

func sealStream(t testing.TB, key *secrets.DataKey, label string, plain []byte) []byte {
	var sealed bytes.Buffer
	writer, err := key.Writer(label, &sealed)
	require.NoError(t, err)
	_, err = writer.Write(plain)
	require.NoError(t, err)
	require.NoError(t, writer.Close())
	return sealed.Bytes()
}

func openStream(key *secrets.DataKey, label string, sealed []byte) ([]byte, error) {
	reader, err := key.Reader(label, bytes.NewReader(sealed))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(reader)
}

func TestAStreamCannotAskForGigabytesOfKeyStretching(t *testing.T) {
	key := newDataKey(t)
	sealed := bytes.Replace(sealStream(t, key, "snapshot", nil), []byte(" 1\n"), []byte(" 16\n"), 1)

	_, err := openStream(key, "snapshot", sealed)

	assert.ErrorContains(t, err, "work factor too large")
}

func TestOnlyADataKeyUnwrapsAsOne(t *testing.T) {
	ring := newKeyring(t)
	wrapped, err := ring.Seal(nil)
	require.NoError(t, err)

	_, err = secrets.UnwrapDataKey(wrapped, ring)

	assert.Error(t, err)
}

func TestADigestTellsItsPartsAndItsKeyApart(t *testing.T) {
	key := newDataKey(t)
	digests := map[string]bool{
		key.Digest("hold", "ab", "c"): true, key.Digest("hold", "a", "bc"): true, key.Digest("hold", "ab", "c", ""): true,
		key.Digest("holdab", "c"): true, newDataKey(t).Digest("hold", "ab", "c"): true,
	}
	assert.Len(t, digests, 5)
}

func FuzzWhatIsSealedOpensOnlyWholeAndUnderItsLabel(f *testing.F) {
	f.Add("app/shop", []byte("a record"), uint(0), byte(1))
	f.Add("", []byte{}, uint(27), byte(0x80))
	f.Add("snapshot", bytes.Repeat([]byte("etcd"), 20_000), uint(65_700), byte(0xff))
	key, other := newDataKey(f), newDataKey(f)
	f.Fuzz(func(t *testing.T, label string, plain []byte, at uint, flip byte) {
		check := func(open func(*secrets.DataKey, string, []byte) ([]byte, error), sealed []byte) {
			opened, err := open(key, label, sealed)
			require.NoError(t, err)
			require.Equal(t, string(plain), string(opened))

			at, damaged := at%uint(len(sealed)), bytes.Clone(sealed)
			damaged[at] ^= max(flip, 1)
			for _, blob := range [][]byte{damaged, sealed[:at], append(bytes.Clone(sealed), flip), plain} {
				_, err = open(key, label, blob)
				require.Error(t, err)
			}
			_, err = open(key, label+"/other", sealed)
			require.Error(t, err)
			_, err = open(other, label, sealed)
			require.Error(t, err)
		}
		check((*secrets.DataKey).Open, key.Seal(label, plain))
		check(openStream, sealStream(t, key, label, plain))
	})
}
