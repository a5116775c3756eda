package machines

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/windvane-dev/windvane/apply/store"
	"github.com/windvane-dev/windvane/render/spec"
)

func newSimulation(t *testing.T, s *store.Store, seed uint64, did map[string]int) *simulation {
	w := &simulation{
		T: t, random: rand.New(rand.NewPCG(seed, 8)), store: s, id: fmt.Sprint(seed), now: time.Unix(0, 0).UTC(), desired: newWorld().desired, did: did,
		servers: map[string]*server{}, states: map[string]map[string]string{}, nodes: map[string]*corev1.Node{}, most: map[string]int{},
	}
	surge := w.random.IntN(3)
	w.desired.Rollout = spec.Rollout{MaxSurge: new(spec.Size(surge)), MaxUnavailable: spec.Size(max(1-surge, w.random.IntN(3)))}
	w.desired.Repair.MaxUnhealthy, w.desired.Etcd.Snapshots.Keep = "100%", new(spec.Size(0))
	for _, name := range []string{"control", "batch", "web"} {
		pool := spec.CloudPool{
			Like: spec.Machine{Pool: name, Role: on(1, name).Role, Provider: "cloud"}, Zones: []string{"a", "b"}, Hardware: spec.Hardware{Type: "small"},
			Module: &spec.Module{Provider: "cloud", Takes: []string{"machines", "pool"}},
		}
		w.desired.CloudPools = append(w.desired.CloudPools, pool)
		w.resize(w.pool(name))
	}
	w.tell("seed %d: %s", seed, asJSON(w.desired.Rollout))
	return w
}

func (w *simulation) resize(pool *spec.CloudPool) {
	surge := int(*w.desired.Rollout.MaxSurge)
	if pool.Count = w.random.IntN(5); pool.Like.Role == spec.RoleControlPlane {
		pool.Count, surge = []int{1, 3, 3, 5}[w.random.IntN(4)], 1
	}
	// A size from which it has yet to shrink, or a server that is yet to be deleted, may still count.
	w.most[pool.Like.Pool] = max(w.most[pool.Like.Pool], pool.Count+surge)
	w.tell("%s has %d", pool.Like.Pool, pool.Count)
}

// disturb makes one edit, or has one host fail that etcd can spare.
func (w *simulation) disturb() {
	pool := &w.desired.CloudPools[w.random.IntN(3)]
	names := slices.Sorted(maps.Keys(w.servers))
	switch name := names[w.random.IntN(len(names))]; w.random.IntN(6) {
	case 0:
		w.resize(pool)
	case 1, 2:
		pool.Hardware.Type += "+"
		w.tell("%s is %s", pool.Like.Pool, pool.Hardware.Type)
	case 3:
		w.desired.Version = spec.Version(fmt.Sprint("1.34.", len(w.story)))
		w.tell("the version is %s", w.desired.Version)
	default:
		was := w.servers[name].down
		w.servers[name].down = true
		if _, quorate := w.etcd(); !quorate {
			w.servers[name].down = was
			return
		}
		if w.setReady(name, false); w.random.IntN(2) == 0 {
			delete(w.servers, name)
		}
		w.tell("%s fails", name)
	}
}

// cycle is one run of a daemon that has so many steps to live.
func (w *simulation) cycle(life int) (steps []string) {
	w.life, w.now = life, w.now.Add(time.Hour)
	steps, err := w.run()
	if errors.Is(err, errKilled) || w.life < 0 {
		w.tell("the daemon is killed")
		w.did["crash"]++
	} else {
		w.holds(err == nil, "a run fails: %v", err)
	}
	p, err := open(Cluster{Store: w.store, ID: w.id})
	require.NoError(w, err)
	for name := range w.servers {
		w.holds(p.rental.List()[name].Stage != "", "%s is in no record", name)
	}
	return steps
}

func (w *simulation) comeToRest() {
	w.flaky = false
	for quiet, runs := 0, 0; quiet < 2 && !w.Failed(); runs++ {
		if quiet++; len(w.cycle(math.MaxInt)) > 0 {
			quiet = 0
		}
		w.holds(runs < 60, "it does not come to rest")
	}
	wanted := 0
	for _, pool := range w.desired.CloudPools {
		wanted += pool.Count
		w.holds(pool.Count == w.count(pool.Like.Pool, func(name string) bool {
			return w.serves(name) && w.servers[name].kind == pool.Hardware.Type && w.nodes[name].Status.NodeInfo.KubeletVersion == "v"+string(w.desired.Version)
		}), "%s is not as it is defined", pool.Like.Pool)
	}
	w.holds(len(w.servers) == wanted && len(w.nodes) == wanted && len(w.members) == w.pool("control").Count, "a server, a node or a member of etcd is left over")
}

func TestAClusterKeepsItsQuorumAndItsLimitsLeaksNothingAndComesToRest(t *testing.T) {
	s, did := newSimulatedStore(t), map[string]int{}
	for seed := uint64(0); seed < 24 && !t.Failed(); seed++ {
		w := newSimulation(t, s, seed, did)
		w.comeToRest()
		for range 10 {
			if w.flaky = w.random.IntN(3) == 0; w.random.IntN(2) == 0 {
				w.disturb()
			}
			w.cycle(w.random.IntN(40))
		}
		w.comeToRest()
	}
	for _, kind := range []string{"crash", "roll", "repair", "roll back", "upgrade"} {
		assert.Positive(t, did[kind], kind)
	}
	t.Log(did)
}

