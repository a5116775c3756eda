package secrets

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// Masked is what is shown in place of a secret.
const Masked = "***"

const (
	// Looking for anything shorter inside other text would hide most of it.
	shortestFragment = 4
	// The lines of a file include such things as "kind: Config".
	shortestLine = 16
)

// Mask hides a set of secret values, and their usual encodings.
type Mask struct {
	whole    map[string]bool
	replacer *strings.Replacer
}

// NewMask returns a mask for all the values in the lists.
func NewMask(lists ...[]string) *Mask {
	whole := map[string]bool{}
	for _, value := range slices.Concat(lists...) {
		for _, form := range forms(value) {
			whole[form] = true
		}
		for line := range strings.Lines(value) {
			if line = strings.TrimSpace(line); len(line) >= shortestLine {
				whole[line] = true
			}
		}
	}
	delete(whole, "")

	var pairs []string
	longestFirst := func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) }
	for _, form := range slices.SortedFunc(maps.Keys(whole), longestFirst) {
		if len(form) >= shortestFragment {
			pairs = append(pairs, form, Masked)
		}
	}
	return &Mask{whole: whole, replacer: strings.NewReplacer(pairs...)}
}

func forms(value string) []string {
	quoted := strconv.Quote(value)
	escaped, _ := json.Marshal(value) // a string always encodes
	return []string{
		value,
		strings.TrimSpace(value),
		quoted[1 : len(quoted)-1],
		string(escaped[1 : len(escaped)-1]),
		url.QueryEscape(value),
		base64.StdEncoding.EncodeToString([]byte(value)),
	}
}

// Text hides the secrets inside free text.
func (m *Mask) Text(text string) string { return m.replacer.Replace(text) }

// Value is like [Mask.Text] for one field's value, where even the shortest
// secret can be recognised.
func (m *Mask) Value(value string) string {
	if m.whole[value] {
		return Masked
	}
	return m.Text(value)
}

// Error returns err with its message masked. [errors.Is] still sees through it.
func (m *Mask) Error(err error) error {
	if err == nil {
		return nil
	}
	return maskedError{text: m.Text(err.Error()), cause: err}
}

// maskedError has no Unwrap, so that nothing can print the cause.
type maskedError struct {
	text  string
	cause error
}

func (e maskedError) Error() string        { return e.text }
func (e maskedError) Is(target error) bool { return errors.Is(e.cause, target) }
