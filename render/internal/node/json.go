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
	p := jsonParser{Decoder: json.NewDecoder(bytes.NewReader(data)), data: data, at: spec.Position{File: file, Line: 1}}
	p.UseNumber()
	var documents []*Node
	for p.More() || len(bytes.TrimSpace(data[p.InputOffset():])) > 0 {
		document, err := p.value()
		if problem, located := errors.AsType[spec.Problem](err); located {
			return nil, spec.Problems{problem}
		}
		if errors.Is(err, io.EOF) {
			err = io.ErrUnexpectedEOF
		}
		if err != nil {
			at := positionAt(file, data, int(p.InputOffset()))
			return nil, spec.Problems{at.Problemf("broken JSON: %v. Check the commas, quotes and brackets from this line on", err)}
		}
		documents = append(documents, document)
	}
	return documents, nil
}

type jsonParser struct {
	*json.Decoder
	data    []byte
	counted int64 // the offset that at stands for
	at      spec.Position
}

func (p *jsonParser) value() (*Node, error) {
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
		return n, p.fill(n)
	}
	return n, nil
}

func (p *jsonParser) fill(n *Node) error {
	seen := map[string]*Node{}
	for p.More() {
		if n.Kind == Map {
			key, err := p.value()
			if err != nil {
				return err
			}
			if first := seen[key.Text]; first != nil {
				return duplicateKey(key, first)
			}
			seen[key.Text] = key
			n.Keys = append(n.Keys, key)
		}
		item, err := p.value()
		if err != nil {
			return err
		}
		n.Items = append(n.Items, item)
	}
	_, err := p.Token()
	return err
}
