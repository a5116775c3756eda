package render

import (
	"strconv"

	"github.com/go-openapi/jsonpointer"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/windvane-dev/windvane/render/internal/node"
	"github.com/windvane-dev/windvane/render/spec"
)

// templatePath leads to the part of a document that has a pod's metadata and spec.
func templatePath(document *node.Node) (path []string, found bool) {
	if document.Get("kind").String() != "Pod" {
		path = []string{"spec", "template"}
		if document.Get("spec", "jobTemplate") != nil {
			path = []string{"spec", "jobTemplate", "spec", "template"}
		}
	}
	return path, document.Get(path...).Get("spec", "containers").Is(node.List)
}

// changePod passes the spec of a document's pods, if it has any, through change.
func changePod(document *node.Node, change func(pod *node.Node) *node.Node) *node.Node {
	path, found := templatePath(document)
	if !found {
		return document
	}
	path = append(path, "spec")
	return document.WithAt(path, change(document.Get(path...)))
}

func changeContainers(pod *node.Node, field string, change func(container *node.Node) *node.Node) *node.Node {
	var changed []*node.Node
	for _, container := range pod.Get(field).Elements() {
		changed = append(changed, change(container))
	}
	if changed == nil {
		return pod
	}
	return pod.With(field, node.ListOf(changed...))
}

// fill gives n each of the fields of defaults that it lacks.
func fill(n, defaults *node.Node) *node.Node {
	for key, value := range defaults.Fields() {
		if n.Get(key.Text).Absent() {
			n = n.With(key.Text, value)
		}
	}
	return n
}

func (b appBuilder) fillDefaults(document *node.Node) *node.Node {
	defaults := b.resolved.Get("defaults")
	if defaults == nil {
		return document
	}
	container := func(container *node.Node) *node.Node {
		container = container.With("securityContext", fill(container.Get("securityContext"), defaults.Get("securityContext")))
		return container.With("resources", fillResources(container.Get("resources"), defaults.Get("resources")))
	}
	return changePod(document, func(pod *node.Node) *node.Node {
		pod = fill(pod, only(defaults, "automountServiceAccountToken", "enableServiceLinks"))
		pod = pod.With("securityContext", fill(pod.Get("securityContext"), defaults.Get("podSecurityContext")))
		return changeContainers(changeContainers(pod, "containers", container), "initContainers", container)
	})
}

// fillResources passes over a default that would put a request above its limit.
func fillResources(own, defaults *node.Node) *node.Node {
	exceeds := func(request, limit *node.Node) bool {
		wanted, requestErr := resource.ParseQuantity(request.String())
		allowed, limitErr := resource.ParseQuantity(limit.String())
		return requestErr == nil && limitErr == nil && wanted.Cmp(allowed) > 0
	}
	filled := own
	for name, limit := range defaults.Get("limits").Fields() {
		if own.Get("limits", name.Text).Absent() && !exceeds(own.Get("requests", name.Text), limit) {
			filled = filled.WithAt([]string{"limits", name.Text}, limit)
		}
	}
	for name, request := range defaults.Get("requests").Fields() {
		if own.Get("requests", name.Text).Absent() && !exceeds(request, own.Get("limits", name.Text)) {
			filled = filled.WithAt([]string{"requests", name.Text}, request)
		}
	}
	return filled
}

// idle returns an object as it is while its app is stopped, or in support mode.
func (b appBuilder) idle(m manifest) manifest {
	text := func(value string) *node.Node { return node.Text(value, m.At) }
	set := func(value *node.Node, path ...string) {
		m.document, m.Idle = m.document.WithAt(path, value), append(m.Idle, pointer(path...))
	}
	switch {
	case m.ID.Is("CronJob"):
		set(&node.Node{Kind: node.Bool, Text: "true"}, "spec", "suspend")
	case !m.ID.Is("Deployment", "StatefulSet", "ReplicaSet", "DaemonSet"):
	case b.release.SupportMode:
		// Not every sleep knows "infinity".
		command := node.ListOf(text("sleep"), text("2147483647"))
		fields := []string{"command", "args", "livenessProbe", "readinessProbe", "startupProbe", "lifecycle"}
		index := 0
		m.document = changePod(m.document, func(pod *node.Node) *node.Node {
			return changeContainers(pod, "containers", func(container *node.Node) *node.Node {
				for _, field := range fields {
					container, m.Idle = container.With(field, nil), append(m.Idle, pointer("spec", "template", "spec", "containers", strconv.Itoa(index), field))
				}
				index++
				return container.With("command", command)
			})
		})
	case m.ID.Is("DaemonSet"):
		// No node has this label.
		set(text("true"), "spec", "template", "spec", "nodeSelector", "windvane.dev/stopped")
	default:
		set(&node.Node{Kind: node.Number, Text: "0"}, "spec", "replicas")
	}
	return m
}

func pointer(path ...string) (text string) {
	for _, name := range path {
		text += "/" + jsonpointer.Escape(name)
	}
	return text
}

// podsOf goes by the labels that the pods have anyway, so that none restarts for
// the sake of a new one.
func podsOf(m manifest) (pods spec.PodSet, found bool) {
	path, found := templatePath(m.document)
	labels := m.document.Get("spec", "selector", "matchLabels")
	if labels.Names() == nil {
		labels = m.document.Get(path...).Get("metadata", "labels")
	}
	pods = spec.PodSet{Namespace: m.ID.Namespace, Labels: map[string]string{}, Serves: !m.ID.Is("Job", "CronJob")}
	for key, value := range labels.Fields() {
		pods.Labels[key.Text] = value.String()
	}
	if len(pods.Labels) == 0 && m.ID.Is("Job") {
		pods.Labels["batch.kubernetes.io/job-name"] = m.ID.Name
	}
	return pods, found && len(pods.Labels) > 0
}

// configFields are those of a pod that name a ConfigMap or Secret, at any depth.
var configFields = map[string]string{
	"configMap": "ConfigMap", "configMapRef": "ConfigMap", "configMapKeyRef": "ConfigMap", "secret": "Secret", "secretRef": "Secret", "secretKeyRef": "Secret",
}

// noteConfig gives each workload the digests of the app's configuration that it reads.
func noteConfig(manifests []manifest) {
	rolls := func(m manifest) bool { return annotation(m.document, spec.RollAnnotation).String() != "false" }
	config := map[spec.ObjectID]*node.Node{}
	for _, m := range manifests {
		if m.ID.Is("ConfigMap", "Secret") && rolls(m) {
			config[m.ID] = only(m.document, "data", "binaryData")
		}
	}
	for i, m := range manifests {
		if !m.ID.Is("Deployment", "StatefulSet", "DaemonSet") || !rolls(m) {
			continue
		}
		digests := map[string]string{}
		for pending := []*node.Node{m.document.Get("spec", "template", "spec")}; len(pending) > 0; pending = pending[1:] {
			pending = append(pending, pending[0].Elements()...)
			for key, value := range pending[0].Fields() {
				pending = append(pending, value)
				id := spec.ObjectID{Kind: configFields[key.Text], Namespace: m.ID.Namespace, Name: value.Get("name").String() + value.Get("secretName").String()}
				if content := config[id]; content != nil {
					digests[id.String()] = fingerprint(content.JSON())
				}
			}
		}
		if len(digests) > 0 {
			manifests[i].Config = digests
		}
	}
}
