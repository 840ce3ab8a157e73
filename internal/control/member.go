package control

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/weirhq/weir/internal/store"
)

// A Member is a person in a workspace. It says nothing of their other workspaces.
type Member struct {
	Email    string    `json:"email"`
	Role     Role      `json:"role"`
	JoinedAt time.Time `json:"joined_at"`
}

// A RoleChange is a member's new role.
type RoleChange struct {
	Role Role `json:"role" doc:"viewer, member or admin"`
}

// SetRoleInput is the input of SetRole.
type SetRoleInput struct {
	Person
	Body RoleChange
}

// checkRole reads a role from lowest up to admin. Nothing grants the operator's.
func checkRole(typed, lowest Role) (Role, error) {
	role := Role(strings.ToLower(strings.TrimSpace(string(typed))))
	allowed := rolesByRank[slices.Index(rolesByRank, lowest):slices.Index(rolesByRank, RoleOperator)]
	if !slices.Contains(allowed, role) {
		return "", Invalid("role", "must be one of %s", strings.Join(mapped(allowed, func(r Role) string { return string(r) }), ", "))
	}
	return role, nil
}

func memberOf(m store.Member) Member {
	return Member{Email: m.Email, Role: Role(m.Role), JoinedAt: m.JoinedAt}
}

// ListMembers lists a workspace's people by address.
func (c *Control) ListMembers(ctx context.Context, actor Actor, _ None) (Page[Member], error) {
	s, err := c.authorize(actor, RoleAdmin)
	if err != nil {
		return Page[Member]{}, err
	}
	members, err := c.store.People().Members(ctx, s.workspace.ID)
	slices.SortFunc(members, func(a, b store.Member) int { return strings.Compare(a.Email, b.Email) })
	return Page[Member]{Items: mapped(members, memberOf)}, err
}

// SetRole changes a member's role. The tokens that they made follow it down.
func (c *Control) SetRole(ctx context.Context, actor Actor, in SetRoleInput) (Member, error) {
	s, err := c.authorize(actor, RoleAdmin)
	if err != nil {
		return Member{}, err
	}
	role, err := checkRole(in.Body.Role, RoleViewer)
	if err != nil {
		return Member{}, err
	}
	was, err := c.changeMember(ctx, s, in.Email, role, func(e *store.PeopleEditor, m store.Member) error {
		return e.PutMember(ctx, m.Workspace, m.ID, string(role), m.JoinedAt)
	})
	if err != nil {
		return Member{}, err
	}
	c.audit(ctx, actor, "member.role", was.Email, was.Role+" to "+string(role))
	was.Role = string(role)
	return memberOf(was), nil
}

// RemoveMember takes a person out of a workspace, with the tokens and invitations that they made there.
func (c *Control) RemoveMember(ctx context.Context, actor Actor, in Person) (None, error) {
	s, err := c.authorize(actor, RoleAdmin)
	if err != nil {
		return None{}, err
	}
	was, err := c.changeMember(ctx, s, in.Email, "", func(e *store.PeopleEditor, m store.Member) error {
		return e.RemoveMember(ctx, m.Workspace, m.ID)
	})
	if err != nil {
		return None{}, err
	}
	c.audit(ctx, actor, "member.remove", was.Email, "was "+was.Role)
	return None{}, nil
}

// changeMember runs a change that leaves a member with a role, or none, and returns them as they were.
func (c *Control) changeMember(ctx context.Context, s *scope, email string, role Role,
	change func(*store.PeopleEditor, store.Member) error,
) (store.Member, error) {
	email = foldEmail(email)
	return editPeople(ctx, c, func(e *store.PeopleEditor) (store.Member, error) {
		member, err := e.Member(ctx, s.workspace.ID, email)
		if err != nil {
			return member, orIfMissing(err, notFound("member", email).withHint("`weir members list` shows them"))
		}
		// Someone whose own access does not hang on a membership can always invite again.
		if Role(member.Role) == RoleAdmin && role != RoleAdmin && s.actor.User != 0 {
			admins, err := e.CountMembers(ctx, s.workspace.ID, member.Role)
			if err != nil {
				return member, err
			}
			if admins == 1 {
				return member, conflict("last_admin", "%s is the workspace's only admin", email).withHint("make someone else an admin first")
			}
		}
		return member, change(e, member)
	})
}
