package importer

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/windvane-dev/windvane/render/internal/node"
	"github.com/windvane-dev/windvane/render/spec"
)

func (f *flux) mentionsFlux(name string) bool {
	data, err := f.read(name)
	return err != nil || strings.Contains(string(node.UTF8(data)), ".toolkit.fluxcd.io/v")
}

// repoRoot finds the folder that the input's paths start from. That is not the
// tree's root if a copy of Flux's repo lies inside another clone.
func (f *flux) repoRoot(withFlux []string) (root string) {
	paths := []string{"clusters"}
	for _, name := range withFlux {
		for _, document := range f.glance(name) {
			if ref := document.get("spec.chart.spec"); ref.peek("sourceRef.kind") == "GitRepository" {
				paths = append(paths, ref.peek("chart"))
			} else if isKind(document, "Kustomization") && document.peek("spec.sourceRef.kind") == "GitRepository" {
				paths = append(paths, document.peek("spec.path"))
			}
		}
	}
	for dir, most := f.dir(), 0; ; dir = path.Dir(dir) {
		if found := slices.DeleteFunc(slices.Clone(paths), func(name string) bool { return !f.isDir(path.Join(dir, name)) }); len(found) >= most {
			root, most = dir, len(found)
		}
		if dir == "." {
			return root
		}
	}
}

// clusterDirs finds the folders that Flux was bootstrapped into, and those under clusters/ that are like them.
func (f *flux) clusterDirs(names, withFlux []string) (dirs []string) {
	if !f.isDir(f.Path) {
		return nil
	}
	for _, name := range names {
		if dir := path.Dir(name); path.Base(dir) == bootstrapName && strings.HasPrefix(path.Base(name), "gotk-") {
			dirs = append(dirs, path.Dir(dir))
		}
	}
	for _, name := range withFlux {
		parts := strings.Split(name, "/")
		if len(parts) < 3 || parts[0] != "clusters" || slices.Contains([]string{"base", "common", "shared"}, parts[1]) {
			continue
		}
		dir := path.Join(parts[:2]...)
		if !slices.ContainsFunc(dirs, func(other string) bool { return within(other, dir) || within(dir, other) }) {
			dirs = append(dirs, dir)
		}
	}
	if len(dirs) == 0 {
		dirs = f.selfApplied(withFlux)
	}
	return slices.Compact(slices.Sorted(slices.Values(dirs)))
}

// selfApplied finds the folders that have the Kustomization that applies them, as after a bootstrap by hand.
func (f *flux) selfApplied(withFlux []string) (dirs []string) {
	for _, name := range withFlux {
		for _, document := range f.glance(name) {
			dir := pathOf(document)
			if isKind(document, "Kustomization") && dir != "." && within(name, dir) && within(dir, f.Path) && slices.Contains(f.filesOf(dir), name) {
				dirs = append(dirs, dir)
			}
		}
	}
	return dirs
}

// glance returns a file's objects, for a search. An error shows when the file is loaded, if it is.
func (f *flux) glance(name string) []*value {
	data, _ := f.read(name)
	documents, _ := parse(name, data)
	return objectsIn(documents)
}

// filesOf lists what a folder's kustomization reads, as far as it gets. It reports nothing, and counts nothing as read.
func (f *flux) filesOf(dir string) []string {
	trial := newFlux(f.Input)
	k, err := trial.kustomization(dir, spec.Position{File: dir})
	if err == nil {
		_, _ = trial.collect(dir, k, dropNothing)
	}
	return slices.Collect(maps.Keys(trial.touched))
}

func pathOf(kustomization *value) string { return path.Clean("./" + kustomization.peek("spec.path")) }

// clusterName passes over the names that say nothing of a cluster.
func clusterName(dir string) string {
	if slices.Contains([]string{"flux", "base", bootstrapName}, path.Base(dir)) {
		dir = path.Dir(dir)
	}
	return label(path.Base(dir))
}

func within(name, dir string) bool { return dir == "." || strings.HasPrefix(name+"/", dir+"/") }

// looseRoots is for an input with no cluster's folder. It returns what has objects of Flux's, and is part of nothing else.
func (f *flux) looseRoots(names, withFlux []string) (roots []*layer) {
	covered := map[string]bool{}
	cover := func(dir, except string) []string {
		files := f.filesOf(dir)
		for _, name := range files {
			covered[name] = covered[name] || name != except
		}
		return files
	}
	var overlays, loose []string
	for _, name := range names {
		if dir := path.Dir(name); f.kustomizationIn(dir) == name && slices.ContainsFunc(cover(dir, name), f.mentionsFlux) {
			overlays = append(overlays, name)
		}
	}
	for _, name := range withFlux {
		for _, document := range f.glance(name) {
			if dir := pathOf(document); isKind(document, "Kustomization") && !within(name, dir) && f.isDir(dir) {
				cover(dir, "")
				// What that leaves out of its folder has been turned off.
				for _, other := range names {
					covered[other] = covered[other] || within(other, dir)
				}
			}
		}
	}
	for _, name := range names {
		beside := slices.ContainsFunc(withFlux, func(other string) bool { return !covered[other] && path.Dir(other) == path.Dir(name) })
		// A broken file of Flux's is taken, so that its error shows. A chart's template only looks broken.
		wanted := slices.ContainsFunc(f.glance(name), isObject) || slices.Contains(withFlux, name) && !strings.Contains("/"+name, "/templates/")
		if !covered[name] && beside && wanted && f.kustomizationIn(path.Dir(name)) != name {
			loose = append(loose, name)
		}
	}
	if len(loose) > 0 {
		roots = append(roots, &layer{name: "base", dir: ".", base: newKustomization(loose...), at: spec.Position{File: loose[0]}})
	}
	for _, name := range overlays {
		if !covered[name] {
			roots = append(roots, &layer{name: path.Base(path.Dir(name)), dir: path.Dir(name), at: spec.Position{File: name}})
		}
	}
	for _, root := range roots {
		if len(roots) > 1 {
			f.check(root.at, "no Kustomization names this, and it is imported as if one did. If it is not in use, remove the Apps that come from it")
		}
	}
	return roots
}
