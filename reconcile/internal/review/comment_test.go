package review

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/renderer/html"

	"github.com/windvane-dev/windvane/apply"
	"github.com/windvane-dev/windvane/gitsource/forge"
	"github.com/windvane-dev/windvane/reconcile/api"
	"github.com/windvane-dev/windvane/render/spec"
)

var quoted = regexp.MustCompile(`(?s)<code[^>]*>[^<]*</code>`)

// unquoted renders a comment as Gitea's own library does, and drops all that is code.
func unquoted(t *testing.T, text string) string {
	var rendered bytes.Buffer
	require.NoError(t, goldmark.New(goldmark.WithExtensions(extension.GFM), goldmark.WithRendererOptions(html.WithUnsafe())).Convert([]byte(text), &rendered))
	return quoted.ReplaceAllString(rendered.String(), "")
}

func planWith(text func() string) planText {
	policy := spec.Policy{Follow: &spec.Follow{Tag: text()}, After: &spec.After{Clusters: spec.Names{text()}}}
	return planText{subject: "The subject.", Plan: Plan{
		Clusters: []Cluster{{Name: "prod", InForce: policy, FormerPolicy: &spec.Policy{}, Policy: &policy}},
		Plan: api.Plan{Problems: []string{text()}, Units: []api.UnitPlan{{
			Cluster: "prod", Unit: text(), HoldID: "0123", Note: "1" + text(), Warnings: []string{"2" + text()}, Error: text(),
			Steps: []apply.Step{{Address: text(), Action: apply.Replace, Destructive: true, Reason: text(), Diff: text()}},
		}}},
	}}
}

