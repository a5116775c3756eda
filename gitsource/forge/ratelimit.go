package forge

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"
)

// longestWait keeps one absurd header from silencing the daemon for good.
const longestWait = 24 * time.Hour

// rateLimit remembers until when a service has asked to be left alone.
type rateLimit struct {
	mu    sync.Mutex
	until time.Time
	// guess is the last wait for a limit that named no time.
	guess time.Duration
}

// check fails while the wait lasts.
func (l *rateLimit) check() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Now().Before(l.until) {
		return l.waiting()
	}
	return nil
}

func (l *rateLimit) waiting() error {
	return fmt.Errorf("the forge's rate limit holds until %s, and nothing is sent before then", l.until.UTC().Format(time.RFC3339))
}

// succeeded heeds an answer that used up the allowance.
func (l *rateLimit) succeeded(header http.Header) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.guess = 0
	l.extend(untilReset(header))
}

// refused returns the refusal itself, unless it is about a limit.
func (l *rateLimit) refused(header http.Header, r *refusal) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.extend(untilReset(header))
	wait := cmp.Or(retryAfter(header), untilReset(header))
	switch {
	case wait > 0 && (r.status == http.StatusForbidden || r.status == http.StatusServiceUnavailable):
	case !namesLimit(r):
		return r
	case wait == 0 && !time.Now().Before(l.until):
		// GitHub asks for a minute, and for longer each time.
		l.guess = min(max(time.Minute, 2*l.guess), time.Hour)
		wait = l.guess
	}
	l.extend(wait)
	return l.waiting()
}

func (l *rateLimit) extend(wait time.Duration) {
	if until := time.Now().Add(min(wait, longestWait)); wait > 0 && until.After(l.until) {
		l.until = until
	}
}

// namesLimit reads the reason, as nothing else need mark GitHub's secondary limits.
func namesLimit(r *refusal) bool {
	return r.status == http.StatusTooManyRequests ||
		r.status == http.StatusForbidden && strings.Contains(r.reason, "rate limit") ||
		r.status == http.StatusUnprocessableEntity && strings.Contains(r.reason, "submitted too quickly")
}

func retryAfter(header http.Header) time.Duration {
	text := header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(text, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if at, err := http.ParseTime(text); err == nil {
		return timeUntil(at, header)
	}
	return 0
}

// untilReset is 0 while some of the allowance remains.
func untilReset(header http.Header) time.Duration {
	for _, prefix := range []string{"X-RateLimit-", "RateLimit-"} {
		if at, err := strconv.ParseInt(header.Get(prefix+"Reset"), 10, 64); err == nil && header.Get(prefix+"Remaining") == "0" {
			return timeUntil(time.Unix(at, 0), header)
		}
	}
	return 0
}

// timeUntil goes by the clock of the server that sent the header, which may differ
// from this one.
func timeUntil(at time.Time, header http.Header) time.Duration {
	now, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		now = time.Now()
	}
	return max(at.Sub(now), 0)
}
