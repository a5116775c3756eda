package stacks

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"

	"github.com/windvane-dev/windvane/apply"
	"github.com/windvane-dev/windvane/apply/internal/diff"
	"github.com/windvane-dev/windvane/render/spec"
)

// The values in a plan have the shapes of the providers' schemas, so they are
// decoded JSON throughout. Each has two masks of its shape: sensitive and unknown.

func (p *Plan) changes() []apply.Step {
	var steps []apply.Step
	for _, resource := range p.planned.ResourceChanges {
		if step, changes := p.resourceStep(resource); changes {
			steps = append(steps, step)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(p.planned.OutputChanges)) {
		change := p.planned.OutputChanges[name]
		if action, changes := actionOf(change.Actions); changes && !p.stack.Remove {
			steps = append(steps, apply.Step{Address: "output." + name, Action: action, Diff: p.show(change), Identity: p.identity(change, nil)})
		}
	}
	return steps
}

func actionOf(actions tfjson.Actions) (action apply.Action, changes bool) {
	switch {
	case len(actions) > 1:
		return apply.Replace, true
	case actions.Create():
		return apply.Create, true
	case actions.Delete():
		return apply.Delete, true
	case actions.Forget():
		return apply.Forget, true
	}
	return apply.Update, actions.Update()
}

func (p *Plan) resourceStep(resource *tfjson.ResourceChange) (apply.Step, bool) {
	change := resource.Change
	action, changes := actionOf(change.Actions)
	step := apply.Step{Address: resource.Address, Action: action, Destructive: action != apply.Create && action != apply.Update}
	var forcing [][]any
	var reasons, names []string
	for _, path := range change.ReplacePaths {
		keys, _ := path.([]any)
		forcing, names = append(forcing, keys), append(names, strings.Trim(strings.ReplaceAll(fmt.Sprint(keys), " ", "."), "[]"))
	}
	switch {
	case len(names) > 0:
		reasons = append(reasons, "forced by "+strings.Join(names, ", "))
	case resource.ActionReason == tfjson.ActionReasonReplaceBecauseTainted:
		reasons = append(reasons, "it is tainted: its creation failed or was interrupted")
	}
	if resource.PreviousAddress != "" && resource.PreviousAddress != resource.Address {
		reasons, changes = append(reasons, "moved from "+resource.PreviousAddress), true
	}
	if change.Importing != nil {
		reasons, changes = append(reasons, "imported"), true
	}
	if !changes {
		return step, false
	}
	if resource.DeposedKey != "" {
		step.Address += " (deposed " + resource.DeposedKey + ")"
	}
	step.Identity = step.Address + "\n" + p.identity(change, forcing)
	step.Address, step.Reason = p.mask.Text(step.Address), p.mask.Text(strings.Join(reasons, "; "))
	if action != apply.Forget {
		step.Diff = p.show(change)
	}
	return step, true
}

// identity has the ID of what is there, and the values that make the change.
func (p *Plan) identity(change *tfjson.Change, forcing [][]any) string {
	existing := change.Before
	if id := dig(existing, "id"); id != nil {
		existing = id
	}
	parts := []any{existing}
	switch action, _ := actionOf(change.Actions); {
	case action == apply.Delete || action == apply.Forget:
	case p.work.desired.UsesPlanTime:
		// The new values differ with each plan, so what they come from stands in.
		parts = append(parts, forcing, p.work.desired.Files, p.work.desired.Inputs)
	case action == apply.Replace:
		for _, path := range forcing {
			parts = append(parts, path, dig(change.Before, path...), dig(change.After, path...))
		}
	default:
		parts = append(parts, change.After)
	}
	encoded, _ := json.Marshal(parts) // it was all decoded from JSON
	return string(encoded)
}

func dig(value any, path ...any) any {
	for _, key := range path {
		switch container := value.(type) {
		case map[string]any:
			value = container[fmt.Sprint(key)]
		case []any:
			value = nil
			if i, err := strconv.Atoi(fmt.Sprint(key)); err == nil && i >= 0 && i < len(container) {
				value = container[i]
			}
		default:
			return nil
		}
	}
	return value
}

func (p *Plan) show(change *tfjson.Change) string {
	before, after := mark(change.Before, change.BeforeSensitive, nil), mark(change.After, change.AfterSensitive, change.AfterUnknown)
	if p.work.desired.ExposesSecrets || p.record.Desired != nil && p.record.Desired.ExposesSecrets {
		return diff.Paths(before, after)
	}
	return diff.Text(before, after, p.mask)
}

// mark folds the masks into a value, and leaves out its null attributes.
func mark(value, sensitive, unknown any) any {
	switch {
	case unknown == true:
		return spec.Unknown
	case sensitive == true && value != nil:
		return diff.Secret{Value: value}
	}
	switch value := value.(type) {
	case map[string]any:
		marked := map[string]any{}
		pending, _ := unknown.(map[string]any)
		for _, key := range slices.AppendSeq(slices.Collect(maps.Keys(value)), maps.Keys(pending)) {
			if inner := mark(value[key], dig(sensitive, key), pending[key]); inner != nil {
				marked[key] = inner
			}
		}
		return marked
	case []any:
		marked := make([]any, len(value))
		for i, item := range value {
			marked[i] = mark(item, dig(sensitive, i), dig(unknown, i))
		}
		return marked
	}
	return value
}

// leaves calls visit with each scalar of a value, and whether its mask is true there.
func leaves(value, mask any, visit func(leaf any, masked bool)) {
	below := func(key any) any {
		if mask == true {
			return true
		}
		return dig(mask, key)
	}
	switch value := value.(type) {
	case map[string]any:
		for key, inner := range value {
			leaves(inner, below(key), visit)
		}
	case []any:
		for i, inner := range value {
			leaves(inner, below(i), visit)
		}
	default:
		visit(value, mask == true)
	}
}

// sensitiveValues are masked wherever else they turn up: providers copy them
// into attributes that are not marked.
func sensitiveValues(plan *tfjson.Plan) []string {
	var values []string
	collect := func(leaf any, sensitive bool) {
		if text, isText := leaf.(string); isText && sensitive {
			values = append(values, text)
		}
	}
	changes := slices.Collect(maps.Values(plan.OutputChanges))
	for _, resource := range plan.ResourceChanges {
		changes = append(changes, resource.Change)
	}
	for _, change := range changes {
		leaves(change.Before, change.BeforeSensitive, collect)
		leaves(change.After, change.AfterSensitive, collect)
	}
	return values
}

func plannedOutputs(plan *tfjson.Plan) map[string]spec.Output {
	outputs := map[string]spec.Output{}
	for name, change := range plan.OutputChanges {
		known := change.After != nil
		leaves(change.AfterUnknown, nil, func(leaf any, _ bool) { known = known && leaf != true })
		if known {
			value, _ := json.Marshal(change.After)
			outputs[name] = spec.Output{Value: value, Sensitive: change.AfterSensitive == true}
		}
	}
	return outputs
}
