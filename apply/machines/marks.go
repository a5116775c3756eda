package machines

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/windvane-dev/windvane/render/spec"
)

// marksAnnotation has the marks that a node was last given. Any others are not Windvane's to remove.
const marksAnnotation = "windvane.dev/marks"

// marks are the labels, annotations and taints that the definition gives a node.
type marks struct {
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
	Taints      []spec.Taint      `json:"taints,omitempty"`
}

func marksOf(m spec.Machine) marks { return marks{m.Labels, m.Annotations, m.Taints} }

func (m marks) wereGivenTo(node *corev1.Node) bool {
	return node.Annotations[marksAnnotation] == asJSON(m)
}

func (s situation) marksAreDue(node *corev1.Node, m marks) bool {
	return !m.wereGivenTo(node) || s.lacksProviderID(node) || !s.reportDrift && diffMarks(node, m.putOn(node)) != ""
}

// putOn returns a copy of the node.
func (m marks) putOn(node *corev1.Node) *corev1.Node {
	var former marks
	_ = json.Unmarshal([]byte(node.Annotations[marksAnnotation]), &former) // a new node has none
	swap := func(has, former, now map[string]string) map[string]string {
		has = maps.Collect(maps.All(has))
		for key := range former {
			delete(has, key)
		}
		maps.Copy(has, now)
		return has
	}
	node = node.DeepCopy()
	node.Labels, node.Annotations = swap(node.Labels, former.Labels, m.Labels), swap(node.Annotations, former.Annotations, m.Annotations)
	node.Annotations[marksAnnotation] = asJSON(m)

	is := func(has corev1.Taint) func(spec.Taint) bool {
		return func(own spec.Taint) bool { return own.Key == has.Key && own.Effect == string(has.Effect) }
	}
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(has corev1.Taint) bool {
		return slices.ContainsFunc(former.Taints, is(has)) && !slices.ContainsFunc(m.Taints, is(has))
	})
	for _, own := range m.Taints {
		if at := slices.IndexFunc(node.Spec.Taints, func(has corev1.Taint) bool { return is(has)(own) }); at >= 0 {
			node.Spec.Taints[at].Value = own.Value
		} else {
			node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: own.Key, Value: own.Value, Effect: corev1.TaintEffect(own.Effect)})
		}
	}
	return node
}

func markLines(node *corev1.Node) (lines []string) {
	for key, value := range node.Labels {
		lines = append(lines, fmt.Sprintf("label %s: %q", key, value))
	}
	for key, value := range node.Annotations {
		if key != marksAnnotation {
			lines = append(lines, fmt.Sprintf("annotation %s: %q", key, value))
		}
	}
	for _, taint := range node.Spec.Taints {
		lines = append(lines, "taint "+taint.ToString())
	}
	return slices.Sorted(slices.Values(lines))
}

func diffMarks(before, after *corev1.Node) string {
	var diff strings.Builder
	only := func(sign string, these, others []string) {
		for _, line := range these {
			if !slices.Contains(others, line) {
				diff.WriteString(sign + line + "\n")
			}
		}
	}
	was, now := markLines(before), markLines(after)
	only("-", was, now)
	only("+", now, was)
	return diff.String()
}

// evicts reports whether a new taint throws pods off the node.
func evicts(before, after *corev1.Node) bool {
	return slices.ContainsFunc(after.Spec.Taints, func(taint corev1.Taint) bool {
		return taint.Effect == corev1.TaintEffectNoExecute && !slices.Contains(markLines(before), "taint "+taint.ToString())
	})
}
