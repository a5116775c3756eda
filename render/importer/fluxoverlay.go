package importer

import (
	"cmp"
	"slices"
)

// readOverlay returns the fields of a Kustomization, or of a post-renderer, as a kustomization has them.
func readOverlay(from *value) *value {
	overlay := cmp.Or(from.pick("namePrefix", "nameSuffix"), newMap()).set("namespace", text(from.str("targetNamespace")))
	for _, component := range from.list("components") {
		overlay.push("components", component.take("").clone())
	}
	for _, patch := range from.list("patchesStrategicMerge") {
		overlay.push("patches", newMap().set("patch", text(string(encode(patch.take(""))))))
	}
	for _, entry := range slices.Concat(from.list("patches"), from.list("patchesJson6902")) {
		patch := entry.take("patch").clone()
		if patch.isList() {
			patch.become(text(string(encode(patch))))
		}
		overlay.push("patches", newMap().set("patch", patch).set("target", readTarget(entry.get("target"))))
	}
	for _, image := range from.list("images") {
		overlay.push("images", image.pick("name", "newName", "newTag", "digest"))
	}
	return overlay
}

func readTarget(target *value) *value {
	if !target.isMap() {
		return nil
	}
	return cmp.Or(target.pick("group", "version", "kind", "name", "namespace", "labelSelector", "annotationSelector"), everyKind())
}

// withOverlay edits a kustomization as Flux does.
func withOverlay(base, overlay *value) *value {
	k := base.clone()
	for field, item := range overlay.clone().fields() {
		if item.isScalar() {
			k.put(field, item)
		}
		for _, entry := range item.list("") {
			i := slices.IndexFunc(k.list(field), func(other *value) bool { return field == "images" && other.peek("name") == entry.peek("name") })
			if i < 0 {
				k.push(field, entry)
				continue
			}
			image := k.list(field)[i].set("newName", entry.get("newName"))
			if entry.get("newTag") != nil || entry.get("digest") != nil {
				image.put("newTag", entry.get("newTag")).put("digest", entry.get("digest"))
			}
		}
	}
	return k
}

func everyKind() *value { return newMap().set("kind", text(".*")) }

// marking is a patch that sets labels or annotations.
func marking(target *value, field string, marks *value) *value {
	if marks == nil {
		return nil
	}
	return newMap().set("target", target).set("patch", text(string(encode(anyObject().set("metadata."+field, marks)))))
}

// anyObject starts a patch that has a target. Kustomize wants these fields, and ignores them.
func anyObject() *value {
	return newMap().set("apiVersion", text("v1")).set("kind", text("Any")).set("metadata.name", text("any"))
}
