// Package fetch gets what a repo names outside itself: charts, commits of other
// repos, and files. It keeps each on disk, so that a pinned one is fetched once.
package fetch

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/windvane-dev/windvane/gitsource"
	"github.com/windvane-dev/windvane/render/spec"
)

// concurrency bounds the sources that are fetched at a time.
const concurrency = 8

// Fetcher is safe for concurrent use.
type Fetcher struct {
	cache cache
	own   gitsource.Options
	http  *http.Client
	slots chan struct{}

	indexes sync.Map // *chartIndex, by the source without its name and ref
}

// New returns a fetcher with its cache in dir. The options are those of the
// cluster repo: their proxy, CA and timeout hold for every source, their SSH key
// for every repo, and their token for the repos on the same server.
func New(dir string, own gitsource.Options) (*Fetcher, error) {
	client, err := own.HTTPClient()
	return &Fetcher{cache: cache(dir), own: own, http: client, slots: make(chan struct{}, concurrency)}, err
}

// found is what a source stands for now.
type found struct {
	// id changes when the content does.
	id       string
	floating bool
	// download writes the content to a path that does not exist.
	download func(ctx context.Context, path string) error
}

// Fetch returns a source's content. If a floating one cannot be had, it returns
// the last that could, with the error. Previous is what it last returned, if anything.
func (f *Fetcher) Fetch(ctx context.Context, source spec.Source, previous spec.Fetched) spec.Fetched {
	f.slots <- struct{}{}
	defer func() { <-f.slots }()

	last := f.cache.entry(source)
	if previous.Revision == "" || last.Revision != previous.Revision {
		previous, _ = f.cache.open(source, last) // what cannot be opened is fetched again
	}
	previous.Err, previous.Unreachable = nil, false
	if previous.Revision != "" && !previous.Floating {
		return previous
	}

	now, err := f.find(ctx, source)
	if err == nil && (previous.Revision == "" || now.id != last.ID) {
		var fresh spec.Fetched
		if fresh, err = f.cache.fill(ctx, source, now); err == nil {
			return fresh
		}
	}
	if err != nil {
		previous.Err = fmt.Errorf("fetch %s: %w", source, explain(err))
		previous.Unreachable = errors.Is(err, gitsource.ErrUnreachable) || errors.As(err, new(*net.OpError))
	}
	return previous
}

func (f *Fetcher) find(ctx context.Context, source spec.Source) (found, error) {
	switch {
	case source.Kind == spec.SourceGit:
		return f.findCommit(ctx, source)
	case source.Kind == spec.SourceFile:
		return found{download: func(ctx context.Context, path string) error { return f.download(ctx, source, source.URL, "", path) }}, nil
	case strings.HasPrefix(source.URL, "oci://"):
		return f.findInRegistry(ctx, source)
	}
	return f.findInIndex(ctx, source)
}

func (f *Fetcher) findCommit(ctx context.Context, source spec.Source) (found, error) {
	options := f.own
	options.URL, options.Token, options.FreshToken = source.URL, source.Password, nil
	if source.Tenant == "" && source.Password == "" && spec.SameServer(source.URL, f.own.URL) {
		options.Token, options.FreshToken = f.own.Token, f.own.FreshToken
	}
	if source.Tenant != "" && !strings.HasPrefix(source.URL, "http") {
		return found{}, errors.New("a tenant's App cannot use the daemon's SSH key. Use an https URL, and a token")
	}
	ref, err := gitsource.Lookup(ctx, options, source.Ref)
	return found{id: ref.ID, floating: ref.Branch, download: ref.Download}, err
}

// Missing fetches each wanted source that is not in known, and adds it. It
// reports whether there was any.
func (f *Fetcher) Missing(ctx context.Context, wanted []spec.Source, known map[spec.Source]spec.Fetched) bool {
	wanted = slices.DeleteFunc(slices.Clone(wanted), func(source spec.Source) bool {
		_, there := known[source]
		return there
	})
	results := make([]spec.Fetched, len(wanted))
	var group sync.WaitGroup
	for i, source := range wanted {
		group.Go(func() { results[i] = f.Fetch(ctx, source, spec.Fetched{}) })
	}
	group.Wait()
	for i, source := range wanted {
		known[source] = results[i]
	}
	return len(wanted) > 0
}
