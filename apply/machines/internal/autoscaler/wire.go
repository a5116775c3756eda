package autoscaler

import (
	"fmt"
	"math"

	"google.golang.org/protobuf/encoding/protowire"
)

// message is an encoded protobuf message. Its methods append a field.
type message []byte

func (m message) bytes(number protowire.Number, value []byte) message {
	return protowire.AppendBytes(protowire.AppendTag(m, number, protowire.BytesType), value)
}

func (m message) text(number protowire.Number, value string) message {
	return m.bytes(number, []byte(value))
}

// int32 saturates, so that a huge maximum does not arrive as a negative one.
func (m message) int32(number protowire.Number, value int) message {
	return protowire.AppendVarint(protowire.AppendTag(m, number, protowire.VarintType), uint64(min(value, math.MaxInt32)))
}

// fields is a decoded message. A field that is absent, or of another type than asked for, reads as zero.
type fields struct {
	varints   map[protowire.Number]uint64
	delimited map[protowire.Number][]message
}

// mostFields bounds what decoding costs: a field can be two bytes. Each node of a request is one, as is each label of a node.
const mostFields = 10_000

func (m message) decode() (fields, error) {
	f := fields{map[protowire.Number]uint64{}, map[protowire.Number][]message{}}
	for count := 0; len(m) > 0; count++ {
		if count == mostFields {
			return fields{}, fmt.Errorf("it has more than %d fields", mostFields)
		}
		number, kind, length := protowire.ConsumeField(m)
		if length < 0 {
			return fields{}, protowire.ParseError(length)
		}
		_, _, tag := protowire.ConsumeTag(m)
		switch kind {
		case protowire.VarintType:
			f.varints[number], _ = protowire.ConsumeVarint(m[tag:])
		case protowire.BytesType:
			value, _ := protowire.ConsumeBytes(m[tag:])
			f.delimited[number] = append(f.delimited[number], value)
		}
		m = m[length:]
	}
	return f, nil
}

func (f fields) int32(number protowire.Number) int { return int(int32(f.varints[number])) }

func (f fields) text(number protowire.Number) string {
	values := f.delimited[number]
	if len(values) == 0 {
		return ""
	}
	return string(values[len(values)-1])
}

// codec passes messages through as they are.
type codec struct{}

func (codec) Name() string { return "proto" }

func (codec) Marshal(value any) ([]byte, error) { return value.(message), nil }

func (codec) Unmarshal(data []byte, into any) error {
	*into.(*message) = data
	return nil
}
