package node

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"gopkg.in/yaml.v3"

	"github.com/windvane-dev/windvane/render/spec"
)

// maxExpansion bounds how many values aliases may add to a document.
const maxExpansion = 1_000_000

var yamlError = regexp.MustCompile(`(?s)^yaml: (?:line (\d+): )?(.*)`)

// UTF8 decodes a text file by its byte order mark.
func UTF8(data []byte) []byte {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return text
}

// Parse reads the documents of a YAML or JSON file, leaving out empty ones.
// Anchors and merge keys are expanded.
func Parse(file string, data []byte) ([]*Node, spec.Problems) {
	data = UTF8(data)
	if strings.HasSuffix(file, ".json") {
		return ParseJSON(file, data)
	}
	parsed, err := parseYAML(data)
	if err != nil {
		return nil, spec.Problems{explain(file, data, err)}
	}
	c := converter{file: file, anchors: map[*yaml.Node]anchor{}}
	var documents []*Node
	for _, document := range parsed {
		if converted := c.convert(document.Content[0]); converted.Kind != Null {
			documents = append(documents, converted)
		}
	}
	if len(c.problems) > 0 {
		return nil, c.problems
	}
	return documents, nil
}

func parseYAML(data []byte) ([]*yaml.Node, error) {
	var documents []*yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, err
		}
		documents = append(documents, &document)
	}
}

var conflictMarker = regexp.MustCompile(`(?m)^<<<<<<< `)

func explain(file string, data []byte, err error) spec.Problem {
	if marker := conflictMarker.FindIndex(data); marker != nil {
		return positionAt(file, data, marker[0]).Problemf("the file has a merge conflict. Resolve it, and remove the markers")
	}
	// If the file parses without its references, one of them breaks it.
	references := reference.FindAllIndex(data, -1)
	blanked := bytes.Clone(data)
	for _, span := range references {
		copy(blanked[span[0]:], bytes.Repeat([]byte("x"), span[1]-span[0]))
	}
	if _, err := parseYAML(blanked); err == nil {
		for _, span := range references {
			text := data[span[0]:span[1]]
			copy(blanked[span[0]:], text)
			if _, err := parseYAML(blanked); err != nil {
				return positionAt(file, data, span[0]).Problemf(`inside {...} or [...], YAML needs a reference in quotes. Write "%s"`, text)
			}
		}
	}

	at, message := spec.Position{File: file, Line: 1}, err.Error()
	if parts := yamlError.FindStringSubmatch(message); parts != nil {
		line, _ := strconv.Atoi(parts[1])
		at.Line, message = max(line, 1), parts[2]
	}
	return at.Problemf("broken YAML: %s. Check the indentation (spaces, no tabs), quotes and brackets from this line on", message)
}

func positionAt(file string, data []byte, offset int) spec.Position {
	return spec.Position{File: file, Line: 1 + bytes.Count(data[:min(offset, len(data))], []byte("\n"))}
}

type anchor struct {
	node *Node
	size int
}

type converter struct {
	file     string
	anchors  map[*yaml.Node]anchor
	size     int
	problems spec.Problems
}

func (c *converter) convert(source *yaml.Node) *Node {
	n := &Node{At: spec.Position{File: c.file, Line: source.Line}}
	before := c.size
	c.size++
	switch source.Kind {
	case yaml.AliasNode:
		target, complete := c.anchors[source.Alias]
		if !complete || c.size+target.size > maxExpansion {
			c.problems = append(c.problems, n.At.Problemf("the alias *%s contains itself or expands too far. Write the value out", source.Value))
			return n
		}
		c.size += target.size
		return target.node
	case yaml.SequenceNode:
		n.Kind = List
		for _, item := range source.Content {
			n.Items = append(n.Items, c.convert(item))
		}
	case yaml.MappingNode:
		c.fillMap(n, source.Content)
	default:
		c.fillScalar(n, source)
	}
	if source.Anchor != "" {
		c.anchors[source] = anchor{n, c.size - before}
	}
	return n
}

func (c *converter) fillScalar(n *Node, source *yaml.Node) {
	n.Kind, n.Text, n.Plain = String, source.Value, source.Style == 0
	switch tag := source.ShortTag(); tag {
	case "!!null":
		n.Kind = Null
	case "!!bool":
		n.Kind = Bool
	case "!!int", "!!float":
		n.Kind = Number
	case "!!binary":
		if source.Decode(&n.Text) != nil {
			c.problems = append(c.problems, n.At.Problemf("the !!binary value is not base64. Encode it again"))
		}
	}
}

func (c *converter) fillMap(n *Node, content []*yaml.Node) {
	n.Kind = Map
	seen := map[string]*Node{}
	var merged []*Node
	for i := 0; i < len(content); i += 2 {
		key, value := c.convert(content[i]), c.convert(content[i+1])
		switch {
		case content[i].ShortTag() == "!!merge" && value.Kind == List:
			merged = append(merged, value.Items...)
		case content[i].ShortTag() == "!!merge":
			merged = append(merged, value)
		case key.Kind >= List:
			c.problems = append(c.problems, key.At.Problemf("a key is %s. Quote a value that starts with {{, and write a reference as ${{ ... }}", key.Kind))
		case seen[key.Text] != nil:
			c.problems = append(c.problems, duplicateKey(key, seen[key.Text]))
		default:
			seen[key.Text] = key
			n.Keys, n.Items = append(n.Keys, key), append(n.Items, value)
		}
	}
	for _, other := range merged {
		if other.Kind != Map {
			c.problems = append(c.problems, n.At.Problemf("<< merges maps, and this is %s. Point it at a map's anchor", other.Kind))
		}
		for key, value := range other.Fields() {
			if seen[key.Text] == nil {
				seen[key.Text] = key
				n.Keys, n.Items = append(n.Keys, key), append(n.Items, value)
			}
		}
	}
}

func duplicateKey(key, first *Node) spec.Problem {
	return key.At.Problemf("the key %q is already set on line %d. Remove one, or put --- between two documents", key.Text, first.At.Line)
}
