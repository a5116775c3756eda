package scaler

import (
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	corev1 "k8s.io/api/core/v1"
)

func text(number protowire.Number, value string) []byte {
	return protowire.AppendString(protowire.AppendTag(nil, number, protowire.BytesType), value)
}

func integer(number protowire.Number, value int) []byte {
	return protowire.AppendVarint(protowire.AppendTag(nil, number, protowire.VarintType), uint64(int32(value)))
}

func nested(number protowire.Number, fields ...[]byte) []byte {
	return text(number, string(slices.Concat(fields...)))
}

// nodeField has all that the autoscaler sends of a node, so that the server meets fields it has no use for.
func nodeField(node *corev1.Node) []byte {
	fields := [][]byte{text(1, node.Spec.ProviderID), text(2, node.Name)}
	for key, value := range node.Labels {
		fields = append(fields, nested(3, text(1, key), text(2, value)))
	}
	for key, value := range node.Annotations {
		fields = append(fields, nested(4, text(1, key), text(2, value)))
	}
	return nested(1, fields...)
}

type value struct {
	integer int
	data    []byte
}

type parsed map[protowire.Number][]value

func parse(rest []byte) (parsed, error) {
	message := parsed{}
	for len(rest) > 0 {
		number, kind, n := protowire.ConsumeTag(rest)
		if n < 0 {
			return nil, protowire.ParseError(n)
		}
		rest = rest[n:]
		var read value
		switch kind {
		case protowire.VarintType:
			var raw uint64
			raw, n = protowire.ConsumeVarint(rest)
			read.integer = int(int32(raw))
		case protowire.BytesType:
			read.data, n = protowire.ConsumeBytes(rest)
		default:
			n = protowire.ConsumeFieldValue(number, kind, rest)
		}
		if n < 0 {
			return nil, protowire.ParseError(n)
		}
		rest = rest[n:]
		message[number] = append(message[number], read)
	}
	return message, nil
}

func (p parsed) last(number protowire.Number) value {
	if values := p[number]; len(values) > 0 {
		return values[len(values)-1]
	}
	return value{}
}

func (p parsed) messages(number protowire.Number) ([]parsed, error) {
	var messages []parsed
	for _, read := range p[number] {
		message, err := parse(read.data)
		if err != nil {
			return nil, err
		}
		messages = append(messages, message)
	}
	return messages, nil
}
