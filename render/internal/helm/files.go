package helm

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"io"
	"iter"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/loader/archive"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"

	"github.com/windvane-dev/windvane/render/internal/limit"
)

// Files are a chart's, by their paths in it.
type Files map[string][]byte

// Unpack reads a chart's archive, which must have been measured.
func Unpack(packed []byte) (Files, error) {
	read, err := archive.LoadArchiveFiles(bytes.NewReader(packed))
	files := Files{}
	for _, file := range read {
		files[file.Name] = file.Data
	}
	return files, err
}

// IsPackedSubchart takes a path in a chart, or in its archive.
func IsPackedSubchart(name string) bool {
	name = strings.ReplaceAll(name, `\`, "/")
	return path.Ext(name) == ".tgz" && path.Base(path.Dir(name)) == "charts"
}

// Measure spends on what an archive and those in it would unpack to, and keeps
// none of that. It leaves an archive that is broken to Helm.
func Measure(packed []byte, budget *limit.Budget) error {
	m := measurer{budget: budget}
	return m.archive(bytes.NewReader(packed), 1)
}

type measurer struct {
	budget *limit.Budget
	// unzipped also counts the headers that only extend the next one, which tar never returns.
	unzipped int
	exceeded error
}

func (m *measurer) Write(unzipped []byte) (int, error) {
	const roomForHeaders = 2
	m.unzipped += len(unzipped)
	m.exceeded = limit.Check(limit.Read, m.unzipped/roomForHeaders)
	return len(unzipped), m.exceeded
}

func (m *measurer) archive(packed io.Reader, depth int) error {
	if err := limit.Check(limit.Depth, depth); err != nil {
		return err
	}
	unzipped, err := gzip.NewReader(packed)
	if err != nil {
		return m.exceeded
	}
	for entries := tar.NewReader(io.TeeReader(unzipped, m)); ; {
		header, err := entries.Next()
		if err != nil || m.exceeded != nil {
			return m.exceeded
		}
		if err := m.budget.SpendFile(int(min(header.Size, limit.Read.Max+1)) + len(header.Name)); err != nil {
			return err
		}
		if IsPackedSubchart(header.Name) {
			if err := m.archive(entries, depth+1); err != nil {
				return err
			}
		}
	}
}

// load makes a chart of the files. Rendering changes a chart, so each takes its own.
func (f Files) load() (*chart.Chart, error) {
	var buffered []*archive.BufferedFile
	for _, name := range slices.Sorted(maps.Keys(f)) {
		buffered = append(buffered, &archive.BufferedFile{Name: name, Data: f[name]})
	}
	return loader.LoadFiles(buffered)
}

// Description is what a chart says of itself.
type Description struct {
	Name, Version string
	IsLibrary     bool
	// Missing are its dependencies that are not in charts/, each once.
	Missing []Dependency
	// APIs are what looks like an API version in its templates.
	APIs []string
}

// Dependency is a sub-chart to get. Its version is that of Chart.lock, unless the lock is out of date.
type Dependency struct {
	Name, Version, Repository string
	// Index is its place in Chart.yaml.
	Index int
}

var apiName = regexp.MustCompile(`"([a-z0-9.-]+/v\d\w*(?:/\w+)?)"`)

// Describe loads the chart and its sub-charts.
func (f Files) Describe() (Description, error) {
	loaded, err := f.load()
	if err != nil {
		return Description{}, err
	}
	d := Description{Name: loaded.Name(), Version: loaded.Metadata.Version, IsLibrary: loaded.Metadata.Type == "library"}
	for i, wanted := range loaded.Metadata.Dependencies {
		vendored := slices.ContainsFunc(loaded.Dependencies(), func(sub *chart.Chart) bool { return sub.Name() == wanted.Name })
		same := func(other *chart.Dependency) bool {
			return other.Name == wanted.Name && other.Version == wanted.Version
		}
		if !vendored && !slices.ContainsFunc(loaded.Metadata.Dependencies[:i], same) {
			d.Missing = append(d.Missing, Dependency{wanted.Name, lockedVersion(loaded.Lock, wanted), wanted.Repository, i})
		}
	}
	apis := map[string]bool{}
	for file := range templates(loaded) {
		for _, match := range apiName.FindAllSubmatch(file.Data, -1) {
			apis[string(match[1])] = true
		}
	}
	d.APIs = slices.Sorted(maps.Keys(apis))
	return d, nil
}

func lockedVersion(lock *chart.Lock, wanted *chart.Dependency) string {
	if lock != nil {
		for _, locked := range lock.Dependencies {
			if locked != nil && locked.Name == wanted.Name && (wanted.Version == "" || chartutil.IsCompatibleRange(wanted.Version, locked.Version)) {
				return locked.Version
			}
		}
	}
	return cmp.Or(wanted.Version, "*")
}

// templates yields those of a chart and of its sub-charts.
func templates(loaded *chart.Chart) iter.Seq[*common.File] {
	return func(yield func(*common.File) bool) {
		for charts := []*chart.Chart{loaded}; len(charts) > 0; charts = append(charts[1:], charts[0].Dependencies()...) {
			for _, file := range charts[0].Templates {
				if !yield(file) {
					return
				}
			}
		}
	}
}

func mentions(loaded *chart.Chart, word string) bool {
	for file := range templates(loaded) {
		if bytes.Contains(file.Data, []byte(word)) {
			return true
		}
	}
	return false
}
