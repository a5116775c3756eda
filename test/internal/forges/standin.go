package forges

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/windvane-dev/windvane/gitsource/forge"
)

// dialect is what differs between the stand-ins, apart from their routes.
type dialect interface {
	// refuse words an error. A 429 stands for the main rate limit.
	refuse(status int) reply
	throttle() reply
	// finish adds the headers that each answer has.
	finish(c call, r *reply)
	// sign sets a delivery's headers, and returns its body.
	sign(header http.Header, e event, secret string) []byte
	// merge sets the pull request's commits, and returns the base's new one.
	merge(p *pull, method Method) string
	// reviewed is told of each review.
	reviewed(p *pull, r review)
}

// standIn is the state that GitHub and GitLab have in common, and users' acts on it.
type standIn struct {
	t       testing.TB
	dialect dialect
	// repo and fork are paths, both on the site and in dir. pullRefs is where the refs
	// of pull requests are.
	kind, repo, fork, pullRefs string
	dir                        string
	server                     *httptest.Server
	mux                        *http.ServeMux
	deliveries                 sync.WaitGroup

	mu sync.Mutex
	// issued has the end of each of an App's tokens.
	issued   map[string]time.Time
	lifetime time.Duration
	lastID   int64
	pulls    []*pull
	statuses map[string][]forge.Status
	refs     map[string]string
	hooks    []hook
	gate
}

type pull struct {
	number       int
	author       Role
	branch, base string
	closed       bool
	// mergeCommit and squashCommit are as the service's API has them.
	mergeCommit, squashCommit string
	created, updated          time.Time
	merged                    *time.Time
	versions                  []version
	reviews                   []review
	notes                     []*note
}

// version is a head that a pull request has had.
type version struct {
	id   int64
	head string
	at   time.Time
}

func (p *pull) head() string { return p.versions[len(p.versions)-1].head }

type verdict string

const (
	approved  verdict = "APPROVED"
	objected  verdict = "CHANGES_REQUESTED"
	remarked  verdict = "COMMENTED"
	withdrawn verdict = "DISMISSED"
)

type review struct {
	version
	by      Role
	verdict verdict
}

type note struct {
	id     int64
	author Role
	body   string
	// system is set on what GitLab writes itself, and inline on a comment on the diff.
	system, inline   bool
	created, updated time.Time
}

var roles = []Role{Bot, Author, Reviewer, Stranger}

func (r Role) id() int64     { return int64(101 + slices.Index(roles, r)) }
func (r Role) token() string { return "the-token-of-" + string(r) }

func findRole(is func(Role) bool) (Role, bool) {
	if i := slices.IndexFunc(roles, is); i >= 0 {
		return roles[i], true
	}
	return "", false
}

func (s *standIn) start(t testing.TB, d dialect) {
	s.t, s.dialect, s.dir, s.mux = t, d, t.TempDir(), http.NewServeMux()
	s.issued, s.lifetime, s.statuses = map[string]time.Time{}, time.Hour, map[string][]forge.Status{}
	s.Allow(5000, time.Hour)
	s.git("", "init", "--quiet", "--bare", "--initial-branch=main", s.repo+".git")
	s.mux.HandleFunc("/", s.serveGit)
	s.route("/api/", func(call) reply { return d.refuse(http.StatusNotFound) })
	s.server = httptest.NewServer(s.mux)
	t.Cleanup(func() {
		s.server.Close()
		s.deliveries.Wait()
	})
}

// lock is used as: defer s.lock()().
func (s *standIn) lock() (unlock func()) {
	s.mu.Lock()
	return s.mu.Unlock
}

// now is as fine as GitLab's clock, and never gives one time twice.
func (s *standIn) now() time.Time {
	start := time.Now().UTC().Truncate(time.Millisecond)
	time.Sleep(time.Millisecond)
	return start
}

func (s *standIn) nextID() int64 {
	s.lastID++
	return s.lastID
}

// holder returns whose a token is.
func (s *standIn) holder(token string) (Role, bool) {
	if time.Now().Before(s.issued[token]) {
		return Bot, true
	}
	return findRole(func(role Role) bool { return role.token() == token })
}

