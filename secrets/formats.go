package secrets

import (
	"bytes"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/getsops/sops/v3"
	"github.com/getsops/sops/v3/config"
	"github.com/getsops/sops/v3/logging"
	"github.com/getsops/sops/v3/stores/dotenv"
	"github.com/getsops/sops/v3/stores/ini"
	"github.com/getsops/sops/v3/stores/json"
	"github.com/getsops/sops/v3/stores/yaml"
	goyaml "go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// deepest bounds a file's nesting. SOPS sets no bound, and recurses.
const deepest = 100

var (
	ciphertext = regexp.MustCompile(`ENC\[AES256_GCM,data:`)
	dotenvMark = regexp.MustCompile(`(?m)^sops_mac=`)
	iniMark    = regexp.MustCompile(`(?m)^\[sops\]$`)
	yamlMark   = regexp.MustCompile(`(?m)^sops:`)
	jsonMark   = regexp.MustCompile(`(?s)\A\s*\{.*"sops"\s*:\s*\{`)
	binaryMark = regexp.MustCompile(`\A\s*\{\s*"data"\s*:\s*"[^"]*"\s*,\s*"sops"`)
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

func load(name string, text []byte) (sops.Store, sops.Tree, error) {
	silenceSOPS()
	store := storeFor(name, text)
	if store == nil {
		return nil, sops.Tree{}, &Error{Line: 1, err: fmt.Errorf("the file is not encrypted. Run `sops encrypt --in-place %s`", name)}
	}
	var err error
	switch store.(type) {
	case *yaml.Store:
		err = checkYAML(text)
	case *json.Store, *json.BinaryStore:
		err = checkJSON(text)
	}
	if err != nil {
		return nil, sops.Tree{}, err
	}
	tree, err := store.LoadEncryptedFile(text)
	if err != nil {
		return nil, tree, unparsable()
	}
	return store, tree, nil
}

// quoteOddText changes a tree for the YAML store, which writes null for a text of
// several lines that starts with a tab, and reports nothing.
func quoteOddText(value any) any {
	switch value := value.(type) {
	case sops.TreeBranch:
		for i, item := range value {
			value[i].Value = quoteOddText(item.Value)
		}
	case []any:
		for i, item := range value {
			value[i] = quoteOddText(item)
		}
	case string:
		if strings.Contains(value, "\n") && strings.ContainsAny(value[:1], " \t\n") && utf8.ValidString(value) {
			return &goyaml.Node{Kind: goyaml.ScalarNode, Style: goyaml.DoubleQuotedStyle, Value: value}
		}
	}
	return value
}

// unparsable leaves out the parser's words, which can quote the file.
func unparsable() error {
	return &Error{Line: 1, err: errors.New("SOPS cannot parse this file. Look for a merge conflict or an edit by hand, and restore it from Git")}
}

func tooDeep(line int) error {
	return &Error{Line: line, err: fmt.Errorf("the file is nested more than %d deep. Flatten it", deepest)}
}

func checkJSON(text []byte) error {
	decoder := stdjson.NewDecoder(bytes.NewReader(text))
	for depth := 0; depth <= deepest; {
		switch token, err := decoder.Token(); {
		case err != nil:
			return nil // SOPS stops here too
		case token == stdjson.Delim('{'), token == stdjson.Delim('['):
			depth++
		case token == stdjson.Delim('}'), token == stdjson.Delim(']'):
			depth--
		}
	}
	return tooDeep(lineAt(text, int(decoder.InputOffset())))
}

// checkYAML also refuses aliases. SOPS never writes one, and past a file's first
// document it would follow them without end.
func checkYAML(text []byte) error {
	for decoder := goyaml.NewDecoder(bytes.NewReader(text)); ; {
		var document goyaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return unparsable()
		}
		if err := checkNode(&document, 0); err != nil {
			return err
		}
	}
}

func checkNode(node *goyaml.Node, depth int) error {
	if node.Kind == goyaml.AliasNode {
		return &Error{Line: node.Line, err: errors.New("the encrypted file has an alias, which SOPS never writes. Restore it from Git, and make the change with `sops edit`")}
	}
	if depth > deepest && len(node.Content) > 0 {
		return tooDeep(node.Line)
	}
	for _, child := range node.Content {
		if err := checkNode(child, depth+1); err != nil {
			return err
		}
	}
	return nil
}
