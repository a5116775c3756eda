package test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/windvane-dev/windvane/reconcile/api"
)

const (
	mebibyte      = 1 << 20
	refusalMemory = 400 // MiB
	meterName     = "peak-meter"
)

// Linux counts the memory of whoever starts a program towards that program's peak,
// and a test process is large. So a new one of them starts it, and prints the peak.
func init() {
	if os.Args[0] != meterName {
		return
	}
	// A limit that fails to hold must not take the machine with it.
	command := exec.Command("sh", append([]string{"-c", `ulimit -v 6000000; ulimit -t 300; exec "$@"`, "sh"}, os.Args[1:]...)...)
	command.Stdout, command.Stderr = os.Stderr, os.Stderr
	_ = command.Run() // its exit code is passed on
	peak := command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss >> 10
	if runtime.GOOS == "darwin" {
		peak >>= 10
	}
	fmt.Print(peak)
	os.Exit(command.ProcessState.ExitCode())
}

// measurePeak returns what Windvane printed, and in MiB the peak memory of it or of a worker that it ended.
func (s *scenario) measurePeak(wantCode int, args ...string) (output string, peak int) {
	s.Helper()
	self, err := os.Executable()
	require.NoError(s, err)
	ctx, cancel := context.WithTimeout(s.Context(), 3*patience)
	defer cancel()
	var printed bytes.Buffer
	meter := exec.CommandContext(ctx, self, append([]string{binary}, args...)...)
	meter.Args[0], meter.Dir, meter.Env, meter.Stderr = meterName, s.work, s.env, &printed
	reading, _ := meter.Output()
	output = printed.String()
	require.Equal(s, wantCode, meter.ProcessState.ExitCode(), "%.2000s", output)
	peak, err = strconv.Atoi(string(reading))
	require.NoError(s, err)
	s.Logf("peak: %d MiB; processor time: %.1f s", peak, (meter.ProcessState.UserTime() + meter.ProcessState.SystemTime()).Seconds())
	return output, peak
}

// limitCase is a change to the shop's repo. Want is a pattern for its refusal.
type limitCase struct {
	name, want string
	make       func(*scenario) files
}

func requireRefused(t *testing.T, inputs []limitCase) {
	t.Parallel()
	for _, in := range inputs {
		t.Run(in.name, func(t *testing.T) {
			s := setUp(t)
			s.write(shop())
			s.write(in.make(s))
			output, peak := s.measurePeak(1, "validate")
			assert.Regexp(t, in.want, output[:min(len(output), 2000)])
			assert.Less(t, len(output), 64<<10)
			assert.Less(t, peak, refusalMemory)
		})
	}
}

func requireAccepted(t *testing.T, inputs []limitCase) {
	t.Parallel()
	for _, in := range inputs {
		t.Run(in.name, func(t *testing.T) {
			s := setUp(t)
			s.write(shop())
			s.write(in.make(s))
			output, _ := s.measurePeak(0, "validate")
			assert.NotContains(t, output, "warning")
		})
	}
}

func asIs(content files) func(*scenario) files { return func(*scenario) files { return content } }

// numbered repeats a text, with %[1]d for a number from 1 and %[2]d for the one before it.
func numbered(count int, format string) string {
	var text strings.Builder
	for i := 1; i <= count; i++ {
		text.WriteString(strings.NewReplacer("%[1]d", strconv.Itoa(i), "%[2]d", strconv.Itoa(i-1)).Replace(format))
	}
	return text.String()
}

