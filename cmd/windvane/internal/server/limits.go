package server

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"time"

	"golang.org/x/sync/semaphore"
)

// Anyone who reaches the port can open connections and send headers and small bodies,
// so the product of these three is what a stranger can make the daemon hold.
const (
	mostConnections = 512
	headerLimit     = 16 << 10
	smallBody       = 64 << 10
)

const (
	// strangerTimeout is for a request's headers, and again for its body.
	strangerTimeout = 10 * time.Second
	// uploadTimeout is for the body of one who has shown the API token.
	uploadTimeout = 5 * time.Minute
	answerTimeout = 2 * time.Minute
	idleTimeout   = 2 * time.Minute
	// turnTimeout is how long a large body waits for others to make room.
	turnTimeout = 5 * time.Second
)

// withDeadlines covers every route, since Go's server waits even for a body that no
// handler reads. That server supports deadlines, so setting one does not fail.
func withDeadlines(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		allowBody(w, r, strangerTimeout)
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(answerTimeout))
		next.ServeHTTP(w, r)
	})
}

// allowBody leaves a request with no body alone: there, a deadline would cancel its context.
func allowBody(w http.ResponseWriter, r *http.Request, timeout time.Duration) {
	if r.ContentLength != 0 {
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(timeout))
	}
}

var errBusy = errors.New("the daemon is busy with other large requests. Try again")

// tooLarge is the limit that a body is over.
type tooLarge int64

func (t tooLarge) Error() string {
	if t < 1<<20 {
		return fmt.Sprintf("the body is over %d KiB", t>>10)
	}
	return fmt.Sprintf("the body is over %d MiB", t>>20)
}

const hugeBody = 8 << 20

// room is the memory that some large bodies share.
type room struct{ bytes *semaphore.Weighted }

func newRoom(size int64) room { return room{semaphore.NewWeighted(size)} }

// read returns a request's body. A large one keeps its room until the request has been answered.
func (m room) read(r *http.Request, limit int64) ([]byte, error) {
	if r.ContentLength > limit {
		return nil, tooLarge(limit)
	}
	start, err := io.ReadAll(io.LimitReader(r.Body, smallBody+1))
	if err != nil || len(start) <= smallBody {
		return start, err
	} else if limit <= smallBody {
		return nil, tooLarge(limit)
	}

	size := r.ContentLength
	if size < 0 {
		size = limit
	}
	turn, cancel := context.WithTimeout(r.Context(), turnTimeout)
	defer cancel()
	if m.bytes.Acquire(turn, size) != nil {
		return nil, errBusy
	}
	context.AfterFunc(r.Context(), func() { m.vacate(size) })
	// With this much to spare, the buffer never grows.
	body := bytes.NewBuffer(append(make([]byte, 0, size+1+bytes.MinRead), start...))
	if _, err = body.ReadFrom(io.LimitReader(r.Body, size+1-int64(len(start)))); int64(body.Len()) > limit {
		return nil, tooLarge(limit)
	}
	return body.Bytes(), err
}

// vacate collects a huge body first. Left to its own pace, the collector lets a queue
// of them take over three times the room.
func (m room) vacate(size int64) {
	if size >= hugeBody {
		runtime.GC()
	}
	m.bytes.Release(size)
}

// refuseBody answers an error of [room.read]. The advice is for a body that is too large.
func refuseBody(w http.ResponseWriter, err error, advice string) {
	switch {
	case errors.As(err, new(tooLarge)):
		refuse(w, http.StatusRequestEntityTooLarge, err.Error()+". "+advice)
	case errors.Is(err, errBusy):
		w.Header().Set("Retry-After", "10")
		refuse(w, http.StatusServiceUnavailable, err.Error())
	default:
		refuse(w, http.StatusBadRequest, "the body did not arrive whole and in time: "+err.Error())
	}
}
