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
	// Settle is how long a ring waits for more news. With none, someone is waiting, and
	// a ring also ends the pause after a failure.
	Settle time.Duration
	// Interval bounds the pause after a failure.
	Interval time.Duration
	Do       func(context.Context) error
	// Report takes the result of each round.
	Report func(error)
}

// Run does rounds until ctx ends.
func (c Chore) Run(ctx context.Context) {
	var retry <-chan time.Time
	for failures := 0; ; {
		bell := c.Bell
		if failures > 0 && c.Settle > 0 {
			bell = nil
		}
		select {
		case <-bell:
		case <-retry:
		case <-ctx.Done():
			return
		}
		select {
		case <-time.After(c.Settle):
		case <-ctx.Done():
			return
		}
		select {
		case <-c.Bell:
		default:
		}
		if failures++; c.Once(ctx) == nil {
			failures, retry = 0, nil
		} else {
			retry = time.After(Backoff(failures, max(c.Interval, firstRetry)))
		}
	}
}

// Once does one round.
func (c Chore) Once(ctx context.Context) error {
	err := c.Do(ctx)
	if ctx.Err() == nil {
		c.Report(err)
	}
	return err
}
