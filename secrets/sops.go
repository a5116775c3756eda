package secrets

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/getsops/sops/v3"
	"github.com/getsops/sops/v3/aes"
	"github.com/getsops/sops/v3/config"
	"github.com/getsops/sops/v3/stores/json"
	"github.com/getsops/sops/v3/stores/yaml"
)

// Undecrypted stands for each encrypted value in an [Outline].
const Undecrypted = "(encrypted)"

// File is a decrypted SOPS file.
type File struct {
	// Plain is the file in its own format.
	Plain []byte
	// YAML is the file's keys and values. It is nil for a binary file.
	YAML []byte
	// Values are the values that were encrypted.
	Values []string
}

// Error is a failure to decrypt. It never quotes the file's values.
type Error struct {
	Line int
	err  error
}

func (e *Error) Error() string { return e.err.Error() }
func (e *Error) Unwrap() error { return e.err }

var macLine = regexp.MustCompile(`(?m)^\s*"?(sops_)?mac"?\s*[:=]`)

// Decrypt decrypts a SOPS file and verifies its MAC. Its errors are of type
// [*Error].
func (k *Keyring) Decrypt(name string, data []byte) (*File, error) {
	text := envelope(data)
	store, tree, err := load(name, text)
	if err != nil {
		return nil, err
	}
	metadataLine := 1
	if at := macLine.FindIndex(text); at != nil {
		metadataLine = lineAt(text, at[1])
	}
	key, err := k.fileKey(name, tree.Metadata)
	if err != nil {
		return nil, &Error{Line: metadataLine, err: err}
	}

	cipher := &recorder{Cipher: aes.NewCipher(), values: map[string][]string{}}
	mac, err := tree.Decrypt(key, cipher)
	if err != nil {
		return nil, cipher.failure(name, text)
	}
	signed, err := decryptValue(cipher.Cipher, tree.Metadata.MessageAuthenticationCode, key, tree.Metadata.LastModified.Format(time.RFC3339))
	if err != nil || signed != mac {
		// `sops rotate` lacks that flag, and `sops edit` writes nothing without a further change.
		return nil, &Error{Line: metadataLine, err: fmt.Errorf("MAC mismatch: the file was changed after it was encrypted. "+
			"Restore it from Git, or if you meant the edit, run `sops --rotate --ignore-mac --in-place %s`", name)}
	}
	return emit(store, tree, cipher.secretValues())
}

// Outline reads a SOPS file without its key. Each encrypted value comes back as
// [Undecrypted].
func Outline(name string, data []byte) (*File, error) {
	store, tree, err := load(name, envelope(data))
	if err != nil {
		return nil, err
	}
	if _, err := tree.Decrypt(nil, blankCipher{}); err != nil {
		return nil, &Error{Line: 1, err: errors.New("the SOPS file is damaged. Restore it from Git")}
	}
	return emit(store, tree, nil)
}

func emit(store sops.Store, tree sops.Tree, values []string) (*File, error) {
	file := &File{Values: values}
	var err error
	_, isYAML := store.(*yaml.Store)
	if !isYAML {
		file.Plain, err = store.EmitPlainFile(tree.Branches)
	}
	if _, binary := store.(*json.BinaryStore); err == nil && !binary {
		for _, branch := range tree.Branches {
			quoteOddText(branch)
		}
		file.YAML, err = yaml.NewStore(&config.YAMLStoreConfig{}).EmitPlainFile(tree.Branches)
	}
	if isYAML {
		file.Plain = file.YAML
	}
	if err != nil {
		return nil, &Error{Line: 1, err: errors.New("the decrypted content does not fit the file's format. Encrypt it again")}
	}
	return file, nil
}

func lineAt(text []byte, offset int) int { return 1 + bytes.Count(text[:offset], []byte("\n")) }

// decryptValue reads the type bytes as str, which gives the same file and the same MAC.
// SOPS's cipher panics on it, and no MAC covers a value's type.
func decryptValue(cipher sops.Cipher, text string, key []byte, path string) (any, error) {
	return cipher.Decrypt(strings.ReplaceAll(text, ",type:bytes]", ",type:str]"), key, path)
}

// recorder notes each value that SOPS decrypts, and the one that it could not.
type recorder struct {
	sops.Cipher
	values     map[string][]string // by SOPS's path, such as "metadata:name:"
	failedPath string
	failedText string
}

func (r *recorder) Decrypt(text string, key []byte, path string) (any, error) {
	r.failedPath, r.failedText = path, text
	plain, err := decryptValue(r.Cipher, text, key, path)
	if err != nil {
		return nil, err
	}
	// After a success, the next failure can be a plain number, which SOPS
	// rejects before it asks the cipher.
	r.failedPath, r.failedText = "", ""
	switch value := plain.(type) {
	case bool:
	case sops.Comment:
		// People comment out an old password, and a generator keeps a file's comments.
		if comment := strings.TrimSpace(value.Value); len(comment) >= shortestLine {
			r.values[path] = append(r.values[path], comment)
		}
	default:
		r.values[path] = append(r.values[path], fmt.Sprint(value))
	}
	return plain, nil
}

func (r *recorder) failure(name string, text []byte) error {
	line, subject := 1, "a value"
	if r.failedPath != "" {
		subject = "the value of " + strings.ReplaceAll(strings.TrimSuffix(r.failedPath, ":"), ":", ".")
		line = lineAt(text, max(bytes.Index(text, []byte(r.failedText)), 0))
	}
	return &Error{Line: line, err: fmt.Errorf("%s is not encrypted, or was changed or moved by hand. "+
		"Restore the file from Git, and make the change with `sops edit %s`", subject, name)}
}

// secretValues leaves out what names a Kubernetes object: SOPS encrypts that
// too unless told otherwise, and status has to show it.
func (r *recorder) secretValues() []string {
	if r.values["kind:"] != nil && r.values["apiVersion:"] != nil {
		for _, path := range []string{"apiVersion:", "kind:", "type:", "metadata:name:", "metadata:namespace:"} {
			delete(r.values, path)
		}
	}
	var all []string
	for _, values := range r.values {
		all = append(all, values...)
	}
	slices.Sort(all)
	return all
}

type blankCipher struct{ sops.Cipher }

func (blankCipher) Decrypt(text string, _ []byte, _ string) (any, error) {
	switch {
	case text == "":
		return "", nil
	case strings.HasSuffix(text, ",type:comment]"):
		// In a list, a comment is kept as an item.
		return sops.Comment{Value: Undecrypted}, nil
	}
	return Undecrypted, nil
}
