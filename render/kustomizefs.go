package render

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/windvane-dev/windvane/render/internal/kustomize"
	"github.com/windvane-dev/windvane/render/internal/worker"
	"github.com/windvane-dev/windvane/render/spec"
)

// rootMount is where kustomize sees the app's own repo. It is random, so that a
// remote base, which is mounted beside it, has no path that leads there.
var rootMount = rand.Text()

var errRefused = errors.New("the file has problems")

// kustomizeFS is the repo and its remote bases as kustomize sees them: decrypted,
// with references resolved, and with nothing around them.
type kustomizeFS struct {
	mounts    map[string]appBuilder
	generated map[string][]byte
	entries   map[string]entry
	// multiplies is set once the build has something that can make much of little, such as a patch.
	multiplies bool
	// prepared are the files that a first try has read.
	prepared map[string][]byte
	// incomplete is set once a remote entry could not be mounted. kustomize must
	// then read no further, or it would fetch the entry itself.
	incomplete bool
}

// place is a name in one of the mounts.
type place struct {
	mount   string
	builder appBuilder
	name    string
}

func (p place) with(name string) place {
	p.name = name
	return p
}

func (p place) String() string { return path.Join("/", p.mount, p.name) }

// pathTo leads from a folder to another mount: kustomize takes no absolute path.
func (p place) pathTo(target place) string {
	return strings.Repeat("../", strings.Count(p.String(), "/")) + target.String()[1:]
}

// build spares a small kustomization that only gathers and renames the trip to a worker.
func (v *kustomizeFS) build(dir string) ([]byte, error) {
	small := &smallBuild{kustomizeFS: v, read: map[string][]byte{}}
	if built, err := kustomize.Build(small, dir); !small.outgrown() {
		return built, err
	}
	v.prepared = small.read
	return worker.Kustomize(v, dir)
}

// smallBuild gives kustomize nothing more once it could pass a limit with that.
type smallBuild struct {
	*kustomizeFS
	read map[string][]byte
	size int
}

func (s *smallBuild) outgrown() bool {
	const largest = 32 << 10
	return s.multiplies || s.size > largest
}

func (s *smallBuild) Read(name string) (content []byte, err error) {
	if !s.outgrown() {
		if content, err = s.kustomizeFS.Read(name); err == nil {
			s.read[name], s.size = content, s.size+len(name)+len(content)
		}
	}
	if s.outgrown() {
		return nil, errRefused
	}
	return content, err
}

func (v *kustomizeFS) mount(b appBuilder, r role, entry string, at spec.Position) (place, bool) {
	source, name := parseRemote(entry)
	if r.isFile() {
		source, name = download(entry)
	}
	p := place{mount: "remote-" + fingerprint(source)[:16], name: name}
	var ok bool
	if p.builder, ok = b.reading(source, at); ok {
		v.mounts[p.mount] = p.builder
	}
	return p, ok
}

func (v *kustomizeFS) locate(name string) (place, error) {
	mount, rest, _ := strings.Cut(strings.TrimPrefix(path.Clean(name), "/"), "/")
	builder, mounted := v.mounts[mount]
	if !mounted {
		return place{}, fmt.Errorf("%s %w", name, errOutside)
	}
	return place{mount, builder, path.Clean(rest)}, nil
}

// show puts the names that users know in place of the mounts.
func (v *kustomizeFS) show(text string) string {
	for mount, b := range v.mounts {
		origin := ""
		if b.foreign != nil {
			origin = b.foreign.origin.URL + "//"
		}
		text = strings.NewReplacer("/"+mount+"/", origin, "/"+mount, origin+".").Replace(text)
	}
	return text
}

func (v *kustomizeFS) Resolve(name string) (string, error) {
	p, err := v.locate(name)
	isDir := p.name == overlayDir
	if err == nil && v.generated == nil {
		var mode fs.FileMode
		p.name, mode, err = p.builder.tree().resolve(p.name)
		isDir = mode.IsDir()
	}
	if isDir {
		return p.String() + "/", err
	}
	return p.String(), err
}

func (v *kustomizeFS) Read(name string) ([]byte, error) {
	if content, found := v.prepared[name]; found {
		delete(v.prepared, name)
		return content, nil
	}
	p, err := v.locate(name)
	if err != nil {
		return nil, err
	}
	if v.generated != nil {
		if content, found := v.generated[p.name]; found {
			return content, nil
		}
		return nil, errRefused
	}
	// kustomize tries each entry as a file first, and each name of a kustomization.
	resolved, mode, err := p.builder.tree().resolve(p.name)
	if err != nil {
		return nil, err
	}
	if mode.IsDir() {
		return nil, fmt.Errorf("%s is a folder", p.name)
	}
	before := len(p.builder.unit.Problems)
	content, err := v.prepare(p, v.entries[p.with(resolved).String()])
	if err == nil && (len(p.builder.unit.Problems) > before || v.incomplete || p.builder.budgets.read.Err != nil) {
		err = errRefused
	}
	return content, err
}
