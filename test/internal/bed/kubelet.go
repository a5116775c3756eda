package bed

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

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Kubelet stands in for the nodes that the control plane lacks. What a pod does
// goes by a word in its image: "missing" cannot be pulled, "failing" exits with an
// error, and "slow" does not end before it is let go. All else works.
type Kubelet struct {
	// Stop ends it, and removes its node.
	Stop func()
	api  client.Client
	node *corev1.Node

	mu     sync.Mutex
	letGo  bool
	output string
	ran    []string
}

// Jobs lists each Job whose pod has started, with the values of its variables.
func (k *Kubelet) Jobs() []string {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.Clone(k.ran)
}

// LetGo ends the slow pods.
func (k *Kubelet) LetGo() { k.locked(func() { k.letGo = true }) }

// SetOutput sets the log of every pod.
func (k *Kubelet) SetOutput(text string) { k.locked(func() { k.output = text }) }

func (k *Kubelet) locked(do func()) {
	k.mu.Lock()
	defer k.mu.Unlock()
	do()
}

// StartKubelet plays the pods in some namespaces, and serves their logs. Its node
// is named after the first.
func (c *ControlPlane) StartKubelet(namespaces ...string) (*Kubelet, error) {
	api, err := client.New(c.Config, client.Options{})
	if err != nil {
		return nil, err
	}
	k := &Kubelet{api: api}
	logs := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { k.locked(func() { fmt.Fprint(w, k.output) }) }))
	k.node = &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: namespaces[0]}, Status: corev1.NodeStatus{
		Addresses:       []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "127.0.0.1"}},
		DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: int32(logs.Listener.Addr().(*net.TCPAddr).Port)}},
	}}
	// This keeps all DaemonSets off it.
	k.node.Spec.Taints = []corev1.Taint{{Key: "stand-in", Effect: corev1.TaintEffectNoSchedule}}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	k.Stop = func() {
		cancel()
		running.Wait()
		_ = api.Delete(context.Background(), k.node)
		logs.Close()
	}
	if err := api.Create(ctx, k.node); err != nil {
		k.Stop()
		return nil, err
	}
	running.Go(func() {
		// A request that fails is made again on the next round.
		for ; ctx.Err() == nil; time.Sleep(30 * time.Millisecond) {
			for _, namespace := range namespaces {
				var pods corev1.PodList
				_ = api.List(ctx, &pods, client.InNamespace(namespace))
				for _, pod := range pods.Items {
					k.run(ctx, &pod)
				}
			}
		}
	})
	return k, nil
}

func (k *Kubelet) run(ctx context.Context, pod *corev1.Pod) {
	k.mu.Lock()
	defer k.mu.Unlock()
	container, ends := pod.Spec.Containers[0], pod.Spec.RestartPolicy != corev1.RestartPolicyAlways
	status := corev1.ContainerStatus{Name: container.Name, Image: container.Image}
	switch {
	case pod.DeletionTimestamp != nil:
		_ = k.api.Delete(ctx, pod, client.GracePeriodSeconds(0))
		return
	case pod.Status.ContainerStatuses != nil:
		return
	case ends && pod.Spec.NodeName == "":
		// The API server asks a pod's node for its log.
		if k.api.SubResource("binding").Create(ctx, pod, &corev1.Binding{ObjectMeta: pod.ObjectMeta, Target: corev1.ObjectReference{Name: k.node.Name}}) == nil {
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
	_ = k.api.Status().Update(ctx, pod)
}
