package test

import (
	"fmt"
	"strings"
)

func indent(lines []string) string {
	return "  " + strings.ReplaceAll(strings.Join(lines, "\n"), "\n", "\n  ") + "\n"
}

// definition has its first field of spec on line 5.
func definition(kind, name string, spec ...string) string {
	return fmt.Sprintf("apiVersion: windvane.dev/v1\nkind: %s\nmetadata: {name: %s}\nspec:\n%s", kind, name, indent(spec))
}

// cluster is the scenario's Cluster, on the shared API server.
func cluster(spec ...string) string {
	return definition("Cluster", "NAME", append([]string{"connect: {context: envtest}"}, spec...)...)
}

// app is in the scenario's namespace, and reads apps/ and its name.
func app(name string, spec ...string) string {
	return definition("App", name, append([]string{"selector: {}", "namespace: NAME", "path: apps/" + name}, spec...)...)
}

func configMap(name, value string) string {
	return fmt.Sprintf("---\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: %s\ndata:\n  value: %s\n", name, value)
}

func secret(name, value string) string {
	return fmt.Sprintf("---\napiVersion: v1\nkind: Secret\nmetadata:\n  name: %s\nstringData:\n  value: %s\n", name, value)
}

func namespace(name string) string {
	return fmt.Sprintf("---\napiVersion: v1\nkind: Namespace\nmetadata:\n  name: %s\n", name)
}

const deployment = `---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - {name: web, image: example.com/web:1}
`

// workload is the Deployment under another name.
func workload(name string) string { return strings.ReplaceAll(deployment, "web", name) }

const statefulSet = `---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: db
spec:
  selector:
    matchLabels: {app: db}
  template:
    metadata:
      labels: {app: db}
    spec:
      containers:
        - {name: db, image: example.com/db:1}
`

func job(name, image, annotations string) string {
	return fmt.Sprintf(`---
apiVersion: batch/v1
kind: Job
metadata:
  name: %s
  annotations: {%s}
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      containers:
        - {name: main, image: example.com/%s}
`, name, annotations, image)
}

func hook(point, image string) string { return job(point, image, "windvane.dev/hook: "+point) }

// web is a repo with one app of one Deployment.
func web(spec ...string) files {
	return files{"clusters/cluster.yaml": cluster(), "clusters/web.yaml": app("web", spec...), "apps/web/web.yaml": deployment}
}

const volumeClaim = `---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: data
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 1Gi}
`

func widgetCRD(scope string, versions ...string) string {
	text := `---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: widgets.NAME.example.com
spec:
  group: NAME.example.com
  scope: ` + scope + `
  names: {kind: Widget, plural: widgets}
  versions:
`
	for i, version := range versions {
		text += fmt.Sprintf("    - {name: %s, served: true, storage: %t, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}\n", version, i == 0)
	}
	return text
}

func widget(version string) string {
	return "---\napiVersion: NAME.example.com/" + version + "\nkind: Widget\nmetadata:\n  name: one\nsize: 1\n"
}

// shop is a repo with one app of two ConfigMaps.
func shop() files {
	return files{
		"clusters/cluster.yaml": cluster(), "clusters/shop.yaml": app("shop"),
		"apps/shop/a.yaml": configMap("a", "one"), "apps/shop/b.yaml": configMap("b", "two"),
	}
}
