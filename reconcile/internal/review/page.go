package review

import (
	"fmt"
	"strings"

	"github.com/windvane-dev/windvane/apply"
	"github.com/windvane-dev/windvane/reconcile/internal/markdown"
)

const (
	// problemLines bounds what is shown of one problem or hold.
	problemLines = 20
	// lineLength bounds one line of text from the repo, in characters.
	lineLength = 400
	// endRoom is kept free for the last words of a page that is full.
	endRoom = 400
)

// page is a comment with a size limit. Each part is whole Markdown, so that what
// is left out never leaves a quote open.
type page struct {
	limit int // 0 for none
	text  strings.Builder
	full  bool
}

// add reports whether there was room. Once there was none, there never is.
func (p *page) add(part string) bool {
	if p.full = p.full || p.limit > 0 && p.text.Len()+len(part) > p.limit-endRoom; !p.full {
		p.text.WriteString(part)
	}
	return !p.full
}

func (p *page) end(whereElse string) string {
	if p.full {
		p.text.WriteString("\n**This comment is cut short at the forge's size limit.** " + whereElse + "\n")
	}
	return p.text.String()
}

func clip(line string) string {
	if short := fmt.Sprintf("%.*s", lineLength, line); short != line {
		return short + "…"
	}
	return line
}

// code quotes a line of text from the repo.
func code(text string) string { return markdown.Code(clip(text)) }

// block quotes some lines of text from the repo, or all of them if lines is negative.
func block(language, text string, lines int) string {
	if lines < 0 {
		return markdown.Block(language, text)
	}
	all := strings.Split(strings.TrimSuffix(text, "\n"), "\n")
	var kept []string
	for _, line := range all[:min(len(all), lines)] {
		kept = append(kept, clip(line))
	}
	if len(all) > lines {
		kept = append(kept, fmt.Sprintf("… and %d more lines", len(all)-lines))
	}
	return markdown.Block(language, strings.Join(kept, "\n"))
}

func stepLine(step apply.Step) string {
	line := fmt.Sprintf("**%s** %s", step.Action, code(step.Address))
	if step.Reason != "" {
		line += ": " + code(step.Reason)
	}
	return line
}
