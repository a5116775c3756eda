package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/windvane-dev/windvane/secrets"
)

// The end of a hook's output that is kept, for each container.
const (
	tailLines = 40
	tailBytes = 16 << 10
)

// podsOf returns a workload's pods, the newest first. They only explain, so there
// are none if they cannot be listed.
func (p *AppPlan) podsOf(ctx context.Context, live *unstructured.Unstructured) []corev1.Pod {
	if live.GetKind() == "Pod" {
		return []corev1.Pod{as[corev1.Pod](live)}
	}
	type workload struct {
		Spec struct {
			Selector metav1.LabelSelector `json:"selector"`
		} `json:"spec"`
	}
	selector, err := metav1.LabelSelectorAsSelector(new(as[workload](live).Spec.Selector))
	var list corev1.PodList
	if err != nil || selector.Empty() || p.api.List(ctx, &list, client.InNamespace(live.GetNamespace()), client.MatchingLabelsSelector{Selector: selector}) != nil {
		return nil
	}
	slices.SortStableFunc(list.Items, func(a, b corev1.Pod) int { return b.CreationTimestamp.Compare(a.CreationTimestamp.Time) })
	return list.Items
}

// podTrouble says why a workload's pods do not run, where they tell.
func (p *AppPlan) podTrouble(ctx context.Context, live *unstructured.Unstructured) string {
	if refused := conditionOf(live, "ReplicaFailure"); refused.Status == "True" {
		return refused.Message
	}
	for _, pod := range p.podsOf(ctx, live) {
		if reason := troubleOf(pod); reason != "" && pod.DeletionTimestamp == nil {
			return "pod " + pod.Name + ": " + reason
		}
	}
	return ""
}

func troubleOf(pod corev1.Pod) string {
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		waiting, ended := container.State.Waiting, cmp.Or(container.State.Terminated, container.LastTerminationState.Terminated)
		var reasons []string
		if waiting != nil && waiting.Reason != "ContainerCreating" && waiting.Reason != "PodInitializing" {
			reasons = append(reasons, waiting.Reason+prefixed(": ", waiting.Message))
		}
		if ended != nil && ended.ExitCode != 0 && !container.Ready {
			reasons = append(reasons, fmt.Sprintf("it exited with code %d%s", ended.ExitCode, prefixed(", ", ended.Reason)))
		}
		if reasons != nil {
			return "container " + container.Name + ": " + strings.Join(reasons, "; ")
		}
	}
	for _, c := range pod.Status.Conditions {
		failing := c.Type == corev1.PodScheduled || c.Type == corev1.ContainersReady && pod.Status.Phase == corev1.PodRunning
		if failing && c.Status == corev1.ConditionFalse {
			return c.Reason + prefixed(": ", c.Message)
		}
	}
	return ""
}

func isReady(pod corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// unstick deletes the broken pods of a StatefulSet's former template. It replaces
// a pod only once that is ready, so a rollback or support mode would wait for ever.
func (p *AppPlan) unstick(ctx context.Context, live *unstructured.Unstructured) {
	if live.GroupVersionKind() != appsv1.SchemeGroupVersion.WithKind("StatefulSet") || p.desired == nil || !p.release.back && !p.desired.SupportMode {
		return
	}
	set := as[appsv1.StatefulSet](live)
	rolling := set.Spec.UpdateStrategy.RollingUpdate
	if set.Status.ObservedGeneration != set.Generation || set.Spec.UpdateStrategy.Type == appsv1.OnDeleteStatefulSetStrategyType ||
		rolling != nil && rolling.Partition != nil && *rolling.Partition > 0 {
		return
	}
	for _, pod := range p.podsOf(ctx, live) {
		outdated := metav1.IsControlledBy(&pod, live) && pod.Labels[appsv1.StatefulSetRevisionLabel] != set.Status.UpdateRevision
		if outdated && !isReady(pod) && troubleOf(pod) != "" && pod.DeletionTimestamp == nil && p.api.Delete(ctx, &pod, client.Preconditions{UID: &pod.UID}) == nil {
			p.log("deleted pod %s, which is broken and holds up its StatefulSet", pod.Name)
		}
	}
}

// tail returns the end of what a hook's last pod has written, without the values
// of any of the app's Secrets.
func (p *AppPlan) tail(ctx context.Context, live *unstructured.Unstructured) string {
	pods := p.podsOf(ctx, live)
	if len(pods) == 0 {
		return ""
	}
	var text strings.Builder
	for _, container := range slices.Concat(pods[0].Spec.InitContainers, pods[0].Spec.Containers) {
		options := corev1.PodLogOptions{Container: container.Name, TailLines: new(int64(tailLines)), LimitBytes: new(int64(tailBytes))}
		output, err := p.api.Log(ctx, pods[0].Namespace, pods[0].Name, options)
		if err != nil {
			output = "(its log cannot be read: " + err.Error() + ")"
		}
		text.WriteString(strings.TrimRight(output, "\n") + "\n")
	}
	objects := slices.Clone(p.record.Objects)
	for _, t := range p.targets {
		objects = append(objects, t.applied)
	}
	for _, run := range slices.Concat(p.release.before, p.release.after) {
		objects = append(objects, applied{Object: run.Object})
	}
	var values []string
	for _, object := range objects {
		if object.ID.Is("Secret") {
			values = append(values, secretValues(object.JSON)...)
		}
	}
	return strings.TrimSpace(secrets.NewMask(values, p.secrets).Text(text.String()))
}

// Restart replaces the pods of an app's workloads, as `kubectl rollout restart`
// does, and returns the workloads.
func (c *Cluster) Restart(ctx context.Context, app App) (restarted []string, err error) {
	p, err := c.recordedPlan(app)
	if err != nil {
		return nil, err
	}
	patch := fmt.Appendf(nil, `{"spec":{"template":{"metadata":{"annotations":{%q:%q}}}}}`, restartedAt, time.Now().UTC().Format(time.RFC3339Nano))
	for _, object := range p.record.Objects {
		if !object.ID.Is("Deployment", "StatefulSet", "DaemonSet") || object.UID == "" {
			continue
		}
		workload, failure := object.unstructured()
		if failure == nil {
			failure = p.api.Patch(ctx, workload, client.RawPatch(types.MergePatchType, patch), client.FieldOwner("restart-by-windvane"))
		}
		if failure != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", object.ID, failure))
		} else {
			restarted = append(restarted, p.mask.Text(object.ID.String()))
		}
	}
	if len(restarted) > 0 {
		p.announce(ctx, corev1.EventTypeNormal, "Restarted", "restarted "+strings.Join(restarted, ", "))
	}
	return restarted, p.mask.Error(err)
}
