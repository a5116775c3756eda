package test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/windvane-dev/windvane/reconcile/api"
)

// provision stands in for a storage driver: it makes a class that can grow, and a
// volume for each claim.
func (s *scenario) provision(claims ...string) {
	text := "{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: NAME}, provisioner: disks.example.com, allowVolumeExpansion: true}\n"
	for _, claim := range claims {
		text += fmt.Sprintf("---\n{apiVersion: v1, kind: PersistentVolume, metadata: {name: NAME-%s}, spec: {storageClassName: NAME, capacity: {storage: 1Gi}, "+
			"accessModes: [ReadWriteOnce], claimRef: {namespace: NAME, name: %[1]s}, csi: {driver: disks.example.com, volumeHandle: %[1]s}}}\n", claim)
	}
	s.byHand(text, "apply")
}

func (s *scenario) awaitRequest(claim, size string) {
	s.Helper()
	s.eventually("the larger request", func() bool {
		return s.field("PersistentVolumeClaim", claim, ".spec.resources.requests.storage") == size
	})
}

// growDisk leaves the file system as it is, since some time ago.
func (s *scenario) growDisk(claim string) {
	s.patch("resizer", "PersistentVolumeClaim", claim,
		`{"status": {"conditions": [{"type": "FileSystemResizePending", "status": "True", "lastTransitionTime": "`+time.Now().UTC().Format(time.RFC3339)+`"}]}}`)
}

func (s *scenario) growFileSystem(claim, size string) {
	s.patch("kubelet", "PersistentVolumeClaim", claim, `{"status": {"capacity": {"storage": "`+size+`"}, "conditions": null}}`)
}

func TestAVolumeGrowsAndNeverShrinks(t *testing.T) {
	s := newScenario(t)
	s.playKubelet()
	s.provision("data")
	s.write(web())
	s.push(files{"apps/web/web.yaml": deployment + "      volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]\n", "apps/web/data.yaml": volumeClaim + "  storageClassName: NAME\n"})
	s.serve()
	s.await(api.Ready)
	before := s.awaitPods(1)

	s.edit("apps/web/data.yaml", "1Gi", "2Gi")
	s.push(files{"clusters/web.yaml": app("web", "timeout: 10s")})
	s.awaitRequest("data", "2Gi")
	s.growDisk("data")
	s.awaitThat("the reason", func(c api.Cluster) bool {
		return strings.Contains(c.Message, "claim data is growing from 1Gi to 2Gi: FileSystemResizePending")
	})
	s.eventually("a pod that mounts it anew", func() bool { pods := s.pods(); return len(pods) == 1 && pods[0] != before[0] })
	s.growFileSystem("data", "2Gi")
	s.await(api.Ready)

	s.edit("apps/web/data.yaml", "2Gi", "1500Mi")
	s.push(nil)
	assert.Contains(t, s.await(api.Failed).Message, s.expand("apps/web/data.yaml:2: PersistentVolumeClaim/NAME/data: volume data would shrink from 2Gi to 1500Mi"))
}

func TestAStatefulSetsClaimsGrowAndItsPodsStay(t *testing.T) {
	s := newScenario(t)
	s.playKubelet()
	s.provision("data-db-0", "data-db-1")
	s.push(files{"clusters/cluster.yaml": cluster(), "clusters/db.yaml": app("db"), "apps/db/db.yaml": statefulSet + `  replicas: 2
  volumeClaimTemplates:
    - {metadata: {name: data}, spec: {storageClassName: NAME, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
`})
	s.serve()
	s.await(api.Ready)
	for _, claim := range []string{"data-db-0", "data-db-1"} {
		s.eventually("the claim", func() bool { return s.field("PersistentVolumeClaim", claim, ".status.phase") == "Bound" })
	}
	identity := func() []string { return append(s.awaitPods(2), s.uid("PersistentVolumeClaim", "data-db-0")) }
	before := identity()

	s.edit("apps/db/db.yaml", "1Gi", "3Gi")
	s.push(nil)
	held := s.await(api.AwaitingApproval).Held
	require.Equal(t, []string{s.expand("replace StatefulSet/NAME/db")}, addresses(held))
	s.windvane(0, "approve", s.name, held[0].ID)
	s.awaitRequest("data-db-0", "3Gi")
	s.awaitRequest("data-db-1", "3Gi")
	s.growFileSystem("data-db-0", "3Gi")
	s.awaitThat("the other claim", func(c api.Cluster) bool { return strings.Contains(c.Message, "claim data-db-1 is growing") })
	s.growFileSystem("data-db-1", "3Gi")
	s.await(api.Ready)
	assert.Equal(t, before, identity())
	assert.Equal(t, "3Gi", s.field("StatefulSet", "db", "..requests.storage"))

	s.edit("apps/db/db.yaml", "3Gi", "2Gi")
	s.push(nil)
	assert.Contains(t, s.await(api.Failed).Message, "volume data would shrink from 3Gi to 2Gi")
}

