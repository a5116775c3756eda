package kube

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/windvane-dev/windvane/apply"
)

// onlineResizeTime is how long a kubelet gets to grow a file system that is in use.
const onlineResizeTime = 2 * time.Minute

var (
	storageRequest = []string{"spec", "resources", "requests", "storage"}
	claimTemplates = []string{"spec", "volumeClaimTemplates"}
)

// growth is one claim of a StatefulSet that is to be enlarged.
type growth struct {
	claim *corev1.PersistentVolumeClaim
	patch client.Patch
	step  apply.Step
}

func sizeOf(claim map[string]any) resource.Quantity {
	written, _, _ := unstructured.NestedFieldNoCopy(claim, storageRequest...)
	size, _ := resource.ParseQuantity(fmt.Sprint(written)) // the server refuses what is none
	return size
}

func templatesOf(set *unstructured.Unstructured) map[string]map[string]any {
	list, _, _ := unstructured.NestedFieldNoCopy(set.Object, claimTemplates...)
	items, _ := list.([]any)
	templates := map[string]map[string]any{}
	for _, item := range items {
		if template, ok := item.(map[string]any); ok {
			name, _, _ := unstructured.NestedString(template, "metadata", "name")
			templates[name] = template
		}
	}
	return templates
}

// fitVolumes refuses a smaller size from Git. A repair or a rollback keeps the
// larger one: that cannot be undone.
func (p *AppPlan) fitVolumes(ctx context.Context, t *target) error {
	var wanted, live, last map[string]map[string]any
	volumes := templatesOf
	switch {
	case t.ID.Is("PersistentVolumeClaim"):
		volumes = func(claim *unstructured.Unstructured) map[string]map[string]any {
			return map[string]map[string]any{t.ID.Name: claim.Object}
		}
	case !t.ID.Is("StatefulSet"):
		return nil
	}
	if wanted, live = volumes(t.outgoing), volumes(t.live); t.was != nil {
		was, _ := t.was.unstructured() // it has been sent
		last = volumes(was)
	}
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		size, has, asked := sizeOf(wanted[name]), sizeOf(live[name]), sizeOf(last[name])
		switch order := size.Cmp(has); {
		case order == 0 || has.IsZero() || size.IsZero():
			continue
		case order < 0 && !p.release.back && !size.Equal(asked):
			return fmt.Errorf("volume %s would shrink from %s to %s, which no volume can. Keep the size, or copy the data to a new claim", name, &has, &size)
		case order > 0 && t.ID.Is("PersistentVolumeClaim"):
			continue
		case order > 0:
			if err := p.planGrowth(ctx, t, name, size); err != nil {
				return err
			}
		}
		// A StatefulSet is dry-run with the size that it has, to check all else.
		if err := unstructured.SetNestedField(wanted[name], has.String(), storageRequest...); err != nil {
			return err
		}
	}
	return nil
}

