package server

import (
	"context"
	"net"
	"net/http"
	"slices"
	"sync"

	"golang.org/x/net/netutil"
)

// Limit bounds what the clients of a server can make it hold. It returns the listener to serve.
func Limit(s *http.Server, listener net.Listener) net.Listener {
	s.MaxHeaderBytes, s.ReadHeaderTimeout, s.IdleTimeout = headerLimit, strangerTimeout, idleTimeout
	// With HTTP/2, one connection would carry hundreds of requests.
	s.Protocols = new(http.Protocols)
	s.Protocols.SetHTTP1(true)

	c, next := &crowd{}, s.Handler
	s.ConnState = c.note
	s.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		return context.WithValue(ctx, spareKey{}, func() { c.spare(conn) })
	}
	s.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ContentLength == 0 {
			spare(r)
		}
		next.ServeHTTP(w, r)
	})
	return netutil.LimitListener(listener, mostConnections)
}

// crowd hangs up on whoever has kept it waiting longest, once it is full. Otherwise silent
// connections would fail the liveness probe, and have the daemon killed with its applies.
type crowd struct {
	mu   sync.Mutex
	open int
	// awaited are the connections that have yet to send a whole request, the oldest first.
	awaited []net.Conn
}

func (c *crowd) note(conn net.Conn, state http.ConnState) {
	if state == http.StateActive {
		return
	}
	c.spare(conn)
	c.mu.Lock()
	defer c.mu.Unlock()
	switch state {
	case http.StateNew:
		c.open++
	case http.StateClosed, http.StateHijacked:
		c.open--
		return
	}
	if c.awaited = append(c.awaited, conn); c.open >= mostConnections && len(c.awaited) > 1 {
		go c.awaited[0].Close() // with TLS, that writes
		c.awaited = slices.Delete(c.awaited, 0, 1)
	}
}

func (c *crowd) spare(conn net.Conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.awaited = slices.DeleteFunc(c.awaited, func(other net.Conn) bool { return other == conn })
}

type spareKey struct{}

// spare keeps a request's connection open until it has been answered.
func spare(r *http.Request) {
	if do, limited := r.Context().Value(spareKey{}).(func()); limited {
		do()
	}
}
