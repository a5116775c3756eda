package importer

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"gopkg.in/yaml.v3"
	kubeyaml "sigs.k8s.io/yaml"

	"github.com/windvane-dev/windvane/render/internal/limit"
	"github.com/windvane-dev/windvane/render/internal/node"
	"github.com/windvane-dev/windvane/render/spec"
)

var (
	yamlError      = regexp.MustCompile(`(?s)^yaml: (?:line (\d+): )?(.*)`)
	conflictMarker = regexp.MustCompile(`(?m)^<<<<<<< `)
	// oldYAML matches the text that YAML 1.1, and so Helm, would take for a bool.
	oldYAML = regexp.MustCompile(`^(?i:y|n|yes|no|on|off)$`)
)

// parse returns the documents of YAML or JSON, with anchors and merge keys expanded.
func parse(file string, data []byte) (documents []*value, err error) {
	if data = node.UTF8(data); !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0 {
		at := spec.Position{File: file, Line: lineAt(data, bytes.IndexFunc(data, func(r rune) bool { return r == utf8.RuneError || r == 0 }))}
		return nil, at.Problemf("the file is not text in UTF-8. Save it as UTF-8")
	}
	if json.Valid(data) {
		data = jsonAsYAML(data)
	}
	if err := measure(file, data); err != nil {
		return nil, err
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
			converted.comments = cmp.Or(converted.comments, &comments{})
			converted.comments.head = strings.TrimSpace(document.HeadComment + "\n" + converted.comments.head)
			documents = append(documents, converted)
		}
	}
	return documents, p.err
}

// measure holds YAML to the renderer's limits, before anything is built of it here.
func measure(file string, data []byte) error {
	values, exceeded := node.Measure("", data)
	if len(exceeded) > 0 {
		return fmt.Errorf("%s: %w", spec.Position{File: file, Line: exceeded[0].At.Line}, limit.Exceeded(exceeded[0].Message))
	}
	if err := limit.Check(limit.ImportedValues, values); err != nil {
		return tooMuch(spec.Position{File: file}, "the file", err)
	}
	return nil
}

func lineAt(data []byte, offset int) int { return 1 + bytes.Count(data[:offset], []byte("\n")) }

var jsonPart = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|\t`)

// jsonAsYAML respells what YAML does not take: tabs, \/, and the pairs of escapes that stand for an emoji. Each line stays where it is.
func jsonAsYAML(data []byte) []byte {
	return jsonPart.ReplaceAllFunc(data, func(part []byte) []byte {
		var s string
		if json.Unmarshal(part, &s) != nil {
			return []byte(" ")
		}
		return strconv.AppendQuote(nil, s)
	})
}

func explain(file string, data []byte, err error) error {
	at, message := spec.Position{File: file, Line: 1}, err.Error()
	if marker := conflictMarker.FindIndex(data); marker != nil {
		at.Line = lineAt(data, marker[0])
		return at.Problemf("the file has a merge conflict. Resolve it, and remove the markers")
	}
	if parts := yamlError.FindStringSubmatch(message); parts != nil {
		line, _ := strconv.Atoi(parts[1])
		at.Line, message = max(line, 1), parts[2]
	}
	if strings.HasPrefix(message, "unknown anchor") {
		// The name may be an unquoted password that starts with *.
		message = "an alias has no anchor"
	}
	return at.Problemf("broken YAML or JSON: %s. Check the indentation (spaces, no tabs), quotes and brackets from this line on", message)
}

type parser struct {
	file string
	err  error
}

func (p *parser) convert(parsed *yaml.Node, open []*yaml.Node) *value {
	v := &value{kind: parsed.Kind, at: spec.Position{File: p.file, Line: parsed.Line}, style: parsed.Style &^ yaml.TaggedStyle}
	if c := (comments{parsed.HeadComment, parsed.LineComment, parsed.FootComment}); c != (comments{}) {
		v.comments = new(c)
	}
	if slices.Contains(open, parsed) {
		p.err = v.at.Problemf("an alias contains itself. Write the value out")
	}
	switch open = append(open, parsed); {
	case p.err != nil:
	case parsed.Kind == yaml.AliasNode:
		return p.convert(parsed.Alias, open)
	case parsed.Kind == yaml.ScalarNode:
		v.tag, v.text = parsed.ShortTag(), parsed.Value
	case parsed.Kind == yaml.SequenceNode:
		for _, item := range parsed.Content {
			v.items = append(v.items, p.convert(item, open))
		}
	default:
		p.fill(v, parsed.Content, open)
	}
	return v
}

func (p *parser) fill(v *value, content, open []*yaml.Node) {
	var merged []*value
	seen := map[string]*value{}
	add := func(key, item *value) {
		seen[key.text], v.keys, v.items = key, append(v.keys, key), append(v.items, item)
	}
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
		case seen[key.text] != nil:
			p.err = key.at.Problemf("the key %q is already set on line %d. Remove one, or put --- between two documents", key.text, seen[key.text].at.Line)
		default:
			item.at = key.at
			add(key, item)
		}
	}
	for _, other := range merged {
		for key, item := range other.fields() {
			if seen[key] == nil {
				add(scalar(tagText, key), item)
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
	written := &yaml.Node{Kind: v.kind, Tag: v.tag, Value: v.text, Style: v.style}
	if c := v.comments; c != nil {
		written.HeadComment, written.LineComment, written.FootComment = c.head, c.line, c.foot
	}
	switch {
	case v.tag == tagNull:
		written.Value = "null"
	case v.tag == tagText && v.style == 0 && v.at.File == "" && oldYAML.MatchString(v.text):
		written.Style = yaml.DoubleQuotedStyle
	case v.tag == tagText && strings.Contains(v.text, "\n") && (v.style == yaml.FoldedStyle || strings.TrimLeft(v.text, " \t\n") != v.text):
		// The encoder does not give these back as they were.
		written.Style = yaml.DoubleQuotedStyle
	case v.style == yaml.FlowStyle && v.has(func(inner *value) bool { return strings.Contains(inner.text, "${") }):
		// Quotes would make a reference text.
		written.Style = 0
	}
	for i, item := range v.items {
		if v.isMap() {
			written.Content = append(written.Content, v.keys[i].node())
		}
		written.Content = append(written.Content, item.node())
	}
	return written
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
	// That library has no limits.
	if !utf8.ValidString(s) || strings.ContainsRune(s, 0) || measure("", []byte(s)) != nil {
		return nil
	}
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
