package render

import (
	"bytes"
	"cmp"
	"strings"

	"github.com/windvane-dev/windvane/render/internal/limit"
	"github.com/windvane-dev/windvane/render/internal/node"
	"github.com/windvane-dev/windvane/render/spec"
)

// budgets hold one unit to the limits. Each stage has its own, since a value passes through several.
type budgets struct {
	read, referred, built limit.Budget
	// overdrawn is the problem with the first reference that was too much.
	overdrawn spec.Problems
	// stopped is set once a worker has been ended, which is too dear to do again for the same input.
	stopped bool
}

// spend charges a budget with something, and reports the first charge that is too much.
func (s *scope) spend(budget *limit.Budget, what string, at spec.Position, charge func(*limit.Budget) error) bool {
	if budget.Err != nil {
		return false
	}
	if budget.Err = charge(budget); budget.Err != nil {
		s.report(s.overBudget(what, at, budget.Err))
	}
	return budget.Err == nil
}

func (s *scope) overBudget(what string, at spec.Position, err error) spec.Problem {
	return at.Problemf("with %s, %s %v", what, cmp.Or(s.unit.ID.Local(), "the Cluster"), err)
}

func one(l *limit.Limit) func(*limit.Budget) error {
	return func(budget *limit.Budget) error { return budget.Spend(l, 1) }
}

// read returns a file of a repo as it is.
func (s *scope) read(from *files, name string, namedAt spec.Position) (data []byte, ok bool) {
	if s.budgets.read.Err != nil {
		return nil, false
	}
	data, err := from.read(name)
	if err != nil {
		s.problemf(namedAt, "%v", err)
		return nil, false
	}
	if !s.spend(&s.budgets.read, from.show(name), namedAt, func(budget *limit.Budget) error { return budget.SpendFile(len(data)) }) {
		return nil, false
	}
	return data, true
}

// refuse reports why a worker has failed.
func (s *scope) refuse(err error, problems ...spec.Problem) {
	s.budgets.stopped = s.budgets.stopped || limit.Is(err)
	s.report(problems...)
}

// checkEncrypted has limits of its own for SOPS, which takes far more room for a value than Windvane does.
func checkEncrypted(name string, data []byte) spec.Problems {
	err := cmp.Or(limit.Check(limit.EncryptedSize, len(data)), limit.Check(limit.EncryptedKeys, bytes.Count(data, []byte("\n"))))
	// SOPS's format goes by the content, and not by the name.
	for _, format := range []string{".yaml", ".json"} {
		if err != nil {
			break
		}
		values, problems := node.Measure(format, data)
		if problems != nil {
			problems[0].At.File = name
			return problems
		}
		err = limit.Check(limit.EncryptedKeys, values)
	}
	if err != nil {
		return spec.Problems{spec.Position{File: name}.Problemf("the file %v", err)}
	}
	return nil
}

// abridge sorts problems, and cuts them to what someone can read. Secrets must have been masked.
func abridge(problems spec.Problems) spec.Problems {
	if problems = problems.Sorted(); len(problems) > limit.Problems {
		problems = append(problems[:limit.Problems:limit.Problems], problems[limit.Problems].At.Problemf("there are more problems from here on. Correct these first"))
	}
	for i, problem := range problems {
		if text, half := problem.Message, limit.MessageLength/2; len(text) > limit.MessageLength {
			problems[i].Message = strings.ToValidUTF8(text[:half]+" ... "+text[len(text)-half:], "")
		}
	}
	return problems
}
