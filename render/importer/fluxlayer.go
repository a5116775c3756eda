package importer

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/windvane-dev/windvane/render/internal/limit"
	"github.com/windvane-dev/windvane/render/spec"
)

// layer is a Flux Kustomization, or a root that stands in for one.
type layer struct {
	// object is nil for a root that no Kustomization names.
	*object
	name    string
	at      spec.Position
	parent  *layer
	cluster *cluster
	// dir is its path in the input, unless elsewhere says where that is.
	dir       string
	elsewhere *repository
	// base is the folder's kustomization, and overlay what Flux adds to it.
	base, overlay *value
	variables     *variables
	objects       []*object
	remotes       []*value
}

// spec is nil for a root.
func (l *layer) spec() *value {
	if l.object == nil {
		return nil
	}
	return l.get("spec")
}

func (f *flux) canEvaluate(l *layer) bool {
	if l.object == nil {
		return true
	}
	ref := l.get("spec.sourceRef")
	if f.sourceOf(l.object, ref) == nil && ref.peek("name") != bootstrapName {
		return false
	}
	return !slices.ContainsFunc(l.list("spec.postBuild.substituteFrom"), func(from *value) bool {
		return f.find(from.peek("kind"), l.namespace(), from.peek("name")) == nil
	})
}

// evaluate builds a layer, and returns the Kustomizations that are new in it.
func (f *flux) evaluate(l *layer) (found []*layer, err error) {
	if l.object != nil && !f.locateLayer(l) {
		return nil, nil
	}
	l.overlay = readOverlay(l.spec())
	if l.elsewhere != nil {
		f.layers = append(f.layers, l)
		return nil, nil
	}
	if l.base == nil {
		if l.base, err = f.kustomization(l.dir, l.at); err != nil {
			return nil, err
		}
	}
	if l.spec().on("ignoreMissingComponents") {
		filter(l.overlay, "components", func(entry *value) bool { return f.exists(path.Join(l.dir, entry.text)) })
	}
	t, err := f.collect(l.dir, withOverlay(l.base, l.overlay), dropNothing)
	if err != nil {
		return nil, err
	}
	if l.objects, err = f.build(t); limit.Is(err) {
		return nil, tooMuch(l.at, "the build of "+l.dir, err)
	} else if err != nil {
		return nil, err
	}
	if f.unhash(l) {
		return f.evaluate(l)
	}
	for _, o := range l.objects {
		if l.object == nil && isKind(o.value, "Kustomization") && pathOf(o.value) == l.dir && (l.dir != "." || o.name() == bootstrapName) {
			// Flux applies the root by a Kustomization that is in it.
			l.object, l.at, o.layer, f.objects[o.id()] = o, o.origin.at, l, o
			return f.evaluate(l)
		}
	}
	l.remotes, f.layers = t.remotes, append(f.layers, l)
	f.substitute(l)
	for _, o := range l.objects {
		f.charge(o.value)
		switch first := f.objects[o.id()]; {
		case first != nil && first == l.object:
			l.objects[slices.Index(l.objects, o)] = first
		case first == nil || first == o:
			f.objects[o.id()] = o
			if isKind(o.value, "Kustomization") {
				found = append(found, &layer{object: o, name: o.name(), at: o.origin.at, parent: l, cluster: f.targetOf(o, l.cluster)})
			}
		}
	}
	return found, nil
}

// charge counts what the cluster has to keep. Its budget has the verdict.
func (f *flux) charge(kept *value) {
	values, text := 0, 0
	kept.each(func(v *value) { values, text = values+1, text+len(v.text) })
	_ = cmp.Or(f.budget.Spend(limit.ClusterValues, values), f.budget.Spend(limit.ClusterText, text))
}

// unhash turns off the hash of each generated object that a HelmRelease's values name, and reports
// whether there was one. Kustomize keeps such a name up to date, and it does not see an App's values.
func (f *flux) unhash(l *layer) (changed bool) {
	for _, o := range l.objects {
		if !o.isHashed() || !slices.ContainsFunc(l.objects, func(user *object) bool {
			return isKind(user.value, "HelmRelease") && user.get("spec.values").has(func(v *value) bool { return v.text == o.name() })
		}) {
			continue
		}
		s := f.sources[o.origin.at.File]
		for _, k := range []*value{s.documents[0], l.base} {
			k.each(func(g *value) {
				if g.at == o.origin.at && g.peek("name") == o.origin.peek("metadata.name") && g.peek("options.disableNameSuffixHash") != "true" {
					g.set("options.disableNameSuffixHash", flag(true))
					s.plain, changed = true, true
				}
			})
		}
		f.check(o.origin.at, "a HelmRelease's values name the %s %s, so it no longer has a hash in its name. Its pods restart once", o.kindName(), o.origin.peek("metadata.name"))
	}
	return changed
}

// substitute lets a layer's variables come from its own objects too.
func (f *flux) substitute(l *layer) {
	for _, o := range l.objects {
		o.layer = l
		if !isFlux(o.value) {
			f.objects[o.id()] = cmp.Or(f.objects[o.id()], o)
		}
	}
	if l.object == nil {
		return
	}
	l.variables = f.readVariables(l.object)
	for _, o := range l.objects {
		if l.variables != nil && !substitutionIsOff(o) && !isFluxItself(o.value) && o.has(l.variables.applies) {
			l.variables.apply(o.own())
		}
	}
}

// targetOf returns the cluster that an object is applied to.
func (f *flux) targetOf(o *object, own *cluster) *cluster {
	ref := o.get("spec.kubeConfig")
	secret := cmp.Or(ref.str("secretRef.name"), ref.str("configMapRef.name"))
	if secret == "" {
		return own
	}
	name := label(f.prefix + strings.TrimSuffix(secret, "-kubeconfig"))
	if name == own.name {
		name += "-remote"
	}
	kubeconfig := f.secretKey(o, secret, ref.where("secretRef"), "the kubeconfig of that cluster", cmp.Or(ref.str("secretRef.key"), "value"), "value.yaml")
	if f.cluster(name) == nil {
		f.clusters = append(f.clusters, &cluster{name: name, connect: newMap().set("kubeconfig", kubeconfig), vars: newMap()})
	}
	return f.cluster(name)
}
