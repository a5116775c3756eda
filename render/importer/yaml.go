package importer

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"gopkg.in/yaml.v3"
	kubeyaml "sigs.k8s.io/yaml"

	"github.com/windvane-dev/windvane/render/spec"
)

// maxValues bounds what aliases may expand a file to.
const maxValues = 1_000_000

var (
	yamlError      = regexp.MustCompile(`(?s)^yaml: (?:line (\d+): )?(.*)`)
	conflictMarker = regexp.MustCompile(`(?m)^<<<<<<< `)
	// oldYAML matches the text that YAML 1.1, and so Helm, would take for a bool.
	oldYAML = regexp.MustCompile(`^(?i:y|n|yes|no|on|off)$`)
)

func toUTF8(data []byte) []byte {
	decoded, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return decoded
}

// parse returns the documents of YAML or JSON, with anchors and merge keys expanded.
func parse(file string, data []byte) (documents []*value, err error) {
	data = toUTF8(data)
	if strings.HasSuffix(file, ".json") {
		// In JSON a tab can only be white space, and YAML allows it in fewer places.
		data = bytes.ReplaceAll(data, []byte("\t"), []byte(" "))
	}
	p := parser{file: file}
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); p.err == nil; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, explain(file, data, err)
		}
		if converted := p.convert(document.Content[0], nil); converted.tag != tagNull {
			converted.comments[0] = strings.TrimSpace(document.HeadComment + "\n" + converted.comments[0])
			documents = append(documents, converted)
		}
	}
	return documents, p.err
}

func explain(file string, data []byte, err error) error {
	at, message := spec.Position{File: file, Line: 1}, err.Error()
	if marker := conflictMarker.FindIndex(data); marker != nil {
		at.Line += bytes.Count(data[:marker[0]], []byte("\n"))
		return at.Problemf("the file has a merge conflict. Resolve it, and remove the markers")
	}
	if parts := yamlError.FindStringSubmatch(message); parts != nil {
		line, _ := strconv.Atoi(parts[1])
		at.Line, message = max(line, 1), parts[2]
	}
	switch {
	case strings.Contains(message, "UTF-8"), strings.Contains(message, "control characters"):
		return at.Problemf("the file is not text in UTF-8 (%s). Save it as UTF-8", message)
	case strings.HasPrefix(message, "unknown anchor"):
		// The name may be an unquoted password that starts with *.
		message = "an alias has no anchor"
	}
	return at.Problemf("broken YAML or JSON: %s. Check the indentation (spaces, no tabs), quotes and brackets from this line on", message)
}

type parser struct {
	file   string
	values int
	err    error
}

func (p *parser) convert(node *yaml.Node, open []*yaml.Node) *value {
	v := &value{
		kind: node.Kind, at: spec.Position{File: p.file, Line: node.Line}, style: node.Style &^ yaml.TaggedStyle,
		comments: [3]string{node.HeadComment, node.LineComment, node.FootComment},
	}
	if p.values++; p.values > maxValues || slices.Contains(open, node) {
		p.err = v.at.Problemf("an alias contains itself or expands too far. Write the value out")
	}
	switch open = append(open, node); {
	case p.err != nil:
	case node.Kind == yaml.AliasNode:
		return p.convert(node.Alias, open)
	case node.Kind == yaml.ScalarNode:
		v.tag, v.text = node.ShortTag(), node.Value
	case node.Kind == yaml.SequenceNode:
		for _, item := range node.Content {
			v.items = append(v.items, p.convert(item, open))
		}
	default:
		p.fill(v, node.Content, open)
	}
	return v
}

func (p *parser) fill(v *value, content, open []*yaml.Node) {
	var merged []*value
	for pair := range slices.Chunk(content, 2) {
		key, item := p.convert(pair[0], open), p.convert(pair[1], open)
		switch {
		case p.err != nil:
		case key.tag == "!!merge" && item.isList():
			merged = append(merged, item.items...)
		case key.tag == "!!merge":
			merged = append(merged, item)
		case key.kind != yaml.ScalarNode:
			p.err = key.at.Problemf("a key is a map or a list. If the file is a template, render it first")
		case v.child(key.text) != nil:
			p.err = key.at.Problemf("the key %q is already set on line %d. Remove one, or put --- between two documents", key.text, v.child(key.text).at.Line)
		default:
			item.at = key.at
			v.keys, v.items = append(v.keys, key), append(v.items, item)
		}
	}
	for _, other := range merged {
		for key, item := range other.fields() {
			if v.child(key) == nil {
				v.put(key, item)
			}
		}
	}
}

// objectsIn puts the items of each List kind in its place.
func objectsIn(documents []*value) (objects []*value) {
	for _, document := range documents {
		if strings.HasSuffix(document.peek("kind"), "List") && document.get("metadata.name") == nil {
			objects = append(objects, objectsIn(document.list("items"))...)
		} else {
			objects = append(objects, document)
		}
	}
	return objects
}

func (v *value) node() *yaml.Node {
	node := &yaml.Node{Kind: v.kind, Tag: v.tag, Value: v.text, Style: v.style, HeadComment: v.comments[0], LineComment: v.comments[1], FootComment: v.comments[2]}
	switch {
	case v.tag == tagNull:
		node.Value = "null"
	case v.tag == tagText && v.style == 0 && v.at.File == "" && oldYAML.MatchString(v.text):
		node.Style = yaml.DoubleQuotedStyle
	case v.tag == tagText && strings.Contains(v.text, "\n") && (v.style == yaml.FoldedStyle || strings.TrimLeft(v.text, " \t\n") != v.text):
		// The encoder does not give these back as they were.
		node.Style = yaml.DoubleQuotedStyle
	case v.style == yaml.FlowStyle && v.has(func(inner *value) bool { return strings.Contains(inner.text, "${") }):
		// Quotes would make a reference text.
		node.Style = 0
	}
	for i, item := range v.items {
		if v.isMap() {
			node.Content = append(node.Content, v.keys[i].node())
		}
		node.Content = append(node.Content, item.node())
	}
	return node
}

// encode leaves tokens as they are.
func encode(documents ...*value) []byte {
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	for _, document := range documents {
		// A buffer takes all, and a value's text is valid UTF-8.
		_ = encoder.Encode(document.node())
	}
	_ = encoder.Close()
	return out.Bytes()
}

// embedded parses YAML that is the text of a value, and returns nil if that is broken.
func embedded(v *value) []*value {
	documents, _ := parse(v.at.File+".yaml", []byte(v.text))
	for _, document := range documents {
		document.each(func(inner *value) { inner.at = spec.Position{File: v.at.File, Line: v.at.Line + inner.at.Line} })
	}
	return documents
}

// asYAML reads text as Kubernetes' tools do, and returns nil if it is no YAML.
func asYAML(s string) *value {
	encoded, err := kubeyaml.YAMLToJSON([]byte(s))
	if err != nil {
		return nil
	}
	documents, _ := parse("", encoded)
	read := cmp.Or(firstOf(documents), scalar(tagNull, ""))
	read.each(func(v *value) { v.style = 0 })
	return read
}

// typed is a number or a bool if that has the same text.
func typed(s string) *value {
	if read := asYAML(s); read.isScalar() && read.text == s {
		return scalar(read.tag, s)
	}
	return scalar(tagText, s)
}
