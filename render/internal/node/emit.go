package node

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"
	kubeyaml "sigs.k8s.io/yaml"
)

// KeepingText reads n as definitions are read: a number that would print
// differently, such as 1.30 or 007, is text.
func (n *Node) KeepingText() *Node {
	return n.Rewrite(func(scalar Node) Node {
		if scalar.Kind != Number {
			return scalar
		}
		whole, wholeErr := strconv.ParseInt(scalar.Text, 10, 64)
		fraction, fractionErr := strconv.ParseFloat(scalar.Text, 64)
		if (wholeErr != nil || strconv.FormatInt(whole, 10) != scalar.Text) &&
			(fractionErr != nil || strconv.FormatFloat(fraction, 'f', -1, 64) != scalar.Text) {
			scalar.Kind = String
		}
		return scalar
	})
}

// AsKubectl reads n as kubectl does, by YAML 1.1: an unquoted on or yes is true.
func (n *Node) AsKubectl() *Node {
	return n.Rewrite(func(scalar Node) Node {
		if scalar.Kind == String && scalar.Plain && len(scalar.Text) <= len("yes") && strings.ContainsAny(scalar.Text, "yYnNoO") {
			if read, _ := kubeyaml.YAMLToJSON([]byte(scalar.Text)); string(read) == "true" || string(read) == "false" {
				scalar.Kind, scalar.Text = Bool, string(read)
			}
		}
		return scalar
	})
}

// JSON encodes n with sorted keys, so that equal values have equal text.
func (n *Node) JSON() json.RawMessage { return n.appendJSON(nil) }

func (n *Node) appendJSON(out []byte) []byte {
	switch {
	case n.Absent():
		return append(out, "null"...)
	case n.Kind == Bool:
		return append(out, strings.ToLower(n.Text)...)
	case n.Kind == Number && json.Valid([]byte(n.Text)) && (!n.Plain || !strings.ContainsAny(n.Text, ".eE")):
		return append(out, n.Text...)
	case n.Kind == Number:
		if read, err := kubeyaml.YAMLToJSON([]byte(n.Text)); err == nil {
			return append(out, read...)
		}
	case n.Kind == List:
		out = append(out, '[')
		for _, item := range n.Items {
			out = append(item.appendJSON(out), ',')
		}
		return append(bytes.TrimSuffix(out, []byte(",")), ']')
	case n.Kind == Map:
		order := make([]int, len(n.Keys))
		for i := range order {
			order[i] = i
		}
		slices.SortFunc(order, func(a, b int) int { return strings.Compare(n.Keys[a].Text, n.Keys[b].Text) })
		out = append(out, '{')
		for _, i := range order {
			out = append(appendString(out, n.Keys[i].Text), ':')
			out = append(n.Items[i].appendJSON(out), ',')
		}
		return append(bytes.TrimSuffix(out, []byte(",")), '}')
	}
	return appendString(out, n.Text)
}

func appendString(out []byte, text string) []byte {
	quoted, _ := json.Marshal(text) // a string always encodes
	return append(out, quoted...)
}

// YAML encodes documents so that any parser reads each scalar as it would have
// read the original.
func YAML(documents ...*Node) ([]byte, error) {
	var out bytes.Buffer
	for i, document := range documents {
		if i > 0 {
			out.WriteString("---\n")
		}
		// An encoder keeps all that it has been given.
		encoder := yaml.NewEncoder(&out)
		encoder.SetIndent(2)
		if err := errors.Join(encoder.Encode(document.yaml()), encoder.Close()); err != nil {
			return nil, err
		}
	}
	return out.Bytes(), nil
}

func (n *Node) yaml() *yaml.Node {
	out := &yaml.Node{Kind: yaml.ScalarNode, Value: n.Text}
	switch n.Kind {
	case Null:
		out.Value = "null"
	case String:
		if !n.Plain {
			out.Style = yaml.DoubleQuotedStyle
		}
	case List:
		out.Kind = yaml.SequenceNode
	case Map:
		out.Kind = yaml.MappingNode
	}
	for i, item := range n.Items {
		if n.Kind == Map {
			out.Content = append(out.Content, n.Keys[i].yaml())
		}
		out.Content = append(out.Content, item.yaml())
	}
	return out
}
