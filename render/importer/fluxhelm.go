package importer

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/windvane-dev/windvane/render/internal/limit"
	"github.com/windvane-dev/windvane/render/spec"
)

// releaseName is the one that helm-controller gives to Helm.
func releaseName(o *object) string {
	const longest, kept, hashed = 53, 40, 6
	name := o.name()
	if target := o.str("spec.targetNamespace"); target != "" {
		name = target + "-" + name
	}
	if name = cmp.Or(o.str("spec.releaseName"), name); len(name) <= longest {
		return name
	}
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%s-%x", name[:kept], sum[:hashed])
}

func (f *flux) helmRelease(o *object) {
	o.consumed = true
	from, body := o.get("spec"), newMap()
	if why := f.chart(o, body); why != "" {
		f.skip(o, "%s", why)
		return
	}
	c := f.targetOf(o, o.layer.cluster)
	namespace := cmp.Or(from.str("targetNamespace"), o.namespace())
	body.set("releaseName", text(releaseName(o))).set("namespace", text(namespace))
	if storage := cmp.Or(from.str("storageNamespace"), o.namespace()); storage != namespace {
		f.check(from.where("storageNamespace"), "%s: Helm's records of this release are in the namespace %s, and not in its own. Delete them there, once it has moved", o.id(), storage)
	}
	from.take("install.createNamespace")
	skipOnInstall, skipOnUpgrade := from.str("install.crds") == "Skip", from.peek("upgrade.crds") == "Skip"
	skip := from.on("install.skipCRDs") || skipOnInstall
	if skip == skipOnUpgrade {
		from.take("upgrade.crds")
	}
	body.set("chart.skipCRDs", flag(skip))
	if onInstall, onUpgrade := from.on("install.disableWait"), from.on("upgrade.disableWait"); onInstall || onUpgrade {
		body.set("wait", boolean(false))
	}
	if remedy := from.get("upgrade.remediation"); remedy.peek("strategy") != "uninstall" {
		remedy.take("strategy")
		retries := remedy.intOr("retries", 0)
		body.set("rollback", flag(remedy.on("remediateLastFailure") || retries != 0))
	}
	body.set("timeout", text(from.str("upgrade.timeout")))
	if from.peek("driftDetection.mode") == "enabled" {
		from.take("driftDetection.mode")
	}

	values := cmp.Or(from.take("values").orNil().clone(), newMap())
	o.layer.variables.refer(values, c)
	for _, ref := range from.list("valuesFrom") {
		f.valuesFrom(o, ref, values, body)
	}
	changes := newMap()
	for _, renderer := range from.list("postRenderers") {
		changes = withOverlay(changes, readOverlay(renderer.get("kustomize")))
	}
	f.addApp(&app{kind: "HelmRelease", name: o.name(), namespace: o.namespace(), cluster: c, layer: o.layer, release: o, body: body},
		from, changes, from.list("driftDetection.ignore"))
	body.set("values", values.orNil())
}

// chart sets the App's chart, or says why it cannot.
func (f *flux) chart(o *object, body *value) (why string) {
	user, template, ref := o, o.get("spec.chart.spec"), o.get("spec.chartRef")
	if ref.peek("kind") == "HelmChart" {
		if user = f.useSource(o, ref); user == nil {
			return "its HelmChart is not in the input. Import the two together"
		}
		template = user.get("spec")
		body.set("paused", flag(template.on("suspend")))
	}
	if template != nil {
		ref = template.get("sourceRef")
	}
	chart := newMap()
	body.set("chart", chart)
	switch kind := ref.peek("kind"); {
	case kind == "" || template != nil && template.peek("chart") == "":
		return "it names no chart, or no source for it. If this is a patch, import the folder with the kustomization that uses it"
	case kind == "HelmRepository" || kind == "OCIRepository":
		f.packagedChart(user, template, ref, body)
	default:
		dir, elsewhere, why := f.locatePath(user, ref, template.str("chart"))
		template.take("version") // Flux ignores it too
		template.take("reconcileStrategy")
		if why != "" {
			return why
		}
		if elsewhere == nil {
			return f.localChart(dir, template, body)
		}
		chart.set("path", text(dir))
		body.set("source", elsewhere.source).set("paused", flag(elsewhere.incomplete))
	}
	for _, name := range append(template.list("valuesFiles"), template.get("valuesFile")) {
		if name.isScalar() && path.Base(name.str("")) != "values.yaml" {
			body.set("paused", flag(true))
			f.leftOut(name.at, "%s: %s is inside the chart, and valuesFiles are in the cluster repo. The App is paused: copy the file, and list it first", o.id(), name.text)
		}
	}
	return ""
}

