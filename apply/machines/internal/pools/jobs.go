package pools

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/windvane-dev/windvane/apply"
	"github.com/windvane-dev/windvane/apply/stacks"
	"github.com/windvane-dev/windvane/render/spec"
)

// Runner is a [stacks.Runner], as far as it is used here.
type Runner interface {
	Plan(ctx context.Context, stack stacks.Stack, preview bool) (apply.Plan, error)
	Summary(id string) (*stacks.Summary, error)
}

// OpenTofu is the Runner that runs it.
type OpenTofu struct{ *stacks.Runner }

// Plan implements [Runner].
func (o OpenTofu) Plan(ctx context.Context, stack stacks.Stack, preview bool) (apply.Plan, error) {
	if preview {
		return o.Preview(ctx, stack)
	}
	return o.Runner.Plan(ctx, stack)
}

// job is one run of OpenTofu on a state.
type job struct {
	*state
	label string
	stack stacks.Stack
	// digest changes with all that the run is given, but credentials.
	digest string
}

func (p *Plan) stackID(s *state) string { return p.digest("state", p.cluster.ID, s.Key)[:16] }

// newJob gives the module those of the variables that it declares. With none, the job deletes the state.
func (p *Plan) newJob(s *state, label string, variables map[string]json.RawMessage) job {
	desired, access := s.Module.DesiredStack, p.Access[s.Module.Provider]
	desired.Inputs = filled(desired.Inputs)
	for _, name := range s.Module.Takes {
		if desired.Inputs[name] = variables[name]; name == "cluster" {
			desired.Inputs[name] = asJSON(p.Cluster)
		}
	}
	if desired.Backend != nil {
		desired.Workspace = "windvane-" + p.Cluster.ID + "-" + s.Key
	}
	j := job{state: s, label: label, digest: p.digest(s.Module.Sum, string(asJSON(desired.Inputs)), string(asJSON(desired.Backend)))}
	desired.Env, desired.PlanEnv = access.Env, access.PlanEnv
	j.stack = stacks.Stack{
		ID: p.stackID(s), Desired: &desired, Secrets: union(s.Secrets, access.Secrets, p.cluster.Secrets), Remove: variables == nil,
		CaughtUp: p.cluster.CaughtUp, PlanEnv: p.cluster.PlanEnv[s.Module.Provider],
		Log:      func(text string) { p.cluster.Log(label + ": " + text) },
		Progress: func(text string) { p.cluster.Progress(label + ": " + text) },
	}
	return j
}

func (p *Plan) siteJob(s *site) job {
	site, rules := p.siteVariables(s)
	return p.newJob(&s.state, s.label(), map[string]json.RawMessage{"site": asJSON(site), "firewall": asJSON(rules)})
}

// poolJob makes the generation's ordered machines, or deletes its doomed ones. It leaves each other
// machine alone, whatever OpenTofu would do to it, and deletes nothing that they share.
func (p *Plan) poolJob(g *generation, stage Stage) job {
	staying, all, changing := p.of(g, Made, Booted, Proven), p.of(g, Ordered, Made, Booted, Proven, Doomed), p.of(g, stage)
	if stage == Ordered {
		staying = append(staying, changing...)
	} else if len(changing) == len(all) {
		return p.newJob(&g.state, g.label(), nil)
	}
	network := map[string]json.RawMessage{}
	var hidden []string
	for name, output := range g.Network {
		var text string
		if network[name] = output.Value; output.Sensitive {
			_ = json.Unmarshal(output.Value, &text) // one of another type is hidden with all values
			hidden = append(hidden, text)
		}
	}
	j := p.newJob(&g.state, g.label(), map[string]json.RawMessage{"pool": asJSON(g.Given), "machines": asJSON(p.machinesVariable(g, staying)), "network": asJSON(network)})
	if hidden != nil {
		j.stack.Desired.ExposesSecrets, j.stack.Secrets = true, union(j.stack.Secrets, hidden)
	}
	j.stack.Scope = func(address string, action apply.Action) bool {
		if at := slices.IndexFunc(all, func(name string) bool { return belongsTo(address, name) }); at >= 0 {
			return slices.Contains(changing, all[at])
		}
		// While no machine works, nothing can depend on what has been left half made.
		return action == apply.Create || action == apply.Update || len(staying) == len(changing) && stage == Ordered
	}
	j.digest = p.digest(j.digest, string(asJSON(changing)))
	return j
}

// takeNetwork gives a generation the outputs of its site.
func (p *Plan) takeNetwork(g *generation) error {
	s := p.Sites[g.Site]
	if s == nil {
		return nil
	}
	summary, err := p.cluster.Stacks.Summary(p.stackID(&s.state))
	if summary != nil {
		g.Network = filled(g.Network)
		maps.Copy(g.Network, summary.Outputs)
	}
	return err
}

// prepared is a job's plan, which holds its state's lock.
type prepared struct {
	apply.Plan
	digest string
}

// prepare plans a job, unless it has been.
func (p *Plan) prepare(ctx context.Context, j job) (apply.Plan, error) {
	var earlier prepared
	p.locked(func() {
		earlier = p.prepared[j.Key]
		delete(p.prepared, j.Key)
	})
	now := prepared{earlier.Plan, fmt.Sprint(j.digest, j.stack.Remove)}
	if now.digest != earlier.digest {
		if earlier.Plan != nil {
			earlier.Discard()
		}
		var err error
		if now.Plan, err = p.cluster.Stacks.Plan(ctx, j.stack, p.cluster.Preview); err != nil {
			return nil, err
		}
	}
	p.locked(func() { p.prepared[j.Key] = now })
	return now.Plan, nil
}

func (p *Plan) release(key string) {
	p.locked(func() {
		if plan, held := p.prepared[key]; held {
			plan.Discard()
			delete(p.prepared, key)
		}
	})
}

// run does a job, and returns the state's outputs. Once OpenTofu applies, it outlasts ctx.
func (p *Plan) run(ctx context.Context, j job, check func([]apply.Step) error) (map[string]spec.Output, error) {
	defer p.release(j.Key)
	plan, err := p.prepare(ctx, j)
	if err != nil {
		return nil, err
	}
	unasked := false
	p.locked(func() {
		unasked = !p.doubted[j.Key] && slices.ContainsFunc(plan.Steps(), func(step apply.Step) bool { return step.Unsure })
	})
	if check != nil && !unasked {
		err = check(plan.Steps())
	}
	if err == nil {
		// With nothing noted as applied, the next plan looks at this state.
		err = p.update(func() { j.Begun, j.Applied = true, "" })
	}
	if err == nil && unasked {
		err = apply.ErrPlanAgain
	}
	if err == nil {
		err = plan.Do(p.cluster.Lasting)
	}
	p.locked(func() { delete(p.doubted, j.Key) })
	if err != nil || j.stack.Remove {
		return nil, err
	}
	summary, err := p.cluster.Stacks.Summary(j.stack.ID)
	if err != nil {
		return nil, err
	}
	return summary.Outputs, p.update(func() { j.Applied = j.digest })
}

// isFailure is false for a run that was cut short, or that has to be planned again.
func (p *Plan) isFailure(err error) bool {
	return err != nil && !errors.Is(err, apply.ErrPlanAgain) && !errors.Is(err, context.Canceled) && p.cluster.Lasting.Err() == nil
}
