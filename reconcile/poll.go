package reconcile

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/windvane-dev/windvane/gitsource"
	"github.com/windvane-dev/windvane/reconcile/api"
	"github.com/windvane-dev/windvane/reconcile/internal/chore"
	"github.com/windvane-dev/windvane/render/spec"
)

// A burst of hints ends after a quiet time, or else once it has lasted long enough.
// A hint that comes long after the last fetch is taken for a lone one.
const (
	burstGap    = 100 * time.Millisecond
	burstLength = 2 * time.Second
)

// Hint has the repo fetched soon. It never blocks, and the rest of a burst becomes one more fetch.
func (r *Reconciler) Hint() {
	if r.hinted.Ring(); r.replica != nil {
		r.replica.hinted.Ring()
	}
}

// poll hands the loop what is new in the repo, until ctx ends.
func (r *Reconciler) poll(ctx context.Context) {
	var asked []chan<- error
	for first, failures := true, 0; ; {
		err := r.pollOnce(ctx, &first, failures == 0)
		if ctx.Err() != nil || r.options.Once {
			return
		}
		for _, answer := range asked {
			answer <- err
		}
		r.outside.polled()
		pause := r.options.Interval
		if failures++; err == nil {
			failures = 0
		} else {
			pause = chore.Backoff(failures, pause)
		}
		asked = r.awaitPoll(ctx, pause)
	}
}

// awaitPoll returns whoever has asked for a fetch, and waits for its result.
func (r *Reconciler) awaitPoll(ctx context.Context, pause time.Duration) (asked []chan<- error) {
	var burstEnd time.Time
	fetched := time.Now()
	for timer := time.NewTimer(pause); ; {
		select {
		case <-r.hinted:
			if burstEnd.IsZero() && time.Since(fetched) > burstGap {
				return asked
			} else if burstEnd.IsZero() {
				burstEnd = time.Now().Add(burstLength)
			}
			timer.Reset(min(burstGap, time.Until(burstEnd)))
		case answer := <-r.fetchNow:
			asked = append(asked, answer)
			timer.Reset(0)
		case <-timer.C:
			return asked
		case <-ctx.Done():
			return nil
		}
	}
}

// pollOnce clears first once the status branch has been read too. It gets the head, and then the tags and
// branches that the head has clusters follow. A head that is refused for its signature does not hold those up.
func (r *Reconciler) pollOnce(ctx context.Context, first *bool, wasUp bool) error {
	began := time.Now()
	commit, counts, headErr := r.fetchHead(ctx, *first)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	r.metrics.CountGit("fetch", headErr)
	*first = *first && headErr != nil
	resume := *first && wasUp && !r.options.Once

	var follows []spec.Follow
	var pins []string
	end := func(followed map[spec.Follow][]gitsource.Tip, err error) {
		if r.polled(followed, pins, err); headErr == nil {
			r.freshen(began)
		}
	}
	if err := r.inLoop(func() {
		r.fetched(commit, resume, counts)
		if follows, pins = r.fleet.follows(), r.fleet.pins(); len(follows) == 0 || headErr != nil && !isUntrusted(headErr) {
			follows = nil
			end(map[spec.Follow][]gitsource.Tip{}, headErr)
		}
	}); err != nil {
		return err
	}
	if r.source.Keep(pins); follows == nil {
		return headErr
	}
	followed, err := r.fetchTips(ctx, follows)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	err = cmp.Or(headErr, err)
	_ = r.inLoop(func() { end(followed, err) }) // the poll ends with the loop
	return err
}

func (r *Reconciler) fetchHead(ctx context.Context, first bool) (commit *gitsource.Commit, counts provisioned, err error) {
	if commit, err = r.source.Fetch(ctx); err == nil && commit.Branch() == r.options.StatusBranch {
		err = errSameBranch
	}
	if first && err == nil && r.branch != nil {
		counts, err = r.readProvisioned(ctx)
	}
	if err != nil {
		return nil, nil, err
	}
	return commit, counts, nil
}

// fetched takes in the head. If there is none at the start, the daemon resumes
// from the commit that it was last at.
func (r *Reconciler) fetched(commit *gitsource.Commit, resume bool, counts provisioned) {
	f := r.fleet
	r.sources.polled, r.fetchingTips = true, true
	if counts != nil {
		f.takeProvisioned(counts)
	}
	if resume {
		commit, _ = r.source.Commit(f.trailers.Revision) // there is none on a first run
	} else if commit != nil {
		f.trailers.Branch = commit.Branch()
	}
	if f.desired != nil && (len(f.desired.Problems()) > 0 || slices.ContainsFunc(f.sortedClusters(), (*cluster).frozen)) {
		// A key service that was down may be back, and a damaged mirror whole again.
		f.commits.release(nil)
		r.stale = true
	}
	if commit == nil || commit == f.commits.head {
		return
	}
	r.log.Info("commit", "revision", commit.Revision())
	f.commits.head, r.stale = commit, true
	r.render()
	for u := range f.units() {
		if u.Outcome.Phase == api.Failed {
			u.poked, u.failures = true, 0
		}
	}
}

func (r *Reconciler) fetchTips(ctx context.Context, follows []spec.Follow) (map[spec.Follow][]gitsource.Tip, error) {
	tips, err := r.source.Tips(ctx, func(name string) bool {
		return slices.ContainsFunc(follows, func(follow spec.Follow) bool { return follow.Matches(name) })
	})
	r.metrics.CountGit("fetch", err)
	followed := map[spec.Follow][]gitsource.Tip{}
	for i := 0; err == nil && i < len(follows); i++ {
		followed[follows[i]] = rank(follows[i], tips)
	}
	return followed, err
}

// polled ends one poll. What could not be fetched stays as it was.
func (r *Reconciler) polled(followed map[spec.Follow][]gitsource.Tip, pins []string, err error) {
	r.fetchErr = err
	r.outages.note(outageFetch, r.fetchErr)
	if g := r.fleet.commits; len(followed) > 0 || r.fetchErr == nil {
		g.followed = followed
		g.release(pins)
	}
	r.everPolled, r.fetchingTips = true, false
}

// freshen ends the doubt over each cluster that was taken over before a poll began.
func (r *Reconciler) freshen(began time.Time) {
	r.fetchedSince = began
	for _, c := range r.fleet.clusters {
		if c.unsure && began.After(c.holding.since) && (r.fetchErr == nil || c.Ref == "") {
			c.unsure, r.stale = false, true
		}
	}
}