func TestRepairHasItsBrakes(t *testing.T) {
	sicken := func(w *world, since time.Duration, names ...string) {
		for _, name := range names {
			w.setReady(name, corev1.ConditionUnknown)
			w.record.Machines[name].SickSince = time.Unix(0, 0).Add(-since)
		}
	}
	for name, test := range map[string]struct {
		change func(*world)
		steps  []string
		spared string
	}{
		"a worker":        {func(w *world) { sicken(w, time.Minute, "w") }, []string{"~replace w"}, ""},
		"a control plane": {func(w *world) { sicken(w, time.Minute, "c2") }, []string{"~replace c2"}, ""},
		"not for long":    {change: func(w *world) { sicken(w, time.Second, "w") }},
		"turned off":      {change: func(w *world) { sicken(w, time.Hour, "w"); w.desired.Repair.MaxUnhealthy = "0" }},
		"in mid-upgrade":  {func(w *world) { sicken(w, time.Hour, "w"); w.record.Machines["w"].Upgrading = true }, []string{"update w"}, "it is being upgraded"},
		"Ready in between": {change: func(w *world) {
			sicken(w, time.Hour, "w")
			w.nodes["w"].Status.Conditions[0].LastTransitionTime.Time = time.Unix(-1, 0)
		}},
		"only SSH is cut":    {change: func(w *world) { delete(w.facts, at(4)) }},
		"a host that is off": {change: func(w *world) { sicken(w, time.Hour, "w"); delete(w.facts, at(4)) }},
		"too many":           {func(w *world) { sicken(w, time.Hour, "w", "x", "c1") }, nil, "3 machines are unhealthy, and repair.maxUnhealthy allows 2"},
		"no quorum to spare": {func(w *world) { sicken(w, time.Hour, "c1", "c2") }, nil, "too few other control planes"},
		"again and again": {func(w *world) {
			sicken(w, time.Hour, "w")
			w.record.Repairs = map[string][]time.Time{"machine/w": slices.Repeat([]time.Time{time.Unix(-3600, 0)}, 3)}
		}, nil, "has been repaired 3 times in a day"},
		"moved at the same time": {func(w *world) { sicken(w, time.Hour, "w"); w.desired.Machines[3] = on(6, "w") }, []string{"!replace w"}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(on(1, "c1"), on(2, "c2"), on(3, "c3"), on(4, "w"), on(5, "x"))
			test.change(w)
			s := w.situation()
			s.now = time.Unix(0, 0)
			s.takeSickness()
			d := s.diagnose()
			s.broken = d.broken
			assert.Equal(t, test.steps, lines(decide(s).steps))
			assert.Contains(t, fmt.Sprint(d.spared), test.spared)
			assert.Equal(t, test.spared == "", len(d.spared) == 0)
		})
	}
}

func TestAnUpgradeGoesUpByOneMinorVersion(t *testing.T) {
	for version, want := range map[spec.Version]string{"1.34.4": "", "1.35.0": "", "1.36.0": "upgrade to 1.35 first", "1.34.2": "cannot be downgraded", "1.33.9": "cannot be downgraded"} {
		w := newWorld(on(1, "c"), on(2, "w"))
		w.desired.Version = version
		if i := w.decide(); want == "" {
			assert.NoError(t, i.refusal)
			assert.Equal(t, []string{"update kubernetes", "update c", "update w"}, lines(i.steps))
		} else {
			assert.ErrorContains(t, i.refusal, want)
		}
	}
	w := newWorld(on(1, "c"), on(2, "w"))
	w.desired.Version, w.facts[at(1)].Plane = "1.36.0", "1.35.0"
	w.situation().takeVersions()
	assert.ErrorContains(t, w.decide().refusal, "c has yet to be upgraded to 1.35.0")
	w = newWorld(on(1, "c"))
	w.facts[at(1)].APIServer = "1.35.0"
	assert.ErrorContains(t, w.decide().refusal, "has 1.35.0, which cannot be downgraded")
}

func TestTheLastSnapshotFromBeforeAnUpgradeIsKept(t *testing.T) {
	var names []spec.SnapshotName
	for hour, version := range []spec.Version{"1.33.4", "1.33.4", "1.34.3", "1.34.3", "1.34.3", "1.34.3", "1.34.3"} {
		names = append(names, spec.NameSnapshot(time.Unix(int64(hour)*3600, 0), version))
	}
	assert.Equal(t, []spec.SnapshotName{names[0], names[2], names[4]}, expired(names, names[6], 2, names[3]))
	assert.Empty(t, expired(names[:1], names[0], 0))
	assert.Empty(t, expired(nil, names[0], 0), "the folder could not be read")
	assert.Equal(t, names[:1], expired(names, names[2], 1), "the later ones are from a wrong clock")
}

func TestASnapshotFromAWrongClockPutsOffNoOther(t *testing.T) {
	built := time.Now().Add(-time.Hour)
	p := &Plan{cluster: Cluster{SnapshotDir: t.TempDir()}, record: &record{UID: "uid", Built: built, Snapshots: schedule{6 * time.Hour, 8}}}
	for _, taken := range []time.Time{built, built.AddDate(10, 0, 0)} {
		require.NoError(t, os.WriteFile(p.snapshotFile(spec.NameSnapshot(taken, "1.34.3")), nil, 0o600))
	}
	assert.WithinDuration(t, built.Add(6*time.Hour), p.snapshotDue(), time.Second)
}
