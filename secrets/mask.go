package secrets

import (
	"encoding/base64"
	"errors"
	"slices"
	"strings"
	"sync"
)

// Masked is what is shown in place of a secret.
const Masked = "***"

// Looking for anything shorter inside other text would hide most of it.
const shortestFragment = 4

// Mask hides a set of secret values, and their usual encodings. It is safe for
// concurrent use.
type Mask struct {
	whole map[string]bool
	// fragments are made at the first use: most plans have nothing to show.
	fragments func() fragments
}

// NewMask returns a mask for all the values in the lists.
func NewMask(lists ...[]string) *Mask {
	values := slices.Compact(slices.Sorted(slices.Values(slices.Concat(lists...))))
	whole := map[string]bool{}
	for _, value := range values {
		whole[value], whole[strings.TrimSpace(value)], whole[base64.StdEncoding.EncodeToString([]byte(value))] = true, true, true
	}
	delete(whole, "")
	return &Mask{whole: whole, fragments: sync.OnceValue(func() fragments { return newFragments(values) })}
}

// fragments are what is looked for inside text, squeezed.
type fragments struct {
	sorted []string
	// starts has the first bytes of each, which rules out most places at once.
	starts map[string]bool
}

func newFragments(values []string) fragments {
	f := fragments{starts: map[string]bool{}}
	for _, value := range values {
		for _, form := range slices.Compact(forms(value)) {
			if form = strings.TrimSpace(squeeze(form)); len(form) >= shortestFragment {
				f.sorted, f.starts[form[:shortestFragment]] = append(f.sorted, form), true
			}
		}
	}
	slices.Sort(f.sorted)
	f.sorted = slices.Compact(f.sorted)
	return f
}

// longest is the length of the longest fragment that text starts with, or 0.
func (f fragments) longest(text string) int {
	for len(text) >= shortestFragment && f.starts[text[:shortestFragment]] {
		i, found := slices.BinarySearch(f.sorted, text)
		if found {
			return len(text)
		} else if i == 0 {
			break
		}
		// Any fragment that text starts with, the one that sorts just before text starts with too.
		before, common := f.sorted[i-1], 0
		for common < len(before) && before[common] == text[common] {
			common++
		}
		text = text[:common]
	}
	return 0
}

// squeeze makes one space of each run of padding, so that a secret is found however
// a program has wrapped, indented or quoted it, and however many times.
func squeeze(text string) string {
	var squeezed strings.Builder
	squeezed.Grow(len(text))
	for at := 0; at < len(text); at = step(text, at) {
		if isPadding(text[at]) {
			squeezed.WriteByte(' ')
		} else {
			squeezed.WriteByte(text[at])
		}
	}
	return squeezed.String()
}

// step goes past one byte, or one run of padding.
func step(text string, at int) int {
	next := at + 1
	for isPadding(text[at]) && next < len(text) && isPadding(text[next]) {
		next++
	}
	return next
}

func isPadding(b byte) bool {
	return b == ' ' || b == '\n' || b == '\t' || b == '\r' || b == '"' || b == '\'' || b == '\\'
}

// Text hides the secrets inside free text. Those that overlap become one mark.
func (m *Mask) Text(text string) string {
	if len(m.whole) == 0 {
		return text
	}
	var shown strings.Builder
	fragments, squeezed, hiddenUntil := m.fragments(), squeeze(text), 0
	for i, at := 0, 0; at < len(text); i, at = i+1, step(text, at) {
		length := fragments.longest(squeezed[i:])
		switch {
		case i < hiddenUntil:
		case length > 0:
			shown.WriteString(Masked)
		default:
			shown.WriteString(text[at:step(text, at)])
		}
		hiddenUntil = max(hiddenUntil, i+length)
	}
	return shown.String()
}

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
