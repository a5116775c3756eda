package reconcile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/windvane-dev/windvane/apply/store"
	"github.com/windvane-dev/windvane/reconcile/internal/history"
	"github.com/windvane-dev/windvane/reconcile/internal/lease"
	"github.com/windvane-dev/windvane/render/spec"
)

const (
	clusterPrefix = "cluster/"
	trailersKey   = "trailers"
)

func (p *planner) loadFleet() (*fleet, map[string]*stored, error) {
	f := &fleet{
		key: p.store.Key(), clusters: map[string]*cluster{}, saved: map[string][]byte{}, sources: map[spec.Source]spec.Fetched{},
		create: func(name string) *cluster { return newCluster(newID(), name) },
	}
	keys, err := p.store.List(clusterPrefix)
	if err != nil {
		return nil, nil, err
	}
	records := map[string]*stored{}
	for _, key := range keys {
		id := strings.TrimPrefix(key, clusterPrefix)
		record, err := p.loadCluster(id, nil)
		if err != nil {
			return nil, nil, err
		}
		if record == nil {
			continue // a running daemon has just removed it
		}
		records[id] = record
		if c, other := record.cluster(), f.clusters[record.name]; other == nil || c.outranks(other) {
			f.clusters[c.Name] = c
		}
	}
	for _, c := range f.clusters {
		f.saved[clusterPrefix+c.ID] = nil
	}
	if f.trailers, err = store.Get[trailers](p.store, trailersKey); err == nil {
		f.provisioned, err = loadProvisioned(p.store)
	}
	return f, records, err
}

// loadCluster returns nil if there is no record. It takes the outputs that have not changed from was.
func (p *planner) loadCluster(id string, was *stored) (*stored, error) {
	record, err := store.Get[json.RawMessage](p.store, clusterPrefix+id)
	if err != nil || record == nil {
		return nil, err
	}
	var c cluster
	if err := json.Unmarshal(record, &c); err != nil {
		return nil, err
	}
	now := &stored{name: c.Name, record: record, outputs: map[string]outputs{}}
	for _, u := range c.Units {
		if u.Kind != spec.KindStack {
			continue
		}
		if was != nil && u.OutputsDigest != "" && was.outputs[u.ID].digest == u.OutputsDigest {
			now.outputs[u.ID] = was.outputs[u.ID]
		} else if summary, err := p.stacks.Summary(u.ID); err != nil {
			return nil, err
		} else if summary != nil {
			now.outputs[u.ID] = outputs{u.OutputsDigest, summary.Outputs}
		}
	}
	return now, nil
}

// record writes what has changed to the store. Nothing starts unless it has. Trailers
// go last: one that is read twice does less harm than one that is lost.
func (r *Reconciler) record() bool {
	f := r.fleet
	for key := range f.saved {
		if id, isCluster := strings.CutPrefix(key, clusterPrefix); isCluster && r.saveErr == nil && f.byID(id) == nil {
			delete(f.saved, key)
			r.write(id, func(s *store.Store) error { return cmp.Or(history.Forget(s, id), s.Delete(key)) })
		}
	}
	for _, c := range f.clusters {
		if c.owned() && r.saveErr == nil {
			r.write(c.ID, func(s *store.Store) error { return f.save(s, c) })
		}
	}
	if p := r.replica; p == nil && r.saveErr == nil {
		r.saveErr = f.saveOwn(r.planner.store)
	} else if p != nil && r.leads() {
		if err := cmp.Or(f.saveOwn(p.lead.store), saveChanged(f, p.lead.store, outagesKey, r.outages.ofLeader())); err != nil {
			r.noteUnsaved(p.lead, err)
			p.lead.end()
		}
	}
	return r.saveErr == nil
}

// write is for one cluster. If it fails, a lone daemon stops, and a replica gives that cluster up.
func (r *Reconciler) write(id string, do func(*store.Store) error) {
	if r.replica == nil {
		r.saveErr = do(r.planner.store)
		return
	}
	h := r.replica.holdings[id]
	if err := do(h.store); err != nil {
		r.noteUnsaved(h, err)
		r.log.Warn("this replica has lost the cluster's Lease or cannot save it, and stops its work there", "cluster", h.cluster.Name, "error", err)
		r.giveUp(id)
	}
}

