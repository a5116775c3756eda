package test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gopkg.in/yaml.v3"

	"github.com/windvane-dev/windvane/secrets"
)

// assertReadAsSOPSDoes returns the file as Windvane decrypts it.
func (s *scenario) assertReadAsSOPSDoes(name string) *secrets.File {
	s.Helper()
	file, err := s.keyring().Decrypt(name, []byte(s.read(name)))
	require.NoError(s, err, name)
	assert.Equal(s, s.tool("sops", "decrypt", name), string(file.Plain), name)
	return file
}

func TestEachWayToChooseWhatIsEncryptedIsReadAsSOPSDoes(t *testing.T) {
	s := newScenario(t)
	const plain = "# a note\nuser_open: shop\n# sops:enc\npassword_enc: first # inline\nlist:\n  - 12345\n  # spare\n  - null\n---\n# sops:enc\npassword_enc: second\n"
	for rule, want := range map[string][]string{
		"mac_only_encrypted: true":             {"12345", "first", "second", "shop"},
		"unencrypted_suffix: _open":            {"12345", "first", "second"},
		"encrypted_suffix: _enc":               {"first", "second"},
		"unencrypted_regex: ^(user|list)":      {"first", "second"},
		"encrypted_regex: ^list$":              {"12345"},
		"encrypted_comment_regex: 'sops:enc'":  {"first", "second"},
		"unencrypted_comment_regex: sops:enc$": {"12345", "shop"},
	} {
		s.write(files{".sops.yaml": "creation_rules:\n- " + rule})
		s.encrypt("db.yaml", plain)
		assert.Equal(t, want, s.assertReadAsSOPSDoes("db.yaml").Values, rule)
	}
}

func TestPlainPartsMayBeEditedWhereTheMACLeavesThemOut(t *testing.T) {
	s := newScenario(t)
	s.write(files{".sops.yaml": "creation_rules: [{mac_only_encrypted: true, encrypted_regex: ^stringData$}]"})
	s.encrypt("db.yaml", secret("db", "the-password"))
	s.edit("db.yaml", "name: db", "name: other")

	assert.Contains(t, string(s.assertReadAsSOPSDoes("db.yaml").Plain), "name: other")
}

func TestOddValuesAreKeptInEachFormat(t *testing.T) {
	s := newScenario(t)
	odd := map[string]string{
		"tab": "\tone\ntwo", "space": " one\n two \n", "blank": "\n\none", "return": "one\r\ntwo\r\n", "newline": "\n", "empty": "", "yes": "yes", "octal": "0123",
		"null": "null", "date": "2020-01-01", "merge": "<<", "control": "\x00\x1b", "long": fmt.Sprintf("%200s", "a  b"),
	}
	for _, name := range []string{"odd.json", "odd.yaml"} {
		var values map[string][]map[string]string
		s.encrypt(name, `{"list": [`+inJSON(odd)+"]}")
		file, err := s.keyring().Decrypt(name, []byte(s.read(name)))
		require.NoError(t, err, name)
		require.NoError(t, yaml.Unmarshal(file.YAML, &values), name)
		assert.Equal(t, odd, values["list"][0], name)
	}
	for name, plain := range map[string]string{
		"odd.env": "# note\nA=\"quoted\"\nB=one\\ntwo\nC=\nD=a=b\n", "odd.ini": "top = 1\n; note\n[db]\na = \"x ; y\"\n", "empty.bin": "", "sops.txt": "sops:\n  mac: x\n",
	} {
		s.encrypt(name, plain)
		s.assertReadAsSOPSDoes(name)
	}
}

func TestKeyGroupsNeedAsManyKeysAsTheirThreshold(t *testing.T) {
	s := newScenario(t)
	second, secondRecipient := s.newAgeKey("second.key")
	_, third := s.newAgeKey("third.key")
	s.write(files{
		".sops.yaml":      fmt.Sprintf("creation_rules: [{shamir_threshold: 2, key_groups: [{age: [%s]}, {age: [%s]}, {age: [%s]}]}]", third, s.recipient, secondRecipient),
		"secrets/db.yaml": "password: the-password\n",
	})
	s.tool("sops", "encrypt", "--in-place", "secrets/db.yaml")
	s.write(shop())
	s.write(files{"apps/shop/secret.yaml": secret("db", "${{ secrets.db.password }}")})
	assert.Contains(t, s.windvane(1, "validate"), "a key in each of 2 of these groups")

	s.setenv("SOPS_AGE_KEY_CMD", "cat "+second)
	s.windvane(0, "validate")
}

func TestTheCommandThatAMACMismatchNamesKeepsTheEditAndMendsTheFile(t *testing.T) {
	const sealed = "apps/shop/secret.yaml"
	s := newScenario(t)
	s.write(shop())
	s.encrypt(sealed, secret("db", "the-password"), "--encrypted-regex", "^stringData$")
	s.edit(sealed, "name: db", "name: other")

	advice := regexp.MustCompile("MAC mismatch.*run `sops (.*)`").FindStringSubmatch(s.windvane(1, "validate"))
	require.NotNil(t, advice)
	s.tool("sops", strings.Fields(advice[1])...)

	s.windvane(0, "validate")
	assert.Regexp(t, "(?s)name: other.*the-password", string(s.assertReadAsSOPSDoes(sealed).Plain))
}

func TestAnSSHKeyDecrypts(t *testing.T) {
	s := newScenario(t)
	key := filepath.Join(s.dir, "ssh-key")
	s.tool("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)
	public, err := os.ReadFile(key + ".pub")
	require.NoError(t, err)
	s.encrypt("secrets/db.yaml", "password: the-password\n", "--age", string(public))
	s.setenv("SOPS_AGE_SSH_PRIVATE_KEY_FILE", key)

	s.referToSecret()
}
