package test

import (
	"encoding/base64"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/windvane-dev/windvane/test/internal/bed"
)

const distVersion = "v1.2.3"

// makeDist returns the folder with the archive. It empties the build flags, so
// that the build cache of the tests serves.
func (s *scenario) makeDist() string {
	dist := filepath.Join(s.dir, "dist")
	env := append(os.Environ(), "MAKEFLAGS=DIST_FLAGS= VERSION="+distVersion+" DIST="+dist)
	_, err := bed.Run(bed.Root(), env, "bash", "-ec", s.guideBlocks(bed.Root(), "Build the archive", "sh")[0])
	require.NoError(s, err)
	return dist
}

func sourceFile(t testing.TB, name string) string {
	text, err := os.ReadFile(filepath.Join(bed.Root(), name))
	require.NoError(t, err)
	return string(text)
}

var relativeLink = regexp.MustCompile(`\]\(([^):#]+)[)#]`)

func assertNoLinkLeaves(t *testing.T, root string) {
	require.NoError(t, filepath.WalkDir(root, func(name string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(name) != ".md" {
			return err
		}
		text, err := os.ReadFile(name)
		for _, link := range relativeLink.FindAllStringSubmatch(string(text), -1) {
			_, err := os.Stat(filepath.Join(filepath.Dir(name), link[1]))
			assert.NoError(t, err, "%s links to a file that the archive lacks", name)
		}
		return err
	}))
}

func TestTheInstallGuideLeadsFromTheArchiveToKubernetesAndBack(t *testing.T) {
	s := newScenario(t)
	// The guide's names are fixed, so it gets a cluster of its own.
	own, err := bed.StartControlPlane(filepath.Join(s.dir, "plane"))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, own.Stop()) })
	s.serveHTTPS()
	ca := s.getenv("SSL_CERT_FILE")
	s.saveFile(".gitconfig", "[http]\nsslCAInfo = "+ca+"\nextraHeader = Authorization: Basic "+base64.StdEncoding.EncodeToString([]byte("user:"+gitToken))+"\n")
	s.env = bed.Env(s.dir, "KUBECONFIG="+own.Kubeconfig, "SSL_CERT_FILE="+ca, "REPO="+s.repo, "IMAGE=registry.example.com:5000/windvane:1")
	s.work = filepath.Join(s.dir, "fleet")
	unpacked, dist := filepath.Join(s.dir, "windvane"), s.makeDist()
	assert.FileExists(t, filepath.Join(dist, "windvane_"+distVersion+"_"+runtime.GOOS+"_"+runtime.GOARCH+".tar.gz"))
	user := s.newReader("install.md", dist)

	assert.Contains(t, user.follow("Unpack it", ""), "windvane "+distVersion+" ")
	assertNoLinkLeaves(t, unpacked)
	assert.FileExists(t, filepath.Join(unpacked, "metrics", "alerts.yaml"))
	assert.DirExists(t, filepath.Join(unpacked, "metrics", "dashboards"))
	assert.FileExists(t, filepath.Join(unpacked, "templates", "install", "systemd", "windvane.service"))
	user.follow("Make the keys", gitToken+"\n")
	assert.True(t, strings.HasSuffix(user.follow("Start a repo", ""), "Hello from dev"))

	// A stack shows whether its state comes along: without it, it would be made again.
	s.push(files{
		"infra/net/main.tf": markedModule,
		"clusters/dev.yaml": s.read("clusters/dev.yaml") + "  stacks:\n    net: {module: infra/net, inputs: {marks: SCRATCH}}\n",
	})
	user.enter(`windvane run --repo "$REPO" --once`, "")
	made := s.marks()
	require.Len(t, made, 1)
	greet := func(from, to string) {
		s.edit("clusters/dev.yaml", from, to)
		s.push(nil)
	}
	greeting := func() string {
		return s.tool("kubectl", "get", "configmap", "hello", "--namespace=hello", "--output=jsonpath={.data.message}")
	}

	user.follow("From a terminal", "")
	greet("Hello", "Ahoy")
	s.runPods(own, "windvane", filepath.Join(unpacked, "windvane"))
	user.follow("On Kubernetes", "")
	s.awaitPublished("dev")
	assert.Equal(t, "Ahoy from dev", greeting())
	assert.Equal(t, "registry.example.com:5000/windvane:1",
		s.tool("kubectl", "get", "deployment", "windvane", "--namespace=windvane", "--output=jsonpath={..image}"))

	user.follow("From Kubernetes", "")
	greet("Ahoy", "Farewell")
	user.follow("Back to a terminal", "")
	assert.Equal(t, "Farewell from dev", greeting())
	assert.Equal(t, 1, s.statusFile("dev").Stacks["net"].Resources)
	assert.Equal(t, made, s.marks())
}

func TestTheSystemdUnitsSettingsStartADaemon(t *testing.T) {
	s := newScenario(t)
	s.serveHTTPS()
	s.push(stackRepo())
	s.saveFile("api-token", apiToken)
	unit, settings := sourceFile(t, "templates/install/systemd/windvane.service"), sourceFile(t, "templates/install/systemd/windvane.env")
	here := strings.NewReplacer("/etc/windvane", s.dir, "/var/lib/windvane", s.scratch, "https://git.example.com/ops/fleet.git", s.repo)
	s.env = bed.Env(s.scratch, "SSL_CERT_FILE="+s.getenv("SSL_CERT_FILE"))
	for _, match := range regexp.MustCompile(`(?m)^(?:Environment=)?([A-Z_]+=.*)`).FindAllStringSubmatch(unit+settings, -1) {
		s.env = append(s.env, here.Replace(match[1]))
	}

	s.windvane(0, append(strings.Fields(captured(t, `ExecStart=\S+ (.*)`, unit)), "--once")...)

	assert.Len(t, s.marks(), 1)
	assert.FileExists(t, filepath.Join(s.scratch, "state", "store.db"))
}

func TestTheImageIsBuiltFromWhatIsTested(t *testing.T) {
	t.Parallel()
	dockerfile := sourceFile(t, "Dockerfile")
	tofu := captured(t, `TOFU_VERSION=(\S+)`, dockerfile)
	assert.Equal(t, captured(t, ` tofu=([0-9.]+)`, sourceFile(t, "test/tools/install")), tofu)
	assert.Contains(t, sourceFile(t, "docs/install.md"), "`"+tofu+"`")
	assert.Equal(t, captured(t, `(?m)^go (\d+\.\d+)`, sourceFile(t, "go.mod")), captured(t, `golang:([0-9.]+)`, dockerfile))
	// The linker ignores a name that does not exist.
	assert.Equal(t, captured(t, `-X (\S+)=`, sourceFile(t, "Makefile")), captured(t, `-X (\S+)=`, dockerfile))

	packages, err := bed.Run(bed.Root(), os.Environ(), "go", "list", "-deps", "./cmd/windvane")
	require.NoError(t, err)
	for _, match := range regexp.MustCompile(`windvane-dev/windvane/(\w+)`).FindAllStringSubmatch(packages, -1) {
		require.Contains(t, sourceFile(t, ".dockerignore"), "\n!"+match[1]+"\n")
	}
}

// captured returns what the one group of a pattern matches.
func captured(t *testing.T, pattern, text string) string {
	t.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(text)
	require.NotNil(t, match, "nothing matches %s", pattern)
	return match[1]
}
