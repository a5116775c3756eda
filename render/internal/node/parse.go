package node

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"slices"
	"sort"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"gopkg.in/yaml.v3"

	"github.com/windvane-dev/windvane/render/internal/limit"
	"github.com/windvane-dev/windvane/render/spec"
)

var yamlError = regexp.MustCompile(`(?s)^yaml: (?:line (\d+): )?(.*)`)

// UTF8 decodes a text file by its byte order mark.
func UTF8(data []byte) []byte {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return text
}

// Parse reads the documents of a YAML or JSON file, leaving out empty ones.
// Anchors and merge keys are expanded.
func Parse(file string, data []byte) ([]*Node, spec.Problems) {
	documents, problems, _ := parse(file, data)
	return documents, problems
}

// Measure is for a file that another library will read. Its only problem is a limit that the file passes.
func Measure(file string, data []byte) (values int, exceeded spec.Problems) {
	_, problems, counted := parse(file, data)
	if counted.exceeded == nil {
		problems = nil
	}
	return counted.Values, problems
}

func parse(file string, data []byte) ([]*Node, spec.Problems, tally) {
	data = UTF8(data)
	if !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0 {
		at := positionAt(file, data, bytes.IndexFunc(data, func(r rune) bool { return r == utf8.RuneError || r == 0 }))
		return nil, spec.Problems{at.Problemf("the file is neither in UTF-8, nor in UTF-16 with a byte order mark. Save it as UTF-8")}, tally{}
	}
	if strings.HasSuffix(strings.ToLower(file), ".json") {
		return parseJSON(file, data)
	}
	c := converter{file: file, anchors: map[*yaml.Node]anchor{}}
	documents, err := c.documents(data)
	switch {
	case c.exceeded != nil:
		return nil, spec.Problems{refusal(file, c.line, c.exceeded)}, c.tally
	case err != nil:
		return nil, spec.Problems{explain(file, data, err)}, c.tally
	case len(c.problems) > 0:
		return nil, c.problems, c.tally
	}
	return documents, nil, c.tally
}

func refusal(file string, line int, exceeded error) spec.Problem {
	return spec.Position{File: file, Line: line}.Problemf("the file %v", exceeded)
}

func isBroken(data []byte) bool {
	c := converter{anchors: map[*yaml.Node]anchor{}}
	_, err := c.documents(data)
	return err != nil
}

var (
	conflictMarker = regexp.MustCompile(`(?m)^<<<<<<< `)
	// falseSpace is a no-break space where YAML needs a space, as text from a web page has.
	falseSpace = regexp.MustCompile(`(?m)^ *(-|[\w./-]+:)?\x{a0}`)
)

const noBreakSpace = "this line has a no-break space (U+00A0), which YAML takes for a letter. Type a space in its place"

func explain(file string, data []byte, err error) spec.Problem {
	if marker := conflictMarker.FindIndex(data); marker != nil {
		return positionAt(file, data, marker[0]).Problemf("the file has a merge conflict. Resolve it, and remove the markers")
	}
	if space := falseSpace.FindIndex(data); space != nil {
		return positionAt(file, data, space[0]).Problemf(noBreakSpace)
	}
	if culprit, found := breakingReference(data); found {
		return positionAt(file, data, culprit.start).Problemf(`inside {...} or [...], YAML needs a reference in quotes. Write "%s"`, data[culprit.start:culprit.end])
	}
	at, message := spec.Position{File: file, Line: 1}, err.Error()
	if parts := yamlError.FindStringSubmatch(message); parts != nil {
		line, _ := strconv.Atoi(parts[1])
		at.Line, message = max(line, 1), parts[2]
	}
	return at.Problemf("broken YAML: %s. Check the indentation (spaces, no tabs), quotes and brackets from this line on", message)
}

// breakingReference finds the first that breaks a file which parses without them.
func breakingReference(data []byte) (culprit span, found bool) {
	// Each try parses the file again.
	const largest = 1 << 20
	if len(data) > largest {
		return culprit, false
	}
	all := slices.Collect(references(string(data)))
	brokenWith := func(kept int) bool {
		blanked := bytes.Clone(data)
		for _, s := range all[kept:] {
			copy(blanked[s.start:], bytes.Repeat([]byte("x"), s.end-s.start))
		}
		return isBroken(blanked)
	}
	if len(all) == 0 || brokenWith(0) {
		return culprit, false
	}
	return all[sort.Search(len(all)-1, func(i int) bool { return brokenWith(i + 1) })], true
}

func positionAt(file string, data []byte, offset int) spec.Position {
	return spec.Position{File: file, Line: 1 + bytes.Count(data[:min(offset, len(data))], []byte("\n"))}
}

type anchor struct {
	node   *Node
	extent Extent
}

type converter struct {
	tally
	file     string
	line     int // the one that has been reached
	anchors  map[*yaml.Node]anchor
	anchored int
	problems spec.Problems
}

