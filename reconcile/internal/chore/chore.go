// Package chore runs work beside the loop, of which only the latest round matters.
package chore

import (
	"context"
	"math/rand/v2"
	"time"
)

const (
	firstRetry = time.Second
	lastRetry  = 5 * time.Minute
)

// Backoff is the pause after a number of failures in a row.
func Backoff(failures int, limit time.Duration) time.Duration {
	pause := min(firstRetry<<min(failures-1, 16), lastRetry, limit)
	return pause - rand.N(pause/4+1)
}

// Bell asks for a round. However often it rings in the meantime, there is one.
type Bell chan struct{}

// NewBell returns one that has not rung.
func NewBell() Bell { return make(Bell, 1) }

// Ring never blocks.
func (b Bell) Ring() {
	select {
	case b <- struct{}{}:
	default:
	}
}

// Chore is work that is done again whenever there is news.
type Chore struct {
	Bell Bell
	// Settle is how long a ring waits for more news.
	Settle time.Duration
	// Interval bounds the pause after a failure, which no ring cuts short.
	Interval time.Duration
	Do       func(context.Context) error
	// Report takes the result of each round.
	Report func(error)
}

// Run does rounds until ctx ends.
func (c Chore) Run(ctx context.Context) {
	for failures := 0; ; {
		pause := c.Settle
		if failures > 0 {
			pause = Backoff(failures, max(c.Interval, firstRetry))
			c.Bell.Ring()
		}
		if !receive(ctx, c.Bell) || !receive(ctx, time.After(pause)) {
			return
		}
		select {
		case <-c.Bell:
		default:
		}
		if failures++; c.Once(ctx) == nil {
			failures = 0
		}
	}
}

// Once does one round.
func (c Chore) Once(ctx context.Context) error {
	err := c.Do(ctx)
	if ctx.Err() != context.Canceled {
		c.Report(err)
	}
	return err
}

func receive[T any](ctx context.Context, from <-chan T) bool {
	select {
	case <-from:
		return true
	case <-ctx.Done():
		return false
	}
}
