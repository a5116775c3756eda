package test

import (
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/windvane-dev/windvane/reconcile/api"
)

func TestNoSecretLeaksWhenAProvisionerPrintsItsEnvironment(t *testing.T) {
	s := newScenario(t)
	s.setenv("CLOUD_TOKEN", marker("passed"))
	s.setenv("HTTPS_PROXY", "http://user:"+marker("proxy")+"@127.0.0.1:1")
	s.push(files{
		"clusters/cluster.yaml": definition("Cluster", "NAME", "stacks: {net: {module: infra/net}}"),
		"infra/net/main.tf":     "resource \"terraform_data\" \"a\" {\n provisioner \"local-exec\" { command = \"env; exit 1\" }\n}",
	})

	message := s.once(api.Failed, "--pass-env", "CLOUD_TOKEN").Message

	assert.Equal(t, `passphrase    = "***"`, regexp.MustCompile(`passphrase.*`).FindString(message))
	s.requireHidden(stem)
}

func TestAVariableThatIsPassedOnMakesNoOutputSecret(t *testing.T) {
	s := newScenario(t)
	s.setenv("PROJECT", "acme-production-1234")
	s.write(shop())
	s.push(files{
		"clusters/cluster.yaml": cluster("stacks: {net: {module: infra/net}}"),
		"infra/net/main.tf":     `output "account" { value = "web@acme-production-1234" }`,
	})
	s.once(api.Ready, "--pass-env", "PROJECT")

	s.write(files{"apps/shop/a.yaml": configMap("a", "${{ stacks.net.account }}")})
	assert.Contains(t, s.windvane(0, "plan", "--state-dir", s.state), "value: web@acme-production-1234")
}
