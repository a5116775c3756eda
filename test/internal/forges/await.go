package forges

import (
	"testing"
	"time"
)

const (
	patience = 2 * time.Minute
	pause    = 50 * time.Millisecond
)

// Await asks in the test's own goroutine, so that the condition may fail the test.
func Await(t testing.TB, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(pause) {
		if time.Now().After(deadline) {
			t.Fatalf("waited %s for %s", patience, what)
		}
	}
}
