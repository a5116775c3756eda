// Package secrets decrypts SOPS files, seals what Windvane stores, and masks
// secret values in text that people will see.
package secrets

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"filippo.io/age"
)

// Keyring holds age keys in memory. SOPS finds keys of its other types (PGP,
// KMS, Vault) in its usual places.
type Keyring struct {
	identities []age.Identity
	// closed is set if no other key may be used.
	closed bool
}

// Only returns a keyring that opens files with the age key of one recipient, and
// with no other key of any type.
func (k *Keyring) Only(recipient string) *Keyring {
	only := &Keyring{closed: true}
	for _, identity := range k.identities {
		if recipientOf(identity) == recipient {
			only.identities = append(only.identities, identity)
		}
	}
	return only
}

// ParseKeyring reads age keys in the format that age-keygen writes.
func ParseKeyring(text string) (*Keyring, error) {
	var keys []string
	for line := range strings.Lines(text) {
		line, _, _ = strings.Cut(line, "#")
		keys = append(keys, strings.Fields(line)...)
	}
	if len(keys) == 0 {
		return &Keyring{}, nil
	}
	identities, err := age.ParseIdentities(strings.NewReader(strings.Join(keys, "\n")))
	if err != nil {
		// The library's error may quote the key.
		return nil, errors.New("not an age key: expected lines that start with AGE-SECRET-KEY-, as age-keygen writes them")
	}
	return &Keyring{identities: identities}, nil
}

// LoadKeyring reads the age keys in SOPS_AGE_KEY, in SOPS_AGE_KEY_FILE and in
// [DefaultKeyFile].
func LoadKeyring() (*Keyring, error) {
	ring, err := ParseKeyring(os.Getenv("SOPS_AGE_KEY"))
	if err != nil {
		return nil, fmt.Errorf("SOPS_AGE_KEY: %w", err)
	}
	if file := os.Getenv("SOPS_AGE_KEY_FILE"); file != "" {
		if err := ring.addFile(file); err != nil {
			return nil, fmt.Errorf("SOPS_AGE_KEY_FILE: %w", err)
		}
	}
	if file, err := DefaultKeyFile(); err == nil {
		if err := ring.addFile(file); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return ring, nil
}

// DefaultKeyFile is where SOPS looks for age keys when no variable names any.
func DefaultKeyFile() (string, error) {
	dir := os.Getenv("XDG_CONFIG_HOME")
	if dir == "" {
		var err error
		if dir, err = os.UserConfigDir(); err != nil {
			return "", err
		}
	}
	return filepath.Join(dir, "sops", "age", "keys.txt"), nil
}

// leftToSOPS matches a key file behind a passphrase, and a plugin's key. SOPS reads the
// file itself when it comes to need those. They may ask a person, so they seal nothing.
var leftToSOPS = regexp.MustCompile(`(?s:\A(age-encryption|-----BEGIN AGE).*)|(?m:^AGE-PLUGIN-.*)`)

func (k *Keyring) addFile(file string) error {
	data, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	more, err := ParseKeyring(string(leftToSOPS.ReplaceAll(decodeText(data), nil)))
	if err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	k.identities = append(k.identities, more.identities...)
	return nil
}

// Recipients lists the public halves of the age keys.
func (k *Keyring) Recipients() []string {
	var names []string
	for _, identity := range k.identities {
		names = append(names, recipientOf(identity))
	}
	return names
}

// recipientOf knows the two kinds of key that [age.ParseIdentities] gives.
func recipientOf(identity age.Identity) string {
	if hybrid, ok := identity.(*age.HybridIdentity); ok {
		return hybrid.Recipient().String()
	}
	return identity.(*age.X25519Identity).Recipient().String()
}

// NewAgeKey makes an age key and returns the text of its key file.
func NewAgeKey() (string, error) {
	identity, err := age.GenerateX25519Identity()
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("# public key: %s\n%s\n", identity.Recipient(), identity), nil
}
