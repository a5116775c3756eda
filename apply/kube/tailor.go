package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/go-openapi/jsonpointer"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// configAnnotation is on a pod template from the first change of its
// configuration on. Setting it sooner would restart the pods of an adopted app.
const configAnnotation = "windvane.dev/config"

var (
	workloadKinds       = []string{"Deployment", "StatefulSet", "DaemonSet", "CronJob"}
	templateAnnotations = []string{"spec", "template", "metadata", "annotations"}
	replicasField       = []string{"spec", "replicas"}
)

// tailor fits an object to the live one, in the fields that Git alone does not decide.
func (p *AppPlan) tailor(ctx context.Context, t *target) error {
	if err := leaveIgnored(t); err != nil {
		return fmt.Errorf("a field that it ignores cannot be left as it is: %w. Correct the pointers in windvane.dev/ignore", err)
	}
	p.markConfig(t, podAnnotation(t.live, configAnnotation))
	if t.ID.Is("ClusterRole") && t.outgoing.Object["aggregationRule"] != nil {
		// Kubernetes gathers the rules. Charts write an empty list, which would take all rights away at each apply.
		delete(t.outgoing.Object, "rules")
	}
	if err := p.fitVolumes(ctx, t); err != nil {
		return err
	}
	// The mark of a restart is Windvane's from when it makes a StatefulSet anew.
	if t.grows != nil || ownFields(t.live).Has(restartPath) {
		t.markRestart(podAnnotation(t.live, restartedAt))
	}
	return p.leaveReplicas(ctx, t)
}

// resume tailors an object that is gone by its record. A StatefulSet that was deleted to grow has left its pods running.
func (p *AppPlan) resume(t *target) {
	if t.was == nil {
		return
	}
	p.markConfig(t, t.was.ConfigMark)
	t.markRestart(t.was.RestartMark)
	if wanted, set := replicasOf(t.outgoing); t.was.Replicas > 0 && (!set || wanted > 0) {
		t.autoscaled = unstructured.SetNestedField(t.outgoing.Object, t.was.Replicas, replicasField...) == nil
	}
}

func podAnnotation(workload *unstructured.Unstructured, name string) string {
	value, _, _ := unstructured.NestedString(workload.Object, append(templateAnnotations, name)...)
	return value
}

func (t *target) markRestart(mark string) {
	if mark != "" && podAnnotation(t.outgoing, restartedAt) == "" {
		setMetadata(t.outgoing, restartedAt, mark, templateAnnotations...)
	}
}

// markConfig keeps the mark that the pods have, unless they are to be replaced.
func (p *AppPlan) markConfig(t *target, mark string) {
	if t.rolls() {
		mark = p.digest(fmt.Sprint(t.Config))
	}
	if mark != "" {
		setMetadata(t.outgoing, configAnnotation, mark, templateAnnotations...)
	}
}

// rolls reports whether configuration that the pods read, and did read, has changed.
func (t *target) rolls() bool {
	if t.was == nil {
		return false
	}
	// They have rolled for a change that was sent and never recorded, which may since have been undone.
	if t.was.Superseded && t.live != nil && podAnnotation(t.live, configAnnotation) != t.was.ConfigMark {
		return true
	}
	return slices.ContainsFunc(slices.Collect(maps.Keys(t.Config)), func(name string) bool {
		return t.was.Config[name] != "" && t.was.Config[name] != t.Config[name]
	})
}

// leaveIgnored gives way to the fields that make a workload idle, and then to those
// that wake it: else an app that ignores its replicas could not be stopped.
func leaveIgnored(t *target) error {
	if len(t.Ignore) == 0 {
		return nil
	}
	type operation struct {
		Op    string `json:"op"`
		Path  string `json:"path"`
		Value any    `json:"value"`
	}
	pointers := slices.Concat(t.Ignore, t.Idle)
	if t.was != nil {
		pointers = append(pointers, t.was.Idle...)
	}
	var operations []operation
	for i, text := range pointers {
		pointer, err := jsonpointer.New(text)
		if err != nil {
			return err
		}
		from := t.live
		if i >= len(t.Ignore) {
			from = t.outgoing
		}
		operations = append(operations, operation{Op: "remove", Path: text})
		if value, _, err := pointer.Get(from.Object); err == nil {
			operations = append(operations, operation{"add", text, value})
		}
	}
	encoded, _ := json.Marshal(operations) // both are decoded JSON
	document, _ := t.outgoing.MarshalJSON()
	patch, err := jsonpatch.DecodePatch(encoded)
	if err != nil {
		return err
	}
	if document, err = patch.ApplyWithOptions(document, &jsonpatch.ApplyOptions{EnsurePathExistsOnAdd: true, AllowMissingPathOnRemove: true}); err != nil {
		return err
	}
	return t.outgoing.UnmarshalJSON(document)
}

func replicasOf(workload *unstructured.Unstructured) (count int64, set bool) {
	count, set, _ = unstructured.NestedInt64(workload.Object, replicasField...)
	return count, set
}

// leaveReplicas leaves the count to an autoscaler, if the workload has one. While
// Windvane still owns the field it sends the live count, or that would fall to 1.
func (p *AppPlan) leaveReplicas(ctx context.Context, t *target) error {
	running, scalable := replicasOf(t.live)
	wanted, set := replicasOf(t.outgoing)
	// All of a StatefulSet that is made anew is Windvane's.
	owned := t.grows != nil && running > 0 || slices.ContainsFunc(t.live.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		return (isOwn(entry) || isRival(entry)) && fieldsOf(entry).Has(fieldpath.MakePathOrDie("spec", "replicas"))
	})
	// An autoscaler leaves a workload at zero alone, so stopping and starting are Windvane's.
	if !scalable || set && (wanted == running || wanted == 0) || !set && !owned || owned && running == 0 {
		return nil
	}
	if autoscaled, err := p.isAutoscaled(ctx, t); err != nil || !autoscaled {
		return err
	}
	t.autoscaled = true
	if owned {
		return unstructured.SetNestedField(t.outgoing.Object, running, replicasField...)
	}
	unstructured.RemoveNestedField(t.outgoing.Object, replicasField...)
	return nil
}

// isAutoscaled looks in the app too: one commit may both add the autoscaler and
// drop the count.
func (p *AppPlan) isAutoscaled(ctx context.Context, t *target) (bool, error) {
	var scalers autoscalingv2.HorizontalPodAutoscalerList
	if err := p.cluster.client.List(ctx, &scalers, client.InNamespace(t.ID.Namespace)); err != nil {
		return false, fmt.Errorf("look for its autoscaler: %w", err)
	}
	for _, other := range p.targets {
		if other.ID.Namespace == t.ID.Namespace && (other.ID.Is("HorizontalPodAutoscaler") || other.ID.Kind == "ScaledObject") {
			var scaler autoscalingv2.HorizontalPodAutoscaler
			_ = json.Unmarshal(other.JSON, &scaler) // only its target is needed, which every version has
			scalers.Items = append(scalers.Items, scaler)
		}
	}
	return slices.ContainsFunc(scalers.Items, func(scaler autoscalingv2.HorizontalPodAutoscaler) bool {
		return scaler.Spec.ScaleTargetRef.Name == t.ID.Name && cmp.Or(scaler.Spec.ScaleTargetRef.Kind, "Deployment") == t.ID.Kind
	}), nil
}
