package kube

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/windvane-dev/windvane/apply"
	"github.com/windvane-dev/windvane/render/spec"
)

// runAnnotation says which release and point a hook's Job was made for.
const runAnnotation = "windvane.dev/run"

// hookRun is one hook at one point of one release.
type hookRun struct {
	spec.Hook
	point spec.HookPoint
	id    string
}

func (run hookRun) isTransient() bool { return run.Transient && !isPrecious(run.ID) }

func (run hookRun) clearedID() string { return run.id + " cleared" }

func (run hookRun) fail(err error) error {
	return (&target{applied: applied{Object: run.Object}}).fail(err)
}

// hooksAt returns none if all that run at the point have succeeded, and have been cleared away.
func (p *AppPlan) hooksAt(point spec.HookPoint, hooks []spec.Hook) (runs []hookRun) {
	for _, hook := range hooks {
		if slices.Contains(hook.Points, point) {
			runs = append(runs, hookRun{hook, point, p.digest(p.app.ID, p.release.from.ID, p.release.to.ID, string(point), hook.ID.String())})
		}
	}
	if slices.ContainsFunc(runs, p.isPending) || slices.ContainsFunc(runs, p.isUncleared) {
		return runs
	}
	return nil
}

func (p *AppPlan) isPending(run hookRun) bool { return !slices.Contains(p.releases.Ran, run.id) }

func (p *AppPlan) isUncleared(run hookRun) bool {
	return (run.isTransient() || expires(run.Object)) && !slices.Contains(p.releases.Ran, run.clearedID())
}

func (p *AppPlan) hookSteps(runs []hookRun) (steps []apply.Step) {
	for _, run := range runs {
		if p.isPending(run) {
			step := apply.Step{Address: p.mask.Text(run.ID.String()), Action: apply.Create, Reason: string(run.point) + " hook", Identity: string(run.point) + string(run.JSON)}
			if object, err := decodeObject(run.Object); err == nil {
				step.Diff = p.showChange(nil, object.Object)
			}
			steps = append(steps, step)
		}
	}
	return steps
}

// runEarlyHooks first makes what the hooks live in. A chart brings as hooks all
// that its hooks need; any other app's get its accounts and configuration, if new.
func (p *AppPlan) runEarlyHooks(ctx context.Context) error {
	needed := slices.DeleteFunc(slices.Clone(p.targets), func(t *target) bool {
		isNew := t.step != nil && t.step.Action == apply.Create
		isSetting := t.ID.Is("ServiceAccount", "Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding", "ConfigMap", "Secret", "PersistentVolumeClaim")
		return !isNew || stageOf(t) > 0 && !t.Derived && (!isSetting || p.desired.Chart != nil)
	})
	// Once they exist, only the record tells an app that is being installed from one that was there.
	if err := p.checkpoint(ctx); err != nil {
		return err
	}
	if err := p.locked(ctx, func() error { return p.send(ctx, needed) }); err != nil {
		return err
	}
	return p.runHooks(ctx, p.release.before)
}

func (p *AppPlan) runHooks(ctx context.Context, runs []hookRun) error {
	for _, run := range runs {
		if !p.isPending(run) {
			continue
		}
		if err := p.runHook(ctx, run); err != nil {
			return run.fail(err)
		}
		p.releases.Ran = append(slices.Clip(p.releases.Ran), run.id)
		if err := p.checkpoint(ctx); err != nil {
			return err
		}
	}
	for _, run := range slices.Backward(runs) {
		if !p.isUncleared(run) {
			continue
		}
		if err := p.clearHook(ctx, run); err != nil {
			return run.fail(fmt.Errorf("clear it away after the %s hooks: %w", run.point, explain(err)))
		}
		p.releases.Ran = append(slices.Clip(p.releases.Ran), run.clearedID())
		if err := p.checkpoint(ctx); err != nil {
			return err
		}
	}
	return nil
}

// timeToLive is withheld from a hook's Job until its success is recorded. Else
// it could be gone before its outcome and its output are read.
var timeToLive = []string{"spec", "ttlSecondsAfterFinished"}

func (p *AppPlan) clearHook(ctx context.Context, run hookRun) error {
	live, err := p.find(ctx, entryFor(run.Object))
	if live == nil {
		return err
	}
	if run.isTransient() {
		return ignoreAbsent(p.api.Delete(ctx, live, inBackground))
	}
	object, err := decodeObject(run.Object)
	if err != nil {
		return err
	}
	seconds, set, _ := unstructured.NestedInt64(object.Object, timeToLive...)
	if !set {
		return nil
	}
	patch := fmt.Appendf(nil, `{"spec":{"ttlSecondsAfterFinished":%d}}`, seconds)
	return ignoreAbsent(p.api.Patch(ctx, live, client.RawPatch(types.MergePatchType, patch), client.FieldOwner(fieldManager)))
}

