// Package pools keeps what a cluster rents through Providers' templates: networks, machines
// and DNS names. It knows nothing of what runs on the machines.
package pools

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/windvane-dev/windvane/apply/store"
	"github.com/windvane-dev/windvane/render/spec"
)

// record has each thing from before OpenTofu is asked for it, until OpenTofu has deleted it.
type record struct {
	// Cluster is empty until something is ordered, and then stays through renames.
	Cluster identity         `json:"cluster"`
	Pools   map[string]*pool `json:"pools"`
	// These three go by the key of their state.
	Generations map[string]*generation `json:"generations"`
	Sites       map[string]*site       `json:"sites"`
	Names       map[string]*dnsName    `json:"names"`
	Machines    map[string]*machine    `json:"machines"`
	// Access is each Provider's, as it last was. What has left the definition is deleted with it.
	Access map[string]access `json:"access"`
	// Restored is the time of the backup that this is from, until the cluster has caught up.
	Restored time.Time `json:"restored,omitzero"`
	// Cached is until when a resolver may have an address that was taken out of DNS.
	Cached time.Time `json:"cached,omitzero"`
}

type identity struct {
	Name string `json:"name"`
	ID   string `json:"id"`
}

type access struct {
	Env     map[string]string `json:"env"`
	PlanEnv map[string]string `json:"planEnv"`
	Secrets []string          `json:"secrets"`
}

type pool struct {
	// Key is the generated one.
	Key     spec.PrivateKey `json:"key,omitempty"`
	KeyMade time.Time       `json:"keyMade,omitzero"`
	// Owed is how many machines repair has taken, and has yet to see replaced.
	Owed int `json:"owed,omitempty"`
	// Limits is a digest of what an autoscaled pool was last allowed to rent.
	Limits string `json:"limits,omitempty"`
	// Capacity is that of a node that it has had, of the kind in Measured.
	Capacity map[string]spec.Quantity `json:"capacity,omitempty"`
	Measured spec.Hardware            `json:"measured,omitzero"`
	// Last is the highest number of a machine that has worked. None up to it is given again.
	Last    int      `json:"last"`
	Setback *setback `json:"setback,omitempty"`
}

// setback keeps a pool from renting, and paying for, the same failure every few seconds.
type setback struct {
	Why   string    `json:"why"`
	Tries int       `json:"tries"`
	Until time.Time `json:"until"`
	// Definition is a digest of the one that failed.
	Definition string `json:"definition"`
}

// state is one of OpenTofu's.
type state struct {
	Key     string      `json:"key"`
	Module  spec.Module `json:"module"`
	Secrets []string    `json:"secrets"`
	// Begun is set before the first apply. Applied is a digest of what the last one was given, unless that failed.
	Begun   bool   `json:"begun,omitempty"`
	Applied string `json:"applied,omitempty"`
}

// generation is the machines of a pool that were made from one definition.
type generation struct {
	state
	Digest  string    `json:"digest"`
	Created time.Time `json:"created"`
	// Like has the pool's present name, and the key of these machines.
	Like spec.Machine `json:"like"`
	// Given is what the template knows of the pool. It never changes.
	Given    poolVariable  `json:"given"`
	Hardware spec.Hardware `json:"hardware"`
	// Ports are those that it forwards. They stay open until its last machine has left.
	Ports []spec.Forward `json:"ports,omitempty"`
	// Site is empty if the template has no network. Network keeps the outputs that a later one may lack.
	Site    string                 `json:"site,omitempty"`
	Network map[string]spec.Output `json:"network,omitempty"`
}

// site is the network of one Provider in one region.
type site struct {
	state
	Region string `json:"region"`
}

type dnsName struct {
	state
	Name string `json:"name"`
	// Definition is a digest of the one that was last applied.
	Definition string        `json:"definition,omitempty"`
	TTL        time.Duration `json:"ttl"`
	// Addresses are all that it may have.
	Addresses []string `json:"addresses"`
}