func nestedLists(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

// thing has any YAML as its spec, from line 5 on.
func thing(name, spec string) string {
	return "---\napiVersion: example.com/v1\nkind: Thing\nmetadata: {name: " + name + "}\nspec: " + spec + "\n"
}

// aliasBomb is a map on one line, which would expand to a billion values.
var aliasBomb = "{a0: &a0 [x, x, x, x, x, x, x, x, x, x]" + numbered(8, ", a%[1]d: &a%[1]d [*a%[2]d"+strings.Repeat(", *a%[2]d", 9)+"]") + "}"

// sparse makes a file that takes no room on disk.
func (s *scenario) sparse(name string, size int64) {
	s.write(files{name: ""})
	require.NoError(s, os.Truncate(filepath.Join(s.work, name), size))
}

const chartMetadata = "apiVersion: v2\nname: shop\nversion: 1.0.0\n"

func chartWith(more files) files {
	repo := files{"clusters/shop.yaml": chartApp("{path: charts/shop}"), "charts/shop/Chart.yaml": chartMetadata, "charts/shop/templates/a.yaml": configMap("a", "one")}
	maps.Copy(repo, more)
	return repo
}

func templateOf(text string) func(*scenario) files {
	return asIs(chartWith(files{"charts/shop/templates/loop.yaml": text}))
}

func kustomizing(text string) files {
	return files{"apps/shop/kustomization.yaml": "resources: [a.yaml]\n" + text}
}

func moduleWith(more files) files {
	repo := files{"clusters/cluster.yaml": cluster("stacks: {net: {module: infra}}"), "infra/main.tf": ""}
	maps.Copy(repo, more)
	return repo
}

// packed is a chart's archive.
func (s *scenario) packed(content files) string {
	var archive bytes.Buffer
	zipper, _ := gzip.NewWriterLevel(&archive, gzip.BestSpeed) // the level is valid
	packer := tar.NewWriter(zipper)
	content["Chart.yaml"] = chartMetadata + content["Chart.yaml"]
	for name, text := range content {
		require.NoError(s, packer.WriteHeader(&tar.Header{Name: "shop/" + name, Size: int64(len(text)), Mode: 0o600}))
		_, err := io.WriteString(packer, text)
		require.NoError(s, err)
	}
	require.NoError(s, packer.Close())
	require.NoError(s, zipper.Close())
	return archive.String()
}

func (s *scenario) zipBomb() string {
	return s.packed(files{"zeros": strings.Repeat("0", 33*mebibyte)})
}

// serveFiles returns the URL of a site. A file that it lacks has no end.
func (s *scenario) serveFiles(site files) string {
	url, caFile := s.serveTLS(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		text, finite := site[r.URL.Path]
		_, err := io.WriteString(w, text)
		for filler := bytes.Repeat([]byte("#\n"), 1<<15); !finite && err == nil; {
			_, err = w.Write(filler)
		}
	}))
	s.setenv("WINDVANE_CA_FILE", caFile)
	return url
}

const shopInIndex = "entries:\n  shop:\n  - {version: 1.0.0, urls: [shop.tgz]}\n"

func (s *scenario) chartFrom(site files) files {
	return files{"clusters/shop.yaml": chartApp(`{repo: "` + s.serveFiles(site) + `", name: shop, version: 1.0.0}`)}
}

// sopsLike passes for a SOPS file until it is decrypted.
func sopsLike(text string) files {
	return files{"apps/shop/a.yaml": configMap("a", "${{ secrets.db.a }}"), "secrets/db.yaml": "a: ENC[AES256_GCM,data:x]\n" + text + "\nsops: {}\n"}
}

func withVars(vars string) files {
	return files{"clusters/cluster.yaml": cluster("vars:\n" + vars), "apps/shop/a.yaml": thing("a", "${{ vars.v40 }}")}
}

const (
	overAliases = ` passes the limit of 100,000 values in the anchors and aliases of a file\. Use fewer`
	overDepth   = ` passes the limit of 200 levels of nesting\. Flatten it`
	overSize    = ` passes the limit of 16 MiB for a file or a download\. Split it`
	overRead    = ` passes the limit of 32 MiB of files, with archives unpacked`
	overText    = ` passes the limit of 32 MiB of rendered text`
	overMemory  = ` passes the limit of 300 MiB of memory\. Look for a loop`
)

