package gitsource

import (
	"fmt"
	"os"
	"strconv"

	"github.com/go-git/go-git/v5/plumbing"
)

const (
	// maxObject is the most that is ever read. Of a larger object, a mirror knows only the size.
	maxObject = 32 << 20
	// The size of an object above notedFrom is also kept in a file of its own. A caller may refuse
	// a file by its size without reading it, so a size that is damaged has to show some other way.
	notedFrom = 1 << 20
	sizesDir  = "sizes"
)

// tooLarge is the size of an object above maxObject.
type tooLarge int64

func (size tooLarge) Error() string {
	return fmt.Sprintf("it has %.1f MiB, and Windvane reads at most %d MiB of anything in Git", float64(size)/(1<<20), maxObject>>20)
}

func (r *repository) noteSize(hash plumbing.Hash, size int64) error {
	if size <= notedFrom {
		return nil
	}
	// A reader may be looking at the note that this replaces.
	note, err := r.newTemp()
	if err != nil {
		return err
	}
	defer note.discard()
	if _, err := fmt.Fprint(note, size); err != nil {
		return err
	}
	if err := os.MkdirAll(r.path(sizesDir), 0o700); err != nil {
		return err
	}
	return os.Rename(note.Name(), r.path(sizesDir, hash.String()))
}

// notedSize is 0 if there is no note that can be read.
func (r *repository) notedSize(hash plumbing.Hash) int64 {
	text, _ := os.ReadFile(r.path(sizesDir, hash.String()))
	size, _ := strconv.ParseInt(string(text), 10, 64)
	return size
}
