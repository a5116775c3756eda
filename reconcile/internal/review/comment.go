package review

import (
	"fmt"
	"slices"
	"strings"

	"github.com/windvane-dev/windvane/apply"
	"github.com/windvane-dev/windvane/reconcile/api"
	"github.com/windvane-dev/windvane/reconcile/internal/markdown"
)

// tableRows bounds the table, so that it leaves room for what is destructive.
const tableRows = 50

// Markdown writes all of a plan for a reviewer. All text from the repo is quoted.
func Markdown(plan api.Plan) string {
	text, _ := planText{Plan: Plan{Plan: plan}}.within(0)
	return text
}

// planText is a plan as a comment. What matters most comes first, and is the last
// to be left out.
type planText struct {
	Plan
	// marker and subject are empty unless it is for a pull request.
	marker, subject string
	approves        bool

	page *page
	// diffLines is how much of each diff is shown. It is negative for all.
	diffLines int
	// hidden has the holds with a step that found no room.
	hidden map[string]bool
}

// within shortens the diffs until the text fits. It also returns the IDs of the
// holds whose steps are all in it.
func (t planText) within(limit int) (text string, visible map[string]bool) {
	for _, t.diffLines = range []int{-1, 200, 40, 10, 0} {
		t.page, t.hidden = &page{limit: limit}, map[string]bool{}
		if t.write(); !t.page.full {
			break
		}
	}
	visible = map[string]bool{}
	for _, unit := range t.Units {
		visible[unit.HoldID] = unit.HoldID != "" && !t.hidden[unit.HoldID]
	}
	ending := "`windvane plan` shows all of it."
	if delete(t.hidden, ""); len(t.hidden) > 0 {
		ending += " An approval does not cover a unit with held steps that are not shown here."
	}
	return t.page.end(ending), visible
}

func (t planText) write() {
	t.page.add(t.marker + "### " + t.headline() + "\n")
	if t.subject != "" {
		t.page.add("\n" + t.subject + "\n")
	}
	t.table()
	t.problems()
	t.destructive()
	t.approval()
	t.policies()
	t.warnings()
	if slices.ContainsFunc(t.Units, func(unit api.UnitPlan) bool { return len(unit.Steps) > 0 }) {
		t.page.add("\n#### Changes\n")
	}
	if t.diffLines >= 0 {
		t.page.add("\nThe diffs are shortened to fit. `windvane plan` shows all of them.\n")
	}
	for _, unit := range t.Units {
		t.details(unit)
	}
}

// tally counts steps by action.
type tally struct {
	actions     map[apply.Action]int
	destructive int
}

func tallyOf(units ...api.UnitPlan) tally {
	t := tally{actions: map[apply.Action]int{}}
	for _, unit := range units {
		for _, step := range unit.Steps {
			if t.actions[step.Action]++; step.Destructive {
				t.destructive++
			}
		}
	}
	return t
}

func (t tally) String() string {
	var parts []string
	for _, action := range []apply.Action{apply.Create, apply.Update, apply.Replace, apply.Delete, apply.Forget} {
		if t.actions[action] > 0 {
			parts = append(parts, fmt.Sprintf("%d to %s", t.actions[action], action))
		}
	}
	if t.destructive > 0 {
		return fmt.Sprintf("%s (⚠️ %d destructive)", strings.Join(parts, ", "), t.destructive)
	}
	return strings.Join(parts, ", ")
}

func (t planText) headline() string {
	switch steps := tallyOf(t.Units...); {
	case t.Failed():
		return "❌ Windvane cannot plan all of this change"
	case len(steps.actions) > 0:
		return "Windvane's plan: " + steps.String()
	case t.Changes():
		return "Windvane's plan: no steps are known yet"
	case slices.ContainsFunc(t.Clusters, func(c Cluster) bool { return len(policyChanges(c)) > 0 }):
		return "Windvane's plan: only policy changes"
	}
	return "Windvane's plan: no changes"
}

func (t planText) table() {
	var names []string
	byCluster := map[string][]api.UnitPlan{}
	for _, unit := range t.Units {
		names, byCluster[unit.Cluster] = append(names, unit.Cluster), append(byCluster[unit.Cluster], unit)
	}
	if names = slices.Compact(names); len(names) == 0 {
		return
	}
	header, rule := "\n| Cluster | Create | Update | Replace | Delete | Destructive |", "\n| --- | --: | --: | --: | --: | --: |"
	if t.subject != "" {
		header, rule = header+" Applied |", rule+" --- |"
	}
	t.page.add(header + rule + "\n")
	for _, name := range names[:min(len(names), tableRows)] {
		steps, row := tallyOf(byCluster[name]...), "| "+code(name)
		if (api.Plan{Units: byCluster[name]}).Failed() {
			row += " ❌"
		}
		for _, count := range []int{steps.actions[apply.Create], steps.actions[apply.Update], steps.actions[apply.Replace], steps.actions[apply.Delete] + steps.actions[apply.Forget]} {
			row += " | " + unlessZero("%d", count)
		}
		row += " | " + unlessZero("⚠️ **%d**", steps.destructive)
		if i := slices.IndexFunc(t.Clusters, func(c Cluster) bool { return c.Name == name }); i >= 0 {
			row += " | " + markdown.Cell(when(t.Clusters[i].InForce))
		}
		t.page.add(row + " |\n")
	}
	t.page.add(unlessZero("\nClusters with changes that are not in this table: %d.\n", max(0, len(names)-tableRows)))
	t.page.add(unlessZero("\nClusters with no changes: %d.\n", max(0, len(t.Clusters)-len(names))))
}

