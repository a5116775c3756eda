package node

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strconv"

	"github.com/windvane-dev/windvane/render/spec"
)

// ParseJSON reads a stream of JSON values. YAML parsers reject some valid JSON,
// such as escaped surrogate pairs.
func ParseJSON(file string, data []byte) ([]*Node, spec.Problems) {
	documents, problems, _ := parseJSON(file, data)
	return documents, problems
}

func parseJSON(file string, data []byte) (documents []*Node, problems spec.Problems, counted tally) {
	p := jsonParser{Decoder: json.NewDecoder(bytes.NewReader(data)), data: data, at: spec.Position{File: file, Line: 1}}
	p.UseNumber()
	for p.More() || len(bytes.TrimSpace(data[p.InputOffset():])) > 0 {
		p.startDocument()
		document, err := p.value(1)
		if err != nil {
			return nil, spec.Problems{p.explain(err)}, p.tally
		}
		documents = append(documents, document)
	}
	return documents, nil, p.tally
}

func (p *jsonParser) explain(err error) spec.Problem {
	if problem, located := errors.AsType[spec.Problem](err); located {
		return problem
	} else if p.exceeded != nil {
		return refusal(p.at.File, p.at.Line, p.exceeded)
	} else if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return positionAt(p.at.File, p.data, int(p.InputOffset())).Problemf("broken JSON: %v. Check the commas, quotes and brackets from this line on", err)
}

type jsonParser struct {
	*json.Decoder
	tally
	data    []byte
	counted int64 // the offset that at stands for
	at      spec.Position
}

func (p *jsonParser) value(depth int) (*Node, error) {
	token, err := p.Token()
	if err != nil {
		return nil, err
	}
	p.at.Line += bytes.Count(p.data[p.counted:p.InputOffset()], []byte("\n"))
	p.counted = p.InputOffset()
	n := &Node{At: p.at}
	switch token := token.(type) {
	case string:
		n.Kind, n.Text = String, token
	case json.Number:
		n.Kind, n.Text = Number, token.String()
	case bool:
		n.Kind, n.Text = Bool, strconv.FormatBool(token)
	case json.Delim:
		n.Kind = List
		if token == '{' {
			n.Kind = Map
		}
	}
	if p.count(1, encodedLength(n.Text), depth) && n.Kind >= List {
		return n, p.fill(n, depth+1)
	}
	return n, p.exceeded
}

func (p *jsonParser) fill(n *Node, depth int) error {
	seen := map[string]*Node{}
	for p.More() {
		if n.Kind == Map {
			key, err := p.value(depth)
			if err != nil {
				return err
			}
			if first := seen[key.Text]; first != nil {
				return duplicateKey(key, first)
			} else if !p.countKey(key, n) {
				return p.exceeded
			}
			seen[key.Text] = key
			n.Keys = append(n.Keys, key)
		}
		item, err := p.value(depth)
		if err != nil {
			return err
		}
		n.Items = append(n.Items, item)
	}
	_, err := p.Token()
	return err
}
