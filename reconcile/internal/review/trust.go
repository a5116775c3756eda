package review

import (
	"context"
	"regexp"
	"strings"
	"time"

	"github.com/windvane-dev/windvane/gitsource/forge"
)

// clockGrain is more than that of a forge's times: a second comment within it leaves
// a pull request's time as it was.
const clockGrain = 2 * time.Second

// conversation is how far a pull request's comments have been read.
type conversation struct {
	// Allowed is set if the head may be planned, which runs its code.
	Allowed bool `json:"allowed"`
	// Doubt is set while the forge does not tell whether the author may write.
	Doubt bool `json:"doubt"`
	// Read is the ID of the last comment that was there with the head.
	Read int64 `json:"read"`
	// Updated is the pull request's, as it was first seen at Noticed. Quiet is set once
	// no comment can have been missed.
	Updated time.Time `json:"updated"`
	Noticed time.Time `json:"noticed"`
	Quiet   bool      `json:"quiet"`
}

var planCommand = regexp.MustCompile(`^\s*/windvane[ \t]+plan(?:[ \t]+([0-9a-f]{7,}))?[ \t]*(?:\r?\n|$)`)

// planAskedFor also returns the hash that a comment names, or as much of it as it has.
func planAskedFor(comment string) (named string, asks bool) {
	if command := planCommand.FindStringSubmatch(comment); command != nil {
		return command[1], true
	}
	return "", false
}

// listen finds out whether the head may be planned, and whether someone asks for that.
// A user whose access cannot be told counts as having none, and is asked about again.
func (r *Reviewer) listen(ctx context.Context, pr forge.PullRequest, p *pull, doubts *failures) error {
	moved, c := p.Head != pr.Head, p.conversation
	if moved || !c.Updated.Equal(pr.Updated) {
		c.Updated, c.Noticed, c.Quiet = pr.Updated, time.Now(), false
	}
	if c.Quiet {
		return nil
	}
	c.Quiet = time.Since(c.Noticed) > clockGrain
	comments, err := r.forge.Comments(ctx, pr.Number)
	if err != nil {
		return err
	}
	r.findPlan(p, comments)
	canWrite := func(user forge.User) (may, doubt bool) {
		may, err := r.forge.CanWrite(ctx, user)
		doubts.add(pr.Number, err)
		c.Quiet = c.Quiet && err == nil
		return may, err != nil
	}
	if moved || c.Doubt && !c.Allowed {
		if c.Allowed = false; !pr.Fork {
			c.Allowed, c.Doubt = canWrite(pr.Author)
		}
	}

	asked, unsure, read := false, false, c.Read
	for _, comment := range comments {
		c.Read = max(c.Read, comment.ID)
		named, asks := planAskedFor(comment.Body)
		// A comment from before the head was seen may be about another commit. A short
		// hash does not settle that, since one can be made to match.
		if !asks || asked || !strings.HasPrefix(pr.Head, named) || moved && named != pr.Head || !moved && comment.ID <= read {
			continue
		}
		may, doubt := canWrite(comment.Author)
		if asked, unsure = may, unsure || doubt; asked {
			r.options.Log.Info("plan asked for", "pull", pr.Number, "revision", pr.Head, "by", comment.Author.Name)
		}
	}
	if asked {
		// The comment must not be about a push that the list of pull requests lacks.
		if err := r.stillAt(ctx, pr); err != nil {
			return err
		}
		c.Allowed, p.Last.Subject = true, ""
	} else if unsure && !moved {
		c.Read = read
	}
	if moved {
		p.Status = forge.Status{}
	}
	p.Number, p.Head, p.conversation = pr.Number, pr.Head, c
	return nil
}

// stillAt returns errOvertaken unless the pull request is as it was.
func (r *Reviewer) stillAt(ctx context.Context, pr forge.PullRequest) error {
	now, err := r.forge.PullRequest(ctx, pr.Number)
	if err == nil && (!now.Open || now.Head != pr.Head || now.Base != pr.Base) {
		return errOvertaken
	}
	return err
}
