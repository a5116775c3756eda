package render

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/windvane-dev/windvane/render/spec"
)

func TestAnImageIsMirroredOnceByItsRegistry(t *testing.T) {
	mirror := spec.Mirror{Images: "mirror.example.com/all/", Registries: map[string]string{"docker.io": "hub.example.com"}}
	for image, want := range map[string]string{
		"nginx:1.27":                  "hub.example.com/library/nginx:1.27",
		"docker.io/nginx":             "hub.example.com/library/nginx",
		"grafana/grafana@sha256:ab":   "hub.example.com/grafana/grafana@sha256:ab",
		"quay.io/a/b:1":               "mirror.example.com/all/quay.io/a/b:1",
		"localhost/a":                 "mirror.example.com/all/localhost/a",
		"registry.example.com:5000/a": "mirror.example.com/all/registry.example.com-5000/a",
	} {
		assert.Equal(t, want, mirrored(mirror, image))
		assert.Equal(t, want, mirrored(mirror, want), "it is in the mirror already")
		assert.Equal(t, image, mirrored(spec.Mirror{}, image))
	}
}
