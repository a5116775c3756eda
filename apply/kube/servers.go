package kube

import (
	"cmp"
	"context"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/windvane-dev/windvane/apply/kubeclient"
)

// Servers bounds the load on each API server, however many Clusters are on it.
type Servers struct {
	// Concurrency is how many requests may be open at one. Zero is the default.
	Concurrency int

	mu    sync.Mutex
	byUID map[string]*server
}

type server struct {
	slots kubeclient.Slots
	// turns go to the apps that send requests, and room to those that hold a plan which is yet to be sent.
	turns, room *semaphore.Weighted

	mu sync.Mutex
	// locks has, by the ID of each app that is locked, what is closed once it is not. They outlast
	// a connection, since a run on the old one may end after a repair on the new one has begun.
	locks map[string]chan struct{}
}

func (s *Servers) of(uid string) *server {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byUID == nil {
		s.byUID = map[string]*server{}
	}
	if s.byUID[uid] == nil {
		n := int64(cmp.Or(s.Concurrency, kubeclient.DefaultConcurrency))
		s.byUID[uid] = &server{slots: make(kubeclient.Slots, n), turns: semaphore.NewWeighted(n), room: semaphore.NewWeighted(2 * n), locks: map[string]chan struct{}{}}
	}
	return s.byUID[uid]
}

// inTurn is for work that only sends requests, and waits for nothing else. With no more apps at it than there
// may be requests, each gets done and frees its memory, and no request's time runs out in the queue.
func (s *server) inTurn(ctx context.Context, work func() error) error {
	if err := s.turns.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.turns.Release(1)
	return work()
}

// lock keeps an app's repairs and its plan from writing at the same time.
func (s *server) lock(ctx context.Context, id string) (unlock func(), err error) {
	for {
		s.mu.Lock()
		released, held := s.locks[id]
		if !held {
			s.locks[id] = make(chan struct{})
		}
		s.mu.Unlock()
		if !held {
			return func() { s.unlock(id) }, nil
		}
		select {
		case <-released:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (s *server) unlock(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	close(s.locks[id])
	delete(s.locks, id)
}