// Stage is how far a machine has come.
type Stage string

// The stages, in order. One that has yet to be Proven is deleted without asking.
const (
	// Queued is never saved. It is for one that a later wave orders.
	Queued  Stage = "queued"
	Ordered Stage = "ordered"
	Made    Stage = "made"
	Booted  Stage = "booted"
	Proven  Stage = "proven"
	Doomed  Stage = "doomed"
)

// IsComing reports whether the machine has yet to let Windvane in.
func (s Stage) IsComing() bool { return s == Ordered || s == Made }

type machine struct {
	Generation string    `json:"generation"`
	Number     int       `json:"number"`
	Zone       string    `json:"zone"`
	Stage      Stage     `json:"stage"`
	Host       host      `json:"host,omitzero"`
	Created    time.Time `json:"created"`
	// Unasked is set if repair or the autoscaler has ordered it, which no gate holds. Broken is why repair replaces it.
	Unasked bool   `json:"unasked,omitempty"`
	Broken  string `json:"broken,omitempty"`
	// Vanished is set if OpenTofu would create something of it again.
	Vanished bool `json:"vanished,omitempty"`
	// fresh is set until it has been saved.
	fresh bool
}

func recordKey(id string) string { return "pools/" + id }

func load(s *store.Store, id string) (*record, error) {
	r, err := store.Get[record](s, recordKey(id))
	r.Pools, r.Generations, r.Sites = filled(r.Pools), filled(r.Generations), filled(r.Sites)
	r.Names, r.Machines, r.Access = filled(r.Names), filled(r.Machines), filled(r.Access)
	return &r, err
}

// NoteRestore marks a cluster's record as one from a backup.
func NoteRestore(s *store.Store, id string, taken time.Time) error {
	r, err := load(s, id)
	if err != nil {
		return err
	}
	r.Restored = taken
	return store.Put(s, recordKey(id), r)
}

// IDs are those of the clusters that have a record.
func IDs(s *store.Store) ([]string, error) {
	ids, err := s.List(recordKey(""))
	for i, key := range ids {
		ids[i] = strings.TrimPrefix(key, recordKey(""))
	}
	return ids, err
}

// filled is a copy that is never nil.
func filled[V any](m map[string]V) map[string]V { return maps.Collect(maps.All(m)) }

func keys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

func union(lists ...[]string) []string {
	return append([]string{}, slices.Compact(slices.Sorted(slices.Values(slices.Concat(lists...))))...)
}

func asJSON[T any](value T) json.RawMessage {
	encoded, _ := json.Marshal(value) // only plain data is passed
	return encoded
}

// short tells apart things that have no secret in them.
func short(parts ...string) string { return fmt.Sprintf("%x", sha256.Sum256(asJSON(parts)))[:8] }

// where returns the names of the machines that match.
func (r *record) where(match func(*machine) bool) []string {
	return slices.DeleteFunc(keys(r.Machines), func(name string) bool { return !match(r.Machines[name]) })
}

func (r *record) of(g *generation, stages ...Stage) []string {
	return r.where(func(m *machine) bool {
		return m.Generation == g.Key && (stages == nil || slices.Contains(stages, m.Stage))
	})
}

func (r *record) poolOf(m *machine) string { return r.Generations[m.Generation].Like.Pool }

// A label is what steps, problems and `windvane state` call a state.
func (g *generation) label() string { return "pool/" + g.Like.Pool + "/" + g.Given.ID }
func (s *site) label() string {
	return strings.TrimSuffix("network/"+s.Module.Provider+"/"+s.Region, "/")
}
func (n *dnsName) label() string { return "dns/" + n.Name }

// take has the state follow a module. Its credentials are kept apart, since they change.
func (s *state) take(module *spec.Module, secrets []string) {
	s.Module, s.Secrets = *module, secrets
	s.Module.Env, s.Module.PlanEnv = nil, nil
}
