package importer

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/windvane-dev/windvane/render/internal/node"
	"github.com/windvane-dev/windvane/render/spec"
)

var (
	secretWord  = regexp.MustCompile(`(?i)(password|passwd|passphrase|token|api[-_]?key|access[-_]?key|client[-_]?secret|private[-_]?key|secret[-_]key)$`)
	pointsToOne = regexp.MustCompile(`(?i)^(existing|use[-_A-Z]*(token|pass)|automount)`)
	// standIn matches what only says where a secret is, or whether there is one.
	standIn = regexp.MustCompile(`^(\$\{[^}]*\}|\$\(\w+\)|\$[A-Z_]+|\{\w+\}|\{\{.*\}\}|true|false|null)$`)
	// inText matches a URL's password, and a line of a config file with a key and a value of one word.
	inText = []*regexp.Regexp{
		regexp.MustCompile(`\b[a-z][\w+]*://[^/\s:@]*:()([^/\s@]+)@`),
		regexp.MustCompile(`(?m)^[-\s\x{feff}]*"?([-\w.]+)"?[ \t]*[:=][ \t]*["']?(\w[^\s"'\\(]*)["']?,?\r?$`),
	}
)

// isSecretName tells the fields that hold a credential by their name alone.
func isSecretName(key string) bool {
	return secretWord.MatchString(key) && !pointsToOne.MatchString(key)
}

// hideInText swaps the secrets that are part of a text for tokens.
func (j *job) hideInText(s, file string, at spec.Position) string {
	for _, pattern := range inText {
		for _, span := range slices.Backward(pattern.FindAllStringSubmatchIndex(s, -1)) {
			key, secret := cmp.Or(s[span[2]:span[3]], "password"), s[span[4]:span[5]]
			if isSecretName(key) && !tokenWord.MatchString(secret) && !standIn.MatchString(secret) {
				s = s[:span[4]] + j.word(token{file: file, key: key, value: scalar(tagText, secret), at: at}) + s[span[5]:]
			}
		}
	}
	return s
}

func (j *job) hasSecret(data []byte) bool {
	data = node.UTF8(data)
	return utf8.Valid(data) && j.hideInText(string(data), "", spec.Position{}) != string(data)
}

// secretsOf names the file for a document's secrets.
func secretsOf(document *value, file string) string {
	if name := document.peek("metadata.name"); name != "" && !strings.HasPrefix(name, "ENC[") {
		return name
	}
	stem, _, _ := strings.Cut(path.Base(file), ".")
	return stem
}

// uncomment is for a document with secrets, whose comments may have more of them.
func uncomment(document *value) { document.each(func(v *value) { v.comments = nil }) }

// hide swaps a document's plaintext secrets for tokens, and reports whether it had any.
func (j *job) hide(document *value, target string) (found bool) {
	file := secretsOf(document, document.at.File)
	conceal := func(key string, v *value) {
		if v.isScalar() && v.text != "" && !hasToken(v) && !standIn.MatchString(v.text) {
			v.text, found = j.word(token{file: file, key: key, value: scalar(v.tag, v.text), at: v.at}), true
			v.tag = tagText
		}
	}
	concealAll := func(values *value) {
		for key, v := range values.fields() {
			conceal(key, v)
		}
	}
	switch cmp.Or(target, document.peek("kind")) {
	case "CustomResourceDefinition":
		return false
	case "Secret":
		concealAll(document.get("data"))
		concealAll(document.get("stringData"))
		if marks := document.get("metadata.annotations"); marks.child(lastApplied) != nil {
			marks.put(lastApplied, nil)
			found = true
		}
		for _, operation := range document.list("") {
			if field := operation.peek("path"); strings.HasPrefix(field, "/data") || strings.HasPrefix(field, "/stringData") {
				conceal(path.Base(field), operation.get("value"))
				concealAll(operation.get("value"))
			}
		}
	}
	document.each(func(v *value) {
		for key, item := range v.fields() {
			if key == "value" {
				key = cmp.Or(v.peek("name"), path.Base(v.peek("path")))
			}
			if item.tag == tagText && isSecretName(key) {
				conceal(key, item)
			}
		}
		if v.peek("patch") != "" && j.hideInPatch(v.get("patch"), v.peek("target.kind")) {
			found = true
		}
		if hidden := j.hideInText(v.text, file, v.at); hidden != v.text {
			v.text, found = hidden, true
		}
	})
	if found {
		uncomment(document)
	}
	return found
}

const lastApplied = "kubectl.kubernetes.io/last-applied-configuration"

func (j *job) hideInPatch(patch *value, target string) (found bool) {
	documents := embedded(patch)
	for _, document := range documents {
		found = j.hide(document, target) || found
	}
	if found {
		patch.text = string(encode(documents...))
	}
	return found
}
