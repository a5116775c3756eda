package cli

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/cobra"
	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/windvane-dev/windvane/gitsource"
	"github.com/windvane-dev/windvane/secrets"
)

// toUTF8 decodes text by its byte order mark. PowerShell redirects to UTF-16.
func toUTF8(content []byte) []byte {
	text, _, _ := transform.Bytes(textunicode.BOMOverride(transform.Nop), content) // what is broken is replaced
	return text
}

// secret reads a variable, or the file that NAME_FILE names. It then takes the
// variable away from any program that this one starts.
func secret(name string) (string, error) {
	value, file := os.Getenv(name), os.Getenv(name+"_FILE")
	if err := os.Unsetenv(name); err != nil || file == "" {
		return value, err
	}
	if value != "" {
		return "", fmt.Errorf("both %s and %[1]s_FILE are set. Set one", name)
	}
	content, err := os.ReadFile(file)
	if value = string(toUTF8(content)); err == nil && strings.TrimSpace(value) == "" {
		err = errors.New(file + " is empty")
	}
	if err != nil {
		return "", fmt.Errorf("%s_FILE: %w", name, err)
	}
	return value, nil
}

// token is a secret of one line, without the white space around it.
func token(name string) (string, error) {
	value, err := secret(name)
	if value = strings.TrimSpace(value); strings.ContainsFunc(value, unicode.IsControl) {
		return "", fmt.Errorf("%s or %[1]s_FILE has more than one line, or is not text. Give it the value alone, in UTF-8", name)
	}
	return value, err
}

// privateKey is nil if there is none.
func privateKey(name string) ([]byte, error) {
	value, err := secret(name)
	if value == "" {
		return nil, err
	}
	return []byte(value), nil
}

func loadKeyring() (*secrets.Keyring, error) {
	ring, err := secrets.LoadKeyring()
	return ring, errors.Join(err, os.Unsetenv("SOPS_AGE_KEY"))
}

// certificates returns the file that a flag names, or nil.
func certificates(cmd *cobra.Command, flag string) ([]byte, error) {
	file := cmd.Flag(flag).Value.String()
	if file == "" {
		return nil, nil
	}
	content, err := os.ReadFile(file)
	if content = toUTF8(content); err == nil && !bytes.Contains(content, []byte("-----BEGIN CERTIFICATE-----")) {
		err = fmt.Errorf("%s has no certificate in PEM. If it is in DER, convert it with `openssl x509 -inform der`", file)
	}
	if err != nil {
		return nil, fmt.Errorf("--%s: %w", flag, err)
	}
	return content, nil
}

func accessFlags(cmd *cobra.Command, access *gitsource.Options) {
	flags := cmd.Flags()
	flags.StringVar(&access.Proxy, "proxy", "", "a proxy's `URL`, for every repo, chart, forge and receiver of notifications over https (default from HTTPS_PROXY and NO_PROXY)")
	flags.String("ca-file", "", "a `FILE` of certificates in PEM to trust for repos, charts, the forge and receivers of notifications, beside the system's")
	flags.StringVar(&access.KnownHosts, "known-hosts", "", "the known_hosts `FILE` with the server's key, for an ssh URL (default OpenSSH's)")
	flags.DurationVar(&access.Timeout, "git-timeout", time.Minute, "how long the server of a repo, a chart or the forge may stay silent")
}

// readAccess adds to [accessFlags] what is in files and in the environment.
func readAccess(cmd *cobra.Command, access *gitsource.Options) error {
	var errs [5]error
	access.Token, errs[0] = token("WINDVANE_GIT_TOKEN")
	access.SSHKey, errs[1] = privateKey("WINDVANE_SSH_KEY")
	access.SSHPassphrase, errs[2] = secret("WINDVANE_SSH_PASSPHRASE")
	// Unlike a token, a passphrase may start or end with a space.
	access.SSHPassphrase = strings.TrimRight(access.SSHPassphrase, "\r\n")
	access.CA, errs[3] = certificates(cmd, "ca-file")
	// The library opens this file itself, at each connection, and reports then if it is missing.
	if known, _ := os.ReadFile(access.KnownHosts); !bytes.Equal(known, toUTF8(known)) {
		errs[4] = fmt.Errorf("--known-hosts: %s has a byte order mark, or is in UTF-16. Save it as plain UTF-8, as OpenSSH needs it too", access.KnownHosts)
	}
	return errors.Join(errs[:]...)
}
