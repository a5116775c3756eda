package review

import (
	"fmt"
	"strings"

	"github.com/windvane-dev/windvane/render/spec"
)

// when says at what point a merge reaches a cluster.
func when(policy spec.Policy) string {
	var parts []string
	if follow := policy.Follow; follow != nil && follow.Branch == "" {
		parts = append(parts, "with a tag "+code(follow.Tag+follow.Semver))
	}
	if policy.After != nil {
		parts = append(parts, "after "+code(policy.After.String()))
	}
	if len(policy.Windows) > 0 {
		parts = append(parts, "in a window")
	}
	if policy.Paused {
		parts = append(parts, "once it is resumed")
	}
	if parts == nil {
		return "on merge"
	}
	return strings.Join(parts, ", ")
}

// policyChanges have no steps, and yet matter more than most that do.
func policyChanges(c Cluster) (changes []string) {
	if c.FormerPolicy == nil || c.Policy == nil {
		return nil
	}
	before, after := policyFields(*c.FormerPolicy), policyFields(*c.Policy)
	for i, field := range after {
		if field != before[i] {
			changes = append(changes, fmt.Sprintf("`%s` goes from %s to %s", field.name, before[i].value, field.value))
		}
	}
	return changes
}

type policyField struct{ name, value string }

func policyFields(policy spec.Policy) []policyField {
	follow, after, windows := "the tracked branch", "none", "none"
	if policy.Follow != nil {
		follow = code(policy.Follow.String())
	}
	if policy.After != nil {
		after = code(policy.After.String())
	}
	if len(policy.Windows) > 0 {
		windows = code(fmt.Sprint([]spec.Window(policy.Windows)))
	}
	return []policyField{
		{"gate", code(string(policy.Gate))}, {"follow", follow}, {"after", after}, {"windows", windows}, {"paused", code(fmt.Sprint(policy.Paused))},
	}
}
