package test

import (
	"encoding/base64"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gopkg.in/yaml.v3"

	"github.com/windvane-dev/windvane/reconcile/api"
)

// planted starts each secret in testdata/import.
const planted = "hunter2"

// readTree returns all the files under a folder.
func (s *scenario) readTree(dir string) files {
	tree := files{}
	require.NoError(s, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			var content []byte
			content, err = os.ReadFile(filepath.Join(dir, name))
			tree[name] = string(content)
		}
		return err
	}))
	return tree
}

// newMover is a user with the files of testdata/import in old/, and no network.
func newMover(t *testing.T) *scenario {
	s := newScenario(t)
	s.cutOff()
	for name, content := range s.readTree("testdata/import") {
		s.write(files{"old/" + name: content})
	}
	return s
}

// imported writes a repo, and holds it to what every import promises. It returns the lists.
func (s *scenario) imported(tool, input, out string) string {
	s.Helper()
	printed := s.windvane(0, "import", tool, s.expand(input), "--out", out)
	report := s.read(out + "/IMPORT.txt")
	assert.Contains(s, printed, report)
	assert.Contains(s, s.windvane(0, "validate", out), "Valid: ")

	var unfilled, listed []string
	for name, content := range s.readTree(filepath.Join(s.work, out)) {
		if strings.HasPrefix(name, "old/") || strings.HasPrefix(name, ".git/") {
			continue
		}
		assert.NotContains(s, content, planted, name)
		assert.NotContains(s, content, base64.StdEncoding.EncodeToString([]byte(planted[:6])), name)
		if strings.HasPrefix(name, "secrets/") && strings.HasSuffix(name, ".yaml") {
			for _, key := range regexp.MustCompile(`(?m)^(\S+): FILL-IN$`).FindAllStringSubmatch(s.tool("sops", "decrypt", out+"/"+name), -1) {
				unfilled = append(unfilled, name+": "+key[1])
			}
		}
	}
	for _, match := range regexp.MustCompile(`(?m)^  (secrets/\S+ [^\s:]+):`).FindAllStringSubmatch(report, -1) {
		listed = append(listed, match[1])
	}
	assert.ElementsMatch(s, unfilled, listed, "the credentials to fill in")
	s.requireHidden(planted)
	return report
}

// requireSpec expects a definition to have the given YAML at each dotted path of its spec.
func (s *scenario) requireSpec(file, name string, want map[string]string) {
	s.Helper()
	var found struct {
		Metadata struct{ Name string }
		Spec     yaml.Node
	}
	for decoder := yaml.NewDecoder(strings.NewReader(s.read(file))); found.Metadata.Name != name; {
		require.NoError(s, decoder.Decode(&found), "%s has no %s", file, name)
	}
	for path, expected := range want {
		node := found.Spec
		for key := range strings.SplitSeq(path, ".") {
			var fields map[string]yaml.Node
			require.NoError(s, node.Decode(&fields))
			require.Contains(s, fields, key, "%s of %s", path, name)
			node = fields[key]
		}
		actual, err := yaml.Marshal(&node)
		require.NoError(s, err)
		assert.YAMLEq(s, s.expand(expected), string(actual), "%s of %s", path, name)
	}
}

// assertListed expects lines that start as given, under a title.
func (s *scenario) assertListed(report, title string, starts ...string) {
	s.Helper()
	_, list, _ := strings.Cut(report, title+":")
	list, _, _ = strings.Cut(list, "\n\n")
	for _, start := range starts {
		assert.Contains(s, list, "  "+s.expand(start))
	}
}

