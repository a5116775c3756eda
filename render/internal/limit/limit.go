// Package limit has every bound on what a repo, and all that it names, may ask of
// the renderer. Each is far above real use, and low enough for a refusal to fit
// in 400 MiB.
package limit

import (
	"errors"
	"fmt"
	"time"
)

const mib = 1 << 20

// The limits of one file, and of one value.
var (
	FileSize      = &Limit{16 * mib, "16 MiB for a file or a download", "Split it, or keep it outside the repo"}
	EncryptedSize = &Limit{4 * mib, "4 MiB for an encrypted file", "Split it"}
	EncryptedKeys = &Limit{50_000, "50,000 lines or values in an encrypted file", "Split it"}
	Ignore        = &Limit{64 << 10, "64 KiB for a .helmignore", "Use patterns in place of names"}
	IndexSize     = &Limit{128 * mib, "128 MiB for a repository's index", "Use the chart from an OCI registry, or commit a copy"}
	Tags          = &Limit{100_000, "100,000 tags of a chart", "Name an exact version"}
	Depth         = &Limit{200, "200 levels of nesting", "Flatten it"}
	Document      = &Limit{100_000, "100,000 keys and values in a document", "Split it into several documents"}
	Keys          = &Limit{20_000, "20,000 keys in a map", "Split it"}
	Name          = &Limit{4096, "4,096 bytes for a key, a name or a link", "Shorten it"}
	Aliases       = &Limit{100_000, "100,000 values in the anchors and aliases of a file", "Use fewer aliases within anchors"}
)

// The limits of one unit on one cluster, and of all definitions together. What is
// used twice counts twice.
var (
	Files      = &Limit{20_000, "20,000 files and folders", "Use fewer, or look for a base or a link that is used over and over"}
	Read       = &Limit{32 * mib, "32 MiB of files, with archives unpacked", "Split the app, or leave out what it does not need"}
	Values     = &Limit{500_000, "500,000 keys and values", "Split the app, or look for what is repeated over and over"}
	Text       = &Limit{32 * mib, "32 MiB of rendered text", "Split the app, or look for what is repeated over and over"}
	Objects    = &Limit{10_000, "10,000 objects in an app", "Split the app"}
	References = &Limit{100_000, "100,000 references", "Look for vars that repeat each other"}
	Sources    = &Limit{500, "500 other repos, charts and files from the web", "Use fewer, or commit copies of some"}
	Machines   = &Limit{10_000, "10,000 machines", "Lower the count or the max of its pools"}
	Lookups    = &Limit{10_000, "10,000 lookups by a chart", "Look up a list in place of its items"}
)

// The limits of one run of Helm, kustomize or the reader of modules.
var (
	Memory = &Limit{300 * mib, "300 MiB of memory", "Look for a loop, or for something that is copied over and over"}
	Time   = &Limit{int64(30 * time.Second), "30 s of processor time", "Look for a loop that does not end, or split the app"}
)

// What is shown of the problems of a unit, or of the definitions.
const (
	Problems      = 100
	MessageLength = 8192
)

// Limit is the most that there may be of something.
type Limit struct {
	Max          int64
	what, advice string
}

// Exceeded is a refusal. It reads as the end of a sentence about the input.
type Exceeded string

func (e Exceeded) Error() string { return string(e) }

// Is reports whether err is, or wraps, a refusal.
func Is(err error) bool {
	_, exceeded := errors.AsType[Exceeded](err)
	return exceeded
}

// Check returns an [Exceeded] for an amount above the limit.
func Check[Amount ~int | ~int64](l *Limit, amount Amount) error {
	if int64(amount) <= l.Max {
		return nil
	}
	return Exceeded(fmt.Sprintf("passes the limit of %s. %s", l.what, l.advice))
}

// Budget is what has been used of each limit. The zero value has used nothing.
type Budget struct {
	used map[*Limit]int64
	// Err is the first refusal. From then on, nothing more can be spent.
	Err error
}

// Spend adds to what has been used, and returns Err.
func (b *Budget) Spend(l *Limit, amount int) error {
	if b.used == nil {
		b.used = map[*Limit]int64{}
	}
	if b.used[l] += int64(amount); b.Err == nil {
		b.Err = Check(l, b.used[l])
	}
	return b.Err
}

// SpendFile counts a file of some size.
func (b *Budget) SpendFile(size int) error {
	_ = b.Spend(Files, 1) // the next call returns the same
	return b.Spend(Read, size)
}
