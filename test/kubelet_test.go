package test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// kubelet stands in for the nodes that the control plane lacks. What a pod does
// goes by a word in its image: "missing" cannot be pulled, "failing" exits with an
// error, and "slow" does not end before it is let go. All else works.
type kubelet struct {
	mu     sync.Mutex
	letGo  bool
	output string
	// ran has each Job whose pod has started, with the values of its variables.
	ran []string
}

func (k *kubelet) jobs() []string {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.Clone(k.ran)
}

func (k *kubelet) set(change func()) {
	k.mu.Lock()
	defer k.mu.Unlock()
	change()
}

// playKubelet runs the pods in the scenario's namespace, and serves their logs.
func (s *scenario) playKubelet() *kubelet {
	k := &kubelet{}
	logs := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { k.set(func() { fmt.Fprint(w, k.output) }) }))
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: s.name}, Status: corev1.NodeStatus{
		Addresses:       []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "127.0.0.1"}},
		DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: int32(logs.Listener.Addr().(*net.TCPAddr).Port)}},
	}}
	// This keeps the DaemonSets of all scenarios off it.
	node.Spec.Taints = []corev1.Taint{{Key: "stand-in", Effect: corev1.TaintEffectNoSchedule}}
	require.NoError(s, admin.Create(s.Context(), node))
	var running sync.WaitGroup
	running.Go(func() {
		// A request that fails is made again on the next round.
		for ctx := s.Context(); ctx.Err() == nil; time.Sleep(30 * time.Millisecond) {
			var pods corev1.PodList
			_ = admin.List(ctx, &pods, client.InNamespace(node.Name))
			for _, pod := range pods.Items {
				k.run(ctx, &pod, node.Name)
			}
		}
	})
	s.Cleanup(func() {
		running.Wait()
		_ = admin.Delete(context.Background(), node)
		logs.Close()
	})
	return k
}

func (k *kubelet) run(ctx context.Context, pod *corev1.Pod, node string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	container, ends := pod.Spec.Containers[0], pod.Spec.RestartPolicy != corev1.RestartPolicyAlways
	status := corev1.ContainerStatus{Name: container.Name, Image: container.Image}
	switch {
	case pod.DeletionTimestamp != nil:
		_ = admin.Delete(ctx, pod, client.GracePeriodSeconds(0))
		return
	case pod.Status.ContainerStatuses != nil:
		return
	case ends && pod.Spec.NodeName == "":
		// The API server asks a pod's node for its log.
		if admin.SubResource("binding").Create(ctx, pod, &corev1.Binding{ObjectMeta: pod.ObjectMeta, Target: corev1.ObjectReference{Name: node}}) == nil {
			run := pod.Labels["job-name"]
			for _, variable := range container.Env {
				run += " " + variable.Value
			}
			k.ran = append(k.ran, run)
		}
		return
	case strings.Contains(container.Image, "slow") && !k.letGo:
		return
	case strings.Contains(container.Image, "missing"):
		status.State.Waiting = &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff", Message: "Back-off pulling image " + container.Image}
	case strings.Contains(container.Image, "failing"):
		pod.Status.Phase, status.State.Terminated = corev1.PodFailed, &corev1.ContainerStateTerminated{ExitCode: 1, Reason: "Error"}
	case ends:
		pod.Status.Phase, status.State.Terminated = corev1.PodSucceeded, &corev1.ContainerStateTerminated{Reason: "Completed"}
	default:
		pod.Status.Phase, status.Ready = corev1.PodRunning, true
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Now()}}
	}
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{status}
	_ = admin.Status().Update(ctx, pod)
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