func TestAClaudieUserGetsTheSameClustersAndAListOfTheRest(t *testing.T) {
	s := newMover(t)
	report := s.imported("claudie", "old/claudie.yaml", "new")
	s.assertListed(report, "Not carried over",
		"claudie.yaml:1: Secret hetzner-secret: no credential is copied",
		"claudie.yaml:14: InputManifest fleet: spec.providers[0].templates:",
		"claudie.yaml:21: the provider exo-1: there is no built-in template for exoscale",
		"claudie.yaml:41: InputManifest fleet: spec.nodePools.dynamic[2].quantumCores: import does not know this field",
		"claudie.yaml:53: the pool exo:",
		"claudie.yaml:54: spec.nodePools.dynamic spare: no cluster",
		"claudie.yaml:69: the version of Kubernetes: 1.27.0 is too old",
		"claudie.yaml:82: InputManifest fleet: spec.loadBalancers.clusters[0].dns.alternativeNames:")
	s.assertListed(report, "To check", "claudie.yaml:38: the pool's dataDisk is 50", "claudie.yaml:71: none of these control planes")
	assert.Contains(t, report, "secrets/hetzner-secret.yaml: credentials: the same key of Claudie's Secret claudie/hetzner-secret")

	s.requireSpec("new/clusters/prod.yaml", "prod", map[string]string{
		"build.version":               "1.34.0",
		"build.network":               "{mesh: 192.168.2.0/24, plugin: none}",
		"build.proxy.url":             "http://me:${{ secrets.fleet.password }}@proxy.example.com:3128",
		"build.pools.control.count":   "3",
		"build.pools.control.taints":  "[{key: dedicated, value: etcd, effect: NoExecute}, {key: node-role.kubernetes.io/control-plane, effect: NoSchedule}]",
		"build.pools.front.role":      "load-balancer",
		"build.pools.front.machine":   "{type: cpx22, image: ubuntu-24.04}",
		"build.pools.burst.zones":     "[ad-2]",
		"build.pools.burst.autoscale": "{min: 0, max: 5, capacity: {cpu: 4, memory: 16Gi}}",
		"build.pools.burst.inputs":    "{ocpus: 2, memory: 16, data_disk_path: /var/lib/longhorn}",
		"build.pools.gpu.inputs":      "{spot: true, gpu: {type: nvidia-tesla-t4, count: 2}}",
		"build.pools.azure.region":    "westeurope",
		"build.pools.rack.hosts":      `{rack-1: {address: 192.0.2.10, port: 2222, user: admin}, rack-2: {address: 192.0.2.11, port: 2222, sshKey: "${{ secrets.other-key.privatekey }}"}}`,
		"build.loadBalancers.edge": `{pools: [front], dns: {provider: dns-1, zone: example.com, hostname: edge}, ports: [
			{port: 6443, targetPort: 6443, protocol: tcp, targetPools: [control]},
			{port: 443, targetPort: 30443, protocol: tcp, targetPools: [burst], proxyProtocol: true},
			{port: 7777, targetPort: 30777, protocol: udp, targetPools: [rack], sticky: true}]}`,
	})
	s.requireSpec("new/clusters/addons.yaml", "cluster-autoscaler", map[string]string{"clusters": "[prod]"})
	assert.Contains(t, s.windvane(1, "plan", "new"), "has yet to be filled in")
}

func TestAClaudiePoolOnGenesisCloudGetsItsTemplate(t *testing.T) {
	s := newMover(t)
	s.edit("old/claudie.yaml", "providerType: exoscale", "providerType: genesiscloud")
	s.edit("old/claudie.yaml", "count: 1, serverType: vcpu-4", "count: 3.0, serverType: vcpu-4")
	assert.Contains(t, s.imported("claudie", "old/claudie.yaml", "new"), "secrets/exo-secret.yaml: apitoken")
	s.requireSpec("new/clusters/prod.yaml", "prod", map[string]string{"build.pools.exo.count": "3", "build.pools.exo.machine.image": "ubuntu-22.04"})
	assert.Contains(t, s.read("new/clusters/providers.yaml"), "template: builtin:genesis@1")
}