func TestAReinstallWaitsForItsOldClaimToGo(t *testing.T) {
	s := newScenario(t)
	s.byHand(namespace("NAME")+strings.Replace(volumeClaim, "name: data", "name: data\n  finalizers: [example.com/in-use]", 1), "apply")
	old := s.uid("PersistentVolumeClaim", "data")
	s.kubectl("delete", "pvc", "data", "--wait=false")

	s.write(web("wait: false"))
	s.push(files{"apps/web/data.yaml": volumeClaim})
	s.serve()
	status := s.awaitThat("the wait", func(c api.Cluster) bool { return strings.Contains(c.Message, "to be deleted") })
	assert.Equal(t, api.Unit{Phase: api.Progressing, Message: s.expand("waits for PersistentVolumeClaim/NAME/data to be deleted")}, status.Apps["web"].Unit)
	assert.Nil(t, s.find("Deployment", "web"))

	s.patch("test", "PersistentVolumeClaim", "data", `{"metadata": {"finalizers": null}}`)
	s.await(api.Ready)
	assert.NotEqual(t, old, s.uid("PersistentVolumeClaim", "data"))
}

func TestOnlyARealChangeOfAnImmutableFieldRecreates(t *testing.T) {
	s := newScenario(t)
	recreatable := func(manifest string) string {
		return strings.Replace(manifest, "\nmetadata:\n", "\nmetadata:\n  annotations: {windvane.dev/recreate: 'true'}\n", 1)
	}
	relabelled := strings.ReplaceAll(deployment, "app: web", "app: site")
	s.write(web("wait: false"))
	s.push(files{"apps/web/db.yaml": recreatable(statefulSet)})
	s.once(api.Ready)
	uid := s.uid("Deployment", "web")

	for manifest, want := range map[string]string{
		relabelled: `field is immutable. This cannot change in place: undo it, rename the object, or annotate it with windvane.dev/recreate: "true"`,
		recreatable(deployment) + "  replicas: -1\n": "must be greater than or equal to 0",
		recreatable(relabelled) + "  replicas: -1\n": "must be greater than or equal to 0",
		recreatable(relabelled) + "  replcias: 1\n":  "field not declared in schema",
	} {
		s.push(files{"apps/web/web.yaml": manifest})
		assert.Contains(t, s.once(api.Failed).Message, want)
		assert.Equal(t, uid, s.uid("Deployment", "web"))
	}

	s.push(files{"apps/web/web.yaml": recreatable(relabelled)})
	s.once(api.Ready)
	assert.NotEqual(t, uid, s.uid("Deployment", "web"))

	s.push(files{"apps/web/db.yaml": recreatable(statefulSet) + "  serviceName: other\n"})
	held := s.once(api.AwaitingApproval).Held
	assert.Equal(t, []string{s.expand("replace StatefulSet/NAME/db")}, addresses(held))
	s.approveByTrailer(held...)
	s.once(api.Ready)
	assert.Equal(t, "other", s.field("StatefulSet", "db", ".spec.serviceName"))
}

func TestAStatefulSetThatGrowsKeepsItsScaleAndItsPodsThroughAKill(t *testing.T) {
	s := newScenario(t)
	proxy := s.proxyAPI()
	s.push(files{
		"clusters/cluster.yaml": cluster("gate: none"), "clusters/db.yaml": app("db", "wait: false"),
		"apps/db/db.yaml": settings + strings.Replace(statefulSet, "db:1}", "db:1, envFrom: [{configMapRef: {name: settings}}]}", 1) + `  volumeClaimTemplates:
    - {metadata: {name: data}, spec: {storageClassName: NAME, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
`,
		"apps/db/hpa.yaml": `{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: db},
  spec: {maxReplicas: 9, scaleTargetRef: {apiVersion: apps/v1, kind: StatefulSet, name: db}}}`,
	})
	s.provision("data-db-0")
	s.once(api.Ready)
	s.kubectl("scale", "statefulset/db", "--replicas=4")
	s.kubectl("rollout", "restart", "statefulset/db")
	s.edit("apps/db/db.yaml", "value: one", "value: two")
	s.push(nil)
	s.once(api.Ready)
	s.eventually("the claim", func() bool { return s.field("PersistentVolumeClaim", "data-db-0", ".status.phase") == "Bound" })
	running := func() string {
		return s.field("StatefulSet", "db", ".spec.replicas") + s.field("StatefulSet", "db", ".spec.template")
	}
	before := running()

	s.edit("apps/db/db.yaml", "1Gi", "2Gi")
	s.push(nil)
	s.once(api.Ready)
	require.Equal(t, before, running())

	s.edit("apps/db/db.yaml", "2Gi", "3Gi")
	s.push(nil)
	s.serveUntilKilledAfter(proxy, http.MethodDelete, "/statefulsets/db")
	s.once(api.Ready)
	s.once(api.Ready)
	assert.Equal(t, before, running())
	assert.Equal(t, "3Gi", s.field("StatefulSet", "db", "..requests.storage"))
}
