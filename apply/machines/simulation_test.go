package machines

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/windvane-dev/windvane/apply"
	"github.com/windvane-dev/windvane/apply/hosts"
	"github.com/windvane-dev/windvane/apply/machines/internal/pools"
	"github.com/windvane-dev/windvane/apply/stacks"
	"github.com/windvane-dev/windvane/apply/store"
	"github.com/windvane-dev/windvane/render/spec"
	"github.com/windvane-dev/windvane/secrets"
)

// simulation stands in for OpenTofu, a cloud, its hosts and their cluster. What is decided, and what is in
// the store, is the product's. Its run takes the steps of [Plan.Do] in their order, and can die between any two.
type simulation struct {
	*testing.T
	random  *rand.Rand
	store   *store.Store
	id      string
	desired *spec.DesiredMachines
	now     time.Time
	story   []string

	mu      sync.Mutex
	servers map[string]*server
	made    int
	// states has the machines in each of OpenTofu's.
	states  map[string]map[string]string
	nodes   map[string]*corev1.Node
	members []string
	// life is how many steps the daemon has left. With flaky, the cloud fails some calls and some new machines never work.
	life  int
	flaky bool
	// most is how many servers each pool may have.
	most map[string]int
	// did counts the kinds of steps, to show that the rounds get to them.
	did map[string]int
}

type server struct {
	pool, kind string
	facts      *hosts.Facts
	down, dud  bool
}

func newSimulatedStore(t *testing.T) *store.Store {
	s, err := store.Open(t.TempDir(), &secrets.Keyring{}, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	return s
}

var errKilled = fmt.Errorf("the daemon is killed: %w", context.Canceled)

func (w *simulation) step() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.life--; w.life < 0 {
		return errKilled
	}
	return nil
}

func (w *simulation) tell(format string, args ...any) {
	w.story = append(w.story, fmt.Sprintf(format, args...))
}

func (w *simulation) holds(condition bool, format string, args ...any) {
	if !condition && !w.Failed() {
		w.Errorf("%s\n%s", fmt.Sprintf(format, args...), strings.Join(w.story, "\n"))
	}
}

type simulatedPlan struct {
	*simulation
	id, pool, kind string
	steps          []apply.Step
}

