package forge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"code.gitea.io/sdk/gitea"
)

// canWrite starts from the assignees. Gitea tells another user's permission only
// to an administrator, and even then leaves out what most teams give. Assignees are
// all who may push, and the members of teams that may read pull requests.
func (g *giteaService) canWrite(ctx context.Context, user User) (bool, error) {
	assignees, _, err := g.api(ctx).GetAssignees(g.owner, g.name)
	i := slices.IndexFunc(assignees, func(assignee *gitea.User) bool { return value(assignee).ID == user.ID })
	if err != nil || i < 0 {
		return false, err
	}
	user = giteaUser(assignees[i])

	teams, _, err := g.api(ctx).GetRepoTeams(g.owner, g.name)
	switch {
	case refused(err, http.StatusMethodNotAllowed):
		// A user's repository has no teams.
		return true, nil
	case err != nil:
		return false, err
	case !slices.ContainsFunc(teams, func(team *gitea.Team) bool { return value(team).Permission == gitea.AccessModeOwner }):
		return false, errors.New("the repository's teams are hidden. Add the token's account to the organisation")
	}

	// Unless a team that cannot push explains it, an assignee may push.
	reads, doubt := g.inTeam(ctx, user, teams, false)
	if !reads && doubt == nil {
		return true, nil
	}
	pushes, teamErr := g.inTeam(ctx, user, teams, true)
	if pushes {
		return true, nil
	}
	pushes, err = g.collaborates(ctx, user)
	if pushes {
		return true, nil
	}
	return false, cmp.Or(teamErr, err)
}

// inTeam looks at the teams that push, or else at the others. It fails only if the
// answer depends on one that it cannot see.
func (g *giteaService) inTeam(ctx context.Context, user User, teams []*gitea.Team, pushing bool) (bool, error) {
	var doubt error
	for _, team := range convert(teams, value) {
		manages := team.Permission == gitea.AccessModeOwner || team.Permission == gitea.AccessModeAdmin
		if pushing != (manages || giteaPushes(gitea.AccessMode(team.UnitsMap["repo.code"]))) {
			continue
		}
		in, err := g.isMember(ctx, user, team)
		if in {
			return true, nil
		}
		if refused(err, http.StatusForbidden) || refused(err, http.StatusNotFound) {
			err = fmt.Errorf("a team of the repository cannot push, and the members of %s are hidden. "+
				"Give the token the scope read:organization, and add its account to each of the repository's teams but Owners", team.Name)
		}
		doubt = cmp.Or(doubt, err)
	}
	return false, doubt
}

func (g *giteaService) isMember(ctx context.Context, user User, team gitea.Team) (bool, error) {
	if team.Permission == gitea.AccessModeOwner {
		permissions, _, err := g.api(ctx).GetOrgPermissions(g.owner, user.Name)
		return value(permissions).IsOwner, err
	}
	// Asked about one user, Gitea answers 404 also if the team is hidden.
	members, err := giteaPages(func(page gitea.ListOptions) ([]*gitea.User, *gitea.Response, error) {
		return g.api(ctx).ListTeamMembers(team.ID, gitea.ListTeamMembersOptions{ListOptions: page})
	})
	return slices.ContainsFunc(members, func(member *gitea.User) bool { return member.ID == user.ID }), err
}

// collaborates reports whether a user may push as a collaborator.
func (g *giteaService) collaborates(ctx context.Context, user User) (bool, error) {
	if _, _, err := g.api(ctx).IsCollaborator(g.owner, g.name, user.Name); refused(err, http.StatusNotFound) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	answer, _, err := g.api(ctx).CollaboratorPermission(g.owner, g.name, user.Name)
	if refused(err, http.StatusForbidden) {
		return false, errors.New("that collaborator may also be in a team that cannot push. Make the token's account an administrator of the repository")
	}
	return err == nil && giteaPushes(value(answer).Permission), err
}

func giteaPushes(mode gitea.AccessMode) bool {
	return mode == gitea.AccessModeWrite || mode == gitea.AccessModeAdmin || mode == gitea.AccessModeOwner
}