func (r *Reconciler) noteUnsaved(h *holding, err error) {
	if !errors.Is(err, lease.ErrLost) {
		r.outages.note(outageSave, err)
		r.replica.failedToSave, h.linger = time.Now(), time.Now().Add(r.options.LeaseDuration)
		time.AfterFunc(r.options.LeaseDuration, r.news.Ring)
		time.AfterFunc(2*r.options.LeaseDuration, r.news.Ring)
	}
}

// intent is a change to a unit, whose run waits until that is in the store.
type intent struct {
	unit     *unit
	recorded chan<- error
}

// intend makes a change in the loop, and waits for the store to have it. A cluster
// has one record, so the changes that come together share a write.
func (r *Reconciler) intend(u *unit, change func() error) error {
	recorded := make(chan error, 1)
	if stopping := r.inLoop(func() {
		if err := change(); err != nil {
			recorded <- err
		} else {
			r.intents = append(r.intents, intent{u, recorded})
		}
	}); stopping != nil {
		return stopping
	}
	return <-recorded
}

// recordIntents has to follow the handling of any event.
func (r *Reconciler) recordIntents() {
	if len(r.intents) == 0 {
		return
	}
	r.record()
	for _, i := range r.intents {
		if i.unit.cluster.owned() {
			i.recorded <- r.saveErr
		} else {
			i.recorded <- lease.ErrLost
		}
	}
	r.intents = nil
}

var errNotSaved = errors.New("this replica has just lost the cluster, and has not saved the change. Try again")

// recordNow is for a change to a cluster that someone waits for.
func (r *Reconciler) recordNow(c *cluster) error {
	if status := r.report(); r.record() && c.owned() {
		r.announce(status)
		return nil
	}
	return cmp.Or(r.saveErr, errNotSaved)
}

// save writes history first, so that no approval counts without its entry.
func (f *fleet) save(s *store.Store, c *cluster) error {
	if len(c.unsaved) > 0 {
		if err := history.Append(s, c.ID, c.unsaved); err != nil {
			return err
		}
		c.unsaved = nil
	}
	return saveChanged(f, s, clusterPrefix+c.ID, c)
}

// saveOwn writes what belongs to no one cluster.
func (f *fleet) saveOwn(s *store.Store) error {
	return cmp.Or(saveChanged(f, s, provisionedKey, f.provisioned.record()), saveChanged(f, s, trailersKey, f.trailers))
}

func saveChanged[T any](f *fleet, s *store.Store, key string, record T) error {
	encoded, err := json.Marshal(record)
	if err != nil || bytes.Equal(encoded, f.saved[key]) {
		return err
	}
	if err = store.Put(s, key, json.RawMessage(encoded)); err == nil {
		f.saved[key] = encoded
	}
	return err
}

// storeOf is where a cluster's work is recorded.
func (r *Reconciler) storeOf(c *cluster) *store.Store {
	if c.holding != nil {
		return c.holding.store
	}
	return r.planner.store
}

// stored is a cluster's record, with the outputs of its stacks.
type stored struct {
	name    string
	record  json.RawMessage
	outputs map[string]outputs // by the unit's ID
}

type outputs struct {
	digest string
	values map[string]spec.Output
}

// cluster makes a copy of its own.
func (s *stored) cluster() *cluster {
	c := &cluster{}
	_ = json.Unmarshal(s.record, c) // it has been read once
	for _, u := range c.Units {
		u.cluster, u.outputs = c, s.outputs[u.ID].values
	}
	return c
}

func storedAs(c *cluster, record []byte) *stored {
	s := &stored{name: c.Name, record: record, outputs: map[string]outputs{}}
	for _, u := range c.Units {
		s.outputs[u.ID] = outputs{u.OutputsDigest, u.outputs}
	}
	return s
}
