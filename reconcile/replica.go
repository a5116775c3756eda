package reconcile

import (
	"context"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/windvane-dev/windvane/apply/kubeclient"
	"github.com/windvane-dev/windvane/apply/store"
	"github.com/windvane-dev/windvane/reconcile/internal/chore"
	"github.com/windvane-dev/windvane/reconcile/internal/lease"
)

// replica is what a daemon has more of when it is one of several. Each renders the whole
// repo, but runs and saves only the clusters whose Leases it holds. The others it reads
// from the store. Whichever holds the fleet's Lease reads trailers and tells the world.
type replica struct {
	group *lease.Group
	peers
	// holdings are by the cluster's ID.
	holdings map[string]*holding
	// lead is nil while another replica holds the fleet's Lease.
	lead         *holding
	orders       orderBook
	failedToSave time.Time
}

func (r *Reconciler) join(records map[string]*stored) error {
	o, f := r.options, r.fleet
	name, _ := os.Hostname() // the identity is unique without it
	group, err := lease.Open(*o.Home, name, o.timings(), r.log, r.news)
	if err != nil {
		return err
	}
	r.replica = &replica{
		group: group, holdings: map[string]*holding{},
		peers:  peers{news: keySet{added: r.news}, records: records, hinted: chore.NewBell(), fetched: chore.NewBell()},
		orders: orderBook{seen: map[string]time.Time{}, served: map[string]bool{}, waiting: map[string]chore.Bell{}},
	}
	clear(f.clusters)
	clear(f.saved)
	f.create, r.stale = r.newCluster, true
	r.log.Info("this is a replica", "identity", group.Identity, "namespace", o.Home.Namespace)
	return nil
}

// holding is the time for which this replica has one Lease.
type holding struct {
	tenure *lease.Tenure
	since  time.Time
	// Neither requests under ctx nor writes to store get through once it has ended.
	ctx   context.Context
	store *store.Store
	// cluster is nil until it has been taken in.
	cluster *cluster
	// busy counts what is under way. The Lease is not released before that has stopped.
	busy  int
	ended bool
	// linger keeps a Lease for a while after a failure, which taking it again would only repeat.
	linger time.Time
}

func (h *holding) end() {
	h.ended = true
	h.tenure.End()
}

// active reports whether its cluster is being acted on. It may be nil.
func (h *holding) active() bool { return h != nil && h.cluster != nil && !h.ended }

func (r *Reconciler) hold(ctx context.Context, tenure *lease.Tenure) *holding {
	h := &holding{tenure: tenure, since: time.Now(), store: r.planner.store.Guarded(tenure.Check)}
	h.ctx = tenure.Bind(kubeclient.WithGuard(ctx, tenure.Check))
	return h
}

// owned reports whether this daemon is the one that acts on the cluster.
func (c *cluster) owned() bool { return !c.foreign }

// leads reports whether this daemon does what is done once for the whole fleet.
func (r *Reconciler) leads() bool {
	return r.replica == nil || r.replica.lead != nil && !r.replica.lead.ended
}

// work counts something that is under way for a cluster, and gives its context.
func (r *Reconciler) work(ctx context.Context, c *cluster) (context.Context, context.CancelFunc) {
	if r.running++; c.holding != nil {
		c.holding.busy++
		ctx = c.holding.ctx
	}
	return context.WithCancel(ctx)
}

func (r *Reconciler) rest(c *cluster) {
	if r.running--; c.holding != nil {
		c.holding.busy--
	}
}

// working counts what is under way for clusters, and for their sources.
func (r *Reconciler) working() int {
	if r.replica != nil && r.replica.lead != nil {
		return r.running - r.replica.lead.busy
	}
	return r.running
}

// share takes in what the other replicas have done, and the Leases that are won and lost.
func (r *Reconciler) share(ctx context.Context) {
	p := r.replica
	if p == nil {
		return
	}
	if r.dropLost(); time.Since(p.failedToSave) > 2*r.options.LeaseDuration {
		r.outages.note(outageSave, nil)
	}
	for _, id := range p.group.Held() {
		if tenure := p.group.Tenure(lease.Cluster(id)); p.holdings[id] == nil && tenure != nil {
			p.holdings[id] = r.hold(ctx, tenure)
			// Whatever its last holder went by has to be read again, and Git with it.
			p.news.add(clusterPrefix+id, trailersKey, grantsKey)
			r.hinted.Ring()
		}
	}
	if tenure := p.group.Tenure(lease.Fleet); p.lead == nil && tenure != nil {
		if err := r.hear(trailersKey, grantsKey); err != nil {
			tenure.Release()
		} else {
			r.takeLead(r.hold(ctx, tenure))
		}
	}
	if r.listen() {
		for id, h := range p.holdings {
			if h.cluster == nil && !h.ended {
				r.adopt(id, h)
			}
		}
	}
	r.serveOrders()
}

