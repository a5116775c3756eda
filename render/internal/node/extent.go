package node

import (
	"bytes"
	"cmp"
	"io"

	"github.com/windvane-dev/windvane/render/internal/limit"
)

// Extent is how large a value is once it is written out.
type Extent struct{ Values, Text, Depth int }

// Extent stops counting past a limit, since a value may hold another many times over.
func (n *Node) Extent() (e Extent) {
	if n != nil {
		e.add(n, 1)
	}
	return e
}

func (e *Extent) add(n *Node, depth int) {
	e.Values, e.Text, e.Depth = e.Values+1, e.Text+encodedLength(n.Text), max(e.Depth, depth)
	for _, children := range [][]*Node{n.Keys, n.Items} {
		for i := 0; i < len(children) && e.check() == nil; i++ {
			e.add(children[i], depth+1)
		}
	}
}

func (e Extent) check() error {
	return cmp.Or(limit.Check(limit.Depth, e.Depth), limit.Check(limit.Values, e.Values), limit.Check(limit.Text, e.Text))
}

// Spend adds the extent to a budget.
func (e Extent) Spend(budget *limit.Budget) error {
	return cmp.Or(budget.Spend(limit.Values, e.Values), budget.Spend(limit.Text, e.Text), e.check())
}

// encodedLength is about that in JSON, which takes six bytes for some characters.
func encodedLength(text string) int {
	length := len(text)
	for i := range len(text) {
		if c := text[i]; c == '<' || c == '>' || c == '&' || c < ' ' && c != '\n' {
			length += 5
		}
	}
	return length
}

// tally holds a file to the limits while it is parsed.
type tally struct {
	Extent
	documentStart int
	exceeded      error
}

func (t *tally) startDocument() { t.documentStart = t.Values }

// count reports whether parsing can go on.
func (t *tally) count(values, text, depth int) bool {
	t.Values, t.Text, t.Depth = t.Values+values, t.Text+text, max(t.Depth, depth)
	return t.admit(cmp.Or(limit.Check(limit.Document, t.Values-t.documentStart), t.check()))
}

func (t *tally) countKey(key *Node, of *Node) bool {
	return t.admit(cmp.Or(limit.Check(limit.Name, len(key.Text)), limit.Check(limit.Keys, len(of.Keys)+1)))
}

func (t *tally) admit(err error) bool {
	t.exceeded = cmp.Or(t.exceeded, err)
	return t.exceeded == nil
}

// markedReader ends a document before the YAML library has built too much of it.
// Each value needs one of a few marks, of which text has some too.
type markedReader struct {
	io.Reader
	marks, lines int
	exceeded     error
}

// marksPerValue leaves room for a megabyte of numbers and commas in one text.
const marksPerValue = 4

func (r *markedReader) Read(buffer []byte) (int, error) {
	n, err := r.Reader.Read(buffer)
	for _, c := range buffer[:n] {
		switch c {
		case ',', ':', '-', '?', '[', '{', '#':
			r.marks++
		}
	}
	r.lines += bytes.Count(buffer[:n], []byte("\n"))
	r.exceeded = limit.Check(limit.Document, r.marks/marksPerValue)
	return n, cmp.Or(r.exceeded, err)
}
