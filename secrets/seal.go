package secrets

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"io"
	"slices"
	"strings"

	"filippo.io/age"
)

// DataKey is the one random key behind everything that an installation seals
// or digests.
type DataKey struct {
	secret []byte
	aead   cipher.AEAD
}

// NewDataKey makes a random key.
func NewDataKey() (*DataKey, error) {
	secret := make([]byte, 32)
	if _, err := rand.Read(secret); err != nil {
		return nil, err
	}
	return dataKey(secret)
}

func dataKey(secret []byte) (*DataKey, error) {
	key := &DataKey{secret: secret}
	block, err := aes.NewCipher(key.sum("seal"))
	if err != nil {
		return nil, err
	}
	key.aead, err = cipher.NewGCMWithRandomNonce(block)
	return key, err
}

// Wrap encrypts the key to each age key of the ring.
func (d *DataKey) Wrap(ring *Keyring) ([]byte, error) {
	recipients, err := age.ParseRecipients(strings.NewReader(strings.Join(ring.Recipients(), "\n")))
	if err != nil {
		return nil, err
	}
	var wrapped bytes.Buffer
	writer, err := age.Encrypt(&wrapped, recipients...)
	if err != nil {
		return nil, err
	}
	if _, err := writer.Write(d.secret); err != nil {
		return nil, err
	}
	err = writer.Close()
	return wrapped.Bytes(), err
}

// UnwrapDataKey undoes [DataKey.Wrap] with a key from any of the rings.
func UnwrapDataKey(wrapped []byte, rings ...*Keyring) (*DataKey, error) {
	var identities []age.Identity
	for _, ring := range rings {
		identities = slices.Concat(identities, ring.identities)
	}
	reader, err := age.Decrypt(bytes.NewReader(wrapped), identities...)
	if err != nil {
		return nil, err
	}
	secret, err := io.ReadAll(reader)
	if err != nil {
		return nil, err
	}
	return dataKey(secret)
}

// Seal encrypts plain and binds it to a label, such as the place it is kept in.
func (d *DataKey) Seal(label string, plain []byte) []byte {
	return d.aead.Seal(nil, nil, plain, []byte(label))
}

// Open undoes [DataKey.Seal].
func (d *DataKey) Open(label string, sealed []byte) ([]byte, error) {
	plain, err := d.aead.Open(nil, nil, sealed, []byte(label))
	if err != nil {
		return nil, errors.New("it is damaged, or was sealed with another key")
	}
	return plain, nil
}

// Digest is a keyed digest of the parts, in hex. Those who lack the key cannot
// test guesses at the parts against it. Each purpose has digests of its own.
func (d *DataKey) Digest(purpose string, parts ...string) string {
	return hex.EncodeToString(d.sum(append([]string{"digest", purpose}, parts...)...))
}

func (d *DataKey) sum(parts ...string) []byte {
	mac := hmac.New(sha256.New, d.secret)
	for _, part := range parts {
		mac.Write(binary.AppendUvarint(nil, uint64(len(part))))
		mac.Write([]byte(part))
	}
	return mac.Sum(nil)
}
