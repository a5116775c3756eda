package kubeclient

import (
	"context"
	"net/http"
)

// Slots bounds the open requests, but for watches, to its capacity.
type Slots chan struct{}

// Share has the client take its slots from others'. No request may be open.
func (c *Client) Share(slots Slots) { *c.slots = slots }

type guardKey struct{}

// WithGuard has each request that is made under a context ask guard just before it is
// sent. A process that wakes from a freeze sends before any timer can cancel a context.
func WithGuard(ctx context.Context, guard func() error) context.Context {
	return context.WithValue(ctx, guardKey{}, guard)
}

type limiter struct {
	next  http.RoundTripper
	slots *Slots
}

func (l limiter) RoundTrip(request *http.Request) (*http.Response, error) {
	if !request.URL.Query().Has("watch") {
		select {
		case *l.slots <- struct{}{}:
			defer func() { <-*l.slots }()
		case <-request.Context().Done():
		}
	}
	if guard, set := request.Context().Value(guardKey{}).(func() error); set {
		if err := guard(); err != nil {
			return nil, err
		}
	}
	response, err := l.next.RoundTrip(request)
	if err == nil && response.StatusCode >= http.StatusBadRequest {
		err = hideCredential(request, response)
	}
	if err != nil {
		return nil, err
	}
	return response, nil
}

// WrappedRoundTripper lets client-go reach the transport, to cancel a request.
func (l limiter) WrappedRoundTripper() http.RoundTripper { return l.next }
