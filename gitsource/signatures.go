package gitsource

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/ProtonMail/go-crypto/openpgp"
	pgperrors "github.com/ProtonMail/go-crypto/openpgp/errors"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/hiddeco/sshsig"
	"golang.org/x/crypto/ssh"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ErrUntrusted means that none of the keys has signed a commit or a tag.
var ErrUntrusted = errors.New("not signed by a trusted key")

// Keys are the PGP and SSH keys whose signatures count. A nil one demands none.
type Keys struct {
	pgp openpgp.EntityList
	ssh []ssh.PublicKey
}

var pgpBlock = regexp.MustCompile(`(?s)-----BEGIN PGP PUBLIC KEY BLOCK-----.*?-----END PGP PUBLIC KEY BLOCK-----`)

// Add reads a file of armored PGP public keys, and of SSH public keys as .pub and
// allowed_signers files have them. The name is for messages.
func (k *Keys) Add(name string, content []byte) error {
	content, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), content)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	text, before := string(content), len(k.pgp)+len(k.ssh)
	for _, span := range pgpBlock.FindAllStringIndex(text, -1) {
		entities, err := openpgp.ReadArmoredKeyRing(strings.NewReader(text[span[0]:span[1]]))
		if err != nil {
			return fmt.Errorf("%s:%d: %w. Export the key again with `gpg --armor --export`", name, strings.Count(text[:span[0]], "\n")+1, err)
		}
		k.pgp = append(k.pgp, entities...)
	}
	text = pgpBlock.ReplaceAllStringFunc(text, func(block string) string { return strings.Repeat("\n", strings.Count(block, "\n")) })
	for i, line := range strings.Split(text, "\n") {
		if line = strings.TrimSpace(line); line != "" && !strings.HasPrefix(line, "#") {
			if err := k.addSSH(line); err != nil {
				return fmt.Errorf("%s:%d: %w", name, i+1, err)
			}
		}
	}
	if len(k.pgp)+len(k.ssh) == before {
		return fmt.Errorf("%s has no key. Add an SSH public key, or a PGP one from `gpg --armor --export`", name)
	}
	return nil
}

// addSSH reads the principals of an allowed_signers line as if they were options.
func (k *Keys) addSSH(line string) error {
	key, _, options, _, err := ssh.ParseAuthorizedKey([]byte(strings.Replace(line, ` namespaces="git" `, " ", 1)))
	if err != nil || slices.ContainsFunc(options, func(option string) bool { return option == "cert-authority" || strings.Contains(option, "=") }) {
		return errors.New(`this is neither an SSH public key nor a PGP one from ` + "`gpg --armor --export`" + `. Of allowed_signers' options, only namespaces="git" is read`)
	}
	k.ssh = append(k.ssh, key)
	return nil
}

func (k *Keys) verifyCommit(commit *object.Commit) error {
	if k == nil {
		return nil
	}
	if err := k.verify(commit.PGPSignature, commit.EncodeWithoutSignature); err != nil {
		return fmt.Errorf("commit %.8s is %w: %w. Push one that a key in --trusted-keys has signed", commit.Hash, ErrUntrusted, err)
	}
	return nil
}

// verifyTag takes nil for a lightweight tag, which anyone could put on a signed commit.
func (k *Keys) verifyTag(name string, tag *object.Tag) (err error) {
	switch {
	case k == nil:
	case tag == nil:
		err = errUnsigned
	case tag.Name != name:
		err = fmt.Errorf("it is the tag %s under another name", tag.Name)
	default:
		err = k.verify(tag.PGPSignature, tag.EncodeWithoutSignature)
	}
	if err != nil {
		return fmt.Errorf("tag %s is %w: %w. Make it with `git tag --sign`", name, ErrUntrusted, err)
	}
	return nil
}

var errUnsigned = errors.New("it has no signature")

func (k *Keys) verify(signature string, encode func(plumbing.EncodedObject) error) error {
	if signature == "" {
		return errUnsigned
	}
	signed := &plumbing.MemoryObject{}
	if err := encode(signed); err != nil {
		return err
	}
	message, err := signed.Reader()
	if err != nil {
		return err
	}
	if strings.HasPrefix(signature, "-----BEGIN "+sshsig.PEMType) {
		return k.verifySSH(signature, message)
	}
	_, err = openpgp.CheckArmoredDetachedSignature(k.pgp, message, strings.NewReader(signature), nil)
	if errors.Is(err, pgperrors.ErrUnknownIssuer) {
		return errors.New("another PGP key has signed it")
	}
	return err
}

func (k *Keys) verifySSH(armored string, message io.Reader) error {
	signature, err := sshsig.Unarmor([]byte(armored))
	if err != nil {
		return err
	}
	for _, key := range k.ssh {
		if bytes.Equal(key.Marshal(), signature.PublicKey.Marshal()) {
			return sshsig.Verify(message, signature, key, signature.HashAlgorithm, "git")
		}
	}
	return fmt.Errorf("the SSH key %s has signed it", ssh.FingerprintSHA256(signature.PublicKey))
}
