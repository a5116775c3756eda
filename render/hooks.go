package render

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/windvane-dev/windvane/render/internal/helm"
	"github.com/windvane-dev/windvane/render/internal/node"
	"github.com/windvane-dev/windvane/render/spec"
)

const (
	helmHook         = "helm.sh/hook"
	helmHookWeight   = "helm.sh/hook-weight"
	helmDeletePolicy = "helm.sh/hook-delete-policy"
)

var hookPoints = []spec.HookPoint{spec.PreInstall, spec.PostInstall, spec.PreUpgrade, spec.PostUpgrade, spec.PreDelete}

func annotation(document *node.Node, name string) *node.Node {
	return document.Get("metadata", "annotations", name)
}

// items reads a list that is written as one text, with commas or spaces.
func items(list *node.Node) []string {
	return strings.Fields(strings.ReplaceAll(list.String(), ",", " "))
}

// unreachedPoints are the others that Helm knows.
var unreachedPoints = []spec.HookPoint{"post-delete", "pre-rollback", "post-rollback", "test", "test-success"}

// chartHookPoints leaves out those that Windvane never reaches. As in Helm, a hook with one that is unknown has none.
func chartHookPoints(document *node.Node) (points []spec.HookPoint) {
	for _, item := range items(annotation(document, helmHook)) {
		if point := spec.HookPoint(strings.ToLower(item)); slices.Contains(hookPoints, point) {
			points = append(points, point)
		} else if !slices.Contains(unreachedPoints, point) {
			return nil
		}
	}
	return points
}

func (b appBuilder) hook(m manifest) (hook spec.Hook, isHook bool) {
	if b.release.Chart != nil {
		hook.Points = chartHookPoints(m.document)
		hook.Transient = slices.ContainsFunc(items(annotation(m.document, helmDeletePolicy)), func(policy string) bool { return strings.EqualFold(policy, "hook-succeeded") })
	}
	if own := annotation(m.document, spec.HookAnnotation); own != nil {
		hook.Points = nil
		for _, item := range items(own) {
			hook.Points = append(hook.Points, spec.HookPoint(item))
		}
		if len(hook.Points) == 0 || slices.ContainsFunc(hook.Points, func(point spec.HookPoint) bool { return !slices.Contains(hookPoints, point) }) {
			b.problemf(own.At, "%s: %s must list some of pre-install, post-install, pre-upgrade, post-upgrade and pre-delete", m.ID, spec.HookAnnotation)
		}
		if !m.ID.Is("Job") {
			b.problemf(own.At, "%s: only a Job can be a hook. Remove %s", m.ID, spec.HookAnnotation)
		}
	}
	if len(hook.Points) == 0 {
		return hook, false
	}
	hook.Object = m.Object
	hook.JSON = m.document.JSON()
	hook.Weight, _ = strconv.Atoi(annotation(m.document, helmHookWeight).String()) // as in Helm, anything else is 0
	return hook, true
}

// sortHooks has Helm's order, on which a chart may count.
func sortHooks(hooks []spec.Hook) {
	slices.SortStableFunc(hooks, func(a, b spec.Hook) int {
		return cmp.Or(cmp.Compare(a.Weight, b.Weight), strings.Compare(a.ID.Name, b.ID.Name), helm.InstallRank(a.ID.Kind)-helm.InstallRank(b.ID.Kind))
	})
}
