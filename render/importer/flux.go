package importer

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/windvane-dev/windvane/render/internal/limit"
	"github.com/windvane-dev/windvane/render/spec"
)

const bootstrapName = "flux-system"

// fluxKinds are those of Flux that no other project is likely to have.
var fluxKinds = []string{"HelmRelease", "HelmRepository", "HelmChart", "GitRepository", "OCIRepository", "Kustomization"}

// flux is one import from Flux.
type flux struct {
	*job
	sources map[string]*source
	// touched has each file that some cluster reads.
	touched  map[string]bool
	clusters []*cluster
	apps     []*app
	// wholeValues has the file that each secret with Helm values has become.
	wholeValues map[string]string
	installation
}

// installation is what one cluster's Flux applies.
type installation struct {
	// prefix keeps the secrets of several clusters apart.
	prefix  string
	layers  []*layer
	objects map[string]*object
	// budget bounds a cluster whose Kustomizations make each other without end.
	budget limit.Budget
}

type cluster struct {
	name          string
	connect, vars *value
}

func newFlux(in Input) *flux {
	return &flux{job: newJob(in), sources: map[string]*source{}, touched: map[string]bool{}, wholeValues: map[string]string{}}
}

// Flux translates Kustomizations and HelmReleases, and copies the files that they apply.
func Flux(in Input) (*Repo, error) {
	f := newFlux(in)
	names, err := f.filesIn(f.Path, ".yaml", ".yml", ".json")
	if err != nil {
		return nil, err
	}
	withFlux := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !f.mentionsFlux(name) })
	if len(withFlux) == 0 {
		return nil, fmt.Errorf("%s has no object of Flux's. Name a clone of its repo, or a file with Kustomizations or HelmReleases", f.shownPath())
	}
	if root := f.repoRoot(withFlux); root != "." {
		f.enter(root)
		for _, list := range [][]string{names, withFlux} {
			for i, name := range list {
				list[i] = strings.TrimPrefix(name, root+"/")
			}
		}
	}
	dirs := f.clusterDirs(names, withFlux)
	for _, dir := range dirs {
		name := unique(clusterName(dir), func(name string) bool { return f.cluster(name) != nil })
		if err := f.importCluster(name, len(dirs) > 1, &layer{name: bootstrapName, dir: dir, at: spec.Position{File: dir}}); err != nil {
			return nil, err
		}
	}
	if len(dirs) == 0 {
		if err := f.importCluster("default", false, f.looseRoots(names, withFlux)...); err != nil {
			return nil, err
		}
	}
	f.reportUnread(names)
	f.defineApps()
	for _, c := range f.clusters {
		f.define(c.name, "Cluster", c.name, newMap().set("connect", c.connect).set("vars", c.vars.orNil()))
	}
	return f.finish(), nil
}

func isObject(document *value) bool {
	return document.peek("apiVersion") != "" && document.peek("kind") != "" && document.peek("metadata.name") != ""
}

func isFlux(document *value) bool {
	group, _, _ := strings.Cut(document.peek("apiVersion"), "/")
	return strings.HasSuffix(group, ".fluxcd.io") || group == "fluxcd.controlplane.io"
}

func isKind(document *value, kind string) bool {
	return isFlux(document) && document.peek("kind") == kind
}

// isFluxItself tells what installs Flux's controllers.
func isFluxItself(document *value) bool {
	return document.get("metadata.labels").child("app.kubernetes.io/part-of").peek("") == "flux"
}

func (f *flux) cluster(name string) *cluster {
	if i := slices.IndexFunc(f.clusters, func(c *cluster) bool { return c.name == name }); i >= 0 {
		return f.clusters[i]
	}
	return nil
}

func (f *flux) find(kind, namespace, name string) *object {
	return f.objects[objectID(kind, namespace, name)]
}

