package review

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/windvane-dev/windvane/apply/store"
	"github.com/windvane-dev/windvane/gitsource/forge"
)

const (
	pullPrefix = "pull/"
	// keptPlans is how many plans of a pull request an approval can go back to.
	keptPlans = 20
)

func pullKey(number int) string { return fmt.Sprint(pullPrefix, number) }

// pull is the record of an open pull request. PlanAll alone writes it.
type pull struct {
	Number int    `json:"number"`
	Head   string `json:"head"`
	// CommentID is that of its plan.
	CommentID int64 `json:"commentId"`
	conversation

	// Last is what was last found out. Posted is the digest of what its comment says
	// now, or empty if that is not known. Status is the one that Head has.
	Last   result       `json:"last"`
	Posted string       `json:"posted"`
	Status forge.Status `json:"status"`
	// Shown has the plans that reviewers could see, the oldest first.
	Shown []shown `json:"shown"`
}

// result is a plan, or why there is none.
type result struct {
	// Subject is what was planned. It is empty if a plan has been asked for.
	Subject string            `json:"subject"`
	Applied map[string]string `json:"applied,omitempty"`
	// Retry is set if the result may be different then.
	Retry time.Time `json:"retry,omitzero"`

	Head   string       `json:"head"`
	Body   string       `json:"body"`
	Status forge.Status `json:"status"`
	// Holds are those that Body shows in full.
	Holds []hold `json:"holds,omitempty"`
	// Units are those that it touches, by cluster. It is nil if that is not known.
	Units map[string][]string `json:"units"`
	// Needs are the other clusters whose part in the change each one's depends on.
	Needs map[string][]string `json:"needs,omitempty"`
	// Held is set if it is a plan of all that is held, which was then HeldIDs.
	Held    bool     `json:"held,omitempty"`
	HeldIDs []string `json:"heldIds,omitempty"`
}

type hold struct {
	ID      string   `json:"id"`
	Cluster string   `json:"cluster"`
	Digests []string `json:"digests"`
}

// shown is the held steps that the comment has had for a commit, from some time on.
type shown struct {
	Head string `json:"head"`
	// Since is by the forge's clock, as the times of approvals are.
	Since   time.Time `json:"since"`
	Digests []string  `json:"digests"`
}

// PlanAll brings the comment and the status of each open pull request up to date.
func (r *Reviewer) PlanAll(ctx context.Context) error {
	var failed, doubts failures
	for done := map[int]string{}; ctx.Err() == nil; {
		view := r.view.Load()
		left := slices.DeleteFunc(slices.Clone(*r.open.Load()), func(pr forge.PullRequest) bool {
			return done[pr.Number] == pr.Head || view.Bases[pr.Base] == nil
		})
		if len(left) == 0 {
			r.heads = done
			break
		}
		// Someone is waiting for the plan of a push, and nobody for that of a base that has moved.
		pr := left[max(0, slices.IndexFunc(left, func(pr forge.PullRequest) bool { return r.heads[pr.Number] != pr.Head }))]
		done[pr.Number], r.heads[pr.Number] = pr.Head, pr.Head
		failed.add(pr.Number, r.review(ctx, pr, view, &doubts))
	}
	return cmp.Or(failed.first, doubts.first)
}

// errOvertaken means that a pull request has moved or ended. The next poll sees to it.
var errOvertaken = errors.New("the pull request has changed")

func (r *Reviewer) review(ctx context.Context, pr forge.PullRequest, view *View, doubts *failures) error {
	p, err := store.Get[pull](r.store, pullKey(pr.Number))
	if err != nil {
		return err
	}
	saved, _ := json.Marshal(p) // it is plain data
	save := func() error {
		now, _ := json.Marshal(p)
		if slices.Equal(now, saved) || p.Head == "" {
			return nil
		}
		saved = now
		return store.Put(r.store, pullKey(pr.Number), p)
	}

	// A plan takes time, and a merge meanwhile must find the record.
	if err = r.listen(ctx, pr, &p, doubts); err == nil {
		err = save()
	}
	if err == nil && !p.upToDate(pr, view) {
		err = r.plan(ctx, pr, view, &p)
	}
	if err == nil {
		err = r.publish(ctx, &p, save)
	}
	if errors.Is(err, errOvertaken) {
		err = nil
	}
	return errors.Join(err, save())
}

func (p *pull) subject(pr forge.PullRequest, view *View) string {
	if !p.Allowed {
		return fmt.Sprint(pr.Head, " ", p.Doubt)
	}
	return pr.Head + " into " + pr.Base + " at " + view.Bases[pr.Base].Revision()
}

func (p *pull) upToDate(pr forge.PullRequest, view *View) bool {
	for unit, applied := range p.Last.Applied {
		// One that is halfway through a change is worth waiting for.
		if now, exists := view.Applied[unit]; now != applied && (now != "" || !exists) {
			return false
		}
	}
	if p.Last.Held && !slices.Equal(p.Last.HeldIDs, view.held()) {
		return false
	}
	return p.Last.Subject == p.subject(pr, view) && (p.Last.Retry.IsZero() || time.Now().Before(p.Last.Retry))
}

// publish records what the comment shows before the status says that it may be merged.
func (r *Reviewer) publish(ctx context.Context, p *pull, save func() error) error {
	if p.Posted != r.digest(p.Last.Body) {
		// The comment may be written though no answer comes, so it is looked for before the next try.
		quiet := p.Quiet
		p.Posted, p.Quiet = "", false
		if err := save(); err != nil {
			return err
		}
		comment, err := r.comment(ctx, p.Number, p.CommentID, p.Last.Body)
		if err != nil {
			return err
		}
		p.Quiet = quiet
		r.notePosted(p, comment)
		if err := save(); err != nil {
			return err
		}
	}
	return r.mark(ctx, p, p.Last.Status)
}

// notePosted takes a comment that has the last result.
func (r *Reviewer) notePosted(p *pull, comment forge.Comment) {
	now := shown{Head: p.Last.Head, Since: comment.Updated}
	for _, held := range p.Last.Holds {
		now.Digests = append(now.Digests, held.Digests...)
	}
	p.CommentID, p.Posted = comment.ID, r.digest(p.Last.Body)
	if last := len(p.Shown) - 1; last < 0 || p.Shown[last].Head != now.Head || !slices.Equal(p.Shown[last].Digests, now.Digests) {
		p.Shown = append(p.Shown[max(0, len(p.Shown)+1-keptPlans):], now)
	}
}

// findPlan sets the comment's ID. If the answer to writing it was lost, reviewers have seen it since
// then all the same, and to write it again would make their approvals look too early.
func (r *Reviewer) findPlan(p *pull, comments []forge.Comment) {
	own := r.ownComment(comments, "plan")
	if own.ID != p.CommentID {
		p.CommentID, p.Posted = own.ID, ""
	}
	if p.Posted == "" && own.ID != 0 && slices.Equal(strings.Fields(own.Body), strings.Fields(p.Last.Body)) {
		r.notePosted(p, own)
	}
}

func (r *Reviewer) mark(ctx context.Context, p *pull, status forge.Status) error {
	if status.Name = path.Join("windvane/plan", r.options.Path); status == p.Status {
		return nil
	}
	err := r.setStatus(ctx, p.Head, status)
	if p.Status = status; err != nil {
		p.Status.Name = "" // it may have been set or not, so whatever comes next is sent
	}
	return err
}