func (w *simulation) Plan(_ context.Context, stack stacks.Stack, _ bool) (apply.Plan, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	var wanted map[string]struct{ Type string }
	var pool struct{ Name string }
	if !stack.Remove {
		w.holds(errors.Join(json.Unmarshal(stack.Desired.Inputs["machines"], &wanted), json.Unmarshal(stack.Desired.Inputs["pool"], &pool)) == nil, "the inputs are wrong")
	}
	plan := &simulatedPlan{simulation: w, id: stack.ID, pool: pool.Name}
	add := func(action apply.Action, name string) {
		if address := `server.this["` + name + `"]`; stack.Scope == nil || stack.Scope(address, action) {
			plan.steps = append(plan.steps, apply.Step{Address: address, Action: action, Identity: name})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		if plan.kind = wanted[name].Type; w.states[stack.ID][name] == "" || w.servers[name] == nil {
			add(apply.Create, name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(w.states[stack.ID])) {
		if _, stays := wanted[name]; !stays {
			add(apply.Delete, name)
		}
	}
	return plan, nil
}

func (p *simulatedPlan) Steps() []apply.Step { return p.steps }
func (p *simulatedPlan) Discard()            {}

// Do outlives the daemon, as OpenTofu does. What fails goes by the name, since states are applied side by side.
func (p *simulatedPlan) Do(context.Context) (err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.states[p.id] == nil {
		p.states[p.id] = map[string]string{}
	}
	for _, step := range p.steps {
		name := step.Identity
		switch luck := (int(name[0]) + int(name[len(name)-1]) + p.now.Hour()) % 7; {
		case p.flaky && luck == 0:
			err = errors.New("the cloud refuses")
		case step.Action == apply.Delete:
			if gone := p.servers[name]; gone != nil {
				p.holds(!slices.Contains(p.members, gone.facts.At.Addr().String()), "%s is deleted while it is in etcd", name)
			}
			delete(p.servers, name)
			delete(p.states[p.id], name)
		default:
			p.holds(p.servers[name] == nil, "%s is made twice", name)
			p.made++
			p.servers[name], p.states[p.id][name] = &server{pool: p.pool, kind: p.kind, facts: freshHost(p.made), dud: p.flaky && luck < 4}, at(p.made)
			p.holds(p.count(p.pool, func(string) bool { return true }) <= p.most[p.pool], "%s takes its pool above its %d", name, p.most[p.pool])
		}
	}
	return err
}

func (w *simulation) Summary(id string) (*stacks.Summary, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	machines := map[string]map[string]string{}
	for name, address := range w.states[id] {
		machines[name] = map[string]string{"address": address}
	}
	return &stacks.Summary{Outputs: map[string]spec.Output{"machines": {Value: []byte(asJSON(machines))}}}, nil
}

// count leaves out the servers that are down: repair deletes those after their successors are made.
func (w *simulation) count(pool string, match func(name string) bool) (count int) {
	for name, s := range w.servers {
		if s.pool == pool && !s.down && match(name) {
			count++
		}
	}
	return count
}

func (w *simulation) serves(name string) bool {
	return w.nodes[name] != nil && isReady(w.nodes[name]) && !w.nodes[name].Spec.Unschedulable
}

func (w *simulation) hostAt(address string) *server {
	for _, s := range w.servers {
		if s.facts.At.Addr().String() == address && !s.down {
			return s
		}
	}
	return nil
}

func (w *simulation) etcd() (members []member, quorate bool) {
	up := 0
	for _, address := range w.members {
		if members = append(members, member{address: address, healthy: w.hostAt(address) != nil}); w.hostAt(address) != nil {
			up++
		}
	}
	return members, 2*up > len(members)
}

func (w *simulation) sight(target hosts.Target) *sighting {
	if s := w.hostAt(string(target.Login.Address)); s != nil {
		return &sighting{target: target, facts: *s.facts}
	}
	return &sighting{target: target, err: errors.New("it is down")}
}

func (w *simulation) setReady(name string, ready bool) {
	if node := w.nodes[name]; node != nil {
		node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: map[bool]corev1.ConditionStatus{true: "True", false: "Unknown"}[ready]}}
	}
}

func (w *simulation) plan() (*Plan, error) {
	cluster := Cluster{Store: w.store.Guarded(w.step), ID: w.id, Name: "test", Desired: w.desired, Thorough: true, Again: !w.flaky}
	p, err := open(cluster)
	require.NoError(w, err)
	p.now = w.now
	p.rental, err = pools.Open(pools.Cluster{Store: cluster.Store, Stacks: w, ID: w.id, Name: "test", Desired: w.desired, Thorough: true, Again: cluster.Again, Lasting: w.Context()})
	require.NoError(w, err)
	p.listRented()
	p.seen = survey{wanted: map[string]*sighting{}, former: map[string]*sighting{}}
	for _, m := range p.machines() {
		p.seen.wanted[m.Name] = w.sight(p.record.targetFor(m))
	}
	for name, m := range p.record.Machines {
		if p.seen.wanted[name] == nil {
			p.seen.former[name] = w.sight(m.Target)
		}
	}
	if _, quorate := w.etcd(); quorate {
		p.api, p.seen.nodes, p.seen.voters = &apiServer{}, w.nodes, slices.Clone(w.members)
		p.record.takeReadiness(w.nodes)
	}
	p.observe()
	if err := errors.Join(p.save(), p.planRental(w.Context())); err != nil {
		return nil, err
	}
	p.settleOn(decide(p.situation()))
	return p, nil
}

// run returns the steps that its plan had.
func (w *simulation) run() ([]string, error) {
	p, err := w.plan()
	if err != nil {
		return nil, err
	}
	ctx, steps := w.Context(), lines(p.Steps())
	w.tell("plan: %v %v", steps, p.problem())
	if p.stopped() {
		return append(steps, "stopped"), nil
	}
	phases := []phase{p.noteRepairs, p.rental.Begin, p.rental.Create, w.boot(p)}
	if len(p.situation().coming()) == 0 {
		phases = append(phases, p.noteMembers, w.removeDead(p), w.upgradePlanes(p), w.addAndRemove(p), w.upgradeNodes(p), w.rollBack(p))
	}
	for _, phase := range append(phases, p.rental.Sweep) {
		if err := phase(ctx); err != nil {
			return steps, err
		}
	}
	return steps, nil
}

func (w *simulation) boot(p *Plan) phase {
	return func(context.Context) (err error) {
		for name, m := range p.rental.List() {
			if m.Stage == pools.Made {
				err = errors.Join(err, p.rental.Admit(name, ""))
			}
		}
		return err
	}
}

// do takes steps for as long as the daemon lives.
func (w *simulation) do(steps ...func() error) error {
	for _, step := range steps {
		if err := w.step(); err != nil {
			return err
		} else if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func (w *simulation) leaveEtcd(address string) error {
	members, _ := w.etcd()
	if !slices.Contains(w.members, address) {
		return nil
	} else if err := keepsQuorum(members, address); err != nil {
		return err
	}
	w.members = slices.DeleteFunc(w.members, func(other string) bool { return other == address })
	_, quorate := w.etcd()
	w.holds(quorate, "etcd loses its quorum with %s", address)
	return nil
}

func (w *simulation) remove(p *Plan, r removal) error {
	w.tell("remove %s", r.name)
	w.did[map[bool]string{true: "repair", false: "remove"}[r.broken]]++
	return w.do(func() error {
		if pool := w.pool(r.was.Pool); w.serves(r.name) && !r.was.Leaving && !r.broken && w.servers[r.name].kind != pool.Hardware.Type {
			least := pool.Count - map[spec.Role]int{spec.RoleWorker: int(w.desired.Rollout.MaxUnavailable)}[pool.Like.Role]
			w.holds(w.count(r.was.Pool, w.serves) > least, "%s takes its pool below its %d", r.name, least)
			w.did["roll"]++
		}
		return p.update(func() { r.was.Leaving = true })
	}, func() error {
		if node := w.nodes[r.name]; node != nil {
			node.Spec.Unschedulable = true
		}
		return nil
	}, func() error { return w.leaveEtcd(r.was.Address) }, func() error {
		if s := w.hostAt(r.was.Address); s != nil {
			s.facts.Owner, s.facts.Membership, s.facts.Plane = hosts.Owner{}, hosts.Membership{}, ""
			clear(s.facts.Parts)
			w.setReady(r.name, false)
		}
		return nil
	}, func() error {
		delete(w.nodes, r.name)
		delete(p.sites, r.name)
		return nil
	}, func() error { return p.strike(r) })
}

func (w *simulation) removeDead(p *Plan) phase {
	return func(context.Context) error {
		for _, r := range p.removals {
			if r.goesFirst() {
				p.conclude(r.name, w.remove(p, r))
			}
		}
		p.removals = slices.DeleteFunc(p.removals, func(r removal) bool { return p.record.Machines[r.name] == nil })
		return errors.Join(w.step(), p.rental.Doom(p.strays...))
	}
}

func (w *simulation) add(p *Plan, m spec.Machine) error {
	s := w.servers[m.Name]
	w.tell("add %s", m.Name)
	return w.do(func() error { return p.update(func() { p.enlistAnew(m) }) }, func() error {
		if members, _ := w.etcd(); isControlPlane(m) && slices.ContainsFunc(members, func(m member) bool { return !m.healthy }) {
			return errors.New("etcd takes no member while one is down")
		} else if !isControlPlane(m) && p.record.Fixed.Version != p.record.Addons {
			return apply.Waiting("the control planes")
		} else if isControlPlane(m) && !slices.Contains(w.members, m.NodeAddress) {
			w.members = append(w.members, m.NodeAddress)
		}
		s.facts.Owner, s.facts.Membership = p.owner(), hosts.Membership{Name: m.Name, Role: m.Role, Address: m.NodeAddress}
		w.nodes[m.Name] = &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: m.Name}}
		w.nodes[m.Name].Status.NodeInfo.KubeletVersion = "v" + string(p.record.Fixed.Version)
		p.api, p.seen.nodes = &apiServer{}, w.nodes
		return nil
	}, func() error { return p.noteJoined(m.Name) })
}

func (w *simulation) settle(p *Plan) error {
	if p.api == nil {
		return nil
	}
	return w.do(func() error {
		for _, name := range p.joined() {
			if w.nodes[name] == nil {
				continue
			}
			w.nodes[name] = marksOf(p.sites[name].machine).putOn(w.nodes[name])
			if m := p.record.Machines[name]; m.Leaving {
				m.Leaving, w.nodes[name].Spec.Unschedulable = false, false
			}
			if w.setReady(name, !w.servers[name].dud); w.servers[name].dud {
				p.conclude(name, errors.New("its node is not Ready"))
			}
		}
		for name := range p.sites {
			for _, c := range p.chores(name) {
				p.sites[name].facts.Parts[c.Name] = hosts.PartState{Digest: c.digest}
			}
		}
		return p.update(func() {
			p.record.UID, p.record.Settings = "uid", p.digest(hosts.Settings(w.desired))
			p.record.takeReadiness(w.nodes)
		})
	}, p.noteAsked, func() error { return p.rental.Prove(p.joined()...) })
}

func (w *simulation) addAndRemove(p *Plan) phase {
	return func(context.Context) error {
		return p.inOrder(w.Context(), func(_ context.Context, machines []spec.Machine) error {
			slices.SortStableFunc(machines, func(a, b spec.Machine) int { return strings.Compare(string(a.Role), string(b.Role)) })
			for _, m := range machines {
				p.conclude(m.Name, w.add(p, m))
			}
			return w.settle(p)
		}, func(_ context.Context, r removal) error { return w.remove(p, r) })
	}
}

func (w *simulation) upgradePlanes(p *Plan) phase {
	return func(context.Context) error {
		target := w.desired.Version
		if members, _ := w.etcd(); p.record.UID == "" || slices.ContainsFunc(members, func(m member) bool { return !m.healthy }) {
			return nil
		}
		for _, name := range p.planesBehind() {
			if p.sites[name] == nil {
				return nil
			}
			if err := w.do(func() error {
				w.servers[name].facts.Plane = target
				return nil
			}, func() error {
				return p.update(func() { p.sites[name].facts.Plane, p.record.Fixed.Version = target, target })
			}); err != nil {
				return err
			}
		}
		return p.update(func() { p.record.Addons = target })
	}
}

func (w *simulation) upgradeNodes(p *Plan) phase {
	return func(context.Context) error {
		for p.mayUpgradeNodes() {
			names, _ := p.situation().nextUpgrades(p.isSound)
			if len(names) == 0 {
				break
			}
			if err := p.beginUpgrades(names); err != nil {
				return err
			}
			for _, name := range names {
				w.tell("upgrade %s", name)
				w.did["upgrade"]++
				if m := p.record.Machines[name]; w.serves(name) {
					out := slices.DeleteFunc(p.record.names(), func(other string) bool {
						return w.serves(other) || p.record.Machines[other].Role != m.Role || !p.record.Machines[other].Joined
					})
					w.holds(len(out) < max(1, map[spec.Role]int{spec.RoleWorker: int(w.desired.Rollout.MaxUnavailable)}[m.Role]), "%s is drained while %v are out", name, out)
				}
				if w.nodes[name] == nil {
					return nil
				}
				w.nodes[name].Spec.Unschedulable = true
			}
			for _, name := range names {
				m, node := p.record.Machines[name], w.nodes[name]
				if err := w.do(func() error { return p.update(func() { m.Version = w.desired.Version }) }, func() error {
					for _, other := range p.record.controlPlanes() {
						if s := w.servers[other]; s != nil && !s.down && w.nodes[other] != nil {
							w.holds(newest(s.facts.Plane, p.situation().kubeletOf(other)) == w.desired.Version, "%s is ahead of %s", name, other)
						}
					}
					node.Status.NodeInfo.KubeletVersion = "v" + string(w.desired.Version)
					return nil
				}, func() error {
					node.Spec.Unschedulable = m.Cordoned
					return nil
				}, func() error { return p.update(func() { m.Upgrading = false }) }); err != nil {
					return err
				}
			}
		}
		return w.settle(p)
	}
}

func (w *simulation) rollBack(p *Plan) phase {
	return func(ctx context.Context) error {
		_, err := p.undo(ctx, func(_ context.Context, r removal) error {
			w.did["roll back"]++
			return w.remove(p, r)
		})
		return err
	}
}

func (w *simulation) pool(name string) *spec.CloudPool {
	return &w.desired.CloudPools[slices.IndexFunc(w.desired.CloudPools, func(pool spec.CloudPool) bool { return pool.Like.Pool == name })]
}
