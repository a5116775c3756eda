// Package markdown quotes text so that Markdown shows it as it is.
package markdown

import (
	"fmt"
	"html"
	"strings"
	"unicode"
)

// visible spells out the characters that would hide text, or change its order.
func visible(text string) string {
	var shown strings.Builder
	for _, c := range strings.ReplaceAll(text, "\r\n", "\n") {
		if c != '\n' && c != '\t' && unicode.In(c, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp) {
			fmt.Fprintf(&shown, `\u%04x`, c)
		} else {
			shown.WriteRune(c)
		}
	}
	return shown.String()
}

// fence is a run of backticks that is longer than any in text.
func fence(text string, least int) string {
	for run := range strings.FieldsFuncSeq(text, func(c rune) bool { return c != '`' }) {
		least = max(least, len(run)+1)
	}
	return strings.Repeat("`", least)
}

func oneLine(text string) string { return visible(strings.Join(strings.Fields(text), " ")) }

// CodeInHTML is like [Code], for a line of HTML, in which backticks mean nothing.
func CodeInHTML(text string) string { return "<code>" + html.EscapeString(oneLine(text)) + "</code>" }

// Code quotes text within a line.
func Code(text string) string {
	if text = oneLine(text); text == "" {
		return ""
	}
	if run := fence(text, 1); len(run) > 1 {
		return run + " " + text + " " + run
	}
	return "`" + text + "`"
}

// Block quotes lines of text in a language.
func Block(language, text string) string {
	run := fence(text, 3)
	// GitLab takes a line that starts with a slash for a command of the comment's author.
	text = strings.ReplaceAll("\n"+visible(text), "\n/", "\n /")
	return run + language + strings.TrimSuffix(text, "\n") + "\n" + run + "\n"
}

// Cell keeps a line of Markdown within a table's cell. Renderers disagree on a
// bar that follows two backslashes, so none is left.
func Cell(text string) string { return strings.NewReplacer(`\|`, `\ \|`, "|", `\|`).Replace(text) }
