package stacks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/hashicorp/terraform-exec/tfexec"
	tfjson "github.com/hashicorp/terraform-json"

	"github.com/windvane-dev/windvane/apply"
	"github.com/windvane-dev/windvane/apply/store"
	"github.com/windvane-dev/windvane/render/spec"
	"github.com/windvane-dev/windvane/secrets"
)

// Plan is the plan of one stack.
type Plan struct {
	runner *Runner
	stack  Stack
	record record
	// mask is for messages, and secret finds the outputs that are sensitive.
	mask, secret *secrets.Mask
	// lock is held until the plan is discarded, and by the apply that it starts.
	lock *os.File

	work *workdir
	// state is as it was last read: before the plan, and again after the apply.
	state   state
	planned *tfjson.Plan
	steps   []apply.Step
	// former is where the state is now, if it has to move first.
	former *workdir
	// beat is the last of an apply on another replica.
	beat int
}

// Plan waits for any apply of the stack that is still running, and plans it.
func (r *Runner) Plan(ctx context.Context, stack Stack) (*Plan, error) {
	p, err := r.lock(ctx, stack)
	if err != nil {
		return nil, err
	}
	home := r.home(stack.ID)
	return p.finish(r.planning.take(ctx, func(ctx context.Context) error { return p.make(ctx, &workdir{dir: home, home: home}) }))
}

// lock returns once no apply of the stack runs, here or on another replica.
func (r *Runner) lock(ctx context.Context, stack Stack) (*Plan, error) {
	home := r.home(stack.ID)
	if err := os.MkdirAll(home, 0o700); err != nil {
		return nil, err
	}
	p := &Plan{runner: r, stack: stack}
	var err error
	if p.lock, err = lockHome(ctx, home); err != nil {
		return nil, err
	}
	if err = p.load(); err == nil && r.shared != nil {
		err = p.awaitRelay(ctx, home)
	}
	return p.finish(err)
}

func (p *Plan) load() (err error) {
	p.record, err = store.Get[record](p.runner.options.Store, recordKey(p.stack.ID))
	p.know(nil)
	return err
}

// know adds secrets to the stack's. What the daemon passes on is only hidden in messages: it may be a project's
// name, which must not make a secret of each output that has it.
func (p *Plan) know(more []string) {
	p.secret = secrets.NewMask(p.stack.Secrets, p.record.Secrets, more)
	p.mask = secrets.NewMask(p.runner.ownSecrets(), p.stack.Secrets, p.record.Secrets, more)
}

// Preview plans in a scratch folder, beside whatever the stack is doing. The plan
// cannot be done.
func (r *Runner) Preview(ctx context.Context, stack Stack) (*Plan, error) {
	scratch, err := r.scratch()
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	p := &Plan{runner: r, stack: stack}
	if err := p.load(); err != nil {
		return nil, err
	}
	w := &workdir{dir: scratch, home: r.home(stack.ID), preview: true}
	return p.finish(r.previewing.take(ctx, func(ctx context.Context) error { return p.make(ctx, w) }))
}

func (p *Plan) finish(err error) (*Plan, error) {
	if err != nil {
		p.Discard()
		return nil, p.mask.Error(err)
	}
	return p, nil
}

func (p *Plan) make(ctx context.Context, w *workdir) error {
	if p.stack.Remove && p.record.Desired == nil && p.stack.Resources > 0 {
		p.record.Desired, p.record.Resources = p.stack.Desired, p.stack.Resources
	}
	if p.stack.Remove && p.record.Desired == nil {
		return nil
	}
	if w.preview {
		w.planEnv = p.planEnv()
	}
	last := *w
	last.desired, w.desired = p.record.Desired, p.stack.Desired
	if p.stack.Remove {
		w.desired = new(*p.record.Desired)
		if p.stack.Desired != nil {
			w.desired.Env = p.stack.Desired.Env
		}
	}

	// Until the state has moved, it is the former settings that reach it.
	moves := p.moves(&last, w)
	if p.work = w; moves {
		p.work = &last
	}
	// A state that its backend does not take can still move to another.
	if err := p.read(ctx); err != nil && (!moves || !errors.Is(err, errStranded)) {
		return err
	}
	if moves {
		p.former, p.work = p.work, w
		p.steps = []apply.Step{{
			Address: "backend", Action: apply.Replace, Destructive: true, Identity: last.location() + "\n" + w.location(),
			Reason: fmt.Sprintf("the state, with %d resources, is copied from %s to %s, and the stack is then planned again",
				len(p.state.addresses()), last.describe(), w.describe()),
		}}
		return nil
	}
	if err := p.runPlan(ctx); err != nil {
		return err
	}
	if err := p.narrow(ctx); err != nil {
		return err
	}
	p.know(sensitiveValues(p.planned))
	p.steps = slices.Concat(p.doubts(), p.changes())
	return nil
}

