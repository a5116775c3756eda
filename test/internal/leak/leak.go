// Package leak finds secrets in data, however they have been escaped, encoded or packed.
// It decodes the data, where Windvane's mask encodes the secret, so the two share no code.
package leak

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"strings"
)

// deepest bounds how many layers are taken off.
const deepest = 10

// Find describes one place for each secret that data holds.
func Find(data []byte, secrets ...string) []string {
	s := search{seen: map[[sha256.Size]byte]bool{}, missing: map[string][]string{}}
	for _, secret := range secrets {
		// Undoing the data's escapes also undoes what only looks like one in the secret.
		for form := secret; ; form = string(unescape([]byte(form))) {
			s.missing[secret] = append(s.missing[secret], form, strings.ReplaceAll(form, " ", "+"))
			if string(unescape([]byte(form))) == form {
				break
			}
		}
	}
	s.look(data, nil)
	return s.found
}

type search struct {
	seen map[[sha256.Size]byte]bool
	// missing has the forms of each secret that is yet to be found.
	missing map[string][]string
	found   []string
}

func (s *search) look(data []byte, way []string) {
	sum := sha256.Sum256(data)
	if len(data) == 0 || s.seen[sum] {
		return
	}
	s.seen[sum] = true
	for secret, forms := range s.missing {
		for _, form := range forms {
			if at := bytes.Index(data, []byte(form)); at >= 0 {
				s.found = append(s.found, fmt.Sprintf("%q under %v, in %q", secret, way, data[max(0, at-200):min(len(data), at+len(form)+80)]))
				delete(s.missing, secret)
				break
			}
		}
	}
	// A provider's program is large, and is not Windvane's writing.
	if len(way) < deepest && !bytes.HasPrefix(data, []byte("\x7fELF")) {
		for name, inner := range layers(data) {
			s.look(inner, append(way, name))
		}
	}
}