func TestNoTextFromTheRepoLeavesItsQuoting(t *testing.T) {
	pieces := []string{
		"`", "``", "```", "\n```\n", "~~~", "\n", "\n\n", "\r", "\u2028", "\u202e", "|", `\`, `\|`, " ", "@all", "#1", "</details>", "</code>",
		"<img src=x>", "<!--", "[a](b)", "**", "\n/merge", "\n# ", "\x00", "\xff", strings.Repeat("é", lineLength),
	}
	plain, _ := planWith(func() string { return "x" }).within(0)
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		text, _ := planWith(func() string {
			parts := []string{"x"}
			for range random.IntN(6) {
				parts = append(parts, pieces[random.IntN(len(pieces))])
			}
			random.Shuffle(len(parts), func(i, j int) { parts[i], parts[j] = parts[j], parts[i] })
			return strings.Join(parts, "")
		}).within(0)

		require.Equal(t, unquoted(t, plain), unquoted(t, text), text)
		require.NotRegexp(t, `(?m)^/|[\r\x{202e}]`, text)
	}
}

func FuzzOnlyAFirstLineOfItsOwnAsksForAPlan(f *testing.F) {
	for comment, want := range map[string]bool{
		"/windvane plan": true, "\r\n /windvane\tplan 0123abc \r\nThanks": true, "/windvane plan 012": false, "/windvane planet": false,
		"/windvane plan 0123abc?": false, "`/windvane plan`": false, "Do not\n/windvane plan": false,
	} {
		_, asks := planAskedFor(comment)
		assert.Equal(f, want, asks, comment)
		f.Add(comment)
	}
	f.Fuzz(func(t *testing.T, comment string) {
		if named, asks := planAskedFor(comment); asks {
			require.Equal(t, strings.Fields("/windvane plan "+named), strings.Fields(firstLine(strings.TrimSpace(comment))))
		}
		// Windvane's own comments tell of the command, and a reply quotes them.
		for _, start := range []string{"<!-- windvane plan 0 -->\n", "> "} {
			_, asks := planAskedFor(start + comment)
			require.False(t, asks)
		}
	})
}

func TestACommentShowsBothTheProblemsAndTheStepsOfMachines(t *testing.T) {
	text := Markdown(api.Plan{Units: []api.UnitPlan{{
		Cluster: "edge", Unit: "machines", Error: "rack-1: swap is on\nrack-2: port 10250 is in use",
		Steps: []apply.Step{
			{Address: "cluster", Action: apply.Update, Diff: "-version: 1.33.6\n+version: 1.34.3\n"},
			{Address: "machine/rack-3", Action: apply.Delete, Destructive: true, Reason: "it has left its pool"},
		},
	}}})
	assert.Contains(t, text, "In `edge machines`:\n\n```\nrack-1: swap is on\nrack-2: port 10250 is in use\n```")
	assert.Contains(t, text, "- `edge machines`: **delete** `machine/rack-3`: `it has left its pool`")
	assert.Contains(t, text, "**update** `cluster`\n\n```diff\n-version: 1.33.6\n+version: 1.34.3\n```")
}

func bigPlan(units, steps, diffLines int) planText {
	plan := planText{subject: "The subject.", Plan: Plan{Digests: map[string][]string{}}}
	for i := range units {
		unit := api.UnitPlan{Cluster: fmt.Sprint("cluster", i), Unit: "stack/net", HoldID: fmt.Sprint("hold", i)}
		for j := range steps {
			unit.Steps = append(unit.Steps, apply.Step{
				Address: fmt.Sprint("aws_instance.web", j), Action: apply.Replace, Destructive: true, Reason: "forced by ami", Diff: strings.Repeat("+a: ünïcode\n", diffLines),
			})
		}
		plan.Units, plan.Digests[unit.HoldID] = append(plan.Units, unit), make([]string, steps)
	}
	return plan
}

func TestALongPlanLosesItsDiffsBeforeWhatIsDestructive(t *testing.T) {
	const limit = 65536
	text, visible := bigPlan(5, 4, 5000).within(limit)
	assert.LessOrEqual(t, len(text), limit)
	assert.Equal(t, 20, strings.Count(text, "… and 4800 more lines"))
	assert.Equal(t, 5, strings.Count(unquoted(t, text), "</details>"))
	assert.True(t, visible["hold4"])

	text, visible = bigPlan(100, 5, 100).within(limit)
	assert.LessOrEqual(t, len(text), limit)
	assert.Contains(t, text, "- `cluster99 stack/net`: **replace** `aws_instance.web4`: `forced by ami`")
	assert.Contains(t, unquoted(t, text), "cut short")
	assert.True(t, visible["hold99"])
}

func TestAHoldThatFindsNoRoomCannotBeApproved(t *testing.T) {
	text, visible := bigPlan(100, 20, 1).within(65536)
	assert.True(t, visible["hold0"])
	assert.False(t, visible["hold99"])
	assert.Contains(t, text, "An approval does not cover")

	// Under `gate: always`, a hold also has steps that only its details show.
	plan := bigPlan(100, 5, 1)
	plan.Digests["hold99"] = make([]string, 6)
	_, visible = plan.within(65536)
	assert.Equal(t, []bool{true, false}, []bool{visible["hold98"], visible["hold99"]})
}

func TestAnApprovalIsOfThePlanThatWasThereAtTheTime(t *testing.T) {
	at := func(minute int) time.Time { return time.Date(2030, 1, 1, 9, minute, 0, 0, time.UTC) }
	p := pull{Shown: []shown{{"a", at(10), []string{"first"}}, {"a", at(20), []string{"the base moved"}}, {"b", at(30), []string{"pushed"}}}}
	for _, each := range []struct {
		head   string
		minute int
		want   []string
	}{
		{"a", 5, nil}, {"a", 15, []string{"first"}}, {"a", 20, []string{"the base moved"}}, {"a", 35, []string{"the base moved"}},
		{"b", 29, []string{"the base moved"}}, {"b", 30, []string{"pushed"}}, {"", 5, nil}, {"", 35, []string{"pushed"}},
	} {
		assert.Equal(t, each.want, p.seenBy(forge.Approval{Head: each.head, At: at(each.minute)}), each)
	}
}
