package metrics

import (
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// Fleet is how everything stands at one moment, as one daemon sees it.
type Fleet struct {
	// Clusters are those that this daemon owns. KnownClusters counts those of other replicas too.
	Clusters      []Cluster
	KnownClusters int
	// Problems counts the faults in the commit in use.
	Problems       int
	FailingSources int
	PollInterval   time.Duration
	// These are set during an outage.
	FetchDown, PushDown, ForgeDown, NotifyDown bool
}

// Cluster is how one cluster stands.
type Cluster struct {
	Name, Phase string
	// NewestRevision is the newest commit that it follows, and Revision the one last tried.
	NewestRevision, Revision, AppliedRevision string
	UpToDate                                  bool
	// BehindSince is zero if it is up to date, or follows no commit.
	BehindSince time.Time
	// WaitsFor is the rule of promotion that keeps a commit from it, if one does.
	WaitsFor string
	Pause    Pause
	Units    []Unit
	Nodes    []Node
	// SnapshotDue is zero unless its etcd is saved on a schedule.
	SnapshotDue time.Time
}

// Unit is how one unit stands.
type Unit struct {
	Kind, Name, Phase string
	UpToDate          bool
	// Objects counts an app's objects, a stack's resources, or machines.
	Objects int
	// Drift has the state of each object that is left as it is in the cluster.
	Drift     []string
	HeldSteps int
	HeldSince time.Time
	// Pause is the unit's own, and not its cluster's.
	Pause Pause
}

// Node is how one machine of a built cluster stands.
type Node struct {
	Name, Pool, Role, Phase string
	// Version is its kubelet's. It is empty until it has joined.
	Version string
	// Pending is the operation that it has ahead of it, if any.
	Pending string
	// CertificatesExpire is zero unless it is a control plane.
	CertificatesExpire time.Time
}

// Pause says who has paused something.
type Pause struct {
	InGit bool
	// Since is zero unless an operator has.
	Since time.Time
}

// fleetCollector makes its series at each scrape, so none outlives its subject.
type fleetCollector struct {
	mu      sync.Mutex
	fleet   Fleet
	tallies map[string]*tally // by cluster
}

// SetFleet replaces the series that say how things stand, and drops the counts of
// the clusters and units that it leaves out. The fleet must not be changed afterwards.
func (m *Metrics) SetFleet(fleet Fleet) {
	f := m.fleet
	f.mu.Lock()
	defer f.mu.Unlock()
	kept := make(map[string]*tally, len(fleet.Clusters))
	for _, cluster := range fleet.Clusters {
		kept[cluster.Name] = f.tally(cluster.Name)
		kept[cluster.Name].keepOnly(cluster.Units)
	}
	f.fleet, f.tallies = fleet, kept
}

// Describe names nothing, which tells the registry that the series vary.
func (*fleetCollector) Describe(chan<- *prometheus.Desc) {}

func (f *fleetCollector) Collect(out chan<- prometheus.Metric) {
	f.mu.Lock()
	defer f.mu.Unlock()
	gauges(out).fleet(f.fleet)
	for _, cluster := range f.fleet.Clusters {
		gauges(out).cluster(cluster)
		f.tallies[cluster.Name].collect(out, cluster.Units)
	}
}
