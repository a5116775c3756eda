// Package markdown quotes text so that Markdown shows it as it is.
package markdown

import "strings"

// fence is a run of backticks that is longer than any in text.
func fence(text string, least int) string {
	run := strings.Repeat("`", least)
	for strings.Contains(text, run) {
		run += "`"
	}
	return run
}

// Code quotes text within a line.
func Code(text string) string {
	if text = strings.Join(strings.Fields(text), " "); text == "" {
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
	return run + language + "\n" + strings.TrimSuffix(text, "\n") + "\n" + run + "\n"
}
