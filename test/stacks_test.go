package test

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/windvane-dev/windvane/reconcile/api"
)

// markedModule notes in a file each time that its one resource is made or destroyed.
const markedModule = `
variable "marks" {}
variable "size" { default = 1 }
variable "note" { default = "" }

resource "terraform_data" "thing" {
  input            = { marks = var.marks, note = var.note }
  triggers_replace = var.size
  provisioner "local-exec" {
    command = "echo create >> ${self.input.marks}/marks"
  }
  provisioner "local-exec" {
    when    = destroy
    command = "echo destroy >> ${self.input.marks}/marks"
  }
}

output "id" { value = terraform_data.thing.id }
`

func (s *scenario) marks() []string {
	text, _ := os.ReadFile(filepath.Join(s.scratch, "marks"))
	return strings.Fields(string(text))
}

// stackRepo has a cluster with one stack on markedModule, and no API server.
func stackRepo(stack ...string) files {
	return files{
		"infra/net/main.tf":     markedModule,
		"clusters/cluster.yaml": definition("Cluster", "NAME", "stacks:\n  net:\n    module: infra/net\n    inputs: {marks: SCRATCH}\n"+indent([]string{indent(stack)})),
	}
}

// logTofu has the daemon run the real tofu through a script that notes each command.
func (s *scenario) logTofu() (take func() []string) {
	script, log := filepath.Join(s.dir, "tofu"), filepath.Join(s.dir, "tofu.log")
	require.NoError(s, os.WriteFile(script, []byte("#!/bin/sh\necho $1 >> "+log+"\necho $$ > "+log+".pid\nexec tofu \"$@\"\n"), 0o700))
	s.setenv("WINDVANE_TOFU", script)
	taken := 0
	return func() []string {
		text, _ := os.ReadFile(log)
		commands := strings.Fields(string(text))[taken:]
		taken += len(commands)
		return commands
	}
}

func TestOutputsFeedStacksClustersTheKubeconfigAndApps(t *testing.T) {
	s := newScenario(t)
	s.write(shop())
	s.push(files{
		"clusters/shared.yaml": definition("Cluster", "shared", "stacks: {network: {module: infra/network}}"),
		"infra/network/main.tf": `
resource "terraform_data" "range" { input = "10.0.0.0/8" }
output "network" { value = { cidr = terraform_data.range.output, zones = 3 } }`,
		"clusters/cluster.yaml": definition("Cluster", "NAME", `
connect:
  kubeconfig: ${{ stacks.managed.kubeconfig }}
stacks:
  managed:
    module: infra/managed
    inputs:
      network: ${{ clusters.shared.stacks.network.network }}
  dns:
    module: infra/net
    dependsOn: [{app: shop}]
    inputs:
      marks: SCRATCH
      note: ${{ stacks.managed.summary }}`),
		"infra/managed/main.tf": `
variable "network" { type = object({ cidr = string, zones = number }) }
module "words" { source = "../modules/words" }
output "summary" { value = "${var.network.cidr} ${module.words.word} ${var.network.zones + 1}" }
output "kubeconfig" {
  value     = file("` + plane.Kubeconfig + `")
  sensitive = true
}`,
		"infra/modules/words/main.tf": `output "word" { value = "in" }`,
		"infra/net/main.tf":           markedModule,
		"apps/shop/a.yaml":            configMap("a", "${{ stacks.managed.summary }}"),
	})

	plan := s.windvane(0, "plan")
	assert.Contains(t, plan, "create terraform_data.range")
	assert.Contains(t, plan, "it is planned once the outputs that it needs exist")
	assert.Contains(t, plan, "value: (known after apply)")

	s.once(api.Ready)
	assert.Equal(t, "10.0.0.0/8 in 4", s.value("a"))
	assert.Equal(t, []string{"create"}, s.marks())

	s.push(files{"infra/modules/words/main.tf": `output "word" { value = "over" }`})
	s.once(api.Ready)
	assert.Equal(t, "10.0.0.0/8 over 4", s.value("a"))
	s.requireHidden(strings.Fields(strings.SplitAfter(s.kubeconfigOf(plane), "client-key-data:")[1])[0])
}