func TestARadiantUserGetsThePoolsAndTheAddOnsOfTheirVariables(t *testing.T) {
	s := newMover(t)
	report := s.imported("radiant", "old/radiant/cluster.json", "new")
	s.assertListed(report, "Not carried over",
		"cluster.json:14: machines[2].colour: import does not know this field",
		"cluster.json:14: machines[2].start_index:",
		"main.tf:25: acme_staging: import runs no Terraform",
		"main.tf:28: resource dns_a_record_set.www",
		"terraform.tfvars:4: rancher_token:",
		"terraform.tfvars:5: admin_groups:",
		"terraform.tfvars:15: manila_cephfs_enabled:")
	assert.Contains(t, report, "secrets/openstack.yaml: secret:")

	s.requireSpec("new/clusters/cluster.yaml", "science", map[string]string{
		"build.version":               "1.33.4",
		"build.hardening.allowAPI":    "[198.51.100.0/24]",
		"build.pools.control.role":    "control-plane",
		"build.pools.worker.machine":  "{type: gp.xlarge, image: Ubuntu Noble (24.04) latest, disk: 80}",
		"build.pools.worker.taints":   `[{key: gpu, value: "true", effect: NoSchedule}]`,
		"build.pools.worker-2.inputs": "{floating_ip: false, bastion: {flavor: gp.medium}}",
	})
	s.requireSpec("new/clusters/cluster.yaml", "openstack", map[string]string{"inputs.virtual_ips": "[{address: 192.168.7.254}, {address: 192.168.7.253}]"})
	assert.Regexp(t, `from_port: 5432\s+to_port: 5433\s+from: \[198.51.100.0/24\]`, s.read("new/clusters/cluster.yaml"))
	assert.Contains(t, s.read("new/clusters/cluster.yaml"), "from_port: 7777", "a local has it")
	for name, settings := range map[string]string{
		"longhorn": "{replicas: 2, defaultClass: false}",
		"metallb":  "{addresses: [192.168.7.254/32, 192.168.7.253/32]}",
		"traefik":  "{acmeEmail: ops@example.com, loadBalancerIP: 192.168.7.254}",
	} {
		s.requireSpec("new/clusters/addons.yaml", name, map[string]string{"catalog.settings": settings})
	}
}

func TestAFluxRepoBecomesOneAppForAllItsClusters(t *testing.T) {
	s := newMover(t)
	report := s.imported("flux", "old/flux", "new")
	s.assertListed(report, "Not carried over",
		"apps/prod/cache.yaml:5: HelmRelease NAME/cache: spec.maxHistory:",
		"apps/retired/old.yaml: no imported Kustomization applies this file",
		"clusters/NAME/flux-system/gotk-components.yaml: this is a part of Flux",
		"clusters/NAME/layers.yaml:10: Kustomization flux-system/base: spec.interval:",
		"clusters/NAME/layers.yaml:37: Kustomization flux-system/shop: spec.teleport: import does not know this field",
		"clusters/NAME/layers.yaml:39: Alert flux-system/chat:")
	s.assertListed(report, "To check", "apps/shop/web.ini: a secret is in plaintext", "apps/shop/web.yaml:20: a secret", "base/database.yaml:11: a secret")
	s.requireSpec("new/clusters/apps/cache.yaml", "cache", map[string]string{
		"clusters": "[NAME, staging]", "releaseName": "NAME-data-cache",
		"overrides": "[{clusters: [NAME], spec: {dependsOn: [base, database], values: {size: 50}}}]",
	})
	assert.Contains(t, s.windvane(0, "render", "new", "--cluster", "staging", "--app", "shop"), "--host=shop.staging.example.com")
}