func (p *Plan) moves(from, to *workdir) bool {
	return from.desired != nil && from.location() != to.location() && (p.record.Resources > 0 || p.record.Applying || p.record.Crash != nil)
}

// read opens the workdir, takes in how the last apply ended, and reads the state.
func (p *Plan) read(ctx context.Context) (err error) {
	if !p.work.preview && !p.record.Applying && p.record.Crash == nil {
		// A replica that is killed in an init or an edit leaves a lock too. One that is only frozen may not.
		err = p.unlock(ctx, p.runner.options.Silence)
	}
	if err == nil && !p.work.preview && p.record.Applying {
		err = p.mendState() // an init reads it too
	}
	if err == nil {
		err = p.runner.open(ctx, p.work)
	}
	if err == nil && !p.work.preview {
		err = p.recover(ctx)
	}
	if err == nil {
		p.state, err = p.work.pull(ctx)
	}
	return err
}

// planEnv is nil if the stack has no credentials for previews.
func (p *Plan) planEnv() map[string]string {
	desired := cmp.Or(p.stack.Desired, p.record.Desired)
	if p.stack.PlanEnv != nil || desired == nil {
		return p.stack.PlanEnv
	}
	return desired.PlanEnv
}

func (p *Plan) runPlan(ctx context.Context, options ...tfexec.PlanOption) error {
	w := p.work
	// The apply takes the lock, and refuses a plan whose state has moved on.
	options = append(options, tfexec.Out(w.planFile()), tfexec.Lock(false), tfexec.Destroy(p.stack.Remove))
	if w.noWorkspace {
		if err := w.detachBackend(ctx); err != nil {
			return err
		}
	}
	// OpenTofu keeps the mode of a file that is already there.
	if err := os.WriteFile(w.planFile(), nil, 0o600); err != nil {
		return err
	}
	var problems []string
	_, err := w.PlanJSON(ctx, messageWriter(func(m message) {
		if problem := m.problem(w.desired.Module); problem != "" {
			problems = append(problems, problem)
		}
	}), options...)
	w.SetStdout(io.Discard)
	if err != nil {
		return commandError("plan", err, problems...)
	}
	p.planned, err = w.ShowPlanFile(ctx, w.planFile(), tfexec.JSONNumber(true))
	return commandError("show", err)
}

// Steps implements [apply.Plan].
func (p *Plan) Steps() []apply.Step { return p.steps }

// Outputs are those that the stack would have. One that is not known until the
// apply is left out.
func (p *Plan) Outputs() map[string]spec.Output {
	if p.planned == nil {
		return p.record.Outputs
	}
	return p.classify(plannedOutputs(p.planned))
}

// classify marks as sensitive each output that has a secret in it.
func (p *Plan) classify(outputs map[string]spec.Output) map[string]spec.Output {
	for name, output := range outputs {
		output.Sensitive = output.Sensitive || p.secret.Text(string(output.Value)) != string(output.Value)
		outputs[name] = output
	}
	return outputs
}

// Discard implements [apply.Plan].
func (p *Plan) Discard() {
	for _, w := range []*workdir{p.work, p.former} {
		if w != nil {
			w.clean()
		}
	}
	if p.lock != nil {
		_ = p.lock.Close()
	}
}