func TestOpenTofuRunsOnlyForWhatTouchesAStack(t *testing.T) {
	s := newScenario(t)
	commands := s.logTofu()
	s.write(stackRepo("include: [policies/]"))
	s.push(files{"policies/a.json": "{}"})
	s.serve()
	s.await(api.Ready)
	require.Contains(t, commands(), "init")

	s.push(files{"README.md": "Nothing reads this."})
	s.await(api.Ready)
	assert.Empty(t, commands())

	s.edit("clusters/cluster.yaml", "{marks:", "{note: new, marks:")
	s.push(nil)
	s.await(api.Ready)
	ran := commands()
	assert.Contains(t, ran, "apply")
	assert.NotContains(t, ran, "init")

	s.push(files{"policies/a.json": "[]"})
	s.await(api.Ready)
	ran = commands()
	assert.Contains(t, ran, "plan")
	assert.NotContains(t, ran, "apply")
}

func TestAReplacementIsHeldUnderAnIDThatOnlyItsOwnValuesChange(t *testing.T) {
	s := newScenario(t)
	s.push(stackRepo())
	s.once(api.Ready)

	s.edit("clusters/cluster.yaml", "{marks:", "{size: 2, marks:")
	s.push(nil)
	held := s.once(api.AwaitingApproval).Held
	require.Equal(t, []string{"replace terraform_data.thing"}, addresses(held))
	assert.Equal(t, "forced by triggers_replace", held[0].Steps[0].Reason)

	s.push(files{"infra/net/more.tf": `resource "terraform_data" "more" {}`})
	status := s.once(api.AwaitingApproval)
	assert.Equal(t, held, status.Held)
	assert.Equal(t, 1, status.Stacks["net"].Resources, "a held stack waits whole")

	s.edit("clusters/cluster.yaml", "size: 2", "size: 3")
	s.approveByTrailer(held...)
	held = s.once(api.AwaitingApproval).Held
	assert.Equal(t, []string{"create"}, s.marks())

	s.approveByTrailer(held...)
	assert.Equal(t, 2, s.once(api.Ready).Stacks["net"].Resources)
	assert.Equal(t, []string{"create", "destroy", "create"}, s.marks())
}

func TestTheTimeOfAPlanIsNoPartOfItsID(t *testing.T) {
	s := newScenario(t)
	s.write(stackRepo())
	s.edit("infra/net/main.tf", "= var.size", `= timeadd(plantimestamp(), "1h")`)
	s.push(nil)
	s.once(api.Ready)
	s.awaitNextSecond()
	held := s.once(api.AwaitingApproval).Held

	s.awaitNextSecond()
	s.approveByTrailer(held...)
	s.once(api.Ready)

	assert.Equal(t, []string{"create", "destroy", "create"}, s.marks())
}

func (s *scenario) awaitNextSecond() {
	now := time.Now().Unix()
	s.eventually("the clock", func() bool { return time.Now().Unix() > now })
}

func TestForgettingAResourceIsHeld(t *testing.T) {
	s := newScenario(t)
	s.push(stackRepo())
	s.once(api.Ready)

	s.push(files{"infra/net/main.tf": "variable \"marks\" {}\nremoved {\n from = terraform_data.thing\n lifecycle { destroy = false }\n}"})
	held := s.once(api.AwaitingApproval).Held
	assert.Equal(t, []string{"forget terraform_data.thing"}, addresses(held))

	s.approveByTrailer(held...)
	assert.Zero(t, s.once(api.Ready).Stacks["net"].Resources)
	s.once(api.Ready)
	assert.Equal(t, []string{"create"}, s.marks())
}

func TestARenamedStackIsHeldUntilItSaysSo(t *testing.T) {
	s := newScenario(t)
	s.push(stackRepo())
	s.once(api.Ready)

	s.edit("clusters/cluster.yaml", "  net:", "  network:")
	s.push(nil)
	assert.Equal(t, []string{"delete terraform_data.thing", "create stack/network"}, addresses(s.once(api.AwaitingApproval).Held))

	s.git("mv", "infra/net", "infra/network")
	s.edit("clusters/cluster.yaml", "module: infra/net", "renamedFrom: net\n      module: infra/network")
	s.push(nil)
	status := s.once(api.Ready)

	assert.Equal(t, map[string]api.Stack{"network": {Unit: api.Unit{Phase: api.Ready}, Resources: 1}}, status.Stacks)
	assert.Equal(t, []string{"create"}, s.marks())
}

