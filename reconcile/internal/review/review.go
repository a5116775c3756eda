// Package review is the daemon's part in pull requests. It posts their plans, turns
// their approvals into leave for held steps, and tells them how the merge went. It
// also marks commits with how each cluster has fared.
package review

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/windvane-dev/windvane/apply/store"
	"github.com/windvane-dev/windvane/gitsource"
	"github.com/windvane-dev/windvane/gitsource/forge"
	"github.com/windvane-dev/windvane/metrics"
	"github.com/windvane-dev/windvane/reconcile/api"
	"github.com/windvane-dev/windvane/reconcile/internal/chore"
	"github.com/windvane-dev/windvane/render/spec"
)

// Options configure a [Reviewer].
type Options struct {
	Forge forge.Forge
	Store *store.Store
	// Mirror is for pull requests alone.
	Mirror  *gitsource.Mirror
	Log     *slog.Logger
	Metrics *metrics.Metrics
	// Path is the folder of the repo that the daemon serves.
	Path string
	// Retry is the time after which a plan that has failed is made again.
	Retry time.Duration
	// Approves is set if a review can release held steps.
	Approves bool
	// Granted rings when there are new grants.
	Granted chore.Bell
	// AskLeader reports whether it is another replica that talks to the forge, and has that one poll.
	AskLeader func() bool
	Plan      func(context.Context, *View, Proposal) (Plan, error)
}

// Proposal is the result of a merge into one of a view's bases.
type Proposal struct {
	Branch string
	Merged *gitsource.Commit
	// Held has the plan show every unit that is held, and Also some more, by cluster.
	Held bool
	Also map[string][]string
}

// View is how the fleet stands. Nothing changes it.
type View struct {
	Status api.Status
	// Branch is the tracked one. Bases has its head, and that of each followed branch.
	Branch string
	Bases  map[string]*gitsource.Commit
	// Commits has the one at each cluster's revision, or nil.
	Commits map[string]*gitsource.Commit
	// Applied has a digest of what each unit was last given, by its ID.
	Applied map[string]string
}

// reached reports whether a cluster is at a commit, or past it.
func (v *View) reached(cluster, revision string) bool {
	return v.Commits[cluster] != nil && v.Commits[cluster].Contains(revision)
}

// held lists the IDs of all holds.
func (v *View) held() (ids []string) {
	for _, c := range v.Status.Clusters {
		for _, held := range c.Held {
			ids = append(ids, held.ID)
		}
	}
	return ids
}

// Plan is what a pull request would change.
type Plan struct {
	api.Plan
	Clusters []Cluster
	// Digests are those of the steps of each hold, by its ID.
	Digests map[string][]string
	// Applied is the part of [View.Applied] that the plan goes by.
	Applied map[string]string
}

// Cluster is what a pull request means to one.
type Cluster struct {
	Name string
	// Units are those that it touches, even with no step.
	Units []string
	// Needs are the other clusters with a unit that it touches, and that one of Units needs.
	Needs []string
	// InForce is the policy that the change has to pass.
	InForce spec.Policy
	// FormerPolicy is the base's, and Policy the pull request's. Either may be nil.
	FormerPolicy, Policy *spec.Policy
}

// Reviewer has four chores, which may run side by side. Each has a bell.
type Reviewer struct {
	// Polled is for Watch, Changed for PlanAll, Ended for PostOutcomes and Moved for SetStatuses.
	Polled, Changed, Ended, Moved chore.Bell

	options Options
	forge   forge.Forge
	store   *store.Store
	view    atomic.Pointer[View]
	open    atomic.Pointer[[]forge.PullRequest]
	// watching is a lock that can be given up on.
	watching chan struct{}
	underWay atomic.Pointer[planning]
	// heads are those that PlanAll has looked at, by number.
	heads map[int]string

	grantsMu sync.Mutex
	grants   atomic.Pointer[[]Grant]
}

// New does not contact the forge.
func New(options Options) (*Reviewer, error) {
	r := &Reviewer{
		Polled: chore.NewBell(), Changed: chore.NewBell(), Ended: chore.NewBell(), Moved: chore.NewBell(),
		options: options, forge: options.Forge, store: options.Store, watching: make(chan struct{}, 1), heads: map[int]string{},
	}
	r.view.Store(&View{})
	r.open.Store(&[]forge.PullRequest{})
	return r, r.LoadGrants()
}

// Show hands over the latest view. It never blocks.
func (r *Reviewer) Show(view *View) {
	was := r.view.Swap(view)
	if !maps.Equal(was.Bases, view.Bases) || !maps.Equal(was.Applied, view.Applied) || !slices.Equal(was.held(), view.held()) {
		r.Changed.Ring()
	}
	if was.Status.Revision != view.Status.Revision || !reflect.DeepEqual(was.Status.Clusters, view.Status.Clusters) {
		r.Ended.Ring()
		r.Moved.Ring()
	}
}

// marker starts each comment of a kind. Several daemons can serve one repo.
func (r *Reviewer) marker(kind string) string {
	return fmt.Sprintf("<!-- windvane %s %s -->\n", kind, r.store.Key().Digest("comments")[:12])
}

// ownComment returns the last comment of a kind. Its ID is 0 if there is none.
func (r *Reviewer) ownComment(comments []forge.Comment, kind string) (last forge.Comment) {
	marker := strings.TrimSpace(r.marker(kind))
	for _, comment := range comments {
		if comment.Own && strings.HasPrefix(comment.Body, marker) {
			last = comment
		}
	}
	return last
}

func (r *Reviewer) digest(body string) string { return r.store.Key().Digest("comment", body) }

func (r *Reviewer) comment(ctx context.Context, number int, id int64, body string) (forge.Comment, error) {
	comment, err := r.forge.Comment(ctx, number, id, body)
	r.options.Metrics.CountForge("comment", err)
	return comment, err
}

// setStatus gives up on a status that the forge will never take.
func (r *Reviewer) setStatus(ctx context.Context, revision string, status forge.Status) error {
	err := r.forge.SetStatus(ctx, revision, status)
	if r.options.Metrics.CountForge("status", err); errors.Is(err, forge.ErrRejected) {
		r.options.Log.Warn("a commit status was refused", "revision", revision, "name", status.Name, "error", err)
		return nil
	}
	return err
}

// records reads all that the store has under a prefix, but for some keys.
func records[T any](s *store.Store, prefix string, except ...string) (all []*T, err error) {
	keys, err := s.List(prefix)
	for _, key := range slices.DeleteFunc(keys, func(key string) bool { return slices.Contains(except, key) }) {
		record, err := store.Get[*T](s, key)
		if err != nil {
			return nil, err
		}
		if record != nil {
			all = append(all, record)
		}
	}
	return all, err
}

// failures keeps the first error, so that one pull request does not hold up the others.
type failures struct{ first error }

func (f *failures) add(number int, err error) {
	if f.first == nil && err != nil {
		f.first = fmt.Errorf("pull request %d: %w", number, err)
	}
}

func hasFailedUnit(c api.Cluster) bool {
	for _, unit := range c.Units() {
		if unit.Phase == api.Failed {
			return true
		}
	}
	return false
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}
