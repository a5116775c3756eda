package stacks

import (
	"context"
	"errors"
	"sync"
	"time"
)

const (
	turnLength = 5 * time.Minute
	planLimit  = time.Hour
)

var errPlanTooLong = errors.New("the plan was given up after an hour. See whether a provider, a data source or the backend waits for a server, or split the module")

// turns bounds the plans under way. One that outlasts its turn is waiting for a server, so
// it goes on and lets the next begin: a few that hang must not stop all other stacks.
type turns chan struct{}

func (t turns) take(ctx context.Context, plan func(context.Context) error) error {
	select {
	case t <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	release := sync.OnceFunc(func() { <-t })
	defer release()
	defer time.AfterFunc(turnLength, release).Stop()

	ctx, cancel := context.WithTimeoutCause(ctx, planLimit, errPlanTooLong)
	defer cancel()
	err := plan(ctx)
	if err != nil && errors.Is(context.Cause(ctx), errPlanTooLong) {
		return errPlanTooLong
	}
	return err
}