func TestAnImportedFluxClusterGetsTheObjectsThatFluxGaveIt(t *testing.T) {
	s := newMover(t)
	onlyData := []string{"--encrypted-regex", "^(data|stringData)$"}
	s.encrypt("old/flux/base/mail.yaml", "{apiVersion: v1, kind: Secret, metadata: {name: mail, namespace: NAME-ci}, stringData: {key: hunter2-mail}}", onlyData...)
	s.encrypt(s.expand("old/flux/clusters/NAME/private.yaml"), "{apiVersion: v1, kind: Secret, metadata: {name: private, namespace: flux-system}, stringData: {ZONE: hunter2.example}}", onlyData...)
	s.edit(s.expand("old/flux/clusters/NAME/layers.yaml"), "name: settings}\n", "name: settings}\n      - {kind: Secret, name: private}\n")
	s.edit("old/flux/apps/shop/release.yaml", "  values:\n", "  values:\n    certificate: ${ZONE/./-}-tls\n")
	s.imported("flux", "old/flux/clusters/NAME", ".")
	assert.Equal(t, s.read("old/flux/base/mail.yaml"), s.read("manifests/base/mail.yaml"))
	s.edit(s.expand("clusters/NAME.yaml"), "context: NAME", "context: envtest")
	s.remove("old")
	s.push(nil)
	s.once(api.Ready)

	assert.Equal(t, "3 5 example.com/web:2.10", strings.Join([]string{
		s.field("Deployment", "web", ".spec.replicas"), s.field("Deployment", "web", ".spec.minReadySeconds"), s.field("Deployment", "web", "..image"),
	}, " "))
	assert.JSONEq(t, `["--host=shop.example.com", "--template=${{ page }}", "--tier=GOLD"]`, s.field("Deployment", "web", "..args"))
	assert.Equal(t, map[string]string{"url": "postgres://web:hunter2-manifest@db.example.com/orders"}, s.data("Secret", "web"))
	assert.Equal(t, map[string]string{
		"nginx.conf": "server_name example.com;\nreturn 301 https://$host${request_uri};\n",
		"web.ini":    "[mail]\nhost = smtp.example.com\npassword = hunter2-config\n",
	}, s.data("ConfigMap", s.field("Deployment", "web", "..configMapRef.name")))
	assert.Regexp(t, `^configmap/dashboard-\w+\nconfigmap/rules\nconfigmap/web-\w+\n$`, s.kubectl("get", "configmaps", "--selector=windvane.dev/managed", "--output=name"))
	assert.Contains(t, s.kubectl("get", "configmaps", "--output=yaml"), "${DS_PROMETHEUS}")

	workflow := s.get("ConfigMap", s.expand("NAME-ci/workflow"))
	assert.Equal(t, "false", workflow.GetAnnotations()["windvane.dev/prune"])
	assert.Equal(t, "echo ${{ github.sha }} ${HOME}", s.data("ConfigMap", s.expand("NAME-ci/workflow"))["step"])
	assert.Equal(t, "hunter2-mail", s.data("Secret", s.expand("NAME-ci/mail"))["key"])
	assert.JSONEq(t, `{"greeting": "Hello ${{ user }}", "auth": {"password": "hunter2-inline"}}`, s.data("ConfigMap", s.expand("NAME-ci/database"))["values"])
	cache := s.data("ConfigMap", s.expand("NAME-data/NAME-data-cache"))
	assert.JSONEq(t, `{"greeting": "from the ConfigMap", "size": 50, "host": "cache.example.com", "replicas": 3, "rules": "rules", "certificate": "hunter2-example-tls"}`, cache["values"])
	assert.Equal(t, "afterwards", cache["patched"])
	s.requireHidden(planted)
}

func TestHelmReleasesKeepTheirNamesAndTheirSources(t *testing.T) {
	s := newMover(t)
	report := s.imported("flux", "old/releases.yaml", "new")
	s.assertListed(report, "Not carried over",
		"old/releases.yaml:14: OCIRepository flux-system/gateway: spec.verify:",
		"old/releases.yaml:47: HelmRelease flux-system/with-a-nice-object-name depends on elsewhere",
		"old/releases.yaml:67: Kustomization flux-system/jobs: neither its GitRepository nor its path is in the input")
	s.requireSpec("new/clusters/apps/jobs.yaml", "jobs", map[string]string{"paused": "true", "prune": "false"})
	// The names, and the hash, are those of the example in Flux's manual.
	s.requireSpec("new/clusters/apps/with-a-nice-object-name.yaml", "with-a-nice-object-name", map[string]string{
		"releaseName": "a-very-lengthy-target-namespace-with-a-n-97af5d7f41f3", "chart.version": `"1.30"`, "rollback": "true", "dependsOn": "[gateway]",
		"valuesFiles": "[secrets/shop-values.yaml]",
		"values":      `{mode: "on", db: {users: [{name: shop, password: "${{ secrets.shop-db.password }}"}]}}`,
	})
	s.requireSpec("new/clusters/apps/gateway.yaml", "gateway", map[string]string{
		"releaseName": "edge", "paused": "true", "wait": "false", "chart": `{repo: "oci://registry.example.com/charts", name: gateway, version: 1.x, skipCRDs: true}`,
	})
	s.requireSpec("new/clusters/apps/gateway-manifests.yaml", "gateway-manifests", map[string]string{
		"source": `{repo: "https://git.example.com/team/app", ref: "1.10", token: "${{ secrets.team.password }}"}`, "serviceAccount": "flux-system/team",
	})
}

