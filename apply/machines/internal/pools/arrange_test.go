package pools

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/windvane-dev/windvane/render/spec"
)

// account stands in for a cloud in which all works, so that many decisions can be tried. The lab's scenarios run OpenTofu.
type account struct {
	*arrangement
	standing map[string]Standing
}

func cloudPool(name string, count int, zones ...string) spec.CloudPool {
	return spec.CloudPool{
		Like: spec.Machine{Pool: name, Role: spec.RoleWorker, Provider: "cloud"}, Count: count, Zones: zones,
		Hardware: spec.Hardware{Type: "small"}, Module: &spec.Module{Provider: "cloud", Sum: "one"},
	}
}

func newAccount(pools ...spec.CloudPool) *account {
	a := &account{standing: map[string]Standing{}, arrangement: &arrangement{now: time.Unix(0, 0), desired: &spec.DesiredMachines{CloudPools: pools}, digest: short, record: &record{
		Pools: map[string]*pool{}, Generations: map[string]*generation{}, Machines: map[string]*machine{},
	}}}
	a.desired.Rollout.MaxSurge = new(spec.Size(1))
	a.do(a.decide())
	return a
}

func (a *account) pool() *spec.CloudPool { return &a.desired.CloudPools[0] }

// decide returns what comes, with its zone, and what goes.
func (a *account) decide() (coming, going []string) {
	a.blocked = map[string]error{}
	a.follow()
	a.order(func(name string) bool { return name == "web-9" }, false)
	for _, name := range a.where(func(m *machine) bool { return m.Stage == Ordered || m.Stage == Queued }) {
		coming = append(coming, name+a.Machines[name].Zone)
	}
	now, later := a.surplus(func(name string) Standing { return a.standing[name] })
	return coming, slices.Sorted(slices.Values(slices.Concat(keys(now), keys(later))))
}

func (a *account) do(_, going []string) {
	for _, m := range a.Machines {
		pool := a.Pools[a.poolOf(m)]
		m.Stage, m.fresh, pool.Last = Proven, false, max(pool.Last, m.Number)
	}
	for _, name := range going {
		delete(a.Machines, name)
	}
}