func TestARemovedStackIsDestroyedWithTheModuleItLastHad(t *testing.T) {
	s := newScenario(t)
	s.push(stackRepo())
	s.once(api.Ready)

	s.remove("infra")
	s.push(files{"clusters/cluster.yaml": definition("Cluster", "NAME", "stacks: {}")})
	s.approveByTrailer(s.once(api.AwaitingApproval).Held...)

	assert.Empty(t, s.once(api.Ready).Stacks)
	assert.Equal(t, []string{"create", "destroy"}, s.marks())
	homes, err := os.ReadDir(filepath.Join(s.state, "stacks"))
	require.NoError(t, err)
	assert.Empty(t, homes)
}

func TestAFailingStackSaysWhereAndBlocksOnlyItsDependents(t *testing.T) {
	s := newScenario(t)
	s.write(shop())
	s.push(files{
		"clusters/cluster.yaml": cluster("stacks: {net: {module: infra/net}}"),
		"infra/net/main.tf":     "\noutput \"id\" { value = terraform_data.missing.id }",
		"clusters/blog.yaml":    app("blog"), "apps/blog/c.yaml": configMap("c", "${{ stacks.net.id }}"),
	})

	status := s.once(api.Failed)

	assert.Contains(t, status.Stacks["net"].Message, "infra/net/main.tf:2: Reference to undeclared resource")
	assert.Equal(t, api.Unit{Phase: api.Waiting, Message: "waits for stack/net"}, status.Apps["blog"].Unit)
	assert.Equal(t, api.Ready, status.Apps["shop"].Phase)

	s.push(files{"infra/net/main.tf": `output "id" { value = null }`})
	assert.Contains(t, s.once(api.Failed).Apps["blog"].Message, "apps/blog/c.yaml:7: ${{ stacks.net.id }}: the stack has no value for this output")
	assert.Nil(t, s.find("ConfigMap", "c"))
}

func TestOpenTofuGetsOnlyTheEnvironmentThatItIsGiven(t *testing.T) {
	s := newScenario(t)
	key, err := os.ReadFile(filepath.Join(s.dir, "age.key"))
	require.NoError(t, err)
	for name, value := range map[string]string{"SOPS_AGE_KEY": string(key), "TF_VAR_note": "x", "TF_LOG": "trace", "PRIVATE": "x", "PASSED": "yes"} {
		s.setenv(name, value)
	}
	s.encrypt("secrets/cloud.txt", "the-cloud-token\n")
	s.write(stackRepo("provider: cloud", "env: {REGION: north}"))
	s.push(files{
		"clusters/cloud.yaml": definition("Provider", "cloud", "env:\n  TOKEN: ${{ secrets.cloud }}\n  REGION: south\n  KEY: \"one\\ntwo\\n\"", "inputs: {size: 7, undeclared: x}"),
		"infra/net/env.tf":    "resource \"terraform_data\" \"env\" {\n provisioner \"local-exec\" { command = \"SIZE=${var.size} env > SCRATCH/env\" }\n}",
	})

	s.once(api.Ready, "--pass-env", "PASSED")

	seen, err := os.ReadFile(filepath.Join(s.scratch, "env"))
	require.NoError(t, err)
	assert.Subset(t, strings.Split(string(seen), "\n"), []string{"TOKEN=the-cloud-token", "REGION=north", "PASSED=yes", "SIZE=7"})
	assert.Contains(t, string(seen), "KEY=one\ntwo\n\n", "a key keeps its last newline")
	for _, absent := range []string{"the-cloud-token\n\n", "SOPS_", "AGE-SECRET", "WINDVANE_", "TF_VAR_", "trace", "PRIVATE", "KUBECONFIG"} {
		assert.NotContains(t, string(seen), absent)
	}
	assert.Contains(t, s.windvane(1, "run", "--repo", s.repo, "--pass-env", "SOPS_AGE_KEY"), "is never passed to OpenTofu")
}

