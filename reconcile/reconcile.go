// Package reconcile is the loop that holds clusters at what a repo says: it
// renders each commit to units, and schedules, plans, gates, runs and records them.
package reconcile

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/windvane-dev/windvane/gitsource"
	"github.com/windvane-dev/windvane/metrics"
	"github.com/windvane-dev/windvane/reconcile/api"
	"github.com/windvane-dev/windvane/reconcile/internal/chore"
	"github.com/windvane-dev/windvane/render"
)

// Reconciler is one daemon. One goroutine, the loop, owns all that it knows.
// Polling, the units' runs and all that tells the world go on beside it, and
// report to it by events.
type Reconciler struct {
	options  Options
	log      *slog.Logger
	metrics  *metrics.Metrics
	planner  *planner
	renderer *render.Renderer
	source   *gitsource.Mirror
	branch   *statusBranch // nil if there is none
	outside  outside
	replica  *replica // nil for a lone daemon

	events  chan func()
	stopped chan struct{}
	status  atomic.Pointer[api.Status]
	hints   hints
	outages outages
	// news wakes the loop. Hinted and fetchNow wake the poll.
	news, hinted chore.Bell
	fetchNow     chan chan<- error

	fleet      *fleet
	stale      bool // the commit has to be rendered
	running    int  // runs, repairs and fetches of sources
	sources    sourceFetches
	fetchErr   error
	saveErr    error
	everPolled bool
	// fetchedSince is when the last poll that got the head began.
	fetchedSince time.Time
	fetchingTips bool // it is between the two halves of a poll
	syncing      []chan<- api.Status
	intents      []intent
	// restUntil is when the loop has made up for the time that its passes took.
	restUntil   time.Time
	nodeWatches map[string]context.CancelFunc // by the ID of the machines
}

// Run reconciles until it is cancelled, or with [Options.Once] until there is nothing
// left to do. It then waits for the runs that it interrupted, and pushes status.
func (r *Reconciler) Run(caller context.Context) error {
	ctx, stop := context.WithCancel(caller)
	r.nodeWatches = map[string]context.CancelFunc{}
	var beside sync.WaitGroup
	beside.Go(func() { r.poll(ctx) })
	if r.replica != nil {
		r.follow(ctx, &beside)
	} else {
		for _, chore := range r.chores() {
			beside.Go(func() { chore.Run(ctx) })
		}
	}

	for ctx.Err() == nil && r.saveErr == nil && !r.finished() {
		r.awaitEvents(ctx)
		began := time.Now()
		r.recordIntents()
		r.share(ctx)
		r.render()
		r.fetchSources(ctx)
		due := r.schedule(time.Now())
		status := r.report()
		if r.record() {
			for _, u := range due {
				if u.cluster.owned() {
					r.start(ctx, u)
				}
			}
			r.repairDrift(ctx, time.Now())
			r.watchNodes(ctx)
		}
		r.announce(status)
		r.answerSyncs()
		r.spread()
		r.pace(began)
	}

	if r.saveErr != nil {
		r.log.Error("nothing can be recorded, so the daemon stops, once OpenTofu has saved its state", "error", r.saveErr)
	}
	stop()
	r.drain()
	close(r.stopped)
	beside.Wait()
	for _, c := range r.fleet.clusters {
		c.connection.Close()
	}
	return r.conclude(caller)
}

func (r *Reconciler) finished() bool {
	return r.options.Once && r.running == 0 && !r.stale && r.everPolled
}

// pace keeps the loop to a tenth of the time while many runs need the processor, since a pass costs
// what the fleet is large, however little has happened. After a quiet time, a few passes need no rest.
func (r *Reconciler) pace(began time.Time) {
	const crowd, share, mostSaved, longestRest = 4, 10, 2 * time.Second, 250 * time.Millisecond
	if r.running >= crowd {
		owed := max(time.Until(r.restUntil), -mostSaved) + share*time.Since(began)
		r.restUntil = time.Now().Add(min(owed, longestRest))
	}
}

// awaitEvents handles all the events that there are, once there is one or a unit's time has come.
func (r *Reconciler) awaitEvents(ctx context.Context) {
	pause := r.fleet.untilNextWake(time.Now())
	if r.stale {
		pause = 0
	}
	select {
	case event := <-r.events:
		event()
	case <-r.news:
	case <-time.After(pause):
	case <-ctx.Done():
	}
	for rested := time.After(time.Until(r.restUntil)); len(r.events) > 0 || time.Now().Before(r.restUntil); {
		select {
		case event := <-r.events:
			event()
		case <-rested:
		}
	}
	r.hints.deliver()
}

func (r *Reconciler) render() {
	if !r.stale {
		return
	}
	if r.stale = false; r.replica != nil {
		r.overlay()
	}
	if r.fleet.commits.head != nil {
		r.fleet.render(r.renderer, trees{r.fleet.commits.head, r.fleet.pin})
		r.sources.changed = true
	}
}

// schedule returns the units to run now, and cancels the runs that are outdated.
func (r *Reconciler) schedule(now time.Time) (due []*unit) {
	r.fleet.tidy()
	r.readTrailers()
	r.matchTrailers()
	r.matchReviews()
	r.expirePauses(now)
	due = r.fleet.decide(now)
	if r.fleet.desired == nil {
		return nil
	}
	r.stale = r.fleet.promote(now, r.measureApplied) || r.stale || r.fleet.links != r.fleet.linksDigest()
	r.fleet.rememberRefusals()
	if r.leads() {
		r.expireTrailers(now, len(due) == 0 && r.working() == 0 && !r.stale && !r.fetchingTips && r.replicasAreIdle())
	}
	return due
}

func (r *Reconciler) conclude(ctx context.Context) error {
	if r.replica != nil {
		return nil // whoever leads next pushes status
	}
	r.render()
	r.schedule(time.Now())
	status := r.report()
	r.record()
	r.announce(status)
	var err error
	if r.branch != nil && r.fleet.desired != nil && r.saveErr == nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastPushTimeout)
		defer cancel()
		err = r.publish(ctx)
	}
	if r.options.Once {
		r.outside.once(ctx)
		return errors.Join(r.saveErr, r.fetchErr, err)
	}
	if err != nil {
		r.log.Warn("the last status was not pushed", "error", err)
	}
	return r.saveErr
}

// Status is how the fleet stands. It may be called from any goroutine, and the
// result must not be changed.
func (r *Reconciler) Status() api.Status { return *r.status.Load() }