func (s *standIn) pull(number int) *pull {
	require.True(s.t, number >= 1 && number <= len(s.pulls), "there is no pull request %d", number)
	return s.pulls[number-1]
}

func (s *standIn) addNote(p *pull, n note) *note {
	n.id, n.created = s.nextID(), s.now()
	n.updated = n.created
	p.notes = append(p.notes, &n)
	// GitLab does not touch a merge request twice within a minute for its notes.
	if s.kind != "gitlab" || n.created.Sub(p.updated) > time.Minute {
		p.updated = n.created
	}
	if !n.system {
		s.emit(event{kind: commentEvent, action: "created", number: p.number})
	}
	return &n
}

func (s *standIn) Options() forge.Options {
	return forge.Options{Kind: s.kind, CloneURL: s.server.URL + "/" + s.repo + ".git", Token: Bot.token()}
}

func (s *standIn) PushURL(role Role) string {
	defer s.lock()()
	if role == Stranger {
		s.makeFork()
	}
	return fmt.Sprintf("http://%s:%s@%s/%s.git", role, role.token(), s.server.Listener.Addr(), s.repoOf(role))
}

func (s *standIn) repoOf(role Role) string {
	if role == Stranger {
		return s.fork
	}
	return s.repo
}

func (s *standIn) Open(role Role, branch, base string) int {
	defer s.lock()()
	p := &pull{number: len(s.pulls) + 1, author: role, branch: branch, base: base, created: s.now()}
	require.True(s.t, s.follow(p), "%s has no branch %s", s.repoOf(role), branch)
	s.pulls = append(s.pulls, p)
	s.emit(event{kind: pullEvent, action: "opened", number: p.number})
	return p.number
}

func (s *standIn) AwaitHead(number int, revision string) {
	Await(s.t, "the pull request to be at "+revision, func() bool {
		defer s.lock()()
		return s.pull(number).head() == revision
	})
}

func (s *standIn) Say(role Role, number int, text string) {
	defer s.lock()()
	s.addNote(s.pull(number), note{author: role, body: text})
}

func (s *standIn) Approve(role Role, number int)        { s.review(role, number, approved) }
func (s *standIn) Withdraw(role Role, number int)       { s.review(role, number, withdrawn) }
func (s *standIn) RequestChanges(role Role, number int) { s.review(role, number, objected) }
func (s *standIn) Remark(role Role, number int)         { s.review(role, number, remarked) }

func (s *standIn) review(role Role, number int, v verdict) {
	defer s.lock()()
	p := s.pull(number)
	s.dialect.reviewed(p, review{version: version{id: s.nextID(), head: p.head(), at: s.now()}, by: role, verdict: v})
}

func (s *standIn) Merge(number int, method Method) {
	defer s.lock()()
	p := s.pull(number)
	require.False(s.t, p.closed, "pull request %d is closed", number)
	commit := s.dialect.merge(p, method)
	require.NotEmpty(s.t, commit, "pull request %d cannot be merged", number)
	s.git(s.repo, "update-ref", "refs/heads/"+p.base, commit)
	p.merged = new(s.now())
	s.close(p)
	s.noticePush()
}

func (s *standIn) Close(number int) {
	defer s.lock()()
	s.close(s.pull(number))
}

func (s *standIn) close(p *pull) {
	p.closed, p.updated = true, s.now()
	s.emit(event{kind: pullEvent, action: "closed", number: p.number})
}

func (s *standIn) Notes(number int) (notes []Note) {
	defer s.lock()()
	for _, n := range s.pull(number).notes {
		if !n.system && !n.inline {
			notes = append(notes, Note{ID: n.id, Author: string(n.author), Body: n.body})
		}
	}
	return notes
}

func (s *standIn) DeleteNote(number int, id int64) {
	defer s.lock()()
	p := s.pull(number)
	p.notes = slices.DeleteFunc(p.notes, func(n *note) bool { return n.id == id })
}

func (s *standIn) Statuses(revision string) []forge.Status {
	defer s.lock()()
	return slices.Clone(s.statuses[revision])
}