func TestEachChangeOfAPoolMovesJustItsMachines(t *testing.T) {
	all, successors := []string{"web-1", "web-2", "web-3"}, []string{"web-4a", "web-5b", "web-6a"}
	for name, test := range map[string]struct {
		change        func(*account)
		coming, going []string
	}{
		"nothing":            {change: func(*account) {}},
		"a label":            {change: func(a *account) { a.pool().Like.Labels = map[string]string{"a": "b"} }},
		"a credential":       {change: func(a *account) { a.pool().Module.Env = map[string]string{"TOKEN": "new"} }},
		"one more zone":      {change: func(a *account) { a.pool().Zones = []string{"c", "b", "a"} }},
		"a rename":           {change: func(a *account) { a.pool().Like.Pool, a.pool().RenamedFrom = "site", "web" }},
		"two more":           {func(a *account) { a.pool().Count = 5 }, []string{"web-4b", "web-5a"}, nil},
		"past a host's name": {func(a *account) { a.pool().Count, a.Pools["web"].Last = 4, 8 }, []string{"web-10b"}, nil},
		"one less":           {func(a *account) { a.pool().Count = 2 }, nil, []string{"web-3"}},
		"one less, one sick": {func(a *account) { a.pool().Count, a.standing["web-2"] = 2, Standing{Sick: true} }, nil, []string{"web-2"}},
		"one less, one marked": {func(a *account) {
			a.pool().Count, a.standing["web-1"], a.standing["web-2"] = 2, Standing{Marked: true}, Standing{Sick: true}
		}, nil, []string{"web-1"}},
		"a time to come":                     {change: func(a *account) { a.desired.Rollout.After = "1970-01-02T00:00:00Z" }},
		"a time that has come":               {func(a *account) { a.desired.Rollout.After, a.now = "1970-01-02T00:00:00Z", a.now.Add(24*time.Hour) }, successors, all},
		"a repair":                           {func(a *account) { a.Machines["web-2"].Broken = "it is dead" }, []string{"web-4b"}, []string{"web-2"}},
		"a roll and a shrink in mid-restore": {change: func(a *account) { a.pool().Hardware.Type, a.pool().Count, a.restoring = "large", 1, true }},
		"a repair in mid-restore": {func(a *account) {
			a.pool().Hardware.Type, a.Machines["web-2"].Broken, a.restoring = "large", "it is dead", true
		}, []string{"web-4b"}, []string{"web-2"}},
		"autoscale for count": {change: func(a *account) { a.pool().Count, a.pool().Autoscale = 0, &spec.Autoscale{Max: 5} }},
		"the autoscaler's choice": {func(a *account) {
			a.pool().Autoscale, a.scales = &spec.Autoscale{Max: 5}, map[string]*Scale{"web": {Size: 2, Deleted: []string{"web-1"}}}
		}, nil, []string{"web-1"}},
		"after one that the autoscaler took back": {func(a *account) {
			a.pool().Autoscale, a.scales = &spec.Autoscale{Max: 5}, map[string]*Scale{"web": {Size: 4, Deleted: []string{"web-4"}}}
		}, []string{"web-5b"}, nil},
		"one zone less":    {func(a *account) { a.pool().Zones = []string{"a"} }, []string{"web-4a"}, []string{"web-2"}},
		"another type":     {func(a *account) { a.pool().Hardware.Type = "large" }, successors, all},
		"another template": {func(a *account) { a.pool().Module = &spec.Module{Sum: "two"} }, successors, all},
		"a key of its own": {func(a *account) { a.pool().Like.Login.SSHKey = newKey() }, successors, all},
		"no renamedFrom":   {func(a *account) { a.pool().Like.Pool = "site" }, []string{"site-1a", "site-2b", "site-3a"}, all},
		"no pool":          {func(a *account) { a.desired.CloudPools = nil }, nil, all},
		"successors that failed": {change: func(a *account) {
			a.pool().Hardware.Type = "large"
			a.setBack("web", "sold out", a.now)
		}},
		"a drain under way": {func(a *account) {
			a.pool().Count, a.standing["web-1"], a.standing["web-2"] = 2, Standing{Leaving: true}, Standing{Sick: true}
		}, nil, []string{"web-1"}},
	} {
		t.Run(name, func(t *testing.T) {
			a := newAccount(cloudPool("web", 3, "a", "b"))
			test.change(a)
			coming, going := a.decide()
			assert.Equal(t, [][]string{test.coming, test.going}, [][]string{coming, going})
		})
	}
}

func TestAPoolThatFailsWaitsLongerEachTimeUntilItsDefinitionChanges(t *testing.T) {
	a := newAccount(cloudPool("web", 0))
	a.pool().Count = 1
	for _, minutes := range []time.Duration{1, 4, 16, 64, 256, 360, 360} {
		a.setBack("web", "sold out", a.now)
		a.now = a.now.Add(minutes*time.Minute - 1)
		coming, _ := a.decide()
		require.Empty(t, coming)
		require.ErrorContains(t, a.blocked["web"], "sold out")
		a.now = a.now.Add(1)
		coming, _ = a.decide()
		require.Equal(t, []string{"web-1"}, coming)
		delete(a.Machines, "web-1")
	}
	a.setBack("web", "sold out", a.now)
	a.pool().Hardware.Type = "large"
	coming, _ := a.decide()
	assert.Equal(t, []string{"web-1"}, coming)
}

func TestAPoolComesToRestAndAnApprovalOutlastsAnInterruption(t *testing.T) {
	random, interrupted := rand.New(rand.NewPCG(3, 4)), 0
	zones := []string{"a", "b", "c"}
	for round := range 100 {
		a, used := newAccount(cloudPool("web", 0, zones...)), map[string]bool{}
		for range 6 {
			before := keys(a.Machines)
			a.pool().Count = random.IntN(8)
			replaced := random.IntN(4) == 0
			if replaced {
				a.pool().Hardware.Type += "+"
			}
			coming, going := a.decide()
			story := fmt.Sprint("round ", round, before, a.pool().Count, coming, going)
			require.True(t, replaced || len(coming) == 0 || len(going) == 0, story)
			for _, name := range a.where(func(m *machine) bool { return m.fresh }) {
				require.False(t, used[name], "a name is given twice: %s", story)
				used[name] = true
			}
			random.Shuffle(len(going), func(i, j int) { going[i], going[j] = going[j], going[i] })
			done := random.IntN(len(going) + 1)
			a.do(coming, going[:done])
			coming, left := a.decide()
			require.Empty(t, coming, story)
			require.ElementsMatch(t, going[done:], left, story)
			interrupted += min(done, len(left))
			a.do(nil, left)

			var spread []int
			for _, zone := range zones {
				spread = append(spread, a.inZone(keys(a.Machines), zone))
			}
			require.Len(t, a.Machines, a.pool().Count, story)
			require.LessOrEqual(t, slices.Max(spread)-slices.Min(spread), 1, story)
		}
	}
	assert.Greater(t, interrupted, 100)
}

