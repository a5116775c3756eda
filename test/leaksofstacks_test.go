//go:build slow

package test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/windvane-dev/windvane/reconcile/api"
	"github.com/windvane-dev/windvane/test/internal/forges"
)

// carelessModule takes the mark off its secrets, as providers do when they copy one.
const carelessModule = `
variable "marked" { sensitive = true }
variable "kubeconfig" { sensitive = true }
resource "terraform_data" "account" {
  input            = nonsensitive(var.marked)
  triggers_replace = nonsensitive(var.marked.plain)
}
output "copied" { value = terraform_data.account.output.awkward }
output "kubeconfig" {
  value     = var.kubeconfig
  sensitive = true
}
output "made" {
  value     = "made-${strrev(var.marked.plain)}"
  sensitive = true
}
`

// provisioner prints a credential, as it is and in base64, and fails.
const provisioner = `
  provisioner "local-exec" { command = "printenv TOKEN; printf 'user:%s' \"$TOKEN\" | base64 -w0; exit 1" }
`

func TestLongNoSecretOfAStackOrAMachineLeaks(t *testing.T) {
	s := newSweep(t)
	backend := httptest.NewServer(echo(http.StatusTeapot))
	t.Cleanup(backend.Close)
	withStacks := func(more ...string) files {
		return files{"clusters/cluster.yaml": definition("Cluster", "NAME", append([]string{
			`connect: {kubeconfig: "${{ stacks.net.kubeconfig }}"}`, "stacks:",
			"  net:", "    module: infra/net", "    inputs:", "      marked: ${{ secrets.stack.values }}", "      kubeconfig: ${{ secrets.kubeconfig }}",
		}, more...)...)}
	}
	s.encrypt("secrets/stack.yaml", "values: "+threeWays("inputold"))
	s.encrypt("secrets/kubeconfig.yaml", s.kubeconfigOf(plane))
	s.write(files{
		"infra/net/main.tf": carelessModule, "clusters/shop.yaml": ownApp("shop", "path: apps/shop"),
		"apps/shop/a.yaml": configMap("a", "${{ stacks.net.made }}") + "  copied: ${{ stacks.net.copied }}\n",
	})
	s.start(withStacks())
	s.await(api.Ready)
	assert.Equal(t, awkward("inputold"), s.data("ConfigMap", "a")["copied"])
	clientKey := strings.Fields(strings.SplitAfter(s.kubeconfigOf(plane), "client-key-data:")[1])[0]
	s.others = append(s.others, s.value("a")[len("made-"):][:len(stem)], clientKey[100:140], strings.Split(string(plane.Config.KeyData), "\n")[2])

	// A rotation replaces the resource, so it is held.
	s.encrypt("secrets/stack.yaml", "values: "+threeWays("inputnew"))
	s.plan("rotate", "terraform_data.account").merge(forges.Merge)
	held := s.await(api.AwaitingApproval).Held
	s.look()
	s.windvane(0, "approve", s.name, held[0].ID)
	s.awaitThat("the rotation", func(c api.Cluster) bool { return c.Phase == api.Ready })
	s.windvane(0, "state", s.name, "net", "list")

	// OpenTofu fails at each stage, and so do a cloud's template and SSH.
	s.writeUnreachable("rack")
	sshKey, err := os.ReadFile(filepath.Join(s.dir, "rack-key"))
	require.NoError(t, err)
	s.others = append(s.others, strings.Split(string(sshKey), "\n")[4])
	s.write(files{
		"infra/init/main.tf":  fmt.Sprintf("terraform {\n backend \"http\" { address = %q }\n}", backend.URL),
		"infra/plan/main.tf":  "variable \"open\" {}\nlocals {\n a = tonumber(var.open.awkward)\n b = file(var.open.plain)\n c = cidrhost(var.open.lines, 1)\n}",
		"infra/apply/main.tf": "resource \"terraform_data\" \"a\" {" + provisioner + "}",
		"templates/acme/pool/main.tf": "variable \"machines\" {}\nvariable \"pool\" {}\noutput \"machines\" { value = {} }\n" +
			"resource \"terraform_data\" \"server\" {\n for_each = var.machines" + provisioner + "}",
		"clusters/acme.yaml": definition("Provider", "acme", "template: templates/acme", `env: {TOKEN: "${{ secrets.cloud.awkward }}"}`),
		"clusters/cloud.yaml": definition("Cluster", "cloud", "build:", "  version: 1.34.3",
			"  pools: {control: {role: control-plane, provider: acme, region: north, count: 1, machine: {type: small, image: debian-12}}}"),
		"clusters/garbled.yaml": strings.NewReplacer("name: rack", "name: garbled", "secrets.rack.key", "secrets.cloud.lines", "port: 1,", "port: 2,", "192.0.2.10", "192.0.2.11").
			Replace(s.read("clusters/rack.yaml")),
	})
	s.encrypt("secrets/cloud.yaml", threeWays("provider"))
	s.push(withStacks(
		`  init: {module: infra/init, env: {TF_HTTP_USERNAME: shop, TF_HTTP_PASSWORD: "${{ secrets.cloud.plain }}"}}`,
		"  plan:", "    module: infra/plan", "    inputs:", "      open: ${{ secrets.stack.values }}",
		`  apply: {module: infra/apply, env: {TOKEN: "${{ secrets.cloud.plain }}"}}`,
	))
	s.awaitFailures(map[string]string{"stack/init": "init failed", "stack/plan": `cannot convert "***"`, "stack/apply": "Output: ***\ndXNlcjp***"})
	for name, want := range map[string]string{"cloud": "Output: ***", "rack": "connection refused", "garbled": "no SSH private key"} {
		assert.Contains(t, s.awaitFailureOf(name), want)
	}
	s.finish()
	assert.Contains(t, s.seen["OpenTofu's arguments"], "apply -")
	plans, err := filepath.Glob(filepath.Join(s.scratch, "plan-*"))
	require.NoError(t, err)
	assert.NotEmpty(t, plans)
}
