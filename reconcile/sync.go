package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"

	"golang.org/x/sync/errgroup"

	"github.com/windvane-dev/windvane/reconcile/api"
)

// Sync fetches now, and has what has failed tried again. It returns the status
// once that has been taken in, by whichever replica holds each cluster.
func (r *Reconciler) Sync(ctx context.Context, request api.Sync) (api.Status, error) {
	var others []string
	err := r.afterFetch(ctx, request, func() error {
		if _, _, err := r.fleet.find(request.Cluster, ""); request.Cluster != "" && err != nil {
			return err
		}
		for _, c := range r.fleet.clusters {
			if asked := request.Cluster == "" || request.Cluster == c.Name; asked && c.owned() {
				r.sync(c, request)
			} else if asked {
				others = append(others, c.ID)
			}
		}
		return nil
	})
	if err != nil {
		return api.Status{}, err
	}
	var group errgroup.Group
	for _, id := range others {
		group.Go(func() error {
			if _, err := r.send(ctx, id, order{Sync: &request}); !errors.Is(err, ErrNotFound) {
				return err
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return api.Status{}, err
	}
	return r.Status(), nil
}

// syncHeld is another replica's sync. It goes by ID, as its own fetch may rename the cluster.
func (r *Reconciler) syncHeld(ctx context.Context, id string, request api.Sync) error {
	return r.afterFetch(ctx, request, func() error {
		c := r.fleet.byID(id)
		if c == nil || !c.owned() {
			return elsewhere(id)
		}
		r.sync(c, request)
		return nil
	})
}

// afterFetch fetches, runs a function in the loop, and waits for the loop to take all of that in.
func (r *Reconciler) afterFetch(ctx context.Context, request api.Sync, do func() error) error {
	fetched := make(chan error, 1)
	select {
	case r.fetchNow <- fetched:
	case <-r.stopped:
	case <-ctx.Done():
	}
	fetchErr, err := await(ctx, r, fetched)
	if err != nil {
		return err
	}
	// An operator can release the commit at hand while Git is down.
	if fetchErr != nil && !request.Now {
		return fetchErr
	}
	if stopping := r.inLoop(func() { r.render(); err = do() }); stopping != nil {
		return stopping
	}
	if err == nil {
		_, err = r.settle(ctx)
	}
	return err
}

func (r *Reconciler) sync(c *cluster, request api.Sync) {
	for _, u := range c.Units {
		if u.Outcome.Phase == api.Failed {
			u.Outcome, u.poked, u.again, u.failures = api.Unit{Phase: api.Progressing}, true, true, 0
		}
	}
	if request.Now && c.steerable() {
		c.Expedited = cmp.Or(r.fleet.steer(&c.promotion, c.desired.Policy).target, c.Pin)
		r.tell(c, nil, request.By, "soak and windows are skipped for "+candidate{revision: c.Expedited}.String())
	}
}

// answerSyncs waits until nothing is left to render or to fetch.
func (r *Reconciler) answerSyncs() {
	if r.stale || len(r.sources.underWay) > 0 {
		return
	}
	for _, settled := range r.syncing {
		settled <- r.Status()
	}
	r.syncing = nil
}

var fullHash = regexp.MustCompile(`^[0-9a-f]{40}$`)

// Rollout says how far a commit has come. One that has not been fetched has come nowhere.
func (r *Reconciler) Rollout(revision string) (api.Rollout, error) {
	if !fullHash.MatchString(revision) {
		return api.Rollout{}, fmt.Errorf("%w: %q is not a commit's full hash, as `git rev-parse HEAD` prints it", ErrInvalid, revision)
	}
	rollout := api.Rollout{Reached: []string{}, Applied: []string{}}
	stopping := r.inLoop(func() {
		rollout.Status, rollout.Fetched = r.Status(), r.fleet.commits.head != nil && r.fleet.commits.load(revision) != nil
		for _, c := range rollout.Status.Clusters {
			if r.fleet.commits.contains(c.Revision, revision) {
				rollout.Reached = append(rollout.Reached, c.Name)
			}
			if r.fleet.commits.contains(c.AppliedRevision, revision) {
				rollout.Applied = append(rollout.Applied, c.Name)
			}
		}
	})
	if stopping != nil {
		return api.Rollout{}, stopping
	}
	return rollout, nil
}
