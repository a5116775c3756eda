package spec

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/agext/levenshtein"
)

// Position is a line of a file in the repo. Line is 0 for a whole file or folder.
type Position struct {
	File string `json:"file"`
	Line int    `json:"line"`
}

func (p Position) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d", p.File, p.Line)
}

// Problemf makes a problem at the position.
func (p Position) Problemf(format string, args ...any) Problem {
	return Problem{At: p, Message: fmt.Sprintf(format, args...)}
}

// Problem is a fault in the repo: what, where, and what to do about it.
type Problem struct {
	At      Position
	Message string
}

func (p Problem) Error() string { return p.At.String() + ": " + p.Message }

// Problems is all that is wrong with something, to be reported in one go.
type Problems []Problem

// Sorted returns the problems in the order of the files, each once.
func (p Problems) Sorted() Problems {
	return slices.Compact(slices.SortedFunc(slices.Values(p), func(a, b Problem) int {
		return cmp.Or(strings.Compare(a.At.File, b.At.File), a.At.Line-b.At.Line, strings.Compare(a.Message, b.Message))
	}))
}

// Lines returns one line for each problem.
func (p Problems) Lines() []string {
	var lines []string
	for _, problem := range p.Sorted() {
		lines = append(lines, problem.Error())
	}
	return lines
}

func (p Problems) Error() string { return strings.Join(p.Lines(), "\n") }

// Suggest ends a message about an unknown name: with the nearest known one, or
// else with a list of them.
func Suggest(name string, known []string) string {
	const longestList = 16
	known = slices.Compact(slices.Sorted(slices.Values(known)))
	nearest, least := "", len(name)/3+2
	for _, candidate := range known {
		if max(len(name)-len(candidate), len(candidate)-len(name)) >= least {
			continue
		}
		if distance := levenshtein.Distance(strings.ToLower(name), strings.ToLower(candidate), nil); distance < least {
			nearest, least = candidate, distance
		}
	}
	switch {
	case nearest != "":
		return fmt.Sprintf(" (did you mean %q?)", nearest)
	case len(known) == 0:
		return " (there are none)"
	case len(known) > longestList:
		known = append(known[:longestList], "...")
	}
	return " (known: " + strings.Join(known, ", ") + ")"
}
