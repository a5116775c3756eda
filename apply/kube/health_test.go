package kube

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/windvane-dev/windvane/render/spec"
)

func TestAPodsHealth(t *testing.T) {
	for status, want := range map[string]struct{ healthy, failed bool }{
		`{"phase": "Succeeded"}`: {healthy: true},
		`{"phase": "Failed"}`:    {failed: true},
		`{"phase": "Pending", "conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]}`: {},
	} {
		var pod unstructured.Unstructured
		require.NoError(t, pod.UnmarshalJSON([]byte(`{"apiVersion": "v1", "kind": "Pod", "metadata": {"creationTimestamp": "2020-01-01T00:00:00Z"}, "status": `+status+`}`)))
		var one target
		one.ID = spec.ObjectID{Kind: "Pod"}
		assert.Equal(t, want.failed, one.assess(&pod), status)
		assert.Equal(t, want.healthy, one.Healthy, status)
	}
}
