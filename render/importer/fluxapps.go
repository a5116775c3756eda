package importer

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/windvane-dev/windvane/render/spec"
)

// app is an App on one cluster.
type app struct {
	// kind, namespace and name are those of Flux's object. Apps that have them in common become one.
	kind, namespace, name string
	cluster               *cluster
	layer                 *layer
	// release is nil for a Kustomization.
	release *object
	body    *value
	needs   []*app
}

func (a *app) id() string { return objectID(a.kind, a.namespace, a.name) }

// readyCheck matches the expression that Flux's docs give for a condition.
var readyCheck = regexp.MustCompile(`^status\.conditions\.(?:filter|exists)\(\w+, ?\w+\.type == '(\w+)'(?:\)\.all\(\w+,| &&) ?\w+\.status == 'True'\)$`)

// addApp reads the fields that Kustomizations and HelmReleases share.
func (f *flux) addApp(a *app, from, changes *value, ignore []*value) {
	body := a.body
	if timeout := from.str("timeout"); body.get("timeout") == nil {
		body.set("timeout", text(timeout))
	}
	if account := from.str("serviceAccountName"); account != "" {
		body.set("serviceAccount", text(a.namespace+"/"+account))
		if a.namespace == bootstrapName {
			f.check(from.where("serviceAccountName"), "%s: if the account %s goes with Flux, give the App another serviceAccount, or none", a.id(), account)
		}
	}
	body.set("paused", flag(from.on("suspend")))
	for _, check := range from.list("healthCheckExprs") {
		if match := readyCheck.FindStringSubmatch(strings.TrimSpace(check.peek("current"))); match != nil {
			group, _, _ := strings.Cut(check.str("apiVersion"), "/")
			check.take("current")
			body.push("health", newMap().set("group", text(group)).set("kind", text(check.str("kind"))).set("condition", text(match[1])))
		}
	}
	for _, field := range []string{"labels", "annotations"} {
		changes.push("patches", marking(everyKind(), field, from.textMap("commonMetadata."+field)))
	}
	for i, rule := range ignore {
		target := cmp.Or(readTarget(rule.get("target")), everyKind())
		// An object has one such annotation, so a rule also has the paths of those before it for the same objects.
		var paths []string
		for _, earlier := range ignore[:i+1] {
			if other := readTarget(earlier.get("target")); other == nil || equal(other, target) {
				paths = append(paths, earlier.strs("paths")...)
			}
		}
		if slices.ContainsFunc(paths, func(pointer string) bool { return !strings.HasPrefix(pointer, "/") }) {
			f.leftOut(rule.at, "%s: Windvane ignores fields, and not whole objects. Name the fields in %s", a.id(), spec.IgnoreAnnotation)
		} else if len(paths) > 0 {
			changes.push("patches", marking(target, "annotations", newMap().put(spec.IgnoreAnnotation, text(strings.Join(paths, ",")))))
		}
	}
	for _, image := range changes.list("images") {
		change := newMap().set("name", image.get("newName")).set("tag", image.get("newTag")).set("digest", image.get("digest"))
		body.set("images", cmp.Or(body.get("images"), newMap()).put(image.peek("name"), change))
	}
	for _, entry := range changes.list("patches") {
		// A value that is put into the text of YAML could break it.
		if patch := entry.get("patch"); patch != nil && hasToken(patch) && embedded(patch) != nil {
			entry.put("patch", nil).put("path", text(f.add("patches/"+label(a.name)+".yaml", f.write(embedded(patch)...))))
		}
		body.push("patches", entry)
	}
	f.apps = append(f.apps, a)
}

// appNames keeps each object's name where it can. A HelmRelease goes first.
func (f *flux) appNames() map[string]string {
	names, taken := map[string]string{}, map[string]bool{}
	for _, kind := range []string{"HelmRelease", "Kustomization"} {
		for _, a := range f.apps {
			if a.kind != kind || names[a.id()] != "" {
				continue
			}
			name := label(a.name)
			if taken[name] && kind == "Kustomization" && !taken[label(a.name+"-manifests")] {
				name = label(a.name + "-manifests")
			} else if taken[name] {
				name = label(a.namespace + "-" + a.name)
			}
			name = unique(name, func(name string) bool { return taken[name] })
			names[a.id()], taken[name] = name, true
		}
	}
	return names
}

// defineApps writes one App for all clusters, with what differs between them as overrides.
func (f *flux) defineApps() {
	names, groups := f.appNames(), map[string][]*app{}
	for _, a := range f.apps {
		var needs []string
		for _, other := range a.needs {
			needs = append(needs, names[other.id()])
		}
		values := a.body.get("values")
		a.body.set("dependsOn", texts(slices.Sorted(slices.Values(needs))...)).put("values", nil).set("values", values)
		groups[a.id()] = append(groups[a.id()], a)
	}
	for _, first := range f.apps {
		group := groups[first.id()]
		if group[0] != first {
			continue
		}
		shared, body := first.body, newMap()
		for _, a := range group {
			shared = common(shared, a.body)
			body.set("clusters", texts(append(body.strs("clusters"), a.cluster.name)...))
		}
		for key, item := range shared.fields() {
			body.put(key, item)
		}
		for _, a := range group {
			rest := beyond(a.body, shared)
			if i := slices.IndexFunc(body.list("overrides"), func(other *value) bool { return equal(other.get("spec"), rest) }); i >= 0 {
				override := body.list("overrides")[i]
				override.set("clusters", texts(append(override.strs("clusters"), a.cluster.name)...))
			} else if rest != nil {
				body.push("overrides", newMap().set("clusters", texts(a.cluster.name)).set("spec", rest))
			}
		}
		f.define("apps/"+names[first.id()], "App", names[first.id()], body)
	}
}
