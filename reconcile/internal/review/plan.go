package review

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/windvane-dev/windvane/gitsource"
	"github.com/windvane-dev/windvane/gitsource/forge"
	"github.com/windvane-dev/windvane/reconcile/api"
	"github.com/windvane-dev/windvane/reconcile/internal/markdown"
)

// planTimeout keeps one pull request from holding up the others for good.
const planTimeout = 30 * time.Minute

// planning is the plan under way.
type planning struct {
	pr     forge.PullRequest
	cancel context.CancelCauseFunc
}

// plan sets p.Last, unless it fails in a way that the pull request need not hear of.
func (r *Reviewer) plan(ctx context.Context, pr forge.PullRequest, view *View, p *pull) error {
	var res result
	if !p.Allowed {
		res = r.notAllowed(pr, p.Doubt)
	} else {
		if p.Status.State == "" {
			_ = r.mark(ctx, p, forge.Status{State: forge.Pending, Description: "Planning"}) // the status that follows reports a failure
		}
		began := time.Now()
		var err error
		if res, err = r.planMerge(ctx, pr, view, p.Last); err == nil {
			err = r.stillAt(ctx, pr)
		}
		if err != nil {
			return err
		}
		r.options.Log.Info("planned", "pull", pr.Number, "revision", pr.Head, "result", res.Status.Description, "took", time.Since(began).Round(time.Millisecond))
	}
	res.Subject, res.Head = p.subject(pr, view), pr.Head
	p.Last = res
	return nil
}

func (r *Reviewer) planMerge(ctx context.Context, pr forge.PullRequest, view *View, last result) (result, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	r.underWay.Store(&planning{pr, cancel})
	limited, stop := context.WithTimeout(ctx, planTimeout)
	defer stop()

	base := view.Bases[pr.Base].Revision()
	proposal, err := r.propose(limited, pr, view.Bases[pr.Base], last)
	var plan Plan
	if err == nil {
		plan, err = r.options.Plan(limited, view, proposal)
	}
	switch {
	case ctx.Err() != nil:
		return result{}, context.Cause(ctx)
	case errors.Is(err, gitsource.ErrUntrusted):
		return r.notPlanned(pr, forge.Failure, err.Error(), "A plan runs a commit's code, and this daemon runs only what is signed.\n\n"+markdown.Block("", err.Error())), nil
	case errors.Is(err, gitsource.ErrCannotMerge):
		return r.notPlanned(pr, forge.Failure, "It "+err.Error(), fmt.Sprintf(
			"The plan is that of the result of merging, and Windvane cannot work that out. Merge %s into this branch, or rebase it.\n\n%s",
			code(pr.Base), block("", "It "+err.Error(), problemLines))), nil
	case limited.Err() != nil:
		return r.notPlanned(pr, forge.Failure, "The plan took too long", fmt.Sprintf("Its plan did not end within %.0f minutes. Comment `/windvane plan` to try again.\n", planTimeout.Minutes())), nil
	case err != nil:
		return result{}, err
	}
	res := r.planned(pr, base, plan)
	if res.Held = proposal.Held; res.Held {
		res.HeldIDs = view.held()
	}
	return res, nil
}

func (r *Reviewer) propose(ctx context.Context, pr forge.PullRequest, base *gitsource.Commit, last result) (Proposal, error) {
	head, err := r.fetch(ctx, pr)
	if err != nil {
		return Proposal{}, err
	}
	merged, err := r.options.Mirror.Merge(ctx, base.Revision(), pr.Head)
	if err != nil {
		return Proposal{}, err
	}
	proposal := Proposal{Branch: pr.Base, Merged: merged}
	before, _ := base.Hash(".")
	if after, _ := merged.Hash("."); after == before {
		// An empty commit puts what is held up for review. Any other has reached the base
		// already, perhaps by a merge that the forge has yet to notice, and keeps its plan.
		if proposal.Held = head.Empty(); last.Head == pr.Head {
			proposal.Also = last.Units
		}
	}
	return proposal, nil
}

func (r *Reviewer) fetch(ctx context.Context, pr forge.PullRequest) (*gitsource.Commit, error) {
	tips, err := r.options.Mirror.Tips(ctx, func(name string) bool { return name == pr.Ref || name == "refs/heads/"+pr.Base })
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(tips, func(tip gitsource.Tip) bool { return tip.Name == pr.Ref && tip.Revision == pr.Head })
	if i < 0 {
		return nil, cmp.Or(r.stillAt(ctx, pr), fmt.Errorf("the repo does not have its commit %.8s at %s yet", pr.Head, pr.Ref))
	}
	if tips[i].Refused != nil {
		return nil, tips[i].Refused
	}
	return r.options.Mirror.Commit(pr.Head)
}

func (r *Reviewer) notAllowed(pr forge.PullRequest, doubt bool) result {
	why := "Its author has no write access to this repository"
	if pr.Fork {
		why = "It comes from a fork"
	} else if doubt {
		why = "Windvane cannot tell whether its author has write access (`windvane status` says why)"
	}
	return r.notPlanned(pr, forge.Pending, "Waits for a maintainer to comment /windvane plan", why+
		", and a plan runs its code with the daemon's credentials. A maintainer who has read all of this commit can now comment `/windvane plan`. "+
		"That counts for one commit, and naming it rules out a push in between:\n\n"+markdown.Code("/windvane plan "+pr.Head)+"\n")
}

func (r *Reviewer) notPlanned(pr forge.PullRequest, state forge.State, description, text string) result {
	return result{
		Body:   fmt.Sprintf("%s### Windvane has not planned `%.8s`\n\n%s", r.marker("plan"), pr.Head, text),
		Status: forge.Status{State: state, Description: description},
	}
}

func (r *Reviewer) planned(pr forge.PullRequest, base string, plan Plan) result {
	res := result{Applied: plan.Applied, Units: map[string][]string{}, Needs: map[string][]string{}, Status: forge.Status{State: forge.Success, Description: plan.Summary()}}
	if problems := problemsOf(plan.Plan); len(problems) > 0 {
		// A cluster or a cloud that did not answer may be back.
		res.Retry, res.Status = time.Now().Add(r.options.Retry), forge.Status{State: forge.Failure, Description: firstLine(problems[0])}
	}
	for _, c := range plan.Clusters {
		if len(c.Units)+len(policyChanges(c)) > 0 || len(plan.Problems) > 0 {
			res.Units[c.Name], res.Needs[c.Name] = c.Units, c.Needs
		}
	}

	text := planText{
		Plan: plan, marker: r.marker("plan"), approves: r.options.Approves,
		subject: fmt.Sprintf("This is `%.8s` merged into %s at `%.8s`.", pr.Head, code(pr.Base), base),
	}
	var visible map[string]bool
	res.Body, visible = text.within(r.forge.CommentLimit())
	for _, unit := range plan.Units {
		if visible[unit.HoldID] {
			res.Holds = append(res.Holds, hold{ID: unit.HoldID, Cluster: unit.Cluster, Digests: plan.Digests[unit.HoldID]})
		}
	}
	return res
}

func problemsOf(plan api.Plan) []string {
	problems := slices.Clone(plan.Problems)
	for _, unit := range plan.Units {
		if unit.Error != "" {
			problems = append(problems, unit.Error)
		}
	}
	return problems
}
