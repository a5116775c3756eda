package gitsource

import (
	"slices"
	"time"

	"github.com/aymanbagabas/go-udiff"
	"github.com/go-git/go-git/v5/utils/diff"
	"github.com/sergi/go-diff/diffmatchpatch"
)

// mergeLines makes both sides' edits. As in Git, two that touch are a conflict.
func mergeLines(base, ours, theirs string) (merged string, clean bool) {
	edits := slices.Concat(lineEdits(base, ours), lineEdits(base, theirs))
	udiff.SortEdits(edits)
	edits = slices.Compact(edits)
	for i := 1; i < len(edits); i++ {
		if edits[i].Start <= edits[i-1].End {
			return "", false
		}
	}
	merged, err := udiff.Apply(base, edits)
	return merged, err == nil
}

// lineEdits never has two edits that touch. udiff's own search gives up on many
// changes, and makes one edit of all the lines between them.
func lineEdits(before, after string) (edits []udiff.Edit) {
	at := 0
	for _, part := range diff.DoWithTimeout(before, after, time.Minute) {
		if part.Type == diffmatchpatch.DiffEqual {
			at += len(part.Text)
			continue
		}
		if len(edits) == 0 || edits[len(edits)-1].End != at {
			edits = append(edits, udiff.Edit{Start: at, End: at})
		}
		if last := &edits[len(edits)-1]; part.Type == diffmatchpatch.DiffInsert {
			last.New += part.Text
		} else {
			at += len(part.Text)
			last.End = at
		}
	}
	return edits
}