func TestASketchNeedsNoTemplate(t *testing.T) {
	a := newAccount(cloudPool("web", 1))
	a.desired.CloudPools = []spec.CloudPool{{Like: spec.Machine{Pool: "web"}, Count: 3}, {Like: spec.Machine{Pool: "batch"}, Count: 2}}
	a.follow()
	p := Plan{arrangement: *a.arrangement}
	p.Sketch()
	assert.Equal(t, []string{"batch-1", "batch-2"}, p.where(func(m *machine) bool { return m.Stage == Ordered }))
}

func TestATemplatesOutputIsChecked(t *testing.T) {
	read := func(text string) (host, error) {
		return hostIn(map[string]spec.Output{"machines": {Value: json.RawMessage(text)}}, "web-1")
	}
	for text, want := range map[string]string{
		`[]`:                             `has no web-1`,
		`{"web-2": {"address": "a"}}`:    `has no web-1`,
		`{"web-1": null}`:                `it has no address`,
		`{"web-1": "192.0.2.1"}`:         `is wrong for web-1`,
		`{"web-1": {"address": "a; b"}}`: `address: `,
		`{"web-1": {"address": "a", "private_address": "10.0.0.2/24"}}`: `private_address: `,
		`{"web-1": {"address": "a", "host_key": "SHA256:abc"}}`:         `host_key: `,
		`{"web-1": {"address": "a", "bastion": {"port": 22}}}`:          `it has no bastion.address`,
	} {
		_, err := read(text)
		assert.ErrorContains(t, err, want, text)
	}

	found, err := read(`{"web-1": {"address": "10.0.0.2", "private_address": "10.0.0.2", "public_address": null, "user": null, "needs_proxy": true, "bastion": {"address": "door"}}}`)
	require.NoError(t, err)
	g := generation{Like: spec.Machine{Provider: "cloud", Login: spec.Login{SSHKey: "key"}}, Given: poolVariable{Region: "north"}}
	m := g.fill(g.Like, found, &spec.DesiredMachines{Build: spec.Build{Network: spec.Network{Mesh: "10.200.0.0/24"}, Proxy: spec.Proxy{Mode: spec.ProxyAuto}}})
	assert.Equal(t, spec.Machine{
		Provider: "cloud", Proxied: true, Reach: spec.Reach{Site: "at cloud north", Local: "10.0.0.2", BehindNAT: true},
		Login: spec.Login{Address: "10.0.0.2", Port: 22, User: "root", SSHKey: "key"}, Bastion: &spec.Login{Address: "door", Port: 22, User: "root", SSHKey: "key"},
	}, m)
}

func FuzzATemplatesOutputGivesALoginOrAnError(f *testing.F) {
	for _, seed := range []string{
		`{"web-1": {"address": "a", "port": 2222, "user": "admin", "private_address": "10.0.0.2", "public_address": "192.0.2.1", "behind_nat": false}}`,
		`{"web-1": {"address": "2001:db8::1", "bastion": {"address": "door", "port": 22}}}`, `{"web-1": {"address": "a\nb"}}`,
		`{"web-1": {"address": "a", "port": 65536}}`, `{"web-1": {"address": "a", "private_address": "10.0.0.2\n"}}`, `{"web-1": {"ADDRESS": "a", "bastion": null}}`, `null`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, output []byte) {
		found, err := hostIn(map[string]spec.Output{"machines": {Value: output}}, "web-1")
		if err != nil {
			require.ErrorContains(t, err, "web-1")
			return
		}
		m := (&generation{}).fill(spec.Machine{}, found, &spec.DesiredMachines{})
		for _, login := range []spec.Login{m.Login, *cmp.Or(m.Bastion, &m.Login)} {
			require.NoError(t, errors.Join(login.Address.Check(), login.Port.Check()))
			require.NotEmpty(t, login.User)
		}
		// These go into the files of the other machines.
		require.Regexp(t, `^[0-9.]*$`, m.NodeAddress+m.PublicAddress)
		var stored host
		require.NoError(t, json.Unmarshal(asJSON(found), &stored))
		require.Equal(t, found, stored)
	})
}

