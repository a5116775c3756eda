package forge

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

const (
	// pageSize is the most that GitHub and GitLab give.
	pageSize = 100
	maxPages = 1000
	// maxList bounds the bytes of all pages. Where a repository is public, anyone can add to a list.
	maxList = 64 << 20
)

// page is one answer about a list.
type page[T any] struct {
	items []*T
	bytes int64
	more  bool
}

// allPages reads a list from its first page on. It fails rather than return a part.
func allPages[T any](read func(number int) (page[T], error)) ([]*T, error) {
	var all []*T
	for number, bytes := 1, int64(0); number <= maxPages && bytes <= maxList; number++ {
		next, err := read(number)
		if err != nil {
			return nil, err
		}
		// Gitea lists null for an item that it fails to load.
		all, bytes = append(all, slices.DeleteFunc(next.items, func(item *T) bool { return item == nil })...), bytes+next.bytes
		if !next.more {
			return all, nil
		}
	}
	return nil, fmt.Errorf("the list has over %d pages, or over %d MiB", maxPages, maxList>>20)
}

func convert[From, To any](items []From, one func(From) To) []To {
	var converted []To
	for _, item := range items {
		converted = append(converted, one(item))
	}
	return converted
}

// ordered sorts a list, and drops the repeats that a change between pages makes.
func ordered[T any, K cmp.Ordered](items []T, key func(T) K) []T {
	slices.SortStableFunc(items, func(a, b T) int { return cmp.Compare(key(a), key(b)) })
	return slices.CompactFunc(items, func(a, b T) bool { return key(a) == key(b) })
}

// value is zero for a field that the service left out.
func value[T any](field *T) (v T) {
	if field != nil {
		v = *field
	}
	return v
}

// verdicts holds each reviewer's standing approval, while reviews are read from
// the oldest on.
type verdicts []Approval

// add takes a review that approves, asks for changes or was dismissed. It ends
// that reviewer's earlier approval.
func (v *verdicts) add(review Approval, approves bool) {
	*v = slices.DeleteFunc(*v, func(earlier Approval) bool { return earlier.By.ID == review.By.ID })
	if approves && review.By.ID > 0 {
		*v = append(*v, review)
	}
}

// updated adds a nanosecond for each comment, so that one more always moves the
// time. Gitea keeps whole seconds, and a comment moves GitLab's only once a minute.
func updated(at *time.Time, comments int64) time.Time {
	return value(at).Add(time.Duration(comments))
}