// importCluster does what the cluster's Flux would: it builds the roots, and then each Kustomization that it comes upon.
func (f *flux) importCluster(name string, several bool, roots ...*layer) error {
	c := &cluster{name: name, connect: newMap().set("context", text(name)), vars: newMap()}
	f.clusters, f.installation = append(f.clusters, c), installation{objects: map[string]*object{}}
	if several {
		f.prefix = name + "-"
	}
	f.check(spec.Position{File: "clusters/" + name + ".yaml"}, "in the new repo, set connect.context to this cluster's, or use another way to connect")
	for _, root := range roots {
		root.cluster = c
	}
	for waiting := slices.Clone(roots); len(waiting) > 0; {
		// What one needs may be made by another, in any order.
		i := max(0, slices.IndexFunc(waiting, f.canEvaluate))
		l := waiting[i]
		waiting = slices.Delete(waiting, i, i+1)
		found, err := f.evaluate(l)
		waiting = append(waiting, found...)
		switch exceeded := f.budget.Spend(limit.Kustomizations, len(found)); {
		case exceeded != nil:
			return tooMuch(l.at, "with this, the cluster", exceeded)
		case limit.Is(err):
			return err
		case err == nil:
		case l.object != nil:
			f.skip(l.object, "%v", explainBuild(err))
		case len(roots) > 1:
			f.leftOut(l.at, "%v", explainBuild(err))
		default:
			return fmt.Errorf("%s: %w", f.shownPath(), explainBuild(err))
		}
	}
	first := len(f.apps)
	for _, l := range f.layers {
		for _, o := range l.objects {
			if isKind(o.value, "HelmRelease") && f.objects[o.id()] == o {
				f.helmRelease(o)
			}
		}
	}
	for _, l := range f.layers {
		if err := f.kustomizationApp(l); err != nil {
			return err
		}
	}
	if f.budget.Err != nil {
		return tooMuch(roots[0].at, "the cluster", f.budget.Err)
	}
	f.order(f.apps[first:])
	f.reportObjects()
	return nil
}

// explainBuild cuts off what kustomize quotes of the input.
func explainBuild(err error) error {
	if problem, located := errors.AsType[spec.Problem](err); located {
		return problem
	}
	message, _, _ := strings.Cut(strings.ReplaceAll(err.Error(), "/repo/", ""), "\n")
	return fmt.Errorf("it cannot be built: %s. Correct that, as `flux build` or `kustomize build` shows it, and import again", masked(message))
}

// skip reports an object that is left out whole.
func (f *flux) skip(o *object, format string, args ...any) {
	o.take("")
	o.consumed = true
	f.repo.leftOut = append(f.repo.leftOut, note{at: o.origin.at, owner: o.id(), text: fmt.Sprintf(format, args...)})
}

func (f *flux) reportObjects() {
	for _, l := range f.layers {
		for _, o := range l.objects {
			switch first := f.objects[o.id()]; {
			case isFluxItself(o.value) && !isFlux(o.value):
				f.leftOut(spec.Position{File: o.origin.at.File}, "this is a part of Flux, which is not needed. Uninstall it once every app has moved")
			case !isFlux(o.value):
			case first != o:
				if first.origin.at != o.origin.at || first.layer != l && l.object == nil && !equal(first.built, o.built) {
					f.leftOut(l.at, "%s: another definition of it, at %s, is the one that is imported. "+
						"If they are for two clusters, import a repo with a folder for each under clusters/", o.id(), first.layer.at)
				}
			case o.consumed:
				takeEnvelope(o.value)
				f.leftovers(o.id(), o.value, fluxFields)
			default:
				reason, _ := fluxObjects.find(o.kindName())
				f.skip(o, "%s", cmp.Or(reason, "import does not know this kind of Flux's"))
			}
		}
	}
}

func (f *flux) reportUnread(names []string) {
	for _, name := range names {
		if !f.touched[name] && (slices.ContainsFunc(f.glance(name), isObject) || f.mentionsFlux(name)) {
			f.leftOut(spec.Position{File: name}, "no imported Kustomization applies this file. If it is in use, copy it and give it an App")
		}
	}
}
