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

const dataKeySize = 32

// NewDataKey makes a random key.
func NewDataKey() (*DataKey, error) {
	secret := make([]byte, dataKeySize)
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

// Seal makes an age file that each key of the ring opens.
func (k *Keyring) Seal(plain []byte) ([]byte, error) {
	recipients, err := age.ParseRecipients(strings.NewReader(strings.Join(k.Recipients(), "\n")))
	if err != nil {
		return nil, err
	}
	// age will not mix post-quantum keys with others, but a rotation from one kind to
	// the other needs both at once. It goes by a method that this hides.
	for i, recipient := range recipients {
		recipients[i] = struct{ age.Recipient }{recipient}
	}
	var file bytes.Buffer
	writer, err := age.Encrypt(&file, recipients...)
	if err != nil {
		return nil, err
	}
	if _, err := writer.Write(plain); err != nil {
		return nil, err
	}
	err = writer.Close()
	return file.Bytes(), err
}

// Open undoes [Keyring.Seal].
func (k *Keyring) Open(file []byte) ([]byte, error) {
	reader, err := age.Decrypt(bytes.NewReader(file), k.identities...)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(reader)
}

// Wrap encrypts the key to each age key of the ring.
func (d *DataKey) Wrap(ring *Keyring) ([]byte, error) { return ring.Seal(d.secret) }

// UnwrapDataKey undoes [DataKey.Wrap] with a key from any of the rings.
func UnwrapDataKey(wrapped []byte, rings ...*Keyring) (*DataKey, error) {
	all := &Keyring{}
	for _, ring := range rings {
		all.identities = slices.Concat(all.identities, ring.identities)
	}
	secret, err := all.Open(wrapped)
	if err != nil {
		return nil, err
	}
	if len(secret) != dataKeySize {
		return nil, errors.New("it is not a data key")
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

// The passphrase of a stream is random, so it needs no stretching.
const streamWorkFactor = 1

// Writer seals what is too large to hold in memory, as an age file. It must be closed.
func (d *DataKey) Writer(label string, sealed io.Writer) (io.WriteCloser, error) {
	recipient, err := age.NewScryptRecipient(d.Digest("stream", label))
	if err != nil {
		return nil, err
	}
	recipient.SetWorkFactor(streamWorkFactor)
	return age.Encrypt(sealed, recipient)
}

// Reader undoes [DataKey.Writer].
func (d *DataKey) Reader(label string, sealed io.Reader) (io.Reader, error) {
	identity, err := age.NewScryptIdentity(d.Digest("stream", label))
	if err != nil {
		return nil, err
	}
	// The file names its own factor, and age would spend up to 4 GiB on it.
	identity.SetMaxWorkFactor(streamWorkFactor)
	return age.Decrypt(sealed, identity)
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
