package render

import (
	"bytes"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/ignore"

	"github.com/windvane-dev/windvane/render/internal/helm"
	"github.com/windvane-dev/windvane/render/internal/limit"
	"github.com/windvane-dev/windvane/render/internal/node"
	"github.com/windvane-dev/windvane/render/internal/worker"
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
func (b appBuilder) chartFiles(at spec.Position) (files helm.Files, described helm.Description, complete bool) {
	var packed []byte
	wanted := *b.release.Chart
	name := b.tree().show(wanted.Path)
	switch {
	case wanted.Path == "":
		packed, name = b.fetchChart(wanted, at), chartSource(wanted).String()
	case hasExtension(wanted.Path, ".tgz"):
		if packed = b.readFile(wanted.Path, at); !b.measureArchive(name, packed, at) {
			packed = nil
		}
	default:
		return b.chartFolder(path.Clean(wanted.Path), at, nil)
	}
	if packed == nil {
		return nil, described, false
	}
	files, err := helm.Unpack(packed)
	if err != nil {
		b.problemf(at, "the chart's archive cannot be read: %v. Package it again", err)
		return nil, described, false
	}
	if described, complete = b.describeChart(name, files, at); complete && len(described.Missing) > 0 {
		// Rendered without it, the sub-chart's objects would be pruned.
		b.problemf(at, "the archive %s lacks its dependency %s. Package it again, with `helm package --dependency-update`", name, described.Missing[0].Name)
	}
	return files, described, !b.failed()
}

func (b appBuilder) measureArchive(name string, packed []byte, at spec.Position) bool {
	return b.spend(&b.budgets.read, name, at, func(budget *limit.Budget) error { return helm.Measure(packed, budget) })
}

// parsedByHelm are the files that Helm parses as it loads a chart.
var parsedByHelm = []string{"Chart.yaml", "Chart.lock", "requirements.yaml", "requirements.lock", "values.yaml", "values.schema.json"}

// describeChart first holds the chart's own files to the limits, as the worker could not say which is at fault.
func (b appBuilder) describeChart(dir string, files helm.Files, at spec.Position) (helm.Description, bool) {
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if slices.Contains(parsedByHelm, path.Base(name)) {
			if _, exceeded := node.Measure(dir+"/"+name, files[name]); exceeded != nil {
				b.report(exceeded...)
				return helm.Description{}, false
			}
		}
	}
	described, err := worker.DescribeChart(files)
	if limit.Is(err) {
		b.refuse(err, at.Problemf("loading the chart %s %v", dir, err))
	} else if err != nil {
		b.problemf(at, "the chart cannot be read: %v. Try `helm lint` on it", err)
	}
	return described, err == nil
}

func (b appBuilder) fetchChart(wanted spec.Chart, at spec.Position) []byte {
	if !chartRepo.MatchString(wanted.Repo) {
		if !b.partial() {
			b.problemf(at, "the repository of chart %s must be an https or oci URL. Windvane has no list of named repositories", wanted.Name)
		}
		return nil
	}
	source := chartSource(wanted)
	if fetched, ok := b.fetch(source, at); ok && b.measureArchive(source.String(), fetched.Content, at) {
		return fetched.Content
	}
	return nil
}

// chartFolder does what `helm dependency build` and `helm package` would. Parents
// are the charts that led to this one.
func (b appBuilder) chartFolder(dir string, at spec.Position, parents []string) (files helm.Files, described helm.Description, complete bool) {
	if slices.Contains(parents, dir) {
		b.problemf(at, "the chart %s depends on itself. Remove one dependency", dir)
	} else {
		files = b.readChart(dir, at)
	}
	if b.failed() {
		return nil, described, false
	}
	at = spec.Position{File: b.tree().show(path.Join(dir, "Chart.yaml")), Line: 1}
	described, complete = b.describeChart(b.tree().show(dir), files, at)
	for _, dependency := range described.Missing {
		complete = b.addDependency(files, dependency, at, append(parents, dir)) && complete
	}
	if complete = complete && !b.failed(); complete && len(parents) == 0 && len(described.Missing) > 0 {
		described, complete = b.describeChart(b.tree().show(dir), files, at)
	}
	return files, described, complete
}

// addDependency puts a sub-chart among the files of the last of parents.
func (b appBuilder) addDependency(files helm.Files, dependency helm.Dependency, at spec.Position, parents []string) bool {
	into := fmt.Sprintf("charts/%s-%d", dependency.Name, dependency.Index)
	if relative, local := strings.CutPrefix(dependency.Repository, "file://"); local {
		if !path.IsAbs(relative) {
			relative = path.Join(parents[len(parents)-1], relative)
		}
		if !b.spend(&b.budgets.read, "the dependency "+dependency.Name, at, one(limit.Sources)) {
			return false
		}
		sub, _, complete := b.chartFolder(relative, at, parents)
		for name, content := range sub {
			files[into+"/"+name] = content
		}
		return complete
	}
	if dependency.Repository == "" {
		b.problemf(at, "the dependency %s is not in charts/, and names no repository. Add either", dependency.Name)
		return false
	}
	wanted := spec.Chart{Repo: dependency.Repository, Name: dependency.Name, Version: dependency.Version}
	if own := b.release.Chart; spec.SameServer(own.Repo, wanted.Repo) {
		wanted.Username, wanted.Password = own.Username, own.Password
	}
	files[into+".tgz"] = b.fetchChart(wanted, at)
	return files[into+".tgz"] != nil
}

func (b appBuilder) readChart(dir string, at spec.Position) helm.Files {
	tree, rules := b.tree(), ignore.Empty()
	if _, _, err := tree.resolve(path.Join(dir, "Chart.yaml")); err != nil {
		b.problemf(at, "%v", err)
		return nil
	}
	if name := path.Join(dir, ignore.HelmIgnore); tree.exists(name) {
		text, _ := b.read(tree, name, at)
		err := limit.Check(limit.Ignore, len(text))
		if err != nil {
			err = fmt.Errorf("the file %w", err)
		} else {
			rules, err = ignore.Parse(bytes.NewReader(node.UTF8(text)))
		}
		if err != nil {
			b.problemf(spec.Position{File: tree.show(name)}, "%v", err)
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
		} else {
			content, _ = b.read(tree, name, at)
		}
		switch {
		case helm.IsPackedSubchart(name):
			b.measureArchive(tree.show(name), content, at)
		case hasExtension(name, ".yaml", ".yml", ".tpl", ".json", ".lock") || strings.Contains("/"+inChart(name), "/templates/"):
			content = node.UTF8(content)
		default:
			// As Helm does, though it may be no text.
			content = bytes.TrimPrefix(content, []byte("\ufeff"))
		}
		files[inChart(name)] = content
	}
	return files
}
