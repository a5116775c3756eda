package test

import (
	"encoding/base64"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/windvane-dev/windvane/reconcile/api"
	"github.com/windvane-dev/windvane/test/internal/forges"
)

func inBase64(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

// threeWays is a YAML or JSON file with a marker of each shape.
func threeWays(kind string) string {
	return inJSON(map[string]string{"plain": marker(kind), "awkward": awkward(kind), "lines": manyLines(kind)})
}

// everyReference is the data of a ConfigMap or a Secret.
const everyReference = `
  plain: ${{ secrets.y.plain }}
  awkward: ${{ secrets.y.awkward }}
  lines: ${{ secrets.y.lines }}
  json: ${{ secrets.j.awkward }}
  whole-json: ${{ secrets.j }}
  dotenv: postgres://shop:${{ secrets.d.PASSWORD }}@db/shop
  ini: ${{ secrets.i.db.password }}
  binary: ${{ secrets.b }}
  generated: ${{ credentials.account }}
`

// writeAppSecrets writes one generation of every kind of secret that an app can have.
func (s *sweep) writeAppSecrets(age string) {
	s.encrypt("secrets/y.yaml", threeWays("yaml"+age))
	s.encrypt("secrets/j.json", threeWays("json"+age))
	s.encrypt("secrets/d.env", "PASSWORD="+awkward("dotenv"+age)+"\n")
	s.encrypt("secrets/i.ini", "[db]\npassword = "+marker("ini"+age)+"\n")
	s.encrypt("secrets/b.pem", manyLines("binary"+age))
	s.encrypt("apps/shop/sealed.yaml", strings.TrimPrefix(secret("sealed", inJSON(awkward("stringdata"+age))), "---\n")+
		"data: {encoded: "+inBase64(awkward("data"+age))+"}\n"+configMap("sealed", inJSON(manyLines("configmap"+age))), onlyData)
	s.encrypt("apps/shop/made.env", "# it was "+marker("comment"+age)+"\nTOKEN="+awkward("generator"+age)+"\n")
	s.encrypt("values/chart.yaml", threeWays("values"+age))
	s.write(files{"apps/shop/open.yaml": secret("open", marker("open"+age)) + "data: {encoded: " + inBase64(marker("opendata"+age)) + "}\n"})
}

func chartOf(name, template string) files {
	return files{
		"clusters/" + name + ".yaml":           definition("App", name, "selector: {}", "namespace: NAME", "chart: {path: charts/"+name+"}", "valuesFiles: [values/chart.yaml]"),
		"charts/" + name + "/Chart.yaml":       "apiVersion: v2\nversion: 1.0.0\nname: " + name,
		"charts/" + name + "/templates/a.yaml": template,
	}
}

func TestNoSecretOfAnAppLeaks(t *testing.T) {
	s := newSweep(t)
	nodes := s.playKubelet()
	s.writeAppSecrets("old")
	s.write(chartOf("chart", configMap("chart", "{{ .Values.plain | upper }}")+"  all: {{ toJson .Values | b64enc }}\n"))
	s.start(files{
		"clusters/cluster.yaml": cluster(),
		"clusters/db.yaml":      app("db", "credentials: accounts"), "apps/db/a.yaml": configMap("db", "one"),
		"clusters/shop.yaml":  app("shop", "dependsOn: [{app: db, credential: account}]"),
		"apps/shop/uses.yaml": configMap("uses", "x") + everyReference + secret("uses", "x") + everyReference,
		"apps/shop/web.yaml":  strings.Replace(deployment, "web:1}", `web:1, args: ["--password=${{ secrets.y.awkward }}"]}`, 1),
		"apps/shop/kustomization.yaml": "resources: [uses.yaml, sealed.yaml, open.yaml, web.yaml]\n" +
			"secretGenerator: [{name: made, envs: [made.env]}]\nconfigMapGenerator: [{name: made, envs: [made.env], files: [made.env]}]",
	})
	s.await(api.Ready)
	assert.Equal(t, manyLines("yamlold"), s.data("ConfigMap", "uses")["lines"])
	s.others = append(s.others, s.data("Secret", "account")["password"])

	// Drift is repaired: in a secret's place, beside it, and by a tool that keeps a copy.
	s.kubectl("patch", "secret", "sealed", "--patch", inJSON(map[string]map[string]string{"stringData": {"value": marker("byhand")}}))
	s.byHand(configMap("uses", "changed")+"  plain: "+marker("byhand")+"\n", "apply")
	s.awaitValue("uses", "x")
	s.eventually("the Secret's repair", func() bool { return s.data("Secret", "sealed")["value"] == awkward("stringdataold") })

	// Every secret is rotated by a pull request, is held, is approved, and is rolled back.
	s.push(files{"clusters/cluster.yaml": cluster("gate: always")})
	s.await(api.Ready)
	s.writeAppSecrets("new")
	s.edit("apps/shop/uses.yaml", "  ini: ${{ secrets.i.db.password }}\n", "")
	assert.Contains(t, s.windvane(0, "plan"), "*** (before)")
	s.windvane(0, "render", "--cluster", s.name)
	rotation := s.plan("rotate", "*** (after)")
	rotation.merge(forges.Merge)
	held := s.awaitThat("both apps to be held", func(c api.Cluster) bool { return len(c.Held) == 2 }).Held
	s.look()
	for _, hold := range held {
		s.windvane(0, "approve", s.name, hold.ID)
	}
	s.await(api.Ready)
	rotation.await("outcome", "NAME")
	s.windvane(0, "restart", s.name, "--app", "shop")
	s.windvane(0, "rollback", s.name, "--app", "shop")
	s.eventually("the old secret", func() bool { return s.data("ConfigMap", "uses")["plain"] == marker("yamlold") })
	s.windvane(0, "resume", s.name, "--app", "shop")
	s.push(files{"clusters/cluster.yaml": cluster("gate: none")})
	for _, hold := range s.awaitThat("the way forward to be held", func(c api.Cluster) bool { return len(c.Held) > 0 }).Held {
		s.windvane(0, "approve", s.name, hold.ID)
	}
	s.await(api.Ready)

	// Each layer fails, in a pull request and then on the branch.
	nodes.SetOutput("as " + awkward("yamlnew") + "\nBasic " + inBase64("shop:"+marker("yamlnew")) + "\n" + manyLines("yamlnew") + marker("hook") + "\n")
	want := s.writeFailingApps()
	s.windvane(1, "validate")
	s.windvane(1, "plan", "--output", "json")
	s.plan("break", "app/label").merge(forges.Merge)
	s.awaitFailures(want)
	assert.Equal(t, http.StatusUnauthorized, s.deliver([]byte(marker("payload")), "X-Gitlab-Token", marker("guess")))
	s.finish()
	assert.Contains(t, s.seen["the Events"], "Invalid value")
	assert.Contains(t, s.seen["GET clusters/"+s.name+"/logs"], "Basic c2hvcDp***")
}

// writeFailingApps returns what the message of each must have.
func (s *sweep) writeFailingApps() map[string]string {
	want := map[string]string{}
	manifest := func(name, message, text string, spec ...string) {
		s.write(files{"clusters/" + name + ".yaml": app(name, spec...), "apps/" + name + "/a.yaml": text})
		want["app/"+name] = message
	}
	kustomized := func(name, message, kustomization string) {
		manifest(name, message, workload(name))
		s.write(files{"apps/" + name + "/kustomization.yaml": kustomization})
	}
	chart := func(name, message, template string) {
		s.write(chartOf(name, template))
		want["app/"+name] = message
	}
	const reference = "${{ secrets.y.awkward }}"

	manifest("field", "must be a duration", configMap("field", "x"), "timeout: "+reference)
	manifest("half", "stringData.more is not encrypted", "")
	s.encrypt("apps/half/a.yaml", secret("half", marker("half")), onlyData)
	s.edit("apps/half/a.yaml", "stringData:\n", "stringData:\n    more: "+marker("added")+"\n")
	kustomized("parse", "broken YAML", "resources: [b.txt]")
	s.encrypt("apps/parse/b.txt", secret("parse", `"`+marker("unparsed")))
	manifest("base64", "is not base64", strings.Replace(secret("base64", reference), "stringData", "data", 1))

	kustomized("patch", "Unexpected kind", "resources: [a.yaml]\npatches: [{path: b.yaml, target: {kind: Deployment}}]")
	s.write(files{"apps/patch/b.yaml": "- op: nonsense\n  path: /spec\n  value: ${{ secrets.y.lines }}\n  from: " + reference})
	kustomized("target", "unable to parse", "resources: [a.yaml]\npatches: [{path: b.yaml}]")
	s.encrypt("apps/target/b.yaml", "stringData: "+threeWays("target"))
	kustomized("twice", "repeats the key", "secretGenerator: [{name: twice, envs: [b.env, b.env]}]")
	s.encrypt("apps/twice/b.env", "TOKEN="+awkward("twice")+"\n")
	kustomized("literal", "invalid literal source ***", "secretGenerator:\n- name: literal\n  literals:\n  - ${{ secrets.y.lines }}\n  - A="+reference)

	chart("fail", `{"awkward":"***"`, `{{ fail (printf "%s %q %s %x" .Values.lines .Values.awkward (toJson .Values) .Values.plain) }}`)
	chart("unquoted", "broken YAML", configMap("unquoted", "{{ .Values.awkward }}"))
	chart("schema", "'***' does not match", configMap("schema", "x"))
	s.write(files{"charts/schema/values.schema.json": `{"properties": {"awkward": {"pattern": "^x$"}, "lines": {"format": "email", "pattern": "^x$"}}}`})
	chart("upper", "Invalid value: ***", "{apiVersion: v1, kind: ConfigMap, metadata: {name: upper, labels: {a: {{ upper .Values.awkward | quote }}}}}")

	manifest("label", `Invalid value: "***"`, strings.Replace(configMap("label", "x"), "name: label", "name: label\n  labels:\n    a: "+reference+"\n    b: ${{ secrets.y.lines }}", 1))
	manifest("type", "expected numeric", strings.Replace(workload("type"), "spec:\n", "spec:\n  replicas: "+reference+"\n", 1))
	manifest("hook", "hook failed", secret("hook", marker("hook"))+"  more: "+reference+"\n  plain: ${{ secrets.y.plain }}\n  lines: ${{ secrets.y.lines }}\n"+hook("pre-install", "failing"))
	manifest("health", "missing:***", strings.Replace(workload("health"), "example.com/health:1", `"example.com/missing:${{ secrets.y.plain }}"`, 1), "timeout: 3s")
	return want
}