func TestTheFirewallOpensWhatEachRoleNeedsUntilItsMachinesHaveLeft(t *testing.T) {
	desired := &spec.DesiredMachines{
		Build: spec.Build{Network: spec.Network{Mesh: "10.200.0.0/24", MeshPort: 51820}, Hardening: spec.Hardening{AllowSSH: []spec.Range{"192.0.2.1"}, AllowAPI: []spec.Range{"198.51.100.0/24"}}},
		Balancers: []spec.Balancer{{LoadBalancer: spec.LoadBalancer{Pools: []string{"front"}, Ports: []spec.Forward{
			{Port: 443, TargetPort: spec.APIPort, Protocol: spec.TCP}, {Port: 53, TargetPort: 30053, Protocol: spec.UDP},
		}}}},
	}
	front, web := cloudPool("front", 1, "b"), cloudPool("web", 1, "a")
	front.Like.Role, front.Network, web.Network = spec.RoleLoadBalancer, &spec.Module{}, &spec.Module{}
	a := newAccount()
	a.desired, desired.CloudPools = desired, []spec.CloudPool{front, web}
	a.do(a.decide())
	// The load balancer moves to another pool, and has yet to leave this one.
	desired.CloudPools, desired.Balancers[0].Pools = []spec.CloudPool{web}, []string{"elsewhere"}
	a.decide()
	variable, firewall := a.siteVariables(&site{state: state{Key: siteKey(&web)}})
	assert.Equal(t, []string{"a", "b"}, variable.Zones)
	var rules []string
	for _, rule := range firewall {
		rules = append(rules, fmt.Sprint(rule))
	}
	assert.Equal(t, []string{
		"{load-balancer tcp 22 [192.0.2.1/32]}", "{load-balancer tcp 443 [198.51.100.0/24]}", "{load-balancer udp 53 [0.0.0.0/0]}", "{load-balancer udp 51820 [0.0.0.0/0]}",
		"{worker tcp 22 [192.0.2.1/32]}", "{worker udp 51820 [0.0.0.0/0]}",
	}, rules)
}

func TestAResourceBelongsToTheMachineOfItsKey(t *testing.T) {
	for address, want := range map[string]bool{
		`server.this["web-1"]`: true, `module.vm["web-1"].disk.data[0]`: true, `disk.this["web-1/data"]`: true,
		`server.this["web-10"]`: false, `server.this["my-web-1"]`: false, `server.this[0]`: false, `key.this`: false,
	} {
		assert.Equal(t, want, belongsTo(address, "web-1"), address)
	}
}

func TestANewWindvaneRollsNoMachine(t *testing.T) {
	a := newAccount(cloudPool("web", 1))
	a.pool().Region, a.pool().Network, a.pool().Hardware = "north", &spec.Module{}, spec.Hardware{Type: "small", Image: "debian-12", Disk: 40}
	assert.Equal(t, "661a3c55", a.digestOf(a.pool()), "stores have this digest, so another would replace every rented machine")
}

func TestRolloutAfterWakesThePlanAndReplacesTheKeyOnce(t *testing.T) {
	a := newAccount(cloudPool("web", 2))
	key := a.Pools["web"].Key
	a.desired.Rollout.After = "1970-01-02T00:00:00Z"
	assert.Contains(t, (&Plan{arrangement: *a.arrangement}).Wake(), a.desired.Rollout.After.Time())
	a.now = a.desired.Rollout.After.Time()
	a.do(a.decide())
	assert.Equal(t, []string{"web-3", "web-4"}, keys(a.Machines))
	assert.NotEqual(t, key, a.Pools["web"].Key)
	coming, going := a.decide()
	assert.Empty(t, append(coming, going...))
}