func TestAFluxRepoThatWasBootstrappedByHandKeepsItsArchiveOut(t *testing.T) {
	kustomization := func(name, path string) string {
		return "---\n{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: " + name + ", namespace: flux-system},\n" +
			" spec: {path: " + path + ", interval: 1h, sourceRef: {kind: GitRepository, name: home}}}\n"
	}
	s := newScenario(t)
	s.cutOff()
	s.write(files{
		"old/home/flux/all.yaml":          kustomization("root", "home/flux") + kustomization("web", "home/web") + kustomization("gone", "home/gone") + kustomization("odd", "home/odd"),
		"old/home/web/kustomization.yaml": "resources: [key.yaml]\nconfigMapGenerator: [{name: board, files: ['board.json=https://example.com/board.json']}]\n",
		"old/home/odd/kustomization.yaml": "resources: [missing.yaml]\n",
		"old/archive/web.yaml":            kustomization("web", "archive/web"),
	})
	_, stranger := s.newAgeKey("other.key")
	s.write(files{"old/home/web/key.yaml": secret("key", planted)})
	s.tool("sops", "encrypt", "--in-place", "--age", stranger, "--encrypted-regex", "^stringData$", "old/home/web/key.yaml")

	report := s.imported("flux", "old", "new")
	s.assertListed(report, "Not carried over",
		"archive/web.yaml: no imported Kustomization applies this file",
		"home/flux/all.yaml:8: Kustomization flux-system/gone: the repo has no home/gone",
		"home/flux/all.yaml:11: Kustomization flux-system/odd: home/odd/kustomization.yaml:1: home/odd/missing.yaml cannot be read")
	s.assertListed(report, "To check", "home/web/key.yaml: no key of yours opens this file", "home/web/kustomization.yaml:2: this is from outside the repo")
	assert.Contains(t, report, "secrets/key.yaml: value: its value in home/web/key.yaml")
	s.requireSpec("new/clusters/apps/web.yaml", "web", map[string]string{"clusters": "[home]", "path": "manifests/home/web"})
	assert.Contains(t, s.read("new/manifests/home/web/kustomization.yaml"), "https://example.com/board.json")
}

func TestWhatAFluxUserHasTurnedOffIsNotDeployed(t *testing.T) {
	s := newMover(t)
	s.write(files{
		"old/flux/apps/shop/off/release.yaml": strings.Replace(s.read("old/flux/base/database.yaml"), "name: database", "name: retired", 1),
		"old/flux/start/layers.yaml":          s.read("old/flux/clusters/staging/layers.yaml"),
	})
	s.remove("old/flux/clusters", "old/flux/base", "old/flux/apps/prod")
	s.assertListed(s.imported("flux", "old/flux", "new"), "Not carried over", "apps/shop/off/release.yaml: no imported Kustomization applies this file")
	assert.FileExists(t, filepath.Join(s.work, "new/clusters/apps/cache.yaml"))
	assert.NoFileExists(t, filepath.Join(s.work, "new/clusters/apps/retired.yaml"))
}

func TestAKustomizationThatReadsAHelmReleaseStillBuildsWithoutDeployingIt(t *testing.T) {
	s := newMover(t)
	s.write(files{"old/flux/apps/shop/cache-values.yaml": "password: hunter2-values\n"})
	s.edit("old/flux/apps/shop/names.yaml", "}]", "}, {kind: HelmRelease, path: spec/valuesFrom/name}]")
	s.edit("old/flux/apps/shop/kustomization.yaml", "    options: {disableNameSuffixHash: true}\n", "")
	s.edit("old/flux/apps/shop/kustomization.yaml", "configurations:", `replacements:
  - source: {kind: HelmRelease, fieldPath: spec.targetNamespace}
    targets: [{select: {kind: Deployment}, fieldPaths: [metadata.labels.cache], options: {create: true}}]
configurations:`)
	assert.Contains(t, s.imported("flux", "old/flux/clusters/staging", "new"), "do not build without Flux's objects")
	objects := s.windvane(0, "render", "new", "--cluster", "staging", "--app", "shop")
	assert.Contains(t, objects, s.expand("cache: NAME-data"))
	assert.NotContains(t, objects, "HelmRelease")
	assert.NotContains(t, objects, "cache-values")
}