func TestInputPastALimitIsRefusedByName(t *testing.T) {
	huge := func(name string, repo files) func(*scenario) files {
		return func(s *scenario) files {
			s.sparse(name, 2<<30)
			return repo
		}
	}
	requireRefused(t, []limitCase{
		{"a huge definition", `clusters/x.yaml` + overSize, huge("clusters/x.yaml", nil)},
		{"a huge manifest", `clusters/shop.yaml:7: apps/shop/x.yaml` + overSize, huge("apps/shop/x.yaml", nil)},
		{"a huge file for a generator", `apps/shop/x.bin` + overSize, huge("apps/shop/x.bin", kustomizing("configMapGenerator: [{name: x, files: [x.bin]}]"))},
		{"a huge file in a chart", `charts/shop/x.bin` + overSize, huge("charts/shop/x.bin", chartWith(nil))},
		{"a huge file in a module", `infra/x.zip` + overSize, huge("infra/x.zip", moduleWith(nil))},
		{"a huge secret", `secrets/x.yaml` + overSize, huge("secrets/x.yaml", files{"apps/shop/a.yaml": configMap("a", "${{ secrets.x }}")})},

		{"aliases in a definition", `clusters/cluster.yaml:6: the file` + overAliases, asIs(files{"clusters/cluster.yaml": cluster("vars: " + aliasBomb)})},
		{"aliases in a manifest", `apps/shop/a.yaml:5: the file` + overAliases, asIs(files{"apps/shop/a.yaml": thing("a", aliasBomb)})},
		{"aliases in a kustomization", `apps/shop/kustomization.yaml:2: the file` + overAliases, asIs(kustomizing("metadata: " + aliasBomb))},
		{"aliases in a patch's file", `apps/shop/b.yaml:5: the file` + overAliases, asIs(files{
			"apps/shop/kustomization.yaml": "resources: [a.yaml]\npatches: [{path: b.yaml}]", "apps/shop/b.yaml": thing("a", aliasBomb),
		})},
		{"aliases in a component", `part/kustomization.yaml:1: the file` + overAliases, asIs(files{
			"apps/shop/kustomization.yaml": "components: [../../part]", "part/kustomization.yaml": "metadata: " + aliasBomb,
		})},
		{"aliases in a chart's values", `charts/shop/values.yaml:1: the file` + overAliases, asIs(chartWith(files{"charts/shop/values.yaml": aliasBomb}))},
		{"aliases in a Chart.yaml", `charts/shop/Chart.yaml:4: the file` + overAliases, asIs(chartWith(files{"charts/shop/Chart.yaml": chartMetadata + "x: " + aliasBomb}))},
		{"aliases in a sub-chart's values", `charts/shop/charts/db/values.yaml:1: the file` + overAliases, asIs(chartWith(files{
			"charts/shop/charts/db/Chart.yaml": chartMetadata, "charts/shop/charts/db/values.yaml": aliasBomb,
		}))},
		{"aliases in a SOPS file", `secrets/db.yaml:2: the file` + overAliases, asIs(sopsLike("b: " + aliasBomb))},
		{"aliases of a long text", `apps/shop/a.yaml:5: the file` + overText, asIs(files{
			"apps/shop/a.yaml": thing("a", "[&a "+strings.Repeat("x", 100_000)+strings.Repeat(", *a", 10_000)+"]"),
		})},

		{"deep YAML", `apps/shop/a.yaml:5: the file` + overDepth, asIs(files{"apps/shop/a.yaml": thing("a", nestedLists(200))})},
		{"very deep YAML", `apps/shop/a.yaml:5: the file` + overDepth, asIs(files{"apps/shop/a.yaml": thing("a", nestedLists(100_000))})},
		{"deep JSON", `apps/shop/x.json:1: the file` + overDepth, asIs(files{"apps/shop/x.json": nestedLists(100_000)})},
		{"a deep schema", `charts/shop/values.schema.json:1: the file` + overDepth, asIs(chartWith(files{"charts/shop/values.schema.json": nestedLists(5000)}))},
		{"a long chain of Profiles", `clusters/x.yaml:\d+: the chain of Profiles` + overDepth, asIs(files{
			"clusters/cluster.yaml": cluster("extends: p300"), "clusters/x.yaml": numbered(300, "---\n"+definition("Profile", "p%[1]d", "extends: p%[2]d")),
		})},
		{"a wide map", `apps/shop/a.yaml:\d+: the file passes the limit of 20,000 keys in a map`, asIs(files{"apps/shop/a.yaml": thing("a", numbered(20_001, "\n  k%[1]d: x"))})},
		{"too many objects", `apps/shop/x.yaml:\d+: with this object, app/shop passes the limit of 10,000 objects`, asIs(files{"apps/shop/x.yaml": numbered(9999, configMap("c%[1]d", "x"))})},
		{"too many machines", `clusters/x.yaml:7: the cluster passes the limit of 10,000 machines`, asIs(files{
			"clusters/x.yaml": definition("Cluster", "x", "build:\n  version: 1.34.3\n  pools:"+numbered(11, "\n    p%[1]d: {role: worker, provider: a, count: 1000, machine: {type: a, image: b}}")),
		})},
		{"a long SOPS file", `secrets/db.yaml: the file passes the limit of 50,000 lines or values`, asIs(sopsLike(numbered(50_000, "k%[1]d: x\n")))},

		{"vars that double a text", `clusters/cluster.yaml:\d+: with \$\{\{ vars.v\d+ }}, app/shop` + overText,
			asIs(withVars("  v0: " + strings.Repeat("x", 1000) + numbered(40, "\n  v%[1]d: ${{ vars.v%[2]d }}${{ vars.v%[2]d }}")))},
		{"vars that double nothing", `clusters/cluster.yaml:\d+: with .*, app/shop passes the limit of 100,000 references`,
			asIs(withVars("  v0: ''" + numbered(40, "\n  v%[1]d: ${{ vars.v%[2]d }}${{ vars.v%[2]d }}")))},

		{"an archive that unpacks too far", `with x.tgz, app/shop` + overRead, func(s *scenario) files {
			return files{"clusters/shop.yaml": chartApp("{path: x.tgz}"), "x.tgz": s.zipBomb()}
		}},
		{"such a sub-chart", `with charts/shop/charts/x.tgz, app/shop` + overRead, func(s *scenario) files { return chartWith(files{"charts/shop/charts/x.tgz": s.zipBomb()}) }},
		{"such a sub-chart in a download", `with https://.*/shop@1.0.0, app/shop` + overRead, func(s *scenario) files {
			return s.chartFrom(files{"/index.yaml": shopInIndex, "/shop.tgz": s.packed(files{"charts/x.tgz": s.zipBomb()})})
		}},
		{"a chart with no end", `fetch https://.*/shop@1.0.0: it` + overSize, func(s *scenario) files { return s.chartFrom(files{"/index.yaml": shopInIndex}) }},
		{"a remote file with no end", `fetch https://.*/x.yaml: it` + overSize, func(s *scenario) files {
			return files{"apps/shop/kustomization.yaml": "resources: ['" + s.serveFiles(nil) + "/x.yaml']"}
		}},

		{"repeat", `charts/shop/templates/loop.yaml: chart shop` + overMemory, templateOf(`{{ repeat 2000000000 "x" }}`)},
		{"a value that contains itself", `charts/shop/templates/loop.yaml: chart shop recurses without end`, templateOf(`{{ $a := dict }}{{ set $a "a" $a }}`)},
		{"a template that looks up too much", `charts/shop/templates/loop.yaml: chart shop passes the limit of 10,000 lookups`,
			templateOf(`{{ range until 20000 }}{{ $_ := lookup "v1" "Secret" "a" "b" }}{{ end }}`)},
		{"a deep expression in a module", `infra/main.tf: reading the module (recurses without end|` + overMemory[1:] + `)`,
			asIs(moduleWith(files{"infra/main.tf": "locals { a = " + nestedLists(50_000) + " }"}))},
	})
}