func unlessZero(format string, count int) string {
	if count == 0 {
		return ""
	}
	return fmt.Sprintf(format, count)
}

func unitName(unit api.UnitPlan) string { return code(unit.Cluster + " " + unit.Unit) }

// problems says each once, though it may stop a unit on every cluster.
func (t planText) problems() {
	if !t.Failed() {
		return
	}
	t.page.add("\n#### ❌ Problems\n")
	lines := max(t.diffLines, problemLines)
	if t.diffLines < 0 {
		lines = -1
	}
	if len(t.Problems) > 0 {
		t.page.add("\n" + block("", strings.Join(t.Problems, "\n"), lines))
	}
	for message, units := range groupBy(t.Units, func(unit api.UnitPlan) []string { return []string{unit.Error} }) {
		t.page.add(fmt.Sprintf("\nIn %s:\n\n%s", units, block("", message, lines)))
	}
}

// groupBy yields each message, with a list of the units that have it.
func groupBy(units []api.UnitPlan, messagesOf func(api.UnitPlan) []string) func(yield func(message, units string) bool) {
	const listed = 5
	var messages []string
	names := map[string][]string{}
	for _, unit := range units {
		for _, message := range messagesOf(unit) {
			if message != "" && names[message] == nil {
				messages = append(messages, message)
			}
			names[message] = append(names[message], unitName(unit))
		}
	}
	return func(yield func(string, string) bool) {
		for _, message := range messages {
			all := names[message]
			if !yield(message, strings.Join(all[:min(len(all), listed)], ", ")+unlessZero(" and %d more", max(0, len(all)-listed))) {
				return
			}
		}
	}
}

func (t planText) destructive() {
	if tallyOf(t.Units...).destructive > 0 {
		t.page.add("\n#### ⚠️ Destructive\n\n")
	}
	for _, unit := range t.Units {
		ungated := ""
		if unit.HoldID == "" && t.subject != "" {
			ungated = " (no gate holds it)"
		}
		for _, step := range unit.Steps {
			if step.Destructive && !t.page.add(fmt.Sprintf("- %s: %s%s\n", unitName(unit), stepLine(step), ungated)) {
				t.hidden[unit.HoldID] = true
			}
		}
	}
}

func (t planText) approval() {
	switch {
	case t.subject == "" || !slices.ContainsFunc(t.Units, func(unit api.UnitPlan) bool { return unit.HoldID != "" }):
	case t.approves:
		t.page.add("\n> **Approving this pull request approves the held steps shown here**, and no others. The reviewer needs write access, " +
			"and cannot be the author. An approval from before a step was shown does not cover it, and steps that change are held again.\n")
	default:
		t.page.add("\n> **The held steps wait for approval after the merge.** This daemon takes none by review.\n")
	}
}

func (t planText) policies() {
	heading := "\n#### Policy\n\n"
	for _, c := range t.Clusters {
		for _, change := range policyChanges(c) {
			t.page.add(heading + "- " + code(c.Name) + ": " + change + "\n")
			heading = ""
		}
	}
	if heading == "" {
		t.page.add("\nA looser `gate`, `after` or `windows` does not count for the change that brings it.\n")
	}
}

func (t planText) warnings() {
	heading := "\n#### Notes\n\n"
	for message, units := range groupBy(t.Units, func(unit api.UnitPlan) []string { return append([]string{unit.Note}, unit.Warnings...) }) {
		t.page.add(heading + "- " + units + ": " + code(message) + "\n")
		heading = ""
	}
}

func (t planText) details(unit api.UnitPlan) {
	if len(unit.Steps) == 0 {
		return
	}
	var text strings.Builder
	fmt.Fprintf(&text, "\n<details><summary>%s: %s", markdown.CodeInHTML(clip(unit.Cluster+" "+unit.Unit)), tallyOf(unit))
	if unit.HoldID != "" {
		text.WriteString(", held as " + markdown.CodeInHTML(unit.HoldID))
	}
	text.WriteString("</summary>\n")
	for _, step := range unit.Steps {
		if text.WriteString("\n" + stepLine(step) + "\n"); step.Diff != "" && t.diffLines != 0 {
			text.WriteString("\n" + block("diff", step.Diff, t.diffLines))
		}
	}
	// A hold with more steps than the destructive ones is shown in full only here.
	if !t.page.add(text.String()+"\n</details>\n") && len(t.Digests[unit.HoldID]) > tallyOf(unit).destructive {
		t.hidden[unit.HoldID] = true
	}
}
