package secrets

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/getsops/sops/v3"
	"github.com/getsops/sops/v3/aes"
	"github.com/getsops/sops/v3/config"
	"github.com/getsops/sops/v3/keyservice"
	"github.com/getsops/sops/v3/logging"
	"github.com/getsops/sops/v3/stores/dotenv"
	"github.com/getsops/sops/v3/stores/ini"
	"github.com/getsops/sops/v3/stores/json"
	"github.com/getsops/sops/v3/stores/yaml"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Undecrypted stands for each encrypted value in an [Outline].
const Undecrypted = "(encrypted)"

// ErrNoKey means that none of a file's keys is at hand.
var ErrNoKey = errors.New("no key can decrypt this file")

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
	Err  error
}

func (e *Error) Error() string { return e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

var (
	ciphertext = regexp.MustCompile(`ENC\[AES256_GCM,data:`)
	dotenvMark = regexp.MustCompile(`(?m)^sops_mac=`)
	iniMark    = regexp.MustCompile(`(?m)^\[sops\]$`)
	yamlMark   = regexp.MustCompile(`(?m)^sops:`)
	jsonMark   = regexp.MustCompile(`(?s)\A\s*\{.*"sops"\s*:\s*\{`)
	binaryMark = regexp.MustCompile(`\A\s*\{\s*"data"\s*:\s*"[^"]*"\s*,\s*"sops"`)
	macLine    = regexp.MustCompile(`(?m)^\s*"?(sops_)?mac"?\s*[:=]`)
)

// SOPS logs comments that it cannot decrypt, and they may hold secrets.
var silenceSOPS = sync.OnceFunc(func() {
	for _, logger := range logging.Loggers {
		logger.SetOutput(io.Discard)
	}
})

// HasCiphertext reports whether data holds a value that SOPS encrypted.
func HasCiphertext(data []byte) bool { return ciphertext.Match(data) }

// Encrypted reports whether data is a SOPS file, whatever its name.
func Encrypted(data []byte) bool { return storeFor("", envelope(data)) != nil }

func decodeText(data []byte) []byte {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return text
}

// envelope undoes what editors and Git do to a text file. The plaintext inside
// is base64, so it is not touched.
func envelope(data []byte) []byte {
	return bytes.ReplaceAll(decodeText(data), []byte("\r\n"), []byte("\n"))
}

func storeFor(name string, text []byte) sops.Store {
	structured := slices.Contains([]string{".json", ".yaml", ".yml"}, path.Ext(name))
	switch {
	case !ciphertext.Match(text):
		return nil
	case binaryMark.Match(text) && !structured:
		return json.NewBinaryStore(&config.JSONBinaryStoreConfig{})
	case jsonMark.Match(text):
		return json.NewStore(&config.JSONStoreConfig{Indent: -1})
	case yamlMark.Match(text):
		return yaml.NewStore(&config.YAMLStoreConfig{})
	case dotenvMark.Match(text):
		return dotenv.NewStore(&config.DotenvStoreConfig{})
	case iniMark.Match(text):
		return ini.NewStore(&config.INIStoreConfig{})
	}
	return nil
}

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
	service := keyService{LocalClient: keyservice.NewLocalClient(), identities: k.identities, closed: k.closed}
	key, err := tree.Metadata.GetDataKeyWithKeyServices([]keyservice.KeyServiceClient{service}, sops.DefaultDecryptionOrder)
	if err != nil {
		return nil, &Error{Line: metadataLine, Err: noKeyError(name, tree.Metadata)}
	}

	again := fmt.Sprintf("Restore it from Git, or if you meant the edit, run `sops edit --ignore-mac %s` and save it", name)
	cipher := &recorder{Cipher: aes.NewCipher(), values: map[string][]string{}}
	mac, err := tree.Decrypt(key, cipher)
	if err != nil {
		return nil, cipher.failure(name, text)
	}
	signed, err := cipher.Cipher.Decrypt(tree.Metadata.MessageAuthenticationCode, key, tree.Metadata.LastModified.Format(time.RFC3339))
	if err != nil || signed != mac {
		return nil, &Error{Line: metadataLine, Err: errors.New("MAC mismatch: the file was changed after it was encrypted. " + again)}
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
		return nil, &Error{Line: 1, Err: errors.New("the SOPS file is damaged. Restore it from Git")}
	}
	return emit(store, tree, nil)
}

func load(name string, text []byte) (sops.Store, sops.Tree, error) {
	silenceSOPS()
	store := storeFor(name, text)
	if store == nil {
		return nil, sops.Tree{}, &Error{Line: 1, Err: fmt.Errorf("the file is not encrypted. Run `sops encrypt --in-place %s`", name)}
	}
	tree, err := store.LoadEncryptedFile(text)
	if err != nil {
		return nil, tree, &Error{Line: 1, Err: errors.New("SOPS cannot parse this file. Look for a merge conflict or an edit by hand, and restore it from Git")}
	}
	return store, tree, nil
}

func emit(store sops.Store, tree sops.Tree, values []string) (*File, error) {
	file := &File{Values: values}
	var err error
	file.Plain, err = store.EmitPlainFile(tree.Branches)
	if _, binary := store.(*json.BinaryStore); err == nil && !binary {
		file.YAML, err = yaml.NewStore(&config.YAMLStoreConfig{}).EmitPlainFile(tree.Branches)
	}
	if err != nil {
		return nil, &Error{Line: 1, Err: errors.New("the decrypted content does not fit the file's format. Encrypt it again")}
	}
	return file, nil
}

func noKeyError(name string, metadata sops.Metadata) error {
	var keys []string
	for _, group := range metadata.KeyGroups {
		for _, key := range group {
			keys = append(keys, key.TypeToIdentifier()+" "+key.ToString())
		}
	}
	return fmt.Errorf("%w: it is encrypted to %s. Give Windvane access to one of these (for age, set SOPS_AGE_KEY_FILE), "+
		"or add Windvane's key to .sops.yaml and run `sops updatekeys %s`", ErrNoKey, strings.Join(keys, ", "), name)
}

func lineAt(text []byte, offset int) int { return 1 + bytes.Count(text[:offset], []byte("\n")) }

// recorder notes each value that SOPS decrypts, and the one that it could not.
type recorder struct {
	sops.Cipher
	values     map[string][]string // by SOPS's path, such as "metadata:name:"
	failedPath string
	failedText string
}

func (r *recorder) Decrypt(text string, key []byte, path string) (any, error) {
	r.failedPath, r.failedText = path, text
	plain, err := r.Cipher.Decrypt(text, key, path)
	if err != nil {
		return nil, err
	}
	// After a success, the next failure can be a plain number, which SOPS
	// rejects before it asks the cipher.
	r.failedPath, r.failedText = "", ""
	switch value := plain.(type) {
	case sops.Comment, bool:
	case []byte:
		r.values[path] = append(r.values[path], string(value))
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
	return &Error{Line: line, Err: fmt.Errorf("%s is not encrypted, or was changed or moved by hand. "+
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

func (blankCipher) Decrypt(string, []byte, string) (any, error) { return Undecrypted, nil }
