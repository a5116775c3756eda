// Package terminal prints text that may come from a repo or a cluster, in colour
// where someone is watching.
package terminal

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"

	"golang.org/x/term"
)

// Style is an SGR code.
type Style string

// The styles.
const (
	Plain  Style = ""
	Bold   Style = "1"
	Faint  Style = "2"
	Red    Style = "31"
	Green  Style = "32"
	Yellow Style = "33"
	Cyan   Style = "36"
)

// Stream keeps the first error of a writer, so that no print has to be checked.
type Stream struct {
	io.Writer
	Err error
}

func (s *Stream) Write(text []byte) (int, error) {
	n, err := s.Writer.Write(text)
	s.Err = cmp.Or(s.Err, err)
	return n, err
}

// Printer writes to one stream.
type Printer struct {
	out    io.Writer
	colour bool
	drawn  int // lines that the next Redraw replaces
}

// New returns a printer. When is "always", "never" or "auto".
func New(out io.Writer, when string) *Printer {
	p := &Printer{out: out}
	p.colour = when == "always" || when == "auto" && p.Interactive() && os.Getenv("NO_COLOR") == ""
	return p
}

// To returns a printer that paints as this one does.
func (p *Printer) To(out io.Writer) *Printer { return &Printer{out: out, colour: p.colour} }

// Interactive reports whether the stream is a terminal that can redraw.
func (p *Printer) Interactive() bool {
	return term.IsTerminal(p.descriptor()) && os.Getenv("TERM") != "dumb"
}

// descriptor is -1 for a stream that is no file.
func (p *Printer) descriptor() int {
	out := p.out
	if stream, ok := out.(*Stream); ok {
		out = stream.Writer
	}
	if file, ok := out.(*os.File); ok {
		return int(file.Fd())
	}
	return -1
}

// Paint returns text in a style, with nothing in it that a terminal would obey.
func (p *Printer) Paint(style Style, text string) string {
	text = strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return unicode.ReplacementChar
		}
		return r
	}, text)
	if !p.colour || style == Plain {
		return text
	}
	return "\x1b[" + string(style) + "m" + text + "\x1b[0m"
}

// Line prints parts that have been painted.
func (p *Printer) Line(parts ...string) { fmt.Fprintln(p.out, strings.Join(parts, "")) }

// Lines prints each line of text with an indent.
func (p *Printer) Lines(indent string, style Style, text string) {
	for line := range strings.Lines(text) {
		p.Line(indent, p.Paint(style, strings.TrimSuffix(line, "\n")))
	}
}

// Redraw replaces the lines of the call before. It shows what fits the screen.
func (p *Printer) Redraw(lines []string) {
	if _, height, err := term.GetSize(p.descriptor()); err == nil && height > 2 && len(lines) >= height {
		lines = append(lines[:height-2:height-2], fmt.Sprintf("and %d more", len(lines)-height+2))
	}
	var text strings.Builder
	if p.drawn > 0 {
		fmt.Fprintf(&text, "\x1b[%dA\x1b[J", p.drawn)
	}
	// A line that wrapped would put the count out.
	for _, line := range lines {
		text.WriteString("\x1b[?7l" + line + "\x1b[?7h\n")
	}
	fmt.Fprint(p.out, text.String())
	p.drawn = len(lines)
}
