package test

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/windvane-dev/windvane/gitsource/forge"
	"github.com/windvane-dev/windvane/reconcile/api"
	"github.com/windvane-dev/windvane/test/internal/forges"
)

// behindFront is like withClaims, with the forge's API behind a front.
func (s hosted) behindFront(claims []string, args ...string) *front {
	s.Helper()
	front := s.frontOf(s.repo)
	s.withClaims(claims, append([]string{"--forge-url", front.url, "--ca-file", front.caFile}, args...)...)
	return front
}

// goDownAfter has the forge carry out one request, lose the answer, and then take no more.
func (f *front) goDownAfter(last func(*http.Request) bool) *trouble {
	return f.inflict(func(w http.ResponseWriter, r *http.Request, pass func() *httptest.ResponseRecorder) {
		f.inflict(answering(http.StatusBadGateway), everyRequest)
		losingTheAnswer(w, r, pass)
	}, last)
}

func writesComment(r *http.Request) bool {
	return r.Method != http.MethodGet && !strings.Contains(r.URL.Path, "/statuses/")
}

func TestEachMishapOfTheForgeLeavesOnePlanAndItsApproval(t *testing.T) {
	for seed, each := range []struct {
		name    string
		newSite func(testing.TB) forges.Site
		hits    func(*http.Request) bool
	}{
		{"GitHub's writes", forges.NewGitHub, func(r *http.Request) bool { return r.Method != http.MethodGet }},
		{"all of GitLab", forges.NewGitLab, everyRequest},
	} {
		t.Run(each.name, func(t *testing.T) {
			s := newHosted(t, each.newSite)
			front := s.behindFront([]string{"data"}, "--git-timeout", "2s")
			var pr *pull
			for _, name := range shuffled(mishaps, uint64(seed)) {
				trouble := front.inflict(mishaps[name], each.hits)
				if pr == nil {
					s.remove("apps/shop/data.yaml")
					pr = s.propose(forges.Author, "delete", nil)
				} else {
					pr.commit(files{"README.md": name})
				}
				if s.awaitStruck(trouble); name != slow {
					s.eventually(name+" to show", func() bool { return s.status().ForgeError != "" })
					front.mend()
				}
				pr.planned(forge.Success)
				front.mend()
				s.eventually("the error to go", func() bool { return s.status().ForgeError == "" })
			}
			s.uid("PersistentVolumeClaim", "data")

			pr.approve()
			pr.merge(forges.Merge)
			pr.await("outcome", "✅ Applied")
			s.awaitGone("PersistentVolumeClaim", "data")
			s.awaitMark(s.git("rev-parse", "HEAD"), "windvane/apply/NAME", forge.Success)
			assert.Len(t, pr.comments("plan"), 1)
			s.requireHidden(s.site.Options().Token)
		})
	}
}

func TestAPlanWhoseAnswerWasLostCanStillBeApproved(t *testing.T) {
	// GitLab's clock is fine enough to tell a comment from its repeat.
	s := newHosted(t, forges.NewGitLab)
	front := s.behindFront([]string{"before", "after"})
	for _, merged := range []string{"before", "after"} {
		lost := front.goDownAfter(writesComment)
		s.remove("apps/shop/" + merged + ".yaml")
		pr := s.propose(forges.Author, merged, nil)
		s.awaitStruck(lost)
		pr.approve()

		if merged == "after" {
			front.mend()
			pr.planned(forge.Success)
		}
		pr.merge(forges.Merge)
		front.mend()

		s.awaitGone("PersistentVolumeClaim", merged)
		pr.await("outcome", "✅ Applied")
		assert.Len(t, pr.comments("plan"), 1)
	}
}

func TestAStatusOrAnOutcomeWhoseAnswerWasLostIsPutRight(t *testing.T) {
	s := newHosted(t, forges.NewGitHub)
	front := s.behindFront([]string{"first", "second"})
	approveHeld := func() {
		s.windvane(0, "approve", s.name, s.await(api.AwaitingApproval).Held[0].ID)
		s.await(api.Ready)
	}

	pr := s.proposeToDelete("first")
	lost := front.goDownAfter(writesComment)
	pr.merge(forges.Merge)
	s.awaitStruck(lost)
	approveHeld()
	front.mend()
	pr.await("outcome", "✅ Applied")
	assert.Len(t, pr.comments("outcome"), 1)

	s.awaitMark(s.git("rev-parse", "HEAD"), "windvane/apply/NAME", forge.Success)
	lost = front.goDownAfter(func(r *http.Request) bool { return strings.Contains(r.URL.Path, "/statuses/") })
	s.remove("apps/shop/second.yaml")
	overtaken := s.push(nil)
	s.awaitStruck(lost)
	s.pushValue("two")
	approveHeld()
	front.mend()
	s.awaitMark(overtaken, "windvane/apply/NAME", forge.Success)
	assert.True(t, slices.ContainsFunc(s.site.Statuses(overtaken), func(status forge.Status) bool { return status.State == forge.Pending }))
}
