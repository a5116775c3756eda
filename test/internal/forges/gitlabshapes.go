package forges

import "time"

// These are written apart from the SDK's types, so that a mistake there shows.
type (
	gitlabUser struct {
		ID       int64  `json:"id"`
		Username string `json:"username"`
		State    string `json:"state"`
	}
	gitlabMember struct {
		gitlabUser
		AccessLevel int `json:"access_level"`
	}
	gitlabProject struct {
		ID   int64  `json:"id"`
		Path string `json:"path_with_namespace"`
	}
	gitlabCommit struct {
		ID string `json:"id"`
	}
	gitlabBranch struct {
		Commit gitlabCommit `json:"commit"`
	}
	gitlabMergeRequest struct {
		ID              int        `json:"id"`
		IID             int        `json:"iid"`
		State           string     `json:"state"`
		Author          gitlabUser `json:"author"`
		SourceBranch    string     `json:"source_branch"`
		TargetBranch    string     `json:"target_branch"`
		SourceProjectID int64      `json:"source_project_id"`
		TargetProjectID int64      `json:"target_project_id"`
		SHA             string     `json:"sha"`
		MergeCommitSHA  *string    `json:"merge_commit_sha"`
		SquashCommitSHA *string    `json:"squash_commit_sha"`
		UserNotesCount  int        `json:"user_notes_count"`
		Labels          []string   `json:"labels"`
		UpdatedAt       time.Time  `json:"updated_at"`
		MergedAt        *time.Time `json:"merged_at"`
	}
	gitlabVersion struct {
		ID            int64     `json:"id"`
		HeadCommitSHA string    `json:"head_commit_sha"`
		CreatedAt     time.Time `json:"created_at"`
	}
	gitlabApprovals struct {
		ApprovedBy []gitlabApprover `json:"approved_by"`
	}
	gitlabApprover struct {
		User       gitlabUser `json:"user"`
		ApprovedAt time.Time  `json:"approved_at,omitzero"`
	}
	gitlabReviewer struct {
		User  gitlabUser `json:"user"`
		State string     `json:"state"`
	}
	gitlabNote struct {
		ID        int64      `json:"id"`
		Type      *string    `json:"type"`
		Author    gitlabUser `json:"author"`
		Body      string     `json:"body"`
		System    bool       `json:"system"`
		CreatedAt time.Time  `json:"created_at"`
		UpdatedAt time.Time  `json:"updated_at"`
	}
	gitlabStatus struct{ State, Name, Description, Ref string }
	gitlabEvent  struct {
		ObjectKind string        `json:"object_kind"`
		Ref        string        `json:"ref,omitempty"`
		Before     string        `json:"before,omitempty"`
		After      string        `json:"after,omitempty"`
		Project    gitlabProject `json:"project"`
	}
)

func showGitLabUser(role Role) gitlabUser { return gitlabUser{role.id(), string(role), "active"} }

func showMergeRequest(p *pull) gitlabMergeRequest {
	shown := gitlabMergeRequest{
		ID: 9000 + p.number, IID: p.number, State: "opened", Author: showGitLabUser(p.author), SourceBranch: p.branch, TargetBranch: p.base,
		SourceProjectID: projectID(p.author), TargetProjectID: projectID(Author), SHA: p.head(),
		MergeCommitSHA: orNull(p.mergeCommit), SquashCommitSHA: orNull(p.squashCommit), Labels: []string{}, UpdatedAt: p.updated, MergedAt: p.merged,
	}
	for _, n := range p.notes {
		if !n.system {
			shown.UserNotesCount++
		}
	}
	switch {
	case p.merged != nil:
		shown.State = "merged"
	case p.closed:
		shown.State = "closed"
	}
	return shown
}

func showVersion(v version) gitlabVersion { return gitlabVersion{v.id, v.head, v.at} }

func showNote(n *note) gitlabNote {
	shown := gitlabNote{ID: n.id, Author: showGitLabUser(n.author), Body: n.body, System: n.system, CreatedAt: n.created, UpdatedAt: n.updated}
	if n.inline {
		shown.Type = new("DiffNote")
	}
	return shown
}

func orNull(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}
