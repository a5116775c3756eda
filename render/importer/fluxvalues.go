package importer

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/windvane-dev/windvane/render/spec"
	"github.com/windvane-dev/windvane/secrets"
)

func (f *flux) valuesFrom(o *object, ref, values, body *value) {
	kind, name, key := ref.str("kind"), ref.str("name"), cmp.Or(ref.str("valuesKey"), "values.yaml")
	target, optional, literal := ref.str("targetPath"), ref.on("optional"), ref.on("literal")
	var data *value
	if found := f.find(kind, o.namespace(), name); found != nil {
		if data = f.dataOf(found).child(key); data != nil {
			// That name has no hash.
			found.consumed, name = true, found.origin.peek("metadata.name")
		}
	}
	hint := fmt.Sprintf("the key %s of the %s %s/%s", key, kind, o.namespace(), name)
	switch {
	case data == nil && optional:
		f.leftOut(ref.at, "%s: %s is optional, and is not in the input. If the cluster has it, add its values by hand", o.id(), hint)
		return
	case data == nil:
		data = f.fillIn(f.prefix+name, key, hint, ref.at)
	}
	if target == "" {
		body.push("valuesFiles", text(f.valuesFile(kind, name, hint, data, ref.at)))
		return
	}
	convert := func(s string) *value { return asSet(s, literal) }
	item := convert(data.text)
	if hasToken(data) {
		item = text(f.changeSecrets(data.text, convert))
	}
	setAt(values, targetStep.FindAllString(target, -1), item)
}

// asSet reads a value as helm --set does.
func asSet(s string, literal bool) *value {
	read := typed(s)
	switch {
	case literal || read.tag == "!!float":
		return scalar(tagText, s)
	case len(s) > 1 && s[0] == s[len(s)-1] && strings.ContainsAny(s[:1], `"'`):
		return scalar(tagText, strings.Trim(s, `"'`))
	case strings.HasPrefix(s, "{") && strings.HasSuffix(s, "}") && !strings.Contains(s, `"`):
		return cmp.Or(texts(strings.Split(s[1:len(s)-1], ",")...), read)
	}
	read.text = strings.ReplaceAll(read.text, `\,`, ",")
	return read
}

// targetStep matches an index or a key of a path such as a.b\.c[0].
var targetStep = regexp.MustCompile(`\[\d{1,4}\]|(?:\\.|[^.\[\\])+`)

func setAt(v *value, steps []string, item *value) *value {
	if len(steps) == 0 {
		return item
	}
	if i, err := strconv.Atoi(strings.Trim(steps[0], "[]")); err == nil && steps[0][0] == '[' {
		items := slices.Clone(v.list(""))
		for len(items) <= i {
			items = append(items, scalar(tagNull, ""))
		}
		items[i] = setAt(items[i], steps[1:], item)
		return listOf(items...)
	}
	if !v.isMap() {
		v = newMap()
	}
	key := strings.ReplaceAll(steps[0], `\`, "")
	return v.put(key, setAt(v.child(key), steps[1:], item))
}

// valuesFile returns the name of a file with the values, which is encrypted if they are secret.
func (f *flux) valuesFile(kind, name, hint string, data *value, at spec.Position) string {
	if kind != "Secret" && f.token(data.text) == nil {
		documents, err := parse(data.at.File+".yaml", []byte(data.text))
		if err != nil || len(documents) > 0 && !documents[0].isMap() {
			f.leftOut(at, "%s is no YAML map, so Flux cannot read it either. Correct it, and import again", hint)
			return ""
		}
		for _, document := range documents {
			document.each(func(v *value) { v.at = data.at })
			f.hide(document, "")
		}
		return f.add("values/"+label(name)+".yaml", f.write(documents...))
	}
	if file, made := f.wholeValues[data.text]; made {
		return file
	}
	known := asYAML(f.reveal(data.text))
	f.wholeValues[data.text] = f.storeWhole(f.prefix+name, func(file string) *value {
		if known.isMap() {
			return known
		}
		// The reference keeps the daemon from deploying the chart before the file is filled in.
		const key = "replaceThisFile"
		f.repo.fillIn = append(f.repo.fillIn, fmt.Sprintf("%s: %s: replace all of this file with the Helm values in %s (%s)", secretFile(file), key, hint, at))
		return newMap().put(key, text(secrets.Placeholder)).put("withTheHelmValues", text(f.reference("secrets."+file+"."+key)))
	})
	return f.wholeValues[data.text]
}