// documents converts each as soon as it is parsed, so that the library's form of only one is kept.
func (c *converter) documents(data []byte) (documents []*Node, err error) {
	reader := &markedReader{Reader: bytes.NewReader(data)}
	for decoder := yaml.NewDecoder(reader); c.exceeded == nil; reader.marks = 0 {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			if c.line, c.exceeded = reader.lines+1, reader.exceeded; strings.Contains(err.Error(), "exceeded max depth") {
				c.exceeded = limit.Check(limit.Depth, limit.Depth.Max+1)
			}
			return nil, err
		}
		c.startDocument()
		if converted := c.convert(document.Content[0], 1); converted.Kind != Null {
			documents = append(documents, converted)
		}
	}
	return documents, nil
}

func (c *converter) report(problem spec.Problem) {
	if len(c.problems) <= limit.Problems {
		c.problems = append(c.problems, problem)
	}
}

func (c *converter) convert(source *yaml.Node, depth int) *Node {
	n := &Node{At: spec.Position{File: c.file, Line: source.Line}}
	if c.exceeded != nil {
		return n
	}
	c.line = source.Line
	if source.Kind == yaml.AliasNode {
		target, complete := c.anchors[source.Alias]
		if !complete {
			c.report(n.At.Problemf("the alias *%s contains itself. Write the value out", source.Value))
			return n
		}
		c.countAnchored(target.extent)
		c.count(target.extent.Values, target.extent.Text, depth-1+target.extent.Depth)
		return target.node
	}
	switch {
	case !c.count(1, encodedLength(source.Value), depth):
	case source.Kind == yaml.SequenceNode:
		n.Kind = List
		for i := 0; i < len(source.Content) && c.exceeded == nil; i++ {
			n.Items = append(n.Items, c.convert(source.Content[i], depth+1))
		}
	case source.Kind == yaml.MappingNode:
		c.fillMap(n, source.Content, depth+1)
	default:
		c.fillScalar(n, source)
	}
	if source.Anchor != "" && c.exceeded == nil {
		c.anchors[source] = anchor{n, n.Extent()}
		c.countAnchored(c.anchors[source].extent)
	}
	return n
}

func (c *converter) countAnchored(extent Extent) {
	c.anchored += extent.Values
	c.admit(limit.Check(limit.Aliases, c.anchored))
}

func (c *converter) fillScalar(n *Node, source *yaml.Node) {
	n.Kind, n.Text, n.Plain = String, source.Value, source.Style == 0
	switch source.ShortTag() {
	case "!!null":
		n.Kind = Null
	case "!!bool":
		n.Kind = Bool
	case "!!int", "!!float":
		n.Kind = Number
	case "!!binary":
		if source.Decode(&n.Text) != nil {
			c.report(n.At.Problemf("the !!binary value is not base64. Encode it again"))
		}
	}
	// A tag can claim anything, and the text of these is written out as it is.
	if !n.Plain && n.Kind != String && source.Decode(new(any)) != nil {
		c.report(n.At.Problemf("the value is not %s, as its tag says. Correct it, or remove the tag", n.Kind))
	}
}

func (c *converter) fillMap(n *Node, content []*yaml.Node, depth int) {
	n.Kind = Map
	seen := map[string]*Node{}
	add := func(key, value *Node) {
		if c.countKey(key, n) {
			seen[key.Text], n.Keys, n.Items = key, append(n.Keys, key), append(n.Items, value)
		}
	}
	var merged []*Node
	for i := 0; i < len(content) && c.exceeded == nil; i += 2 {
		key, value := c.convert(content[i], depth), c.convert(content[i+1], depth)
		switch {
		case content[i].ShortTag() == "!!merge" && value.Kind == List:
			merged = append(merged, value.Items...)
		case content[i].ShortTag() == "!!merge":
			merged = append(merged, value)
		case key.Kind >= List:
			c.report(key.At.Problemf("a key is %s. Quote a value that starts with {{, and write a reference as ${{ ... }}", key.Kind))
		case key.Plain && strings.HasPrefix(key.Text, "\u00a0"):
			c.report(key.At.Problemf(noBreakSpace))
		case seen[key.Text] != nil:
			c.report(duplicateKey(key, seen[key.Text]))
		default:
			add(key, value)
		}
	}
	for _, other := range merged {
		if other.Kind != Map {
			c.report(n.At.Problemf("<< merges maps, and this is %s. Point it at a map's anchor", other.Kind))
		}
		for key, value := range other.Fields() {
			if seen[key.Text] == nil {
				add(key, value)
			}
		}
	}
}

func duplicateKey(key, first *Node) spec.Problem {
	return key.At.Problemf("the key %q is already set on line %d. Remove one, or put --- between two documents", key.Text, first.At.Line)
}
