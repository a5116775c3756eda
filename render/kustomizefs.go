package render

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/windvane-dev/windvane/render/spec"
)

// rootMount is where kustomize sees the app's own repo. It is random, so that a
// remote base, which is mounted beside it, has no path that leads there.
var rootMount = rand.Text()

var errRefused = errors.New("the file has problems")

// kustomizeFS is the repo and its remote bases as kustomize sees them: decrypted,
// with references resolved, and with nothing around them. What kustomize writes
// goes nowhere.
type kustomizeFS struct {
	filesys.FileSystem
	mounts    map[string]appBuilder
	generated map[string][]byte
	entries   map[string]entry
	ownSchema bool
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

func (v *kustomizeFS) mount(b appBuilder, entry string, at spec.Position) (place, bool) {
	source, name := parseRemote(entry)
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

func (v *kustomizeFS) Exists(name string) bool {
	_, _, err := v.CleanedAbs(name)
	return err == nil
}

func (v *kustomizeFS) IsDir(name string) bool {
	_, file, err := v.CleanedAbs(name)
	return err == nil && file == ""
}

func (v *kustomizeFS) CleanedAbs(name string) (filesys.ConfirmedDir, string, error) {
	p, err := v.locate(name)
	isDir := p.name == overlayDir
	if err == nil && v.generated == nil {
		var mode fs.FileMode
		p.name, mode, err = p.builder.tree().resolve(p.name)
		isDir = mode.IsDir()
	}
	switch {
	case err != nil:
		return "", "", err
	case isDir:
		return filesys.ConfirmedDir(p.String()), "", nil
	}
	return filesys.ConfirmedDir(path.Dir(p.String())), path.Base(p.name), nil
}

func (v *kustomizeFS) ReadFile(name string) ([]byte, error) {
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
	if err == nil && (len(p.builder.unit.Problems) > before || v.incomplete) {
		err = errRefused
	}
	return content, err
}
