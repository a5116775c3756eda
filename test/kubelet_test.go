package test

import (
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/windvane-dev/windvane/test/internal/bed"
)

// playKubelet runs the pods in the scenario's namespace, and in some others.
func (s *scenario) playKubelet(namespaces ...string) *bed.Kubelet {
	k, err := plane.StartKubelet(append([]string{s.name}, namespaces...)...)
	require.NoError(s, err)
	s.Cleanup(k.Stop)
	return k
}

// pods are the UIDs of those that are not being deleted.
func (s *scenario) pods() (uids []string) {
	var list corev1.PodList
	require.NoError(s, admin.List(s.Context(), &list, client.InNamespace(s.name)))
	for _, pod := range list.Items {
		if pod.DeletionTimestamp == nil && pod.Spec.RestartPolicy == corev1.RestartPolicyAlways {
			uids = append(uids, string(pod.UID))
		}
	}
	return uids
}

func (s *scenario) image(kind, name string) string {
	return s.field(kind, name, "..containers[0].image")
}
