package test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/windvane-dev/windvane/reconcile/api"
)

// deployer may do some things in the scenario's namespace, and nothing else.
func deployer(resources string) string {
	return namespace("NAME") + `---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: deployer}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: deployer}, rules: [{apiGroups: ["", apps], resources: [` + resources + `], verbs: ["*"]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: deployer},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: deployer}, subjects: [{kind: ServiceAccount, name: deployer}]}
`
}

func (s *scenario) grant(resources string) {
	s.byHand(deployer(resources), "apply")
	s.eventually("RBAC", func() bool {
		return strings.Contains(s.kubectl("auth", "can-i", "--list", "--as=system:serviceaccount:"+s.name+":deployer"), "configmaps")
	})
}

func TestAnAppIsBoundByItsServiceAccount(t *testing.T) {
	s := newScenario(t)
	s.grant("configmaps, deployments")
	s.write(shop())
	s.push(files{"clusters/shop.yaml": app("shop", "serviceAccount: deployer")})
	s.serveWatching()
	s.await(api.Ready)
	s.kubectl("delete", "configmap", "a")
	s.awaitValue("a", "one")

	s.push(files{"apps/shop/s.yaml": secret("login", "x"), "apps/shop/a.yaml": configMap("a", "new")})
	message := s.await(api.Failed).Message
	assert.Contains(t, message, s.expand(`apps/shop/s.yaml:2: Secret/NAME/login: secrets "login" is forbidden: User "system:serviceaccount:NAME:deployer"`))
	assert.Contains(t, message, "Give that ServiceAccount the right")
	assert.Equal(t, "one", s.value("a"))

	s.write(chartRepo("serviceAccount: deployer"))
	s.push(nil)
	assert.Regexp(t, `templates/secret.yaml:1: .*error calling lookup: secrets "shop" is forbidden`, s.await(api.Failed).Message)

	s.kubectl("delete", "rolebinding", "deployer")
	s.eventually("RBAC", func() bool {
		return !strings.Contains(s.kubectl("auth", "can-i", "--list", "--as=system:serviceaccount:"+s.name+":deployer"), "configmaps")
	})
	s.remove("clusters/shop.yaml")
	s.push(files{"clusters/cluster.yaml": cluster("gate: none")})
	assert.Contains(t, s.await(api.Failed).Message, "is forbidden", "it is removed as that account too")
}

func TestTwoTeamsShareARepo(t *testing.T) {
	s := newScenario(t)
	s.grant("configmaps, secrets")
	platformKey, err := os.ReadFile(filepath.Join(s.dir, "age.key"))
	require.NoError(t, err)
	s.encrypt("secrets/platform.yaml", "token: the-platform-token\n")
	teamFile, teamRecipient := s.newAgeKey("team.key")
	s.setenv("SOPS_AGE_KEY", string(platformKey))
	s.setenv("SOPS_AGE_KEY_FILE", teamFile)
	s.recipient = teamRecipient
	s.encrypt("secrets/team-db.yaml", "password: the-team-password\n")
	s.push(files{
		"clusters/cluster.yaml": cluster(`vars: {token: "${{ secrets.platform.token }}"}`,
			"tenants:\n  team: {folder: clusters/team, serviceAccount: NAME/deployer, namespaces: [NAME], secrets: [team-*], ageRecipient: "+teamRecipient+"}"),
		"clusters/other.yaml":     definition("Cluster", "NAME-other", "connect: {context: envtest}"),
		"clusters/team/shop.yaml": app("shop"), "apps/shop/a.yaml": secret("db", "${{ secrets.team-db.password }}"),
	})
	s.once(api.Ready)
	assert.Equal(t, "the-team-password", s.data("Secret", "db")["value"])
	assert.Empty(t, s.statusFile(s.name+"-other").Apps, "a selector passes over a cluster that has no such tenant")

	const manifest, definitions = "apps/shop/b.yaml", "clusters/team/shop.yaml"
	for _, attempt := range []struct {
		change files
		want   string
	}{
		{files{manifest: secret("x", "${{ secrets.platform.token }}")}, "tenant team may not read secrets/platform.yaml"},
		{files{manifest: secret("x", "${{ vars.token }}")}, "tenant team may not read secrets/platform.yaml"},
		{files{"apps/shop/kustomization.yaml": "secretGenerator: [{name: x, files: [../../secrets/platform.yaml]}]"}, "tenant team may not read secrets/platform.yaml"},
		{files{"secrets/team-db.yaml": s.read("secrets/platform.yaml")}, "no key can decrypt this file"},
		{files{manifest: configMap("x\n  namespace: kube-system", "x")}, "ConfigMap/kube-system/x is outside the namespaces of tenant team"},
		{files{manifest: "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: x}}"}, "ClusterRole/x is outside the namespaces"},
		{files{definitions: app("shop", "serviceAccount: kube-system/admin")}, "the Apps of tenant team are applied as"},
		{files{definitions: app("shop", "source: {repo: 'https://127.0.0.1:0/x.git'}")}, "tenant team may not use https://127.0.0.1:0/x.git"},
		{files{definitions: definition("App", "shop", "clusters: [NAME-other]", "path: apps/shop")}, "has no tenant for that folder"},
		{files{"clusters/team/own.yaml": definition("Cluster", "own", "connect: {context: envtest}")}, "clusters/team is a tenant's folder, where only Apps may be defined"},
	} {
		s.write(attempt.change)
		assert.Contains(t, s.windvane(1, "validate"), attempt.want)
		s.git("clean", "--force", "-d")
		s.git("checkout", ".")
	}

	s.push(files{manifest: deployment})
	assert.Contains(t, s.once(api.Failed).Message, s.expand(`User "system:serviceaccount:NAME:deployer" cannot get resource "deployments"`))

	s.push(files{"clusters/cluster.yaml": "broken: [yaml", "clusters/team/own.yaml": definition("Cluster", "own", "connect: {context: envtest}")})
	s.once(api.Failed)
	assert.Empty(t, s.statusFile("own").Phase, "the folder stays a tenant's while the rule cannot be read")
	s.requireHidden("the-platform-token", "the-team-password")
}
