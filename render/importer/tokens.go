package importer

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/windvane-dev/windvane/render/spec"
	"github.com/windvane-dev/windvane/secrets"
)

// token is a secret or a reference. In text it stands as a word that YAML and
// kustomize leave alone, and that becomes ${{ ... }} when a file is written.
type token struct {
	// reference is set for a secret once it has been stored.
	reference string
	// file and key say where under secrets/ it would best be.
	file, key string
	// value is nil for a secret that is left to fill in, and hint then says with what.
	value *value
	hint  string
	at    spec.Position
	// sealed is set if it is encrypted in the input.
	sealed bool
}

var (
	tokenWord = regexp.MustCompile(`windvane0token(\d+)x`)
	notInKey  = regexp.MustCompile(`[^-\w.]+|^sops$|_unencrypted$`)
)

func masked(s string) string { return tokenWord.ReplaceAllString(s, "***") }

func hasToken(v *value) bool { return tokenWord.MatchString(v.text) }

func secretFile(name string) string { return "secrets/" + name + ".yaml" }

// word gives equal tokens the same word, so that what clusters share stays equal.
func (j *job) word(t token) string {
	i := slices.IndexFunc(j.tokens, func(other *token) bool {
		if t.reference != "" {
			return other.reference == t.reference
		}
		return other.file == t.file && other.key == t.key && other.hint == t.hint && other.sealed == t.sealed && equal(other.value, t.value)
	})
	if i < 0 {
		i, j.tokens = len(j.tokens), append(j.tokens, &t)
	}
	return fmt.Sprintf("windvane0token%dx", i)
}

func (j *job) reference(name string) string { return j.word(token{reference: name}) }

// fillIn stands for a credential that the user has to give.
func (j *job) fillIn(file, key, hint string, at spec.Position) *value {
	return text(j.word(token{file: file, key: key, hint: hint, at: at}))
}

// token returns nil unless all of the text is one.
func (j *job) token(word string) *token {
	if match := tokenWord.FindStringSubmatch(word); match != nil && match[0] == word {
		if i, err := strconv.Atoi(match[1]); err == nil && i < len(j.tokens) {
			return j.tokens[i]
		}
	}
	return nil
}

// reveal puts in the secrets that are known. Its result may go only into a secret.
func (j *job) reveal(s string) string {
	return tokenWord.ReplaceAllStringFunc(s, func(word string) string {
		if t := j.token(word); t != nil && t.value != nil {
			return t.value.text
		}
		return word
	})
}

// write encodes documents for Windvane to read: tokens become references, and all other text stays text.
func (j *job) write(documents ...*value) []byte {
	documents = cloneAll(documents)
	for _, document := range documents {
		document.each(func(v *value) {
			if j.token(v.text) != nil {
				v.style = 0
			}
			v.text = tokenWord.ReplaceAllStringFunc(strings.ReplaceAll(v.text, "${{", "$${{"), func(word string) string {
				if t := j.token(word); t != nil {
					return "${{ " + j.store(t) + " }}"
				}
				return word
			})
		})
	}
	return encode(documents...)
}

// store puts a secret in its file when it is first referred to.
func (j *job) store(t *token) string {
	if t.reference != "" {
		return t.reference
	}
	file := unique(label(t.file), func(name string) bool { return j.repo.Secrets[secretFile(name)] != nil })
	if j.stored[file] == nil {
		j.stored[file] = newMap()
	}
	content := j.stored[file]
	key := unique(notInKey.ReplaceAllString(masked(t.key), "_"), content.hasKey)
	if t.value == nil {
		content.put(key, text(secrets.Placeholder))
		j.repo.fillIn = append(j.repo.fillIn, fmt.Sprintf("%s: %s: %s (%s)", secretFile(file), key, masked(t.hint), t.at))
	} else {
		content.put(key, scalar(t.value.tag, t.value.text))
		if !t.sealed {
			j.check(t.at, "a secret is in plaintext here. It is now encrypted in %s. Rotate it, if others can read this file", secretFile(file))
		}
	}
	t.reference = "secrets." + file + "." + key
	return t.reference
}

// storeWhole makes a file under secrets/ that is read as it is, and returns its name.
func (j *job) storeWhole(name string, content func(name string) *value) string {
	name = unique(label(name), func(name string) bool { return j.stored[name] != nil || j.repo.Secrets[secretFile(name)] != nil })
	// The name is taken from here on, since the content may store secrets of its own.
	j.repo.Secrets[secretFile(name)] = []byte{}
	j.repo.Secrets[secretFile(name)] = j.write(content(name))
	return secretFile(name)
}

// changeSecrets swaps each token for one with a changed value.
func (j *job) changeSecrets(s string, change func(secret string) *value) string {
	return tokenWord.ReplaceAllStringFunc(s, func(word string) string {
		old := j.token(word)
		if old == nil || old.value == nil {
			return word
		}
		changed := *old
		changed.reference, changed.value = "", change(old.value.text)
		return j.word(changed)
	})
}
