package forges

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"

	"github.com/stretchr/testify/assert"

	"github.com/windvane-dev/windvane/test/internal/bed"
)

// tryGit runs in a repository, or with none in the site's folder.
func (s *standIn) tryGit(repo string, args ...string) (string, error) {
	dir := s.dir
	if repo != "" {
		dir = s.path(repo)
	}
	out, err := bed.Run(dir, bed.Env(s.dir, "GIT_COMMITTER_NAME="+s.kind), "git", args...)
	return strings.TrimSpace(out), err
}

// git does not stop the test when it fails it, as it also runs in handlers.
func (s *standIn) git(repo string, args ...string) string {
	out, err := s.tryGit(repo, args...)
	assert.NoError(s.t, err)
	return out
}

func (s *standIn) path(repo string) string { return filepath.Join(s.dir, repo+".git") }

func (s *standIn) ref(p *pull) string { return fmt.Sprintf("%s/%d/head", s.pullRefs, p.number) }

func (s *standIn) hasCommit(revision string) bool {
	_, err := s.tryGit(s.repo, "cat-file", "-e", "--end-of-options", revision+"^{commit}")
	return err == nil
}

func (s *standIn) makeFork() {
	if _, err := os.Stat(s.path(s.fork)); err != nil {
		s.git("", "clone", "--quiet", "--bare", s.path(s.repo), s.path(s.fork))
	}
}

func (s *standIn) serveGit(w http.ResponseWriter, r *http.Request) {
	_, password, _ := r.BasicAuth()
	unlock := s.lock()
	role, known := s.holder(password)
	unlock()
	pushes := strings.HasSuffix(r.URL.RequestURI(), "git-receive-pack")
	git, err := bed.Tool("git")
	switch {
	case !assert.NoError(s.t, err), !known:
		w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
		http.Error(w, "Invalid username or token.", http.StatusUnauthorized)
		return
	case pushes && !strings.HasPrefix(r.URL.Path, "/"+s.repoOf(role)+".git/"):
		http.Error(w, "Write access to repository not granted.", http.StatusForbidden)
		return
	}

	// CGI takes no chunked body.
	sent, _ := io.ReadAll(r.Body)
	r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(bytes.NewReader(sent)), int64(len(sent)), nil
	backend := cgi.Handler{
		Path: git, Args: []string{"-c", "receive.hideRefs=" + s.pullRefs, "-c", "receive.autogc=false", "http-backend"},
		Env: bed.Env(s.dir, "GIT_PROJECT_ROOT="+s.dir, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER="+string(role)),
	}
	// The answer is held back, so that the API shows a push by the time that it ends.
	answer := httptest.NewRecorder()
	if pushes && r.Method == http.MethodPost {
		defer s.lock()()
		backend.ServeHTTP(answer, r)
		s.noticePush()
	} else {
		backend.ServeHTTP(answer, r)
	}
	reply{status: answer.Code, header: answer.Header(), body: answer.Body.Bytes()}.send(w)
}

func (s *standIn) noticePush() {
	before := s.refs
	s.refs = map[string]string{}
	for line := range strings.Lines(s.git(s.repo, "for-each-ref", "--format=%(refname) %(objectname)", "refs/heads", "refs/tags")) {
		ref, commit, _ := strings.Cut(strings.TrimSpace(line), " ")
		s.refs[ref] = commit
	}
	either := maps.Clone(s.refs)
	maps.Copy(either, before)
	for ref := range either {
		if before[ref] != s.refs[ref] {
			s.emit(event{kind: pushEvent, ref: ref, before: before[ref], after: s.refs[ref]})
		}
	}
	for _, p := range s.pulls {
		switch versions := len(p.versions); {
		case p.closed:
		case !s.follow(p):
			s.close(p)
		case len(p.versions) > versions:
			s.emit(event{kind: pullEvent, action: "synchronize", number: p.number})
		}
	}
}

// follow moves a pull request to the head of its branch, if there is that branch.
func (s *standIn) follow(p *pull) bool {
	source, branch := s.repoOf(p.author), "refs/heads/"+p.branch
	head, err := s.tryGit(source, "rev-parse", "--verify", branch)
	if err == nil && (len(p.versions) == 0 || head != p.head()) {
		s.git(s.repo, "fetch", "--quiet", s.path(source), "+"+branch+":"+s.ref(p))
		p.updated = s.now()
		p.versions = append(p.versions, version{id: s.nextID(), head: head, at: p.updated})
	}
	return err == nil
}

// work runs commands in a work tree that starts at a commit, and returns the commit
// that they end at. That is empty if one fails.
func (s *standIn) work(start string, commands ...[]string) string {
	tree := fmt.Sprint("work-", s.nextID())
	s.git(s.repo, "worktree", "add", "--quiet", "--detach", s.path(tree), start)
	defer s.git(s.repo, "worktree", "remove", "--force", s.path(tree))
	for _, command := range commands {
		if _, err := s.tryGit(tree, command...); !assert.NoError(s.t, err) {
			return ""
		}
	}
	return s.git(tree, "rev-parse", "HEAD")
}

// combine returns a commit that has a pull request's change on top of its base.
func (s *standIn) combine(p *pull, method Method) string {
	base, message := "refs/heads/"+p.base, fmt.Sprintf("--message=Merge %s (#%d)", p.branch, p.number)
	switch method {
	case Squash:
		return s.work(base, []string{"merge", "--squash", p.head()}, []string{"commit", message})
	case Rebase:
		return s.work(p.head(), []string{"rebase", "--force-rebase", base})
	case FastForward:
		return s.work(base, []string{"merge", "--ff-only", p.head()})
	}
	return s.work(base, []string{"merge", "--no-ff", message, p.head()})
}
