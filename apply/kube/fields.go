package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/fluxcd/pkg/ssa"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"

	"github.com/windvane-dev/windvane/render/spec"
)

// restartedAt is what `kubectl rollout restart` sets. Removing it would restart the pods again.
const restartedAt = "kubectl.kubernetes.io/restartedAt"

var restartPath = fieldpath.MakePathOrDie("spec", "template", "metadata", "annotations", restartedAt)

// argoManager syncs Applications. Argo CD's other managers keep its own keys and operations.
const argoManager = "argocd-controller"

// rivalManagers start the names of the field managers that say what an object
// should be, as Git does: people's tools, and other deployers. A field of theirs
// that Git lacks is a stray. All other managers are controllers, whose fields stay.
var rivalManagers = []string{"kubectl", "k9s", "before-first-apply", "helm", "kustomize-controller", argoManager}

// sparedFields are never strays, whoever sets them.
var sparedFields = fieldpath.NewSet(
	fieldpath.MakePathOrDie("status"),
	fieldpath.MakePathOrDie("metadata", "finalizers"),
	fieldpath.MakePathOrDie("metadata", "ownerReferences"),
	fieldpath.MakePathOrDie("metadata", "annotations", spec.PruneAnnotation),
	fieldpath.MakePathOrDie("metadata", "annotations", spec.PausedAnnotation),
	fieldpath.MakePathOrDie("metadata", "annotations", helmPolicyAnnotation),
	restartPath,
)

func isRival(entry metav1.ManagedFieldsEntry) bool {
	return entry.Subresource == "" && slices.ContainsFunc(rivalManagers, func(prefix string) bool { return strings.HasPrefix(entry.Manager, prefix) })
}

func fieldsOf(entry metav1.ManagedFieldsEntry) *fieldpath.Set {
	var set fieldpath.Set
	if entry.FieldsV1 != nil {
		set, _ = ssa.FieldsToSet(*entry.FieldsV1) // the server has made it
	}
	return &set
}

// splitRival returns the fields of a rival that can be taken, and those that it keeps.
func splitRival(entry metav1.ManagedFieldsEntry) (taken, kept *fieldpath.Set) {
	all := fieldsOf(entry)
	kept = all.Difference(all.RecursiveDifference(sparedFields))
	return outside(all.Difference(kept), kept), kept
}

// outside returns the paths of a set that neither are in another, nor lead to one that is.
func outside(set, other *fieldpath.Set) *fieldpath.Set {
	covered := fieldpath.NewSet()
	other.Iterate(func(path fieldpath.Path) {
		for i := range path {
			covered.Insert(path[:i+1])
		}
	})
	return set.Difference(covered)
}

// strayFields are those that only rivals own.
func strayFields(object metav1.Object) *fieldpath.Set {
	strays, others := fieldpath.NewSet(), fieldpath.NewSet()
	entries := object.GetManagedFields()
	if !slices.ContainsFunc(entries, isRival) {
		return strays
	}
	for _, entry := range entries {
		if isRival(entry) {
			taken, kept := splitRival(entry)
			strays, others = strays.Union(taken), others.Union(kept)
		} else {
			others = others.Union(fieldsOf(entry))
		}
	}
	return outside(strays, others)
}

// withoutStrayFields returns nil if there are none.
func withoutStrayFields(object *unstructured.Unstructured) *unstructured.Unstructured {
	strays := strayFields(object)
	if strays.Empty() {
		return nil
	}
	stripped := object.DeepCopy()
	strays.Iterate(func(path fieldpath.Path) { removeField(stripped.Object, path) })
	return stripped
}

func removeField(from any, path fieldpath.Path) any {
	step, rest := path[0], path[1:]
	switch from := from.(type) {
	case map[string]any:
		if step.FieldName == nil || from[*step.FieldName] == nil {
			break
		}
		if len(rest) == 0 {
			delete(from, *step.FieldName)
		} else {
			from[*step.FieldName] = removeField(from[*step.FieldName], rest)
		}
	case []any:
		if i := slices.IndexFunc(from, func(item any) bool { return selects(step, item) }); i >= 0 && len(rest) == 0 {
			return slices.Delete(from, i, i+1)
		} else if i >= 0 {
			from[i] = removeField(from[i], rest)
		}
	}
	return from
}