// runHook goes by the Job in the cluster, so a hook outlasts the daemon, and one
// that has failed stays so until its Job is deleted.
func (p *AppPlan) runHook(ctx context.Context, run hookRun) error {
	object, err := applied{Object: run.Object, Implied: !run.Runs()}.unstructured()
	if err != nil {
		return err
	}
	if !run.Runs() {
		return p.provide(ctx, run, object)
	}
	live, err := p.find(ctx, entryFor(run.Object))
	if err == nil && live != nil && (live.GetAnnotations()[runAnnotation] != run.id || live.GetDeletionTimestamp() != nil) {
		live, err = nil, p.deleteAndAwait(ctx, live, inBackground)
	}
	if err == nil && live == nil {
		setMetadata(object, runAnnotation, run.id, "metadata", "annotations")
		unstructured.RemoveNestedField(object.Object, timeToLive...)
		giveVersions(object, p.release.from.Version, p.release.to.Version)
		err = p.create(ctx, object)
	}
	if err != nil {
		return err
	}
	return p.awaitHook(ctx, run)
}

// provide makes an object that other hooks need. Helm makes each anew. Here one that can change in place
// does, so that the tokens of a ServiceAccount stay valid, and one that holds data has to.
func (p *AppPlan) provide(ctx context.Context, run hookRun, object *unstructured.Unstructured) error {
	refusal := p.create(ctx, object)
	if !apierrors.IsInvalid(refusal) || isPrecious(run.ID) {
		return refusal
	}
	if err := p.checkAsNew(ctx, object, refusal); err != nil {
		return err
	}
	live, err := p.find(ctx, entryFor(run.Object))
	if live != nil {
		err = p.deleteAndAwait(ctx, live, inBackground)
	}
	if err != nil {
		return err
	}
	return p.create(ctx, object)
}

func (p *AppPlan) create(ctx context.Context, object *unstructured.Unstructured) error {
	if err := p.api.Apply(ctx, client.ApplyConfigurationFromUnstructured(object), client.FieldOwner(fieldManager), client.ForceOwnership); err != nil {
		return explain(err)
	}
	return nil
}

// giveVersions puts its variables first, so that others can be made from them.
func giveVersions(object *unstructured.Unstructured, from, to string) {
	pod := []string{"spec", "template", "spec"}
	if object.GetKind() == "Pod" {
		pod = pod[2:]
	}
	for _, field := range []string{"initContainers", "containers"} {
		list, _, _ := unstructured.NestedFieldNoCopy(object.Object, append(pod, field)...)
		containers, _ := list.([]any)
		for _, item := range containers {
			if container, ok := item.(map[string]any); ok {
				own, _ := container["env"].([]any)
				container["env"] = append([]any{
					map[string]any{"name": "WINDVANE_OLD_VERSION", "value": from}, map[string]any{"name": "WINDVANE_NEW_VERSION", "value": to},
				}, own...)
			}
		}
	}
}

func (p *AppPlan) awaitHook(ctx context.Context, run hookRun) error {
	var live *unstructured.Unstructured
	var done bool
	var failure string
	err := p.poll(ctx, func(slow bool) (bool, error) {
		var err error
		if live, err = p.find(ctx, entryFor(run.Object)); err == nil && live == nil {
			err = errors.New("it was deleted before it was seen to finish, so it is run again")
		}
		if err != nil {
			return false, err
		}
		if done, failure = outcome(live); !done && slow {
			p.waiting("waits for the %s hook %s%s", run.point, run.ID, prefixed(": ", p.podTrouble(ctx, live)))
		}
		return done, nil
	})
	switch {
	case errors.Is(err, errTimeout):
		return verdict{fmt.Errorf("the %s hook has not finished after %s%s. It is left running; if it needs longer, raise the App's timeout",
			run.point, p.settings.Timeout, prefixed(": ", p.podTrouble(ctx, live)))}
	case err != nil:
		return err
	case failure == "":
		p.log("the %s hook %s succeeded%s", run.point, run.ID, prefixed(":\n", p.tail(ctx, live)))
		return nil
	}
	if p.cluster.isNews(p.app.ID+" hook", string(live.GetUID())) {
		p.log("the %s hook %s failed%s", run.point, run.ID, prefixed(":\n", p.tail(ctx, live)))
	}
	return verdict{fmt.Errorf("the %s hook failed: %s. `windvane logs` has the end of its output. Push a fix, or delete it to run it again", run.point, failure)}
}

// outcome says whether a Job or a Pod has ended, and why if it has failed.
func outcome(live *unstructured.Unstructured) (done bool, failure string) {
	switch phase, _, _ := unstructured.NestedString(live.Object, "status", "phase"); corev1.PodPhase(phase) {
	case corev1.PodSucceeded:
		return true, ""
	case corev1.PodFailed:
		return true, "its pod failed"
	}
	if failed := conditionOf(live, "Failed"); failed.Status == "True" {
		return true, failed.Reason + prefixed(": ", failed.Message)
	}
	return conditionOf(live, "Complete").Status == "True", ""
}

func prefixed(prefix, text string) string {
	if text == "" {
		return ""
	}
	return prefix + text
}