func TestImportReadsFilesAsWindowsSavesThem(t *testing.T) {
	for tool, input := range map[string]string{"claudie": "claudie.yaml", "radiant": "radiant", "flux": "releases.yaml"} {
		t.Run(tool, func(t *testing.T) {
			s := newMover(t)
			s.windvane(0, "import", tool, "old/"+input, "--out", "clean")
			for name, content := range s.readTree(filepath.Join(s.work, "old")) {
				s.write(files{"old/" + name: "\ufeff" + strings.ReplaceAll(content, "\n", "\r\n")})
			}
			s.windvane(0, "import", tool, "old/"+input, "--out", "new")
			assert.Equal(t, s.readTree(filepath.Join(s.work, "clean/clusters")), s.readTree(filepath.Join(s.work, "new/clusters")))
			assert.Equal(t, s.read("clean/IMPORT.txt"), s.read("new/IMPORT.txt"))
		})
	}
}

func TestImportSaysWhatIsWrongWithItsInputAndWritesNothing(t *testing.T) {
	s := newScenario(t)
	s.write(files{
		"empty.yaml": "", "other.yaml": deployment, "picture.yaml": "\x89PNG\x00\xff",
		"broken/a.yaml": "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\n\tpassword: hunter2\n",
		"hcl/main.tf":   "token = \"hunter2\n",
	})
	s.write(files{"linked/secret.yaml": secret("key", planted), "fleet/clusters/prod/all.yaml": "apiVersion: helm.toolkit.fluxcd.io/v2\n"})
	s.remove(".git")
	require.NoError(t, os.Symlink("../../../linked/secret.yaml", filepath.Join(s.work, "fleet/clusters/prod/a.yaml")))
	for command, want := range map[string]string{
		"flux fleet":            "clusters/prod/a.yaml cannot be read",
		"claudie empty.yaml":    "empty.yaml has no InputManifest",
		"claudie other.yaml":    "other.yaml has no InputManifest",
		"claudie picture.yaml":  "picture.yaml:1: the file is not text in UTF-8",
		"claudie broken":        "a.yaml:2: broken YAML",
		"flux empty.yaml":       "empty.yaml has no object of Flux's",
		"flux other.yaml":       "other.yaml has no object of Flux's",
		"flux broken/a.yaml":    "a.yaml:2: broken YAML",
		"radiant empty.yaml":    `empty.yaml: there is no list "machines"`,
		"radiant other.yaml":    `other.yaml: there is no list "machines"`,
		"radiant broken":        "broken has no cluster.json",
		"radiant hcl":           "main.tf:1: broken HCL",
		"flux nowhere":          "there is no file or folder nowhere",
		"argocd other.yaml":     "Choose claudie, flux or radiant",
		"flux empty.yaml other": `"other" is one argument too many`,
	} {
		assert.Contains(t, s.windvane(1, append([]string{"import", "--out", "new"}, strings.Fields(command)...)...), want)
	}
	assert.NoDirExists(t, filepath.Join(s.work, "new"))
	s.requireHidden(planted)
}

func TestImportOverwritesNoFile(t *testing.T) {
	s := newMover(t)
	run := func(code int) string { return s.windvane(code, "import", "radiant", "old/radiant", "--out", "new") }
	mine := files{"secrets/openstack.yaml": "mine", ".gitignore": "mine"}
	s.write(files{"new/secrets/openstack.yaml": "mine", "new/.gitignore": "mine"})
	assert.Contains(t, run(1), "new/secrets/openstack.yaml is there already, so nothing was written")
	assert.Equal(t, mine, s.readTree(filepath.Join(s.work, "new")))

	s.remove("new/secrets")
	assert.Contains(t, run(0), "Kept your new/.gitignore")
	first := s.readTree(filepath.Join(s.work, "new"))
	assert.Equal(t, "mine", first[".gitignore"])
	assert.Contains(t, run(1), "new has clusters/ already")
	assert.Equal(t, first, s.readTree(filepath.Join(s.work, "new")))
}