func selects(step fieldpath.PathElement, item any) bool {
	if step.Value != nil {
		return value.Equals(*step.Value, value.NewValueInterface(item))
	}
	fields, _ := item.(map[string]any)
	return step.Key != nil && !slices.ContainsFunc(*step.Key, func(key value.Field) bool {
		return !value.Equals(key.Value, value.NewValueInterface(fields[key.Name]))
	})
}

// takeFields makes the rivals' fields Windvane's, so that the next apply removes
// those that it does not have.
func (p *AppPlan) takeFields(ctx context.Context, t *target) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		live, err := get(ctx, p.api, entryFor(t.Object))
		if err != nil {
			return ignoreAbsent(err)
		}
		own := fieldpath.NewSet()
		var entries []metav1.ManagedFieldsEntry
		keep := func(entry metav1.ManagedFieldsEntry, set *fieldpath.Set) {
			if fields, err := ssa.SetToFields(*set); err == nil && !set.Empty() {
				entry.FieldsV1 = &fields
				entries = append(entries, entry)
			}
		}
		for _, entry := range live.GetManagedFields() {
			switch {
			case isOwn(entry):
				own = own.Union(fieldsOf(entry))
			case isRival(entry):
				taken, kept := splitRival(entry)
				own = own.Union(taken)
				keep(entry, kept)
			default:
				entries = append(entries, entry)
			}
		}
		keep(metav1.ManagedFieldsEntry{
			Manager: fieldManager, Operation: metav1.ManagedFieldsOperationApply, APIVersion: live.GetAPIVersion(), Time: new(metav1.Now()), FieldsType: "FieldsV1",
		}, own)
		patch, err := json.Marshal(struct {
			Metadata metav1.ObjectMeta `json:"metadata"`
		}{metav1.ObjectMeta{ResourceVersion: live.GetResourceVersion(), ManagedFields: entries}})
		if err != nil {
			return err
		}
		return p.api.Patch(ctx, live, client.RawPatch(types.MergePatchType, patch), client.FieldOwner(fieldManager))
	})
}

func isOwn(entry metav1.ManagedFieldsEntry) bool {
	return entry.Manager == fieldManager && entry.Operation == metav1.ManagedFieldsOperationApply
}

func ownFields(object metav1.Object) *fieldpath.Set {
	entries := object.GetManagedFields()
	if i := slices.IndexFunc(entries, isOwn); i >= 0 {
		return fieldsOf(entries[i])
	}
	return fieldpath.NewSet()
}

// hasRivalFields reports whether [AppPlan.takeFields] would take any.
func hasRivalFields(object metav1.Object) bool {
	return slices.ContainsFunc(object.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		if !isRival(entry) {
			return false
		}
		taken, _ := splitRival(entry)
		return !taken.Empty()
	})
}

// changedBy names the managers that an apply takes fields from, or that have strays.
func changedBy(live, merged *unstructured.Unstructured) string {
	names, strays := map[string]bool{}, strayFields(merged)
	for _, before := range live.GetManagedFields() {
		unchanged := slices.ContainsFunc(merged.GetManagedFields(), func(after metav1.ManagedFieldsEntry) bool {
			return after.Manager == before.Manager && after.Subresource == before.Subresource && fieldsOf(after).Equals(fieldsOf(before))
		})
		if !strings.HasPrefix(before.Manager, fieldManager) && (!unchanged || isRival(before) && !fieldsOf(before).Intersection(strays).Empty()) {
			names[before.Manager] = true
		}
	}
	return strings.Join(slices.Sorted(maps.Keys(names)), " and ")
}

// checkOwner refuses an object that another reconciler would take back, or prune.
func (p *AppPlan) checkOwner(t *target) error {
	if p.settings.Adopt || t.Implied {
		return nil
	}
	has := func(object metav1.Object, key string) bool {
		return object.GetLabels()[key]+object.GetAnnotations()[key] != ""
	}
	marked := func(key string) bool { return has(t.live, key) && !has(t.outgoing, key) }
	owner := ""
	switch {
	case t.was != nil && t.was.UID != "":
		// It is Windvane's already, so another that writes to it is fighting.
	case marked("kustomize.toolkit.fluxcd.io/name"), marked("helm.toolkit.fluxcd.io/name"):
		owner = "Flux"
	case marked("argocd.argoproj.io/tracking-id"), marked("argocd.argoproj.io/instance"),
		slices.ContainsFunc(t.live.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == argoManager }):
		owner = "Argo CD"
	}
	if owner != "" {
		return fmt.Errorf("%s marks it as its own. Stop %[1]s from syncing and pruning it, and then set `adopt: true` on the App", owner)
	}
	return nil
}
