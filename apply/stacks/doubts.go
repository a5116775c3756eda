package stacks

import (
	"fmt"
	"strings"
	"time"

	"github.com/windvane-dev/windvane/apply"
)

// doubts are the steps of going on although the state may not show what exists.
func (p *Plan) doubts() []apply.Step {
	var steps []apply.Step
	if c := p.record.Crash; c != nil && !c.Accepted {
		steps = append(steps, apply.Step{
			Address: "state", Action: apply.Update, Destructive: true, Unsure: true, Identity: c.Started.Format(time.RFC3339Nano),
			Reason: fmt.Sprintf("OpenTofu died or could not save during the last apply, and its state may lack what it made. Its log shows these created: %v, and these under way: %v. "+
				"Import (`windvane state`) or delete those that this plan would create again, then approve", c.Created, c.Underway),
		})
	}
	expected := p.stack.Resources
	if p.record.Desired != nil {
		expected = p.record.Resources
	}
	if expected > 0 && len(p.state.addresses()) == 0 && len(steps) == 0 {
		steps = append(steps, apply.Step{
			Address: "state", Action: apply.Create, Destructive: true, Unsure: true,
			Reason: fmt.Sprintf("the stack had %d resources, and its state is missing or empty. Restore it from a backup, or with `windvane state`; "+
				"approve only if those resources are gone", expected),
		})
	}
	if len(steps) > 0 {
		return steps
	}

	var created []string
	for _, change := range p.planned.ResourceChanges {
		if change.Change.Actions.Create() {
			created = append(created, change.Address)
		}
	}
	why := "the state was edited by hand"
	if !p.record.Restored.IsZero() {
		why = "the state is from a backup of " + p.record.Restored.Format(time.RFC3339)
	} else if !p.record.Edited {
		return nil
	}
	if created == nil {
		return nil
	}
	return []apply.Step{{
		Address: "state", Action: apply.Update, Destructive: true, Unsure: true, Identity: strings.Join(created, " "),
		Reason: p.mask.Text(fmt.Sprintf("%s, and this plan would create %v. Import (`windvane state`) what exists, or take it out of the module, and approve the rest", why, created)),
	}}
}
