package stacks

import (
	"encoding/json"
	"slices"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A crash may cut a journal at any byte. What is left must never read as an apply that has ended.
func FuzzJournal(f *testing.F) {
	f.Add(`terraform_data.server["a"]`, "i-123", uint(90))
	f.Add("module.m[\"\n{\"ended\":true}\n\"].x.y", "=", uint(200))
	f.Add("é.ü", "", uint(0))
	f.Fuzz(func(t *testing.T, address, id string, cut uint) {
		if address == "" || !utf8.ValidString(address+" "+id) {
			return
		}
		var text []byte
		for _, e := range []event{{Started: time.Unix(1, 0)}, {Begun: address}, {Done: address, Created: address + "=" + id}, {Ended: true}} {
			text = append(append(text, encode(e)...), '\n')
		}
		whole := parseJournal(text)
		assert.True(t, whole.succeeded())
		assert.Equal(t, []string{address + "=" + id}, whole.created)
		assert.Empty(t, whole.underway)

		part := parseJournal(text[:cut%uint(len(text)-1)])
		assert.False(t, part.ended)
		assert.Subset(t, []string{address}, slices.Concat(part.made, part.underway))
	})
}

func FuzzOpenTofusOutput(f *testing.F) {
	f.Add([]byte(`{"type":"diagnostic","diagnostic":{"severity":"error","summary":"Bad","range":{"filename":"main.tf","start":{"line":3}}}}`))
	f.Add([]byte(`{"resources":[{"mode":"managed","type":"a","name":"b","instances":[{"index_key":"${x}"},{"index_key":null},{}]}]}`))
	f.Fuzz(func(t *testing.T, line []byte) {
		n, err := messageWriter(func(m message) { m.problem("infra") }).Write(line)
		require.NoError(t, err)
		assert.Equal(t, len(line), n, "OpenTofu would block on its output")
		var s state
		if json.Unmarshal(line, &s) == nil {
			assert.True(t, slices.IsSorted(s.addresses()))
		}
	})
}

// The addresses are as OpenTofu 1.11 prints them.
func TestAStatesAddressesAreThoseOfItsJournal(t *testing.T) {
	var s state
	require.NoError(t, json.Unmarshal([]byte(`{"resources": [
		{"mode": "managed", "type": "terraform_data", "name": "one", "instances": [{}]},
		{"mode": "managed", "module": "module.m[\"a b\"]", "type": "terraform_data", "name": "counted", "instances": [{"index_key": 0}]},
		{"mode": "managed", "type": "terraform_data", "name": "each", "instances": [{"index_key": "é\"\\${x}\n"}]}]}`), &s))

	made := []string{"terraform_data.one", `module.m["a b"].terraform_data.counted[0]`, `terraform_data.each["é\"\\$${x}\n"]`, `terraform_data.each["***"]`}
	assert.True(t, journal{made: made}.isIn(s))
	assert.False(t, journal{made: []string{"terraform_data.other"}}.isIn(s))
}