// adopt takes in a cluster whose Lease was won. A new one has to be in a commit that was
// fetched after that: this replica may else be about to build what has left the repo.
func (r *Reconciler) adopt(id string, h *holding) {
	f, p := r.fleet, r.replica
	if record := p.records[id]; record != nil {
		h.cluster = record.cluster()
	} else if r.render(); r.fetchedSince.After(h.since) {
		if c := f.byID(id); c != nil {
			h.cluster = newCluster(id, c.Name)
		}
	}
	c := h.cluster
	if c == nil {
		return
	}
	if other := f.clusters[c.Name]; other != nil && other.owned() && (other.hasBuilt() || !c.outranks(other)) {
		h.cluster = nil
		r.giveUp(id)
		return
	}
	maps.DeleteFunc(f.clusters, func(_ string, other *cluster) bool { return other.ID == id })
	c.holding, c.foreign, c.unsure = h, false, !r.fetchedSince.After(h.since)
	f.clusters[c.Name], f.saved[clusterPrefix+id], r.stale = c, nil, true
	r.log.Info("this replica holds the cluster", "cluster", c.Name)
}

// giveUp stops all work on a cluster, and saves no more of it.
func (r *Reconciler) giveUp(id string) {
	h := r.replica.holdings[id]
	h.end()
	if c := h.cluster; c != nil {
		c.foreign, r.stale = true, true
		c.connection.Close()
		// Until the store is read again, the record is as last saved: deleted, written, or as it was taken in.
		if saved, exists := r.fleet.saved[clusterPrefix+id]; !exists {
			delete(r.replica.records, id)
		} else if saved != nil {
			r.replica.records[id] = storedAs(c, saved)
		}
		delete(r.fleet.saved, clusterPrefix+id)
	}
	r.replica.news.add(clusterPrefix + id)
}

// dropLost ends each holding whose Lease has run out, and releases those that have come to rest.
func (r *Reconciler) dropLost() {
	p := r.replica
	for id, h := range p.holdings {
		if !h.ended && h.tenure.Check() != nil {
			if r.giveUp(id); h.cluster != nil {
				r.log.Warn("this replica has lost the cluster's Lease, and stops its work there", "cluster", h.cluster.Name)
			}
		}
		if h.ended && h.busy == 0 && time.Now().After(h.linger) {
			if h.cluster != nil {
				h.cluster.connection.Close()
			}
			h.tenure.Release()
			delete(p.holdings, id)
			p.news.add(clusterPrefix + id)
		}
	}
	if h := p.lead; h != nil {
		if h.ended = h.ended || h.ctx.Err() != nil || h.tenure.Check() != nil; h.ended && h.busy == 0 && time.Now().After(h.linger) {
			h.tenure.Release()
			p.lead = nil
		}
	}
}

// spread stands for the Lease of each cluster, and hands over those that are gone, or
// that a replica with fewer should have. It comes after the clusters are saved.
func (r *Reconciler) spread() {
	p := r.replica
	if p == nil {
		return
	}
	names := []string{lease.Fleet}
	for _, c := range r.fleet.clusters {
		names = append(names, lease.Cluster(c.ID))
	}
	r.noteLatest()
	p.group.Want(names, r.fleet.desired != nil && !r.isCutOff())
	if r.leads() && p.group.Outdone() {
		p.lead.end()
	}
	for _, id := range slices.Sorted(maps.Keys(p.holdings)) {
		h := p.holdings[id]
		if h != nil && !h.ended && (!slices.Contains(names, lease.Cluster(id)) || h.busy == 0 && p.group.Overloaded()) {
			r.giveUp(id)
			r.dropLost()
		}
	}
}

// drain waits for the work that was interrupted. A replica hands over each cluster as
// soon as that is at rest, so one slow apply keeps no other waiting.
func (r *Reconciler) drain() {
	for {
		if p := r.replica; p != nil {
			p.group.Want(nil, false)
			r.report()
			r.record()
			for id, h := range p.holdings {
				if !h.ended && h.busy == 0 {
					r.giveUp(id)
				}
			}
			r.dropLost()
		}
		if r.running == 0 {
			return
		}
		(<-r.events)()
		r.recordIntents()
	}
}

// takeLead starts the chores that tell the world, for as long as the Lease lasts.
func (r *Reconciler) takeLead(h *holding) {
	r.log.Info("this replica leads the fleet")
	r.replica.lead = h
	delete(r.fleet.saved, trailersKey)
	delete(r.fleet.saved, provisionedKey)
	delete(r.fleet.saved, outagesKey)
	if r.branch != nil {
		r.branch.forget()
	}
	r.hinted.Ring()
	for _, each := range r.chores() {
		do := each.Do
		each.Do = func(ctx context.Context) error {
			if err := h.tenure.Check(); err != nil {
				return err
			}
			return do(ctx)
		}
		each.Bell.Ring()
		r.running++
		h.busy++
		go func() {
			each.Run(h.ctx)
			each.Report(nil)
			r.events <- func() { r.running--; h.busy-- }
		}()
	}
}

// checkLead may be called from any goroutine.
func (r *Reconciler) checkLead() error {
	if r.replica == nil {
		return nil
	}
	if tenure := r.replica.group.Tenure(lease.Fleet); tenure != nil {
		return tenure.Check()
	}
	return lease.ErrLost
}
