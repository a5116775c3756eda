package test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/windvane-dev/windvane/reconcile/api"
)

// BenchmarkDriftRepair times each repair from the request that does the harm until
// a watch shows it undone. It takes the objects in turn, since Windvane backs off
// from one that keeps changing.
func BenchmarkDriftRepair(b *testing.B) {
	const apps, perApp = 100, 10
	nameOf := func(i int) string { return fmt.Sprintf("app%d-%d", i%apps, i/apps%perApp) }
	s := setUp(b)
	repo := files{"clusters/cluster.yaml": cluster()}
	for i := range apps * perApp {
		name := fmt.Sprint("app", i%apps)
		repo["clusters/"+name+".yaml"] = app(name)
		repo["apps/"+name+"/objects.yaml"] += configMap(nameOf(i), "git")
	}
	s.push(repo)
	s.serveWatching()
	s.await(api.Ready)

	watcher, err := client.NewWithWatch(plane.Config, client.Options{})
	require.NoError(b, err)
	awaitRepair := func(harmed *corev1.ConfigMap, events watch.Interface) {
		for event := range events.ResultChan() {
			seen, ok := event.Object.(*corev1.ConfigMap)
			if ok && event.Type != watch.Deleted && seen.Name == harmed.Name && seen.Data["value"] == "git" {
				return
			}
		}
		b.Fatal("the watch has ended")
	}
	var took []time.Duration
	for b.Loop() {
		var object corev1.ConfigMap
		require.NoError(b, admin.Get(b.Context(), client.ObjectKey{Namespace: s.name, Name: nameOf(len(took))}, &object))
		var list corev1.ConfigMapList
		require.NoError(b, admin.List(b.Context(), &list, client.InNamespace(s.name), client.Limit(1)))
		events, err := watcher.Watch(b.Context(), &list, client.InNamespace(s.name), &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: list.ResourceVersion}})
		require.NoError(b, err)

		began := time.Now()
		if object.Data["value"] = "by hand"; len(took)%2 == 0 {
			require.NoError(b, admin.Update(b.Context(), &object))
		} else {
			require.NoError(b, admin.Delete(b.Context(), &object))
		}
		awaitRepair(&object, events)
		took = append(took, time.Since(began))
		events.Stop()
	}
	slices.Sort(took)
	b.ReportMetric(took[len(took)/2].Seconds()*1000, "median-ms")
	b.ReportMetric(took[len(took)-1].Seconds()*1000, "max-ms")
}