func TestAStacksSecretsShowNowhere(t *testing.T) {
	s := newScenario(t)
	s.encrypt("secrets/db.yaml", "password: first-password\ntoken: first-token\n")
	s.write(shop())
	s.push(files{
		"clusters/cluster.yaml": cluster("stacks:\n  db:\n    module: infra/db\n    inputs:\n      password: ${{ secrets.db.password }}"),
		"infra/db/main.tf": `
variable "password" {}
resource "terraform_data" "db" { input = { url = "db://admin:${var.password}@db", shouted = upper(var.password) } }
output "url" { value = terraform_data.db.input.url }
output "generated" {
  value     = join("-", ["made", "by", "the", "module"])
  sensitive = true
}`,
		"apps/shop/a.yaml": configMap("a", "${{ stacks.db.url }}") + configMap("generated", "${{ stacks.db.generated }}"),
	})
	s.windvane(0, "plan")
	s.serve("--log-level", "debug")
	s.await(api.Ready)
	assert.Equal(t, "db://admin:first-password@db", s.value("a"))
	assert.Equal(t, "made-by-the-module", s.value("generated"))

	s.encrypt("secrets/db.yaml", "password: second-password\n")
	assert.Contains(t, s.windvane(0, "plan"), "+input: ***")
	s.push(files{"infra/db/fail.tf": "resource \"terraform_data\" \"fail\" {\n provisioner \"local-exec\" { command = \"echo ${var.password}; false\" }\n}"})
	assert.Contains(t, s.awaitThat("a failure", func(c api.Cluster) bool { return c.Phase == api.Failed }).Message, "echo ***; false")
	s.stop(syscall.SIGTERM)

	s.requireHidden("first-password", "second-password", "FIRST-PASSWORD", "SECOND-PASSWORD", "made-by-the-module")
}

func TestLostStateStopsAStack(t *testing.T) {
	for name, lost := range map[string]string{"its file": "stacks/*/sealed.tfstate", "the whole state dir": "."} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t)
			s.write(stackRepo())
			s.push(files{"clusters/cluster.yaml": s.read("clusters/cluster.yaml") + "  gate: none\n"})
			s.once(api.Ready)
			names, err := filepath.Glob(filepath.Join(s.state, lost))
			require.NoError(t, err)
			require.NoError(t, os.RemoveAll(names[0]))

			s.once(api.AwaitingApproval)
			held := s.once(api.AwaitingApproval).Held
			assert.Contains(t, held[0].Steps[0].Reason, "the stack had 1 resources, and its state is missing or empty")
			assert.Equal(t, []string{"create"}, s.marks())

			s.approveByTrailer(held...)
			s.once(api.Ready)
			assert.Equal(t, []string{"create", "create"}, s.marks())
		})
	}
}

func TestRotatingTheAgeKeyKeepsTheState(t *testing.T) {
	s := newScenario(t)
	s.setenv("SOPS_AGE_KEY_FILE", "")
	s.push(stackRepo())
	s.once(api.Ready)
	assert.Contains(t, s.output.String(), "no age key was given")

	first, _ := s.newAgeKey("first.key")
	s.setenv("SOPS_AGE_KEY_FILE", first)
	s.once(api.Ready)
	assert.NoFileExists(t, filepath.Join(s.state, "age.key"))

	second, _ := s.newAgeKey("second.key")
	s.setenv("SOPS_AGE_KEY_FILE", second)
	assert.Contains(t, s.windvane(1, "run", "--once", "--repo", s.repo, "--state-dir", s.state), "start once with the old and the new key")
	old, err := os.ReadFile(first)
	require.NoError(t, err)
	s.setenv("SOPS_AGE_KEY", string(old))
	s.once(api.Ready)
	s.setenv("SOPS_AGE_KEY", "")
	s.once(api.Ready)

	assert.Equal(t, []string{"create"}, s.marks())
}
