package reconcile

import (
	"fmt"
	"strings"

	"github.com/windvane-dev/windvane/reconcile/api"
	"github.com/windvane-dev/windvane/reconcile/internal/markdown"
)

// PlanMarkdown writes a plan for a reviewer. All text from the repo is quoted.
func PlanMarkdown(plan api.Plan) string {
	var text strings.Builder
	fmt.Fprintf(&text, "**%s**\n", plan.Summary())
	if len(plan.Problems) > 0 {
		text.WriteString("\n### Problems\n\n" + markdown.Block("", strings.Join(plan.Problems, "\n")))
	}
	for _, unit := range plan.Units {
		fmt.Fprintf(&text, "\n### %s %s\n", markdown.Code(unit.Cluster), markdown.Code(unit.Unit))
		if unit.Error != "" {
			text.WriteString("\nIt cannot be planned:\n\n" + markdown.Block("", unit.Error))
		}
		if unit.Note != "" {
			fmt.Fprintf(&text, "\nNote: %s\n", markdown.Code(unit.Note))
		}
		for _, warning := range unit.Warnings {
			fmt.Fprintf(&text, "\nWarning: %s\n", markdown.Code(warning))
		}
		if unit.HoldID != "" {
			fmt.Fprintf(&text, "\nIt waits for approval of %s.\n", markdown.Code(unit.HoldID))
		}
		for _, step := range unit.Steps {
			fmt.Fprintf(&text, "\n**%s** %s", step.Action, markdown.Code(step.Address))
			if step.Destructive {
				text.WriteString(" (**destructive**)")
			}
			if step.Reason != "" {
				text.WriteString(": " + markdown.Code(step.Reason))
			}
			if text.WriteString("\n"); step.Diff != "" {
				text.WriteString("\n" + markdown.Block("diff", step.Diff))
			}
		}
	}
	return text.String()
}
