package importer

import (
	"cmp"
	"slices"
)

// order gives each app the dependencies of its own object, and of the Kustomizations that it is in.
func (f *flux) order(apps []*app) {
	need := func(a *app, user *object, dependency *value, others []*app) {
		for _, other := range others {
			switch {
			case other == a || slices.Contains(a.needs, other):
			case other.cluster != a.cluster:
				f.leftOut(dependency.at, "%s: an App depends only on those of its own cluster. It is retried until what it needs is there", user.id())
			case other.reaches(a):
				f.leftOut(dependency.at, "%s: with this, %s and %s would wait for each other", user.id(), a.id(), other.id())
			default:
				a.needs = append(a.needs, other)
			}
		}
	}
	target := func(user *object, dependency *value) *object {
		found := f.find(user.kindName(), cmp.Or(dependency.str("namespace"), user.namespace()), dependency.str("name"))
		if found == nil || found.used {
			f.leftOut(dependency.at, "%s depends on %s, which is not imported. Add it to dependsOn once it has an App", user.id(), dependency.peek("name"))
		}
		return found
	}
	for _, a := range apps {
		if a.release == nil {
			continue
		}
		for _, dependency := range a.release.list("spec.dependsOn") {
			if other := target(a.release, dependency); other != nil {
				need(a, a.release, dependency, slices.DeleteFunc(slices.Clone(apps), func(b *app) bool { return b.release != other }))
			}
		}
	}
	for _, l := range f.layers {
		for _, dependency := range l.spec().list("dependsOn") {
			awaited := f.awaited(target(l.object, dependency), apps, map[*layer][]*app{})
			for _, a := range apps {
				if a.layer.isIn(l) {
					need(a, l.object, dependency, awaited)
				}
			}
		}
	}
}

func (l *layer) isIn(outer *layer) bool { return l != nil && (l == outer || l.parent.isIn(outer)) }

func (a *app) reaches(other *app) bool {
	seen := map[*app]bool{}
	for queue := []*app{a}; len(queue) > 0; queue = queue[1:] {
		if !seen[queue[0]] {
			seen[queue[0]], queue = true, append(queue, queue[0].needs...)
		}
	}
	return seen[other]
}

// awaited lists the apps that must be Ready for a Kustomization to be.
// Known has the answers so far: many ways can lead to one Kustomization, and some lead in a circle.
func (f *flux) awaited(k *object, apps []*app, known map[*layer][]*app) (found []*app) {
	i := slices.IndexFunc(f.layers, func(l *layer) bool { return k != nil && l.object == k })
	if i < 0 {
		return nil
	}
	l := f.layers[i]
	if earlier, asked := known[l]; asked {
		return earlier
	}
	known[l] = nil
	include := func(other *object) {
		for _, a := range f.awaited(other, apps, known) {
			if !slices.Contains(found, a) {
				found = append(found, a)
			}
		}
	}
	for _, a := range apps {
		if a.layer == l && a.release == nil {
			found = append(found, a)
		}
	}
	// A health check may be of an object that a release makes.
	if l.peek("spec.wait") == "true" || len(l.list("spec.healthChecks")) > 0 || len(found) == 0 {
		for _, a := range apps {
			if a.layer == l && a.release != nil {
				found = append(found, a)
			}
		}
		for _, inner := range f.layers {
			if inner.parent == l {
				include(inner.object)
			}
		}
	}
	if len(found) == 0 {
		for _, dependency := range l.list("spec.dependsOn") {
			include(f.find("Kustomization", cmp.Or(dependency.peek("namespace"), l.namespace()), dependency.peek("name")))
		}
	}
	known[l] = found
	return found
}