// bigCRD has the size and the shape of the largest that operators ship.
func bigCRD(name string) string {
	field := "\n          field%[1]d:\n            type: string\n            description: " + strings.Repeat("What it is for, in full. ", 6)
	return fmt.Sprintf(`---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[1]ss.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: %[1]s, plural: %[1]ss}
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:%[2]s
`, name, numbered(3700, field))
}

func TestInputJustInsideTheLimitsWorks(t *testing.T) {
	require.Greater(t, len(bigCRD("a")), 800_000)
	requireAccepted(t, []limitCase{
		{name: "a large CRD", make: asIs(files{"apps/shop/x.yaml": bigCRD("a")})},
		{name: "a large CRD under a patch", make: asIs(files{
			"apps/shop/a.yaml": bigCRD("a"), "apps/shop/kustomization.yaml": "resources: [a.yaml]\npatches: [{patch: '- {op: add, path: /spec/scope, value: Cluster}', target: {}}]",
		})},
		{name: "a large CRD in a chart", make: templateOf(bigCRD("a"))},
		{name: "200 levels", make: asIs(files{"apps/shop/a.yaml": thing("a", nestedLists(199))})},
		{name: "20,000 keys", make: asIs(files{"apps/shop/a.yaml": thing("a", numbered(20_000, "\n  k%[1]d: x"))})},
		{name: "10,000 objects", make: asIs(files{"apps/shop/x.yaml": numbered(9998, configMap("c%[1]d", "x"))})},
		{name: "aliases of nearly 100,000 values", make: asIs(files{"apps/shop/a.yaml": thing("a", "[&a [x"+strings.Repeat(", x", 98)+"]"+strings.Repeat(", *a", 997)+"]")})},
		{name: "a table of numbers as text", make: asIs(files{"apps/shop/a.yaml": configMap("a", strings.Repeat("12,", 340_000))})},
		{name: "Profiles that share their ancestors many times over", make: asIs(files{
			"clusters/cluster.yaml": cluster("extends: [a60, b60]"),
			"clusters/x.yaml": definition("Profile", "a0", "{}") + "---\n" + definition("Profile", "b0", "{}") +
				numbered(60, "---\n"+definition("Profile", "a%[1]d", "extends: [a%[2]d, b%[2]d]")+"---\n"+definition("Profile", "b%[1]d", "extends: [a%[2]d, b%[2]d]")),
		})},
		{name: "clusters that come after each other in many ways", make: asIs(files{
			"clusters/x.yaml": definition("Cluster", "a0", "{}") + "---\n" + definition("Cluster", "b0", "{}") +
				numbered(60, "---\n"+definition("Cluster", "a%[1]d", "after: {clusters: [a%[2]d, b%[2]d]}")+"---\n"+definition("Cluster", "b%[1]d", "after: {clusters: [a%[2]d, b%[2]d]}")),
		})},
	})
}

