package render

import (
	"bytes"
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	chart "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/ignore"

	"github.com/windvane-dev/windvane/render/internal/helm"
	"github.com/windvane-dev/windvane/render/internal/node"
	"github.com/windvane-dev/windvane/render/spec"
)

var chartRepo = regexp.MustCompile(`^(https?|oci)://`)

func chartSource(c spec.Chart) spec.Source {
	return spec.Source{
		Kind: spec.SourceChart, URL: strings.TrimRight(c.Repo, "/"), Name: c.Name, Ref: c.Version,
		Username: strings.TrimSpace(c.Username), Password: strings.TrimSpace(c.Password),
	}
}

// chartFiles returns the App's chart, with its sub-charts in it.
func (b appBuilder) chartFiles(at spec.Position) (helm.Files, bool) {
	var packed []byte
	switch wanted := *b.release.Chart; {
	case wanted.Path == "":
		packed = b.fetchChart(wanted, at)
	case hasExtension(wanted.Path, ".tgz"):
		packed = b.readFile(wanted.Path, at)
	default:
		return b.chartFolder(path.Clean(wanted.Path), at, nil)
	}
	if packed == nil {
		return nil, false
	}
	files, err := helm.Unpack(packed)
	if err != nil {
		b.problemf(at, "the chart's archive cannot be read: %v. Package it again", err)
	}
	return files, err == nil
}

func (b appBuilder) fetchChart(wanted spec.Chart, at spec.Position) []byte {
	if !chartRepo.MatchString(wanted.Repo) {
		if !b.partial() {
			b.problemf(at, "the repository of chart %s must be an https or oci URL. Windvane has no list of named repositories", wanted.Name)
		}
		return nil
	}
	fetched, _ := b.fetch(chartSource(wanted), at)
	return fetched.Content
}

// chartFolder does what `helm dependency build` and `helm package` would. Parents
// are the charts that led to this one.
func (b appBuilder) chartFolder(dir string, at spec.Position, parents []string) (helm.Files, bool) {
	if slices.Contains(parents, dir) {
		b.problemf(at, "the chart %s depends on itself. Remove one dependency", dir)
		return nil, false
	}
	files := b.readChart(dir, at)
	if b.failed() {
		return nil, false
	}
	at = spec.Position{File: b.tree().show(path.Join(dir, "Chart.yaml")), Line: 1}
	loaded, err := files.Load()
	if err != nil {
		b.problemf(at, "the chart cannot be read: %v. Try `helm lint` on it", err)
		return nil, false
	}
	complete := true
	for i, dependency := range loaded.Metadata.Dependencies {
		same := func(other *chart.Dependency) bool {
			return other.Name == dependency.Name && other.Version == dependency.Version
		}
		if isVendored(loaded, dependency) || slices.ContainsFunc(loaded.Metadata.Dependencies[:i], same) {
			continue
		}
		into := fmt.Sprintf("charts/%s-%d", dependency.Name, i)
		if relative, local := strings.CutPrefix(dependency.Repository, "file://"); local {
			if !path.IsAbs(relative) {
				relative = path.Join(dir, relative)
			}
			sub, ok := b.chartFolder(relative, at, append(parents, dir))
			for name, content := range sub {
				files[into+"/"+name] = content
			}
			complete = complete && ok
			continue
		}
		if dependency.Repository == "" {
			b.problemf(at, "the dependency %s is not in charts/, and names no repository. Add either", dependency.Name)
			continue
		}
		wanted := spec.Chart{Repo: dependency.Repository, Name: dependency.Name, Version: lockedVersion(loaded, dependency)}
		if own := b.release.Chart; spec.SameServer(own.Repo, wanted.Repo) {
			wanted.Username, wanted.Password = own.Username, own.Password
		}
		files[into+".tgz"] = b.fetchChart(wanted, at)
		complete = complete && files[into+".tgz"] != nil
	}
	return files, complete && !b.failed()
}

func fits(dependency *chart.Dependency, name, version string) bool {
	return name == dependency.Name && (dependency.Version == "" || chartutil.IsCompatibleRange(dependency.Version, version))
}

func isVendored(loaded *chart.Chart, dependency *chart.Dependency) bool {
	return slices.ContainsFunc(loaded.Dependencies(), func(sub *chart.Chart) bool { return sub.Name() == dependency.Name })
}

// lockedVersion is that in Chart.lock, unless the lock is out of date.
func lockedVersion(loaded *chart.Chart, dependency *chart.Dependency) string {
	if loaded.Lock != nil {
		for _, locked := range loaded.Lock.Dependencies {
			if fits(dependency, locked.Name, locked.Version) {
				return locked.Version
			}
		}
	}
	return cmp.Or(dependency.Version, "*")
}

func (b appBuilder) readChart(dir string, at spec.Position) helm.Files {
	tree, rules := b.tree(), ignore.Empty()
	if _, _, err := tree.resolve(path.Join(dir, "Chart.yaml")); err != nil {
		b.problemf(at, "%v", err)
		return nil
	}
	if text, err := tree.read(path.Join(dir, ignore.HelmIgnore)); err == nil {
		if rules, err = ignore.Parse(bytes.NewReader(node.UTF8(text))); err != nil {
			b.problemf(spec.Position{File: tree.show(path.Join(dir, ignore.HelmIgnore))}, "%v", err)
			return nil
		}
	}
	rules.AddDefaults()
	inChart := func(name string) string { return strings.TrimPrefix(name, dir+"/") }
	names, err := tree.walk(dir, func(name string) bool {
		info, err := tree.stat(name)
		return path.Base(name) == ".git" || err == nil && rules.Ignore(inChart(name), info)
	}, nil)
	if err != nil {
		b.problemf(at, "%v", err)
	}
	files := helm.Files{}
	for _, name := range names {
		var content []byte
		if b.trusted() {
			content = b.readFile(name, at)
		} else if content, err = tree.read(name); err != nil {
			b.problemf(at, "%v", err)
		}
		if hasExtension(name, ".yaml", ".yml", ".tpl", ".json", ".lock") {
			content = node.UTF8(content)
		}
		files[inChart(name)] = content
	}
	return files
}
