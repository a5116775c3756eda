package machines

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/windvane-dev/windvane/apply/machines/internal/pools"
	"github.com/windvane-dev/windvane/render/spec"
)

// rent has all machines be a cloud's.
func (w *world) rent() situation {
	rented := map[string]pools.Machine{}
	for i, m := range w.desired.Machines {
		w.desired.Machines[i].Provider, w.record.Machines[m.Name].Provider = "cloud", "cloud"
		rented[m.Name] = pools.Machine{Machine: w.desired.Machines[i], Stage: pools.Proven}
	}
	s := w.situation()
	s.rented, s.now = rented, time.Unix(0, 0)
	return s
}

func TestARemovalThatWasCutShortAfterEtcdGoesOn(t *testing.T) {
	w := newWorld(on(1, "c1"), on(2, "c2"), on(3, "c3"))
	w.desired.Machines, w.record.Machines["c3"].Leaving = w.desired.Machines[:2], true
	s := w.situation()
	s.voters = []string{at(1), at(2)}
	assert.Contains(t, lines(decide(s).steps), "!delete c3")

	w.desired.Machines = append(w.desired.Machines, on(3, "c3"))
	s = w.situation()
	s.voters = []string{at(1), at(2)}
	assert.Contains(t, lines(decide(s).steps), "!replace c3", "one that is to stay after all has to join again")
}

func TestNoControlPlaneIsUpgradedWhileAnotherIsOutOfReach(t *testing.T) {
	w := newWorld(on(1, "c1"), on(2, "c2"))
	why, final := (&Plan{record: w.record, sites: map[string]*site{"c1": {}}}).planeTrouble(t.Context(), "c1")
	assert.Equal(t, "c2 to be mended, or removed", why)
	assert.True(t, final)
}

func TestAServerThatIsGoneIsRepairedAtOnceUnlessTheAPIIsSilent(t *testing.T) {
	w := newWorld(on(1, "c"), on(2, "w"))
	w.fail(2, false)
	s := w.rent()
	s.takeSickness()
	assert.Empty(t, s.diagnose().broken)
	s.rented["w"] = pools.Machine{Stage: pools.Proven, Vanished: true}
	assert.Equal(t, map[string]string{"w": "its server is gone"}, s.diagnose().broken)
	s.nodes = nil
	s.takeSickness()
	assert.Empty(t, s.diagnose().broken)
}

func TestANodeIsExcusedItsNetworkOnlyUntilTheClusterHasOne(t *testing.T) {
	w := newWorld(on(1, "c"), on(2, "w"))
	w.record.Fixed.Plugin = spec.PluginNone
	since := func(second int64, status corev1.ConditionStatus, message string) []corev1.NodeCondition {
		return []corev1.NodeCondition{{Type: corev1.NodeReady, Status: status, Message: message, LastTransitionTime: metav1.Unix(second, 0)}}
	}
	const lacking = "container runtime network not ready: NetworkReady=false reason:NetworkPluginNotReady"
	w.nodes["w"].Status.Conditions = since(100, corev1.ConditionFalse, lacking)
	for name, c := range map[string]struct {
		other []corev1.NodeCondition
		want  State
	}{
		"no App has come":        {since(50, corev1.ConditionFalse, lacking), Waiting},
		"the App is rolling out": {since(150, corev1.ConditionTrue, ""), Waiting},
		"it was there before":    {since(50, corev1.ConditionTrue, ""), Failed},
	} {
		w.nodes["c"].Status.Conditions = c.other
		s := w.situation()
		state, _ := (&Plan{record: w.record, seen: s.survey}).judge(w.nodes["w"])
		assert.Equal(t, c.want, state, name)
		assert.Equal(t, c.want == Failed, s.isSick("w"), name)
	}
}

func TestTheApprovalOfARestoreIsForTheServersThatItDeletes(t *testing.T) {
	w := newWorld(on(1, "c"), on(2, "w"))
	w.desired.Etcd.RestoreFrom = "20270131T090000Z-1.34.3"
	approved := w.rent().restoreStep()
	assert.NotContains(t, approved.Reason, "disks")
	w.fail(2, false)
	step := w.rent().restoreStep()
	assert.NotEqual(t, approved.Identity, step.Identity)
	assert.Contains(t, step.Reason, "with their disks: w")
}

func TestARestoreWaitsForAControlPlaneAloneAndRepairMendsTheRest(t *testing.T) {
	const snapshot spec.SnapshotName = "20270131T090000Z-1.34.3"
	reset := func(down int) *world {
		w := newWorld(on(1, "c"), on(2, "w"))
		w.desired.Etcd.RestoreFrom, w.record.Restoring, w.record.RestoredFrom, w.record.UID = snapshot, snapshot, snapshot, ""
		for i, m := range w.desired.Machines {
			w.fail(i+1, i+1 != down)
			w.record.Machines[m.Name].Joined = false
		}
		clear(w.nodes)
		return w
	}
	assert.True(t, decide(reset(1).rent()).stopped())
	w := reset(2)
	s := w.rent()
	s.lacking = true
	i := decide(s)
	require.False(t, i.stopped())
	assert.Equal(t, []string{"create c"}, lines(i.steps))

	w.do(i)
	s = w.rent()
	s.takeSickness()
	s.now = s.now.Add(w.desired.Repair.After)
	assert.Contains(t, s.diagnose().broken, "w")
}

func TestARestoreUnderWayKeepsWhatItsSnapshotNeeds(t *testing.T) {
	const snapshot spec.SnapshotName = "20270131T090000Z-1.34.3"
	for want, change := range map[string]func(*spec.DesiredMachines){
		"is of Kubernetes 1.34.3":        func(d *spec.DesiredMachines) { d.Version = "1.36.0" },
		"encryptSecrets cannot change":   func(d *spec.DesiredMachines) { d.Hardening.EncryptSecrets = new(false) },
		"network.services cannot change": func(d *spec.DesiredMachines) { d.Network.Services = "172.20.0.0/16" },
	} {
		w := newWorld(on(1, "c"))
		w.fail(1, true)
		w.desired.Etcd.RestoreFrom, w.record.Restoring, w.record.RestoredFrom = snapshot, snapshot, snapshot
		w.record.UID, w.record.Machines["c"].Joined = "", false
		require.False(t, w.decide().stopped())
		change(w.desired)
		assert.ErrorContains(t, w.decide().refusal, want)

		w.desired.Etcd.RestoreFrom = ""
		assert.Equal(t, []string{"!replace cluster"}, lines(w.decide().steps), "it can still be given up")
	}
}
