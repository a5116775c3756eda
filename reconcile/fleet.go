package reconcile

import (
	"cmp"
	"context"
	"crypto/rand"
	"iter"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/windvane-dev/windvane/apply/kube"
	"github.com/windvane-dev/windvane/reconcile/api"
	"github.com/windvane-dev/windvane/render"
	"github.com/windvane-dev/windvane/render/spec"
	"github.com/windvane-dev/windvane/secrets"
)

// fleet is what exists, beside what the latest commit asks for. The exported
// fields of its parts are kept in the store.
type fleet struct {
	key         *secrets.DataKey
	clusters    map[string]*cluster // by name
	trailers    trailers
	desired     *spec.Fleet // nil until the first commit
	provisioned provisioned
	saved       map[string][]byte // by key in the store
	sources     map[spec.Source]spec.Fetched
	// links is what [fleet.linksDigest] gave at the last render.
	links string
	// commits is nil in a preview.
	commits     *commits
	nextSoakEnd time.Time
	// create makes the record of a cluster that is new in the repo.
	create func(name string) *cluster
}

type cluster struct {
	// ID outlasts renames, of which the last was at Renamed.
	ID      string    `json:"id"`
	Name    string    `json:"name"`
	Renamed time.Time `json:"renamed,omitzero"`
	promotion
	Files           []string         `json:"files"`
	Revision        string           `json:"revision"`
	AppliedRevision string           `json:"appliedRevision"`
	Units           map[string]*unit `json:"units"` // by local name
	TenantFolders   []string         `json:"tenantFolders,omitempty"`
	Pause           *api.Pause       `json:"pause,omitempty"`
	// Orphaned is set once it has left the repo.
	Orphaned bool `json:"orphaned,omitempty"`
	// Spent names the approvals by review that have been used here, and Trailed those by trailer.
	Spent   []string `json:"spent,omitempty"`
	Trailed []string `json:"trailed,omitempty"`
	// Refused is a digest of the problems with it that history has.
	Refused string `json:"refused,omitempty"`
	// BehindSince is zero while it has applied the newest commit that it follows.
	BehindSince time.Time `json:"behindSince,omitzero"`
	sharing

	desired    *spec.DesiredCluster // nil if it has left the repo
	problems   spec.Problems        // with any, nothing is done to it
	claims     atomic.Pointer[spec.Claims]
	appsDigest string
	connection *kube.Cluster
	unsaved    []api.HistoryEntry
	order      []string // of the names of Units
}

// sharing is the part of a cluster that only replicas need.
type sharing struct {
	// Head and Target are the newest commits that its holder has seen: of the tracked
	// branch, and of what it follows.
	Head      string     `json:"head"`
	Target    string     `json:"target"`
	Published *published `json:"published,omitempty"`

	// foreign is set while this replica does not hold it, and holding once it has.
	foreign bool
	holding *holding
	// unsure is set until the first fetch since it was taken over, and behind if it has to wait for that.
	unsure, behind bool
}

func newCluster(id, name string) *cluster {
	return &cluster{ID: id, Name: name, promotion: promotion{rules: rules{Accepted: spec.Policy{Gate: spec.GateNone}}}, Units: map[string]*unit{}}
}

type unit struct {
	// ID is random, and outlasts renames.
	ID   string    `json:"id"`
	Kind spec.Kind `json:"kind"`
	Name string    `json:"name"`
	// Outcome is how its last run ended, or that one is under way.
	Outcome  api.Unit  `json:"outcome"`
	Hold     *hold     `json:"hold,omitempty"`
	Approval *approval `json:"approval,omitempty"`
	// Released has the digests of its approved steps, while some review waits to be used.
	Released []string `json:"released,omitempty"`
	// Touched is set before its first step is done.
	Touched bool `json:"touched"`
	// Tried is the goal of its last run.
	Tried string `json:"tried"`
	// Refused is a digest of the problems with it that history has.
	Refused string `json:"refused,omitempty"`
	// Applied is the digest of what was last wholly applied.
	Applied string `json:"applied"`
	// Needs are the IDs of the units that must outlast it.
	Needs []string `json:"needs"`
	// Source is an app's path or a stack's module.
	Source  string `json:"source"`
	Version string `json:"version"`
	// Size counts an app's objects or a stack's resources. For machines, it is how many a lost store had rented.
	Size int `json:"size"`
	// OutputsDigest tells other replicas when to read a stack's outputs again.
	OutputsDigest string `json:"outputsDigest,omitempty"`
	appState
	builtState

	cluster *cluster
	desired *spec.Unit // nil if it has left the repo
	digest  string
	outputs map[string]spec.Output
	// blocked is why it cannot run. It is shown in place of the outcome.
	blocked api.Unit
	// progress says how far its run has come.
	progress string

	epoch    kube.Epoch         // the cluster's, at its last run
	cancel   context.CancelFunc // set while it runs
	poked    bool
	again    bool // someone has asked for what failed to be tried again
	wake     time.Time
	failures int
	// opens is the window that its last run was told to wait for.
	opens time.Time
	// foundReady is the start of the last run that left it Ready.
	foundReady time.Time
}

