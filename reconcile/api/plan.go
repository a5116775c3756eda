package api

import (
	"fmt"
	"slices"
	"strings"

	"github.com/windvane-dev/windvane/apply"
)

// Plan is what a folder would change if it were pushed.
type Plan struct {
	// Problems are the faults that belong to no one unit.
	Problems []string `json:"problems,omitempty"`
	// Units has those that would change, or that cannot be planned.
	Units []UnitPlan `json:"units"`
}

// UnitPlan is what would change in one unit.
type UnitPlan struct {
	Cluster string       `json:"cluster"`
	Unit    string       `json:"unit"`
	Steps   []apply.Step `json:"steps,omitempty"`
	// HoldID is set if the steps would wait for approval.
	HoldID string `json:"holdId,omitempty"`
	// Note says why the steps may not be all.
	Note     string   `json:"note,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
	Error    string   `json:"error,omitempty"`
}

// Failed reports whether some of the plan could not be made.
func (p Plan) Failed() bool {
	return len(p.Problems) > 0 || slices.ContainsFunc(p.Units, func(unit UnitPlan) bool { return unit.Error != "" })
}

// Changes reports whether anything would change, or may.
func (p Plan) Changes() bool {
	return slices.ContainsFunc(p.Units, func(unit UnitPlan) bool { return len(unit.Steps) > 0 || unit.Note != "" })
}

// Summary counts the plan's steps in a sentence.
func (p Plan) Summary() string {
	counts, held, open := map[apply.Action]int{}, 0, 0
	for _, unit := range p.Units {
		for _, step := range unit.Steps {
			counts[step.Action]++
		}
		if unit.HoldID != "" {
			held++
		}
		if unit.Error != "" || unit.Note != "" && len(unit.Steps) == 0 {
			open++
		}
	}
	var parts []string
	for _, action := range []apply.Action{apply.Create, apply.Update, apply.Replace, apply.Delete, apply.Forget} {
		if counts[action] > 0 {
			parts = append(parts, fmt.Sprintf("%d to %s", counts[action], action))
		}
	}
	if held > 0 {
		parts = append(parts, fmt.Sprintf("%d held for approval", held))
	}
	if open += len(p.Problems); open > 0 {
		parts = append(parts, fmt.Sprintf("%d not planned", open))
	}
	if len(parts) == 0 {
		return "No changes."
	}
	return "Plan: " + strings.Join(parts, ", ") + "."
}
