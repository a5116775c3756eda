package metrics

import (
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
)

// Fleet is how everything stands at one moment.
type Fleet struct {
	Problems int
	Clusters []Cluster
}

// Cluster is how one cluster stands.
type Cluster struct {
	Name, Phase, Revision, AppliedRevision string
	Units                                  []Unit
}

// Unit is how one unit stands. Size counts an app's objects or a stack's resources.
type Unit struct {
	Kind, Name, Phase string
	Size              int
	// Drifted counts the objects of an app that are left as they are in the cluster.
	Drifted int
}

var phases = []string{"Ready", "Progressing", "AwaitingApproval", "Waiting", "Paused", "Failed", "Orphaned", "Destroyed"}

var (
	problems     = prometheus.NewDesc("windvane_repo_problems", "Faults in the commit in use, each with a file and line.", nil, nil)
	clusterInfo  = prometheus.NewDesc("windvane_cluster_info", "The commit last tried on a cluster, and the one last wholly applied.", []string{"cluster", "revision", "applied_revision"}, nil)
	clusterPhase = prometheus.NewDesc("windvane_cluster_phase", "1 for the phase that a cluster is in, and 0 for the others.", []string{"cluster", "phase"}, nil)
	unitPhase    = prometheus.NewDesc("windvane_unit_phase", "1 for the phase that a unit is in.", []string{"cluster", "kind", "name", "phase"}, nil)
	drifted      = prometheus.NewDesc("windvane_app_drifted_objects", "Objects of an app that are left as they are in the cluster: reported, paused or fought over.", []string{"cluster", "name"}, nil)
	sizes        = map[string]*prometheus.Desc{
		"app":   prometheus.NewDesc("windvane_app_objects", "Objects of an app, as last applied.", []string{"cluster", "name"}, nil),
		"stack": prometheus.NewDesc("windvane_stack_resources", "Resources in a stack's state.", []string{"cluster", "name"}, nil),
	}
)

// fleetCollector makes its series at each scrape, so none outlives its subject.
type fleetCollector struct{ fleet *atomic.Pointer[Fleet] }

func (fleetCollector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{problems, clusterInfo, clusterPhase, unitPhase, drifted, sizes["app"], sizes["stack"]} {
		out <- desc
	}
}

func (c fleetCollector) Collect(out chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value int, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
	}
	fleet := c.fleet.Load()
	gauge(problems, fleet.Problems)
	for _, cluster := range fleet.Clusters {
		gauge(clusterInfo, 1, cluster.Name, cluster.Revision, cluster.AppliedRevision)
		for _, phase := range phases {
			value := 0
			if phase == cluster.Phase {
				value = 1
			}
			gauge(clusterPhase, value, cluster.Name, phase)
		}
		for _, unit := range cluster.Units {
			gauge(unitPhase, 1, cluster.Name, unit.Kind, unit.Name, unit.Phase)
			if size := sizes[unit.Kind]; size != nil {
				gauge(size, unit.Size, cluster.Name, unit.Name)
			}
			if unit.Kind == "app" {
				gauge(drifted, unit.Drifted, cluster.Name, unit.Name)
			}
		}
	}
}
