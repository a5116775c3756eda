package stacks

import (
	"context"
	"fmt"
	"slices"

	"github.com/hashicorp/terraform-exec/tfexec"
	tfjson "github.com/hashicorp/terraform-json"
)

// outOfScope reports whether a change is one that the plan may not make.
func (p *Plan) outOfScope(resource *tfjson.ResourceChange) bool {
	action, changes := actionOf(resource.Change.Actions)
	return changes && !p.stack.Scope(resource.Address, action)
}

// narrow plans again for the changes that are in the stack's scope, if the plan has others too.
func (p *Plan) narrow(ctx context.Context) error {
	if p.stack.Scope == nil || !slices.ContainsFunc(p.planned.ResourceChanges, p.outOfScope) {
		return nil
	}
	var targets []tfexec.PlanOption
	needed := false
	for _, resource := range p.planned.ResourceChanges {
		// Those that stay as they are count too: an output is updated only if all that it reads is a target.
		if _, changes := actionOf(resource.Change.Actions); !p.outOfScope(resource) && resource.Mode == tfjson.ManagedResourceMode {
			targets, needed = append(targets, tfexec.Target(resource.Address)), needed || changes
		}
	}
	if !needed {
		p.planned.ResourceChanges, p.planned.OutputChanges = nil, nil
		return nil
	}
	if err := p.runPlan(ctx, targets...); err != nil {
		return err
	}
	if at := slices.IndexFunc(p.planned.ResourceChanges, p.outOfScope); at >= 0 {
		resource := p.planned.ResourceChanges[at]
		action, _ := actionOf(resource.Change.Actions)
		return fmt.Errorf("OpenTofu would also %s %s, which has to stay as it is. Undo what has changed it, or correct the module", action, resource.Address)
	}
	return nil
}
