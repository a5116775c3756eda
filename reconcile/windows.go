package reconcile

import (
	"slices"
	"time"

	"github.com/windvane-dev/windvane/apply"
	"github.com/windvane-dev/windvane/reconcile/api"
	"github.com/windvane-dev/windvane/render/spec"
)

// jointTries bounds the search for a time at which two sets of windows are open.
const jointTries = 100

// closed is why a unit's steps may not begin.
type closed struct{ until time.Time }

func (c closed) Error() string {
	return "waits for the window that opens at " + c.until.Format(time.RFC3339)
}

func (c closed) Unwrap() error { return apply.Waiting(c.Error()) }

// checkWindows sets closedUntil.
func (c *cluster) checkWindows(now time.Time) {
	c.closedUntil = time.Time{}
	if c.desired == nil || c.Expedited != "" && c.Expedited == c.Pin {
		return
	}
	if opens := bothOpen(c.Accepted.Windows, c.desired.Windows, now); opens.After(now) {
		c.closedUntil = opens.UTC()
	}
}

// bothOpen is the first time that suits the accepted windows and the new ones. If
// they never meet, the accepted ones decide.
func bothOpen(accepted, desired spec.Windows, now time.Time) time.Time {
	first := accepted.Opens(now)
	for at, tries := first, 0; tries < jointTries && !slices.Equal(accepted, desired); tries++ {
		next := desired.Opens(at)
		if next.Equal(at) {
			return at
		}
		at = accepted.Opens(next)
	}
	return first
}

func (u *unit) awaitsWindow() bool { return !u.opens.IsZero() && u.shown().Phase == api.Waiting }