func (f *flux) packagedChart(user *object, template, ref, body *value) {
	chart, source := body.get("chart"), f.useSource(user, ref)
	name, version := template.str("chart"), template.str("version")
	if source == nil {
		hint := "the URL of the " + ref.peek("kind") + " " + ref.peek("name") + ", which is not in the input"
		if name == "" {
			name, hint = ref.peek("name"), hint+", without its last part. Make that the App's chart.name, and set chart.version"
		}
		chart.set("repo", f.fillIn(f.prefix+ref.peek("name"), "url", hint, ref.at))
	} else {
		chart.set("repo", text("-"))
		f.chartRepository(source, chart, body)
	}
	if source != nil && source.kindName() == "OCIRepository" {
		source.take("spec.layerSelector")
		version = cmp.Or(source.str("spec.ref.digest"), source.str("spec.ref.semver"), strings.ReplaceAll(source.str("spec.ref.tag"), "_", "+"))
		if version == "" || version == "latest" {
			version = ""
			f.check(source.where("spec.ref"), "%s: the tag latest has become the highest version. Set chart.version to the one that is running", source.id())
		}
	}
	chart.set("name", text(name)).set("version", text(cmp.Or(version, "*")))
}

// localChart copies a chart of the input, with the charts beside it that it names.
func (f *flux) localChart(dir string, template, body *value) (why string) {
	files, budget := map[string][]byte{}, limit.Budget{}
	for dirs := []string{dir}; len(dirs) > 0; dirs = dirs[1:] {
		err := fs.WalkDir(f.Tree, dirs[0], func(name string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil || files[name] != nil:
				return err
			case entry.Name() == ".git" && entry.IsDir():
				return fs.SkipDir
			case entry.IsDir():
				return nil
			}
			f.touched[name] = true
			if files[name], err = f.read(name); f.hasSecret(files[name]) {
				f.check(spec.Position{File: name}, "this may have a secret in plaintext, and is copied as it is, since a chart takes no references. Move it to the App's values")
			}
			if exceeded := budget.SpendFile(len(files[name])); exceeded != nil {
				return tooMuch(spec.Position{File: name}, "with this, the chart", exceeded)
			}
			if entry.Name() == "Chart.yaml" {
				documents, _ := parse(name, files[name]) // validate has a better message
				for _, dependency := range firstOf(documents).list("dependencies") {
					if beside, local := strings.CutPrefix(dependency.peek("repository"), "file://"); local {
						dirs = append(dirs, path.Join(path.Dir(name), beside))
					}
				}
			}
			return err
		})
		if limit.Is(err) {
			return err.Error()
		} else if err != nil {
			return fmt.Sprintf("its chart cannot be read (%v). Import from a whole clone of the repo", err)
		}
	}
	body.set("chart.path", text(path.Join(f.place(files, path.Base(dir)), dir)))
	names := append(template.strs("valuesFiles"), template.str("valuesFile"))
	for _, name := range names {
		if name == "" || path.Clean(name) == path.Join(dir, "values.yaml") || !f.exists(path.Clean(name)) && template.on("ignoreMissingValuesFiles") {
			continue
		}
		s, err := f.load(path.Clean(name), "", template.where("valuesFiles"))
		if err != nil {
			return err.Error()
		}
		body.push("valuesFiles", text(f.add("values/"+label(strings.TrimSuffix(path.Base(name), path.Ext(name)))+".yaml", f.write(s.documents...))))
	}
	template.take("ignoreMissingValuesFiles")
	return ""
}