func (p *AppPlan) planGrowth(ctx context.Context, t *target, template string, size resource.Quantity) error {
	claims, err := p.claimsOf(ctx, t.live, template)
	t.grows = append([]growth{}, t.grows...)
	patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"resources":{"requests":{"storage":%q}}}}`, &size))
	for _, claim := range claims {
		if has := claim.Spec.Resources.Requests.Storage(); has.Cmp(size) < 0 {
			if err := p.api.Patch(ctx, claim.DeepCopy(), patch, client.DryRunAll); err != nil {
				return fmt.Errorf("its claim %s cannot grow: %w", claim.Name, explain(err))
			}
			t.grows = append(t.grows, growth{&claim, patch, apply.Step{
				Address: "PersistentVolumeClaim/" + claim.Namespace + "/" + claim.Name, Action: apply.Update, Identity: size.String(),
				Reason: fmt.Sprintf("it grows from %s to %s", has, &size),
			}})
		}
	}
	return err
}

// claimsOf lists those that a StatefulSet has made from a template, at any scale.
func (p *AppPlan) claimsOf(ctx context.Context, set *unstructured.Unstructured, template string) ([]corev1.PersistentVolumeClaim, error) {
	var list corev1.PersistentVolumeClaimList
	err := p.api.List(ctx, &list, client.InNamespace(set.GetNamespace()))
	name := regexp.MustCompile("^" + regexp.QuoteMeta(template+"-"+set.GetName()) + `-\d+$`)
	return slices.DeleteFunc(list.Items, func(claim corev1.PersistentVolumeClaim) bool { return !name.MatchString(claim.Name) }), err
}

// growClaims comes before the StatefulSet is replaced: until then, a new plan
// still sees that its template grows.
func (p *AppPlan) growClaims(ctx context.Context, t *target) error {
	for _, g := range t.grows {
		if err := p.api.Patch(ctx, g.claim, g.patch, client.FieldOwner(fieldManager)); err != nil {
			return fmt.Errorf("grow its claim %s: %w", g.claim.Name, err)
		}
	}
	whole, err := t.unstructured()
	if err != nil {
		return err
	}
	for name, template := range templatesOf(t.outgoing) {
		if size, has := sizeOf(templatesOf(whole)[name]), sizeOf(template); size.Cmp(has) > 0 {
			err = errors.Join(err, unstructured.SetNestedField(template, size.String(), storageRequest...))
		}
	}
	return err
}

// resizing says what a claim's growth is waiting for, or "" if it has its size.
func resizing(claim corev1.PersistentVolumeClaim) string {
	has, wants := claim.Status.Capacity.Storage(), claim.Spec.Resources.Requests.Storage()
	if claim.Status.Phase != corev1.ClaimBound || has.Cmp(*wants) >= 0 {
		return ""
	}
	text := fmt.Sprintf("claim %s is growing from %s to %s", claim.Name, has, wants)
	for _, condition := range claim.Status.Conditions {
		text += ": " + string(condition.Type) + prefixed(": ", condition.Message)
	}
	return text
}

// volumeTrouble returns "" once the claims of a healthy StatefulSet, or a claim
// itself, need no more waiting for.
func (p *AppPlan) volumeTrouble(ctx context.Context, t *target, live *unstructured.Unstructured) (string, error) {
	var claims []corev1.PersistentVolumeClaim
	if t.ID.Is("PersistentVolumeClaim") {
		claim := as[corev1.PersistentVolumeClaim](live)
		if claim.Status.Phase != corev1.ClaimBound {
			if idle, err := p.awaitsConsumer(ctx, claim); !idle {
				return t.status, err
			}
		}
		claims = append(claims, claim)
	}
	for _, template := range as[appsv1.StatefulSet](live).Spec.VolumeClaimTemplates {
		own, err := p.claimsOf(ctx, live, template.Name)
		if err != nil && !apierrors.IsForbidden(err) {
			return "", err
		}
		claims = append(claims, own...)
	}
	for _, claim := range claims {
		if trouble := resizing(claim); trouble != "" {
			if done, err := p.finishResize(ctx, claim); !done {
				return trouble, err
			}
		}
	}
	return "", nil
}

// awaitsConsumer reports whether a claim is unbound only because no pod has come
// for it, as in a stopped app.
func (p *AppPlan) awaitsConsumer(ctx context.Context, claim corev1.PersistentVolumeClaim) (bool, error) {
	name := claim.Spec.StorageClassName
	if name == nil || *name == "" || claim.Annotations["volume.kubernetes.io/selected-node"] != "" {
		return false, nil
	}
	var class storagev1.StorageClass
	err := p.cluster.client.Get(ctx, client.ObjectKey{Name: *name}, &class)
	return class.VolumeBindingMode != nil && *class.VolumeBindingMode == storagev1.VolumeBindingWaitForFirstConsumer, ignoreAbsent(err)
}

// finishResize deals with FileSystemResizePending. Some file systems grow only as
// they are mounted: a claim with no pod is then done, and else its pod is evicted.
func (p *AppPlan) finishResize(ctx context.Context, claim corev1.PersistentVolumeClaim) (done bool, err error) {
	i := slices.IndexFunc(claim.Status.Conditions, func(condition corev1.PersistentVolumeClaimCondition) bool {
		return condition.Type == corev1.PersistentVolumeClaimFileSystemResizePending && condition.Status == corev1.ConditionTrue
	})
	if i < 0 {
		return false, nil
	}
	since := claim.Status.Conditions[i].LastTransitionTime
	var pods corev1.PodList
	if err := p.api.List(ctx, &pods, client.InNamespace(claim.Namespace)); err != nil {
		return false, err
	}
	users := slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool {
		return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed || !slices.ContainsFunc(pod.Spec.Volumes, func(volume corev1.Volume) bool {
			return volume.PersistentVolumeClaim != nil && volume.PersistentVolumeClaim.ClaimName == claim.Name
		})
	})
	if len(users) == 0 || time.Since(since.Time) < min(onlineResizeTime, p.settings.Timeout/2) ||
		slices.ContainsFunc(users, func(pod corev1.Pod) bool { return !isReady(pod) }) {
		return len(users) == 0, nil
	}
	for _, pod := range users {
		if !since.Before(&pod.CreationTimestamp) && metav1.GetControllerOf(&pod) != nil {
			eviction := &policyv1.Eviction{DeleteOptions: &metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &pod.UID}}}
			if err = p.api.SubResource("eviction").Create(ctx, &pod, eviction); err == nil {
				p.log("evicted pod %s, so that the file system of claim %s grows", pod.Name, claim.Name)
			}
			break
		}
	}
	return false, err
}
