package spec

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/BurntSushi/toml"
	"golang.org/x/crypto/ssh"
	"k8s.io/apimachinery/pkg/util/validation"
)

// These values end up in the configuration files of hosts. Their checks are also
// what keeps each from being more than one value there.

// Address is a DNS name or an IP address.
type Address string

// Check validates the address.
func (a Address) Check() error {
	if ip, err := netip.ParseAddr(string(a)); (err != nil || ip.Zone() != "") && len(validation.IsDNS1123Subdomain(strings.ToLower(string(a)))) > 0 {
		return fmt.Errorf("%q is no name or IP address. Write it with no scheme, user or port", a)
	}
	return nil
}

// IPv4 is the address of a node.
type IPv4 string

// Check validates the address.
func (a IPv4) Check() error {
	if ip, err := netip.ParseAddr(string(a)); err != nil || !ip.Is4() || !ip.IsGlobalUnicast() {
		return fmt.Errorf("%q is no IPv4 address that other nodes can reach. Write it as 192.0.2.10", a)
	}
	return nil
}

// Port is a TCP or UDP port.
type Port int

// Check validates the port.
func (p Port) Check() error {
	if p < 1 || p > 65535 {
		return fmt.Errorf("%d is no port. Use 1 to 65535", p)
	}
	return nil
}

// Count is a number of things, and at least one.
type Count int

// Check validates the number.
func (c Count) Check() error {
	if c < 1 {
		return errors.New("it must be at least 1")
	}
	return nil
}

// Range is a range of IP addresses, or one address.
type Range string

// Prefix is not valid unless the range is.
func (r Range) Prefix() netip.Prefix {
	if ip, err := netip.ParseAddr(string(r)); err == nil && ip.Zone() == "" {
		return netip.PrefixFrom(ip, ip.BitLen())
	}
	prefix, _ := netip.ParsePrefix(string(r))
	return prefix
}

// Check validates the range.
func (r Range) Check() error {
	if prefix := r.Prefix(); !prefix.IsValid() {
		return fmt.Errorf("%q is no range of addresses. Write it as 192.0.2.0/24", r)
	} else if prefix != prefix.Masked() {
		return fmt.Errorf("%s is not the start of its range. Write it as %s", r, prefix.Masked())
	}
	return nil
}

// Word is a name, a pattern of names or a range, with nothing that needs quoting.
type Word string

var word = regexp.MustCompile(`^[-\w.:/*\[\]]+$`)

// Check validates the word.
func (w Word) Check() error {
	if !word.MatchString(string(w)) || strings.Contains(string(w), "://") {
		return fmt.Errorf("%q is not one name. Write it with no scheme, space or comma", w)
	}
	return nil
}

// URL is an http or https URL. It may hold a password.
type URL string

// Check validates the URL.
func (u URL) Check() error {
	parsed, err := url.Parse(string(u))
	// The parser lets anything through after a #, even the end of a line.
	needsQuotes := strings.ContainsAny(string(u), " \"'\\`") || strings.ContainsFunc(string(u), unicode.IsControl)
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Host == "" || needsQuotes {
		return errors.New("it is no URL. Write it as https://example.com:8443/path, with %-escapes for spaces, quotes and a password's signs")
	}
	return nil
}

// PublicKey is an SSH public key, as a .pub file or a line of known_hosts has it.
type PublicKey string

// Parse returns the key.
func (k PublicKey) Parse() (ssh.PublicKey, error) {
	key, _, _, rest, err := ssh.ParseAuthorizedKey([]byte(k))
	if err != nil || strings.TrimSpace(string(rest)) != "" || strings.ContainsAny(strings.TrimSpace(string(k)), "\r\n") {
		return nil, errors.New("it is not one SSH public key. Give the line of a .pub file, such as `ssh-ed25519 AAAA...`, and not a fingerprint")
	}
	return key, nil
}

// Check validates the key.
func (k PublicKey) Check() error {
	_, err := k.Parse()
	return err
}

// PrivateKey is the content of an SSH private key's file.
type PrivateKey string

// Check validates the key.
func (k PrivateKey) Check() error {
	_, err := ssh.ParsePrivateKey([]byte(k))
	if _, locked := errors.AsType[*ssh.PassphraseMissingError](err); locked {
		return errors.New("the key has a passphrase. Remove it with `ssh-keygen -p`, and keep the key in a SOPS file")
	} else if err != nil {
		return errors.New("it is no SSH private key. Give the whole file, from its BEGIN line to its END line, and not its path")
	}
	return nil
}

// Certificates are one or more, in PEM.
type Certificates string

// Parse returns the certificates.
func (c Certificates) Parse() (all []*x509.Certificate, err error) {
	for block, rest := pem.Decode([]byte(c)); block != nil; block, rest = pem.Decode(rest) {
		certificate, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, fmt.Errorf("it holds a %s that is no certificate. Give certificates alone", block.Type)
		}
		all = append(all, certificate)
	}
	if all == nil {
		return nil, errors.New("it is no certificate. Give the PEM text, from its BEGIN line to its END line, and not its path")
	}
	return all, nil
}

// Check validates the certificates.
func (c Certificates) Check() error {
	_, err := c.Parse()
	return err
}

// Check validates that the key is the certificate's.
func (p KeyPair) Check() error {
	if _, err := tls.X509KeyPair([]byte(p.Certificate), []byte(p.Key)); err != nil && p.Certificate != "" && p.Key != "" {
		return errors.New("the key is not the certificate's, or has a passphrase. Give both as plain PEM text")
	}
	return nil
}

// TOML is the text of a TOML file.
type TOML string

// Check validates the syntax. The parser's own message can quote the text.
func (t TOML) Check() error {
	if _, err := toml.Decode(string(t), &struct{}{}); err != nil {
		parse, _ := errors.AsType[toml.ParseError](err)
		return fmt.Errorf("it is not valid TOML at its line %d", parse.Position.Line)
	}
	return nil
}

// Labels are a node's.
type Labels map[string]string

// Check validates the keys and the values.
func (l Labels) Check() error {
	for _, key := range slices.Sorted(maps.Keys(l)) {
		if len(validation.IsValidLabelValue(l[key])) > 0 {
			return fmt.Errorf("the value of %s is not valid. Use up to 63 letters, digits, and inner dashes, dots and underscores", key)
		}
	}
	return Annotations(l).Check()
}

// Annotations are a node's.
type Annotations map[string]string

// Check validates the keys.
func (a Annotations) Check() error {
	for _, key := range slices.Sorted(maps.Keys(a)) {
		if len(validation.IsQualifiedName(key)) > 0 {
			return fmt.Errorf("the key %q is not valid. Write it as name or example.com/name", key)
		}
	}
	return nil
}
