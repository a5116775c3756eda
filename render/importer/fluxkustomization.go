package importer

import (
	"slices"
	"strings"

	"github.com/windvane-dev/windvane/render/spec"
)

// kustomizationApp makes an App of what a layer has beside Flux's own objects.
func (f *flux) kustomizationApp(l *layer) error {
	from, body := l.spec(), newMap()
	changes := l.overlay
	if l.elsewhere != nil {
		f.remoteApp(l, body)
	} else {
		wanted, drop := f.wanted(l)
		for _, entry := range l.remotes {
			f.check(entry.at, "this is from outside the repo, and import has not read it. No variable is put into it, and any object of Flux's in it must be moved by hand")
		}
		if len(wanted) == 0 && len(l.remotes) == 0 {
			// With no objects, these say nothing. What they do to HelmReleases has been carried over.
			for field := range strings.FieldsSeq("prune wait timeout serviceAccountName force decryption healthChecks commonMetadata") {
				from.take(field)
			}
			if from.on("suspend") {
				f.check(from.where("suspend"), "%s is suspended, so the cluster may lag behind these files. The Apps that come from it are not paused", l.id())
			}
			return nil
		}
		var err error
		if changes, err = f.carry(l, wanted, drop, body); err != nil {
			return err
		}
		f.translateMarks(wanted, changes)
	}
	if from.on("force") {
		changes.push("patches", marking(everyKind(), "annotations", newMap().put(spec.RecreateAnnotation, text("true"))))
	}
	from.take("decryption.provider")
	body.set("namespace", text(from.str("targetNamespace")))
	if from != nil {
		if !from.on("prune") {
			body.set("prune", boolean(false))
		}
		if !from.on("wait") && len(from.list("healthChecks")) == 0 {
			body.set("wait", boolean(false))
		}
	}
	a := &app{kind: "Kustomization", name: l.name, namespace: bootstrapName, cluster: l.cluster, layer: l, body: body}
	if l.object != nil {
		a.namespace = l.namespace()
	}
	f.addApp(a, from, changes, from.list("ignore"))
	return nil
}

// remoteApp is for a path that is not in the input.
func (f *flux) remoteApp(l *layer, body *value) {
	body.set("source", l.elsewhere.source).set("path", text(l.dir))
	f.check(l.where("spec.path"), "%s is read from its repo, which import has not seen. If it has HelmReleases, Kustomizations or encrypted files, "+
		"import a clone of that repo too", l.id())
	if l.overlay.get("namespace") != nil {
		f.check(l.where("spec.targetNamespace"), "%s: the App's namespace is only for objects that name none. If some do, add a patch for them", l.id())
	}
	incomplete := l.elsewhere.incomplete
	for _, field := range []string{"namePrefix", "nameSuffix", "components", "postBuild"} {
		if item := l.spec().take(field); !item.isEmpty() {
			incomplete = true
			f.leftOut(item.at, "%s spec.%s: this needs the files, which are in another repo. The App is paused: copy them in, and edit them", l.id(), field)
		}
	}
	body.set("paused", flag(incomplete))
}

// wanted returns the objects that the new repo must still apply, and what picks the others in their files.
func (f *flux) wanted(l *layer) (wanted []*object, drop func(*value) bool) {
	dropped := map[string]bool{}
	for _, o := range l.objects {
		switch first := f.objects[o.id()]; {
		case isFlux(o.value) || isFluxItself(o.value):
			dropped[writtenAs(o.origin)] = true
		case first.consumed && !f.isMentioned(first):
			dropped[writtenAs(o.origin)] = true
			f.check(o.origin.at, "%s is no longer applied: no object but Flux's names it, and what those used of it is carried over", o.id())
		case first.layer != l && !isFluxItself(first.value) && first.layer.cluster == l.cluster && first.peek("apiVersion") == o.peek("apiVersion") && !equal(first.value, o.value):
			dropped[writtenAs(o.origin)] = true
			f.leftOut(o.origin.at, "%s is defined differently at %s, which is the one that is kept. Merge the two there", o.id(), first.origin.at)
		default:
			wanted = append(wanted, o)
		}
	}
	for _, o := range wanted {
		delete(dropped, writtenAs(o.origin))
	}
	return wanted, func(document *value) bool { return isFlux(document) || dropped[writtenAs(document)] }
}

// isMentioned reports whether something but Flux may use a ConfigMap or a Secret.
func (f *flux) isMentioned(used *object) bool {
	for _, o := range f.objects {
		content := o.get("spec.values")
		if !isFlux(o.value) {
			content = o.clone().put("metadata", nil)
		}
		if !isFluxItself(o.value) && content.has(func(v *value) bool { return v.text == used.name() }) {
			return true
		}
	}
	return false
}

// translateMarks adds a patch for each of Flux's annotations, which may be labels too, that Windvane has a like of.
func (f *flux) translateMarks(objects []*object, changes *value) {
	const prefix = "kustomize.toolkit.fluxcd.io/"
	likes := map[string]*value{
		"prune=disabled": newMap().put(spec.PruneAnnotation, text("false")),
		"force=enabled":  newMap().put(spec.RecreateAnnotation, text("true")),
	}
	for _, o := range objects {
		for _, field := range []string{"label", "annotation"} {
			for key, mark := range o.get("metadata." + field + "s").fields() {
				name, ours := strings.CutPrefix(key, prefix)
				like := likes[name+"="+strings.ToLower(mark.text)]
				patch := marking(newMap().set(field+"Selector", text(key+"="+mark.text)), "annotations", like)
				switch {
				case !ours:
				case like != nil && !slices.ContainsFunc(changes.list("patches"), func(other *value) bool { return equal(other, patch) }):
					changes.push("patches", patch)
				case name == "ssa" || name == "reconcile":
					f.leftOut(mark.at, "%s %s: Windvane applies the object all the same. Name the fields to leave alone in %s, or take it out", o.id(), key, spec.IgnoreAnnotation)
				}
			}
		}
	}
}
