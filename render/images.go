package render

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/windvane-dev/windvane/render/internal/node"
	"github.com/windvane-dev/windvane/render/spec"
)

// imageFields lead from each item of a list to an image, by the list's key.
var imageFields = map[string][]string{"containers": {"image"}, "initContainers": {"image"}, "volumes": {"image", "reference"}}

// mirrorImages points the images in n at the cluster's mirror, and notes each in
// found. It looks at any depth, because custom resources have containers too.
func (b appBuilder) mirrorImages(n *node.Node, found map[string]string) *node.Node {
	if n == nil || n.Kind < node.List {
		return n
	}
	return n.MapItems(func(i int, item *node.Node) *node.Node {
		if item = b.mirrorImages(item, found); n.Kind != node.Map || imageFields[n.Keys[i].Text] == nil || !item.Is(node.List) {
			return item
		}
		field := imageFields[n.Keys[i].Text]
		return item.MapItems(func(_ int, user *node.Node) *node.Node {
			image := user.Get(field...)
			if !image.Is(node.String) || image.Text == "" || image.Opaque {
				return user
			}
			found[image.Text] = mirrored(b.cluster.mirror, image.Text)
			return user.WithAt(field, node.Text(found[image.Text], image.At))
		})
	})
}

var taggedImage = regexp.MustCompile(`^[\w.-]+(:\d+)?/[\w./-]+[:@]\S+$`)

// mirrorOwnImage does the same for the spec.image of a custom resource, such as a
// Prometheus. Other kinds of image go by that name too, so its form must be plain.
func (b appBuilder) mirrorOwnImage(id spec.ObjectID, document *node.Node, found map[string]string) *node.Node {
	image := document.Get("spec", "image")
	if !id.IsCustom() || !taggedImage.MatchString(image.String()) {
		return document
	}
	found[image.Text] = mirrored(b.cluster.mirror, image.Text)
	return document.WithAt([]string{"spec", "image"}, node.Text(found[image.Text], image.At))
}

func mirrored(mirror spec.Mirror, image string) string {
	for _, prefix := range append(slices.Collect(maps.Values(mirror.Registries)), mirror.Images) {
		if strings.HasPrefix(image, strings.TrimSuffix(prefix, "/")+"/") {
			return image
		}
	}
	registry, rest, nested := strings.Cut(image, "/")
	if !nested || !strings.ContainsAny(registry, ".:") && registry != "localhost" {
		registry, rest = "docker.io", image
	}
	if registry == "docker.io" && !strings.Contains(rest, "/") {
		rest = "library/" + rest
	}
	prefix := strings.TrimSuffix(mirror.Registries[registry], "/")
	if all := strings.TrimSuffix(mirror.Images, "/"); prefix == "" && all != "" {
		// A port cannot be part of a path.
		prefix = all + "/" + strings.ReplaceAll(registry, ":", "-")
	}
	if prefix == "" {
		return image
	}
	return prefix + "/" + rest
}
