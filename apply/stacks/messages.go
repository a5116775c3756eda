package stacks

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"
)

// message is one line of OpenTofu's machine-readable output.
type message struct {
	Text       string            `json:"@message"`
	Type       string            `json:"type"`
	Diagnostic tfjson.Diagnostic `json:"diagnostic"`
	// State is printed when it could be saved neither to its backend nor to a file.
	State json.RawMessage `json:"state"`
	Hook  struct {
		Action   string `json:"action"`
		ID       string `json:"id_value"`
		Resource struct {
			Address string `json:"addr"`
		} `json:"resource"`
	} `json:"hook"`
}

// messageWriter takes whole lines, as terraform-exec writes them. It never
// fails, because OpenTofu would then block on its output.
type messageWriter func(message)

func (w messageWriter) Write(line []byte) (int, error) {
	var m message
	if json.Unmarshal(line, &m) == nil {
		w(m)
	}
	return len(line), nil
}

// rescueAdvice follows the error of a state that was not saved, and has a person do what [Plan.rescue] does.
const rescueAdvice = "Failed to persist state to backend"

// problem is the text of an error, led by its file and line in the repo. It is
// empty for any other message.
func (m message) problem(module string) string {
	d := m.Diagnostic
	if m.Type != "diagnostic" || d.Severity != tfjson.DiagnosticSeverityError || d.Summary == rescueAdvice {
		return ""
	}
	text := strings.TrimSuffix(d.Summary+": "+strings.TrimSpace(d.Detail), ": ")
	switch {
	case d.Range == nil:
		return text
	case d.Range.Filename == varsFile:
		return "in the stack's inputs: " + text
	}
	return fmt.Sprintf("%s:%d: %s", path.Join(module, d.Range.Filename), d.Range.Start.Line, text)
}

// colour is in the words of the commands to which terraform-exec gives no -no-color.
var colour = regexp.MustCompile("\x1b\\[[0-9;]*m")

// joinProblems sorts them, as OpenTofu's order differs from run to run, and a retry would read as a new failure.
func joinProblems(problems []string) error {
	return errors.New(strings.Join(slices.Sorted(slices.Values(problems)), "\n"))
}

// commandError words the failure of a command, by its problems if it gave any.
func commandError(command string, err error, problems ...string) error {
	if err == nil {
		return nil
	}
	if errors.Is(err, context.Canceled) {
		// terraform-exec's error may then have no text, and panic if asked for it.
		return fmt.Errorf("%s was interrupted: %w", command, context.Canceled)
	}
	if len(problems) > 0 {
		return joinProblems(problems)
	}
	// terraform-exec puts the exit status on a line before the program's words.
	status, words, _ := strings.Cut(colour.ReplaceAllString(err.Error(), ""), "\n")
	if words = strings.TrimSpace(words); words == "" {
		words = status
	}
	return fmt.Errorf("%s failed: %s", command, strings.ReplaceAll(words, "\n\n", "\n"))
}