func TestAnAppPastALimitKeepsItsObjectsAndStopsNoOther(t *testing.T) {
	s := newScenario(t)
	s.push(chartWith(files{"clusters/cluster.yaml": cluster(), "clusters/blog.yaml": app("blog"), "apps/blog/c.yaml": configMap("c", "before")}))
	s.serve()
	s.await(api.Ready)

	const template = "charts/shop/templates/a.yaml"
	for i, c := range []struct{ text, want string }{
		{strings.Repeat("#", 16*mebibyte+1), template + overSize},
		{`{{ $a := dict }}{{ set $a "a" $a }}`, template + ": chart shop recurses without end"},
		// Only the render for the cluster gets here, and not the draft.
		{configMap("a", "one") + `{{ if lookup "v1" "Namespace" "" "default" }}{{ repeat 2000000000 "x" }}{{ end }}`, template + ": chart shop" + overMemory},
	} {
		s.push(files{template: c.text, "apps/blog/c.yaml": configMap("c", fmt.Sprint("after-", i))})
		status := s.awaitThat("the refusal", func(status api.Cluster) bool {
			return status.Apps["shop"].Phase == api.Failed && s.value("c") == fmt.Sprint("after-", i)
		})
		assert.Regexp(t, c.want, status.Apps["shop"].Message)
		assert.Equal(t, "one", s.value("a"))
	}

	s.push(files{template: configMap("a", "mended")})
	s.awaitValue("a", "mended")
}