// appState is what only an app has.
type appState struct {
	// Namespace, ReleaseName and Shape, a digest of its objects' names, tell it
	// again under a new name.
	Namespace   string `json:"namespace,omitempty"`
	ReleaseName string `json:"releaseName,omitempty"`
	Shape       string `json:"shape,omitempty"`

	Sources     []api.Source                 `json:"sources,omitempty"`
	Pods        []spec.PodSet                `json:"pods,omitempty"`
	Credentials map[string]render.Credential `json:"credentials,omitempty"`
	Drift       []api.Drift                  `json:"drift,omitempty"`

	// PausedInGit is as of the last commit in which the App could be read.
	PausedInGit bool       `json:"pausedInGit,omitempty"`
	Pause       *api.Pause `json:"pause,omitempty"`
	Rollback    *rollback  `json:"rollback,omitempty"`

	repair repairState
}

func newID() string { return strings.ToLower(rand.Text()[:16]) }

func (u *unit) id() spec.UnitID {
	return spec.UnitID{Cluster: u.cluster.Name, Kind: u.Kind, Name: u.Name}
}

// frozen reports whether it is unknown what units the cluster is to have.
func (c *cluster) frozen() bool {
	return len(c.problems) > 0 || c.behind || c.desired != nil && c.desired.Absent
}

func (c *cluster) unit(kind spec.Kind, name string) *unit {
	return c.Units[spec.UnitID{Kind: kind, Name: name}.Local()]
}

func (c *cluster) add(u *unit) *unit {
	u.cluster = c
	c.Units[u.id().Local()] = u
	return u
}

func (c *cluster) drop(u *unit) { delete(c.Units, u.id().Local()) }

var kindOrder = []spec.Kind{spec.KindStack, spec.KindMachines, spec.KindConnect, spec.KindApp}

// sortedUnits sorts the names again only when they are others, since each pass asks many times.
func (c *cluster) sortedUnits() []*unit {
	units := make([]*unit, 0, len(c.Units))
	for _, name := range c.order {
		if u := c.Units[name]; u != nil {
			units = append(units, u)
		}
	}
	if len(units) == len(c.Units) {
		return units
	}
	c.order = slices.SortedFunc(maps.Keys(c.Units), func(one, other string) int {
		a, b := c.Units[one], c.Units[other]
		return cmp.Or(slices.Index(kindOrder, a.Kind)-slices.Index(kindOrder, b.Kind), strings.Compare(a.Name, b.Name))
	})
	return c.sortedUnits()
}

func (f *fleet) sortedClusters() []*cluster {
	return slices.SortedFunc(maps.Values(f.clusters), func(a, b *cluster) int { return strings.Compare(a.Name, b.Name) })
}

func (f *fleet) units() iter.Seq[*unit] {
	return func(yield func(*unit) bool) {
		for _, c := range f.sortedClusters() {
			if slices.ContainsFunc(c.sortedUnits(), func(u *unit) bool { return !yield(u) }) {
				return
			}
		}
	}
}

// ownUnits are those of the clusters that this daemon acts on.
func (f *fleet) ownUnits() iter.Seq[*unit] {
	return func(yield func(*unit) bool) {
		for u := range f.units() {
			if u.cluster.owned() && !yield(u) {
				return
			}
		}
	}
}

func (f *fleet) byID(id string) *cluster {
	for _, c := range f.clusters {
		if c.ID == id {
			return c
		}
	}
	return nil
}

func (f *fleet) unit(id spec.UnitID) *unit {
	if c := f.clusters[id.Cluster]; c != nil {
		return c.Units[id.Local()]
	}
	return nil
}
