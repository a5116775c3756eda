package forges

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// longestPage is small, so that short lists have several pages.
const longestPage = 3

// gate is what stands between a request and its route.
type gate struct {
	fault             Fault
	limit, remaining  int
	reset             time.Time
	requests, charged int
}

// call is a request to the API. It has a pull request if its route has a number.
type call struct {
	*http.Request
	role Role
	pull *pull
}

type reply struct {
	status int
	header http.Header
	body   []byte
}

func answer[T any](status int, body T) reply {
	text, _ := json.Marshal(body)
	return reply{status: status, header: http.Header{"Content-Type": {"application/json; charset=utf-8"}}, body: text}
}

func (r reply) send(w http.ResponseWriter) {
	maps.Copy(w.Header(), r.header)
	w.WriteHeader(r.status)
	_, _ = w.Write(r.body) // the client may have gone
}

// read leaves out the fields that it cannot read, which the routes then refuse.
func read[T any](c call) (body T) {
	_ = json.NewDecoder(c.Body).Decode(&body)
	return body
}

func (c call) token() string {
	_, token, _ := strings.Cut(c.Header.Get("Authorization"), " ")
	return cmp.Or(token, c.Header.Get("Private-Token"))
}

func (c call) query(name, fallback string) string { return cmp.Or(c.URL.Query().Get(name), fallback) }

// note finds the one that the route's ID names.
func (c call) note(pulls ...*pull) *note {
	for _, p := range pulls {
		if i := slices.IndexFunc(p.notes, func(n *note) bool { return fmt.Sprint(n.id) == c.PathValue("id") }); i >= 0 {
			return p.notes[i]
		}
	}
	return nil
}

// page answers with one page of a list that has the oldest first.
func page[T, Shown any](c call, items []T, newestFirst bool, show func(T) Shown) reply {
	items = slices.Clone(items)
	if newestFirst {
		slices.Reverse(items)
	}
	number, _ := strconv.Atoi(c.query("page", "1"))
	size, _ := strconv.Atoi(c.query("per_page", "20"))
	number, size = max(number, 1), min(max(size, 1), longestPage)
	shown := []Shown{}
	for _, item := range items[min((number-1)*size, len(items)):min(number*size, len(items))] {
		shown = append(shown, show(item))
	}
	r := answer(http.StatusOK, shown)
	link := func(to int, relation string) string {
		query := c.URL.Query()
		query.Set("page", strconv.Itoa(to))
		return fmt.Sprintf(`<http://%s%s?%s>; rel="%s"`, c.Host, c.URL.EscapedPath(), query.Encode(), relation)
	}
	switch last := (len(items) + size - 1) / size; {
	case number < last:
		r.header.Set("Link", link(number+1, "next")+", "+link(last, "last"))
		r.header.Set("X-Next-Page", strconv.Itoa(number+1))
	case number > 1:
		r.header.Set("Link", link(number-1, "prev")+", "+link(1, "first"))
	}
	return r
}

// listed has every pull request, or only those that are open.
func (s *standIn) listed(onlyOpen bool) []*pull {
	return slices.DeleteFunc(slices.Clone(s.pulls), func(p *pull) bool { return onlyOpen && p.closed })
}

// handle adds a route that checks its own credentials.
func (s *standIn) handle(pattern string, respond func(call) reply) {
	s.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		defer s.lock()()
		s.requests++
		if s.fault == Outage {
			http.Error(w, "<html><h1>502 Bad Gateway</h1></html>", http.StatusBadGateway)
			return
		}
		respond(call{Request: r}).send(w)
	})
}

// route adds one that needs a token, and counts against its rate limit.
func (s *standIn) route(pattern string, respond func(call) reply) {
	s.handle(pattern, func(c call) reply {
		var known bool
		if c.role, known = s.holder(c.token()); !known {
			return s.dialect.refuse(http.StatusUnauthorized)
		}
		if !time.Now().Before(s.reset) {
			s.allow(5000, time.Hour)
		}
		r := s.admit(c, respond)
		s.dialect.finish(c, &r)
		return r
	})
}

func (s *standIn) admit(c call, respond func(call) reply) reply {
	if s.remaining == 0 {
		return s.dialect.refuse(http.StatusTooManyRequests)
	}
	s.charge(1)
	switch s.fault {
	case Throttled:
		return s.dialect.throttle()
	case NoPermission:
		return s.dialect.refuse(http.StatusForbidden)
	}
	if text := c.PathValue("number"); text != "" {
		number, _ := strconv.Atoi(text)
		if number < 1 || number > len(s.pulls) {
			return s.dialect.refuse(http.StatusNotFound)
		}
		c.pull = s.pulls[number-1]
	}
	return respond(c)
}

func (g *gate) charge(requests int) {
	g.remaining -= requests
	g.charged += requests
}

func (g *gate) allow(requests int, window time.Duration) {
	g.limit, g.remaining, g.reset = requests, requests, time.Now().Add(window).Truncate(time.Second)
}

func (g *gate) report(header http.Header, prefix string) {
	header.Set(prefix+"Limit", strconv.Itoa(g.limit))
	header.Set(prefix+"Remaining", strconv.Itoa(g.remaining))
	header.Set(prefix+"Reset", strconv.FormatInt(g.reset.Unix(), 10))
}

func (s *standIn) Fail(fault Fault) {
	defer s.lock()()
	s.fault = fault
}

func (s *standIn) Allow(requests int, window time.Duration) {
	defer s.lock()()
	s.allow(requests, window)
}

func (s *standIn) Requests() (all, charged int) {
	defer s.lock()()
	return s.requests, s.charged
}

func (s *standIn) RevokeTokens(lifetime time.Duration) {
	defer s.lock()()
	clear(s.issued)
	s.lifetime = lifetime
}
