package control

import (
	"context"
	"crypto/rand"
	"errors"
	"net/mail"
	"net/netip"
	"strings"
	"time"

	"github.com/weirhq/weir/internal/store"
)

const (
	invitationLifetime = 7 * 24 * time.Hour
	// maxGrants bounds a workspace's tokens, and its invitations.
	maxGrants = 1000
	maxEmail  = 254
)

// A NewInvitation asks for someone to join a workspace.
type NewInvitation struct {
	Email string `json:"email"`
	Role  Role   `json:"role" doc:"viewer, member or admin"`
}

// InviteInput is the input of Invite.
type InviteInput struct{ Body NewInvitation }

// An Invitation is a link that has not been used.
type Invitation struct {
	Email     string    `json:"email"`
	Workspace string    `json:"workspace"`
	Role      Role      `json:"role"`
	CreatedBy string    `json:"created_by"`
	ExpiresAt time.Time `json:"expires_at"`
}

// A Person names someone in a workspace.
type Person struct {
	Email string `path:"email"`
}

func checkEmail(text string) (string, error) {
	email := foldEmail(text)
	if parsed, err := mail.ParseAddress(email); err != nil || parsed.Address != email || len(email) > maxEmail {
		return "", Invalid("email", "must be one address, such as name@example.com")
	}
	return email, nil
}

func (c *Control) invitationOf(g store.Grant) Invitation {
	invitation := Invitation{Email: g.Name, Role: Role(g.Role), CreatedBy: g.CreatedBy, ExpiresAt: g.ExpiresAt}
	if w := c.store.Catalog().Workspaces[g.Workspace]; w != nil {
		invitation.Workspace = w.Name
	}
	return invitation
}

// newGrant starts a grant that the actor makes in their workspace.
func (c *Control) newGrant(s *scope, kind store.GrantKind, name string, role Role) store.Grant {
	return store.Grant{
		Kind: kind, Workspace: s.workspace.ID, Role: string(role), User: s.actor.User, CreatedAt: c.now().UTC().Truncate(time.Second),
		GrantLabel: store.GrantLabel{Name: name, CreatedBy: s.actor.Name},
	}
}

func addGrant(ctx context.Context, e *store.PeopleEditor, secret string, g *store.Grant) error {
	n, err := e.CountGrants(ctx, g.Workspace, g.Kind)
	if err != nil {
		return err
	}
	if n >= maxGrants {
		return conflict("too_many", "a workspace can have %d %ss", maxGrants, g.Kind).withHint("revoke some first")
	}
	return e.AddGrant(ctx, secret, g)
}

// Invite returns a link that lets one person join, in place of any earlier one for
// that address. It never looks outside the workspace, so it reveals no account.
func (c *Control) Invite(ctx context.Context, actor Actor, in InviteInput) (Link, error) {
	s, err := c.authorize(actor, RoleAdmin)
	if err != nil {
		return Link{}, err
	}
	email, err := checkEmail(in.Body.Email)
	if err != nil {
		return Link{}, err
	}
	role, err := checkRole(in.Body.Role, RoleViewer)
	if err != nil {
		return Link{}, err
	}
	grant, code := c.newGrant(s, store.GrantInvitation, email, role), rand.Text()
	grant.ExpiresAt = grant.CreatedAt.Add(invitationLifetime)
	err = c.store.EditPeople(ctx, func(e *store.PeopleEditor) error {
		if err := notYetMember(ctx, e.People, grant); err != nil {
			return err
		}
		if err := e.DropInvitation(ctx, grant.Workspace, email); err != nil && !errors.Is(err, store.ErrNotFound) {
			return err
		}
		return addGrant(ctx, e, code, &grant)
	})
	if err != nil {
		return Link{}, err
	}
	c.audit(ctx, actor, "invitation.create", email, "as "+string(role))
	return Link{Path: InvitationPath + code, ExpiresAt: grant.ExpiresAt}, nil
}

func notYetMember(ctx context.Context, people store.People, invitation store.Grant) error {
	switch _, err := people.Member(ctx, invitation.Workspace, invitation.Name); {
	case err == nil:
		return conflict("already_member", "%s is in this workspace already", invitation.Name)
	case errors.Is(err, store.ErrNotFound):
		return nil
	default:
		return err
	}
}

// ListInvitations lists a workspace's unused invitations, the expired ones too.
func (c *Control) ListInvitations(ctx context.Context, actor Actor, _ None) (Page[Invitation], error) {
	s, err := c.authorize(actor, RoleAdmin)
	if err != nil {
		return Page[Invitation]{}, err
	}
	grants, err := c.store.People().Grants(ctx, s.workspace.ID, store.GrantInvitation)
	return Page[Invitation]{Items: mapped(grants, c.invitationOf)}, err
}

// RevokeInvitation makes an address's link worthless.
func (c *Control) RevokeInvitation(ctx context.Context, actor Actor, in Person) (None, error) {
	s, err := c.authorize(actor, RoleAdmin)
	if err != nil {
		return None{}, err
	}
	email := foldEmail(in.Email)
	err = c.store.EditPeople(ctx, func(e *store.PeopleEditor) error { return e.DropInvitation(ctx, s.workspace.ID, email) })
	if err != nil {
		return None{}, orIfMissing(err, notFound("invitation", email))
	}
	c.audit(ctx, actor, "invitation.revoke", email, "")
	return None{}, nil
}

// liveLink finds an invitation or a reset.
func (c *Control) liveLink(ctx context.Context, people store.People, kind store.GrantKind, code string) (store.Grant, error) {
	grant, err := people.GrantFor(ctx, strings.TrimSpace(code))
	if err == nil && (grant.Kind != kind || grant.Expired(c.now())) {
		err = store.ErrNotFound
	}
	if err == nil && kind == store.GrantInvitation {
		// Only an admin can invite, so the link is void once its maker is less.
		asAdmin := grant
		asAdmin.Role = string(RoleAdmin)
		var role Role
		if role, err = c.roleOfGrant(ctx, people, asAdmin); err == nil && role != RoleAdmin {
			err = store.ErrNotFound
		}
	}
	return grant, orIfMissing(err, &Error{
		Kind: KindGone, Code: "link_expired", Message: "this link has expired, was revoked or was used already", Hint: "ask for a new one",
	})
}

// PeekInvitation says what a code invites to, without spending it.
func (c *Control) PeekInvitation(ctx context.Context, code string) (Invitation, error) {
	grant, err := c.liveLink(ctx, c.store.People(), store.GrantInvitation, code)
	if err != nil {
		return Invitation{}, err
	}
	return c.invitationOf(grant), nil
}

// AcceptInvitation spends a code, and signs its person in. If the address and
// password open an account, that account joins. Otherwise a new one does, even
// where the address has another: whoever made the link may be the one using it.
func (c *Control) AcceptInvitation(ctx context.Context, from netip.Addr, code, password string) (SignedIn, error) {
	email, hash, err := c.hashForLink(ctx, from, store.GrantInvitation, code, password)
	if err != nil {
		return SignedIn{}, err
	}
	return c.join(ctx, code, func(e *store.PeopleEditor) (store.User, error) {
		user, err := userWith(ctx, e.People, email, hash)
		if errors.Is(err, store.ErrNotFound) {
			return e.AddUser(ctx, email, hash)
		}
		return user, err
	})
}

// AcceptInvitationAs spends a code on the person who is signed in, whose address it must be for.
func (c *Control) AcceptInvitationAs(ctx context.Context, session *Session, code string) (SignedIn, error) {
	if _, err := c.PeekInvitation(ctx, code); err != nil {
		return SignedIn{}, err
	}
	return c.join(ctx, code, func(e *store.PeopleEditor) (store.User, error) { return session.account(ctx, e.People) })
}

func (c *Control) join(ctx context.Context, code string, who func(*store.PeopleEditor) (store.User, error)) (SignedIn, error) {
	var member store.Member
	var grant store.Grant
	signedIn, err := editPeople(ctx, c, func(e *store.PeopleEditor) (_ SignedIn, err error) {
		if grant, err = c.liveLink(ctx, e.People, store.GrantInvitation, code); err != nil {
			return SignedIn{}, err
		}
		user, err := who(e)
		switch {
		case err != nil:
			return SignedIn{}, err
		case user.Disabled:
			return SignedIn{}, accountDisabled()
		case user.Email != grant.Name:
			return SignedIn{}, conflict("other_address", "this invitation is for %s", grant.Name).withHint("sign out, then open it again")
		}
		member = store.Member{User: user, Workspace: grant.Workspace, Role: grant.Role}
		if err := e.DeleteGrant(ctx, grant.ID); err != nil {
			return SignedIn{}, err
		}
		if err := e.PutMember(ctx, grant.Workspace, user.ID, grant.Role, c.now()); err != nil {
			return SignedIn{}, err
		}
		return c.addSession(ctx, e, c.sessionOf(Actor{}, user))
	})
	if err != nil {
		return SignedIn{}, err
	}
	c.audit(ctx, actorOfMember(member), "invitation.accept", member.Email, "as "+member.Role+", invited by "+grant.CreatedBy)
	signedIn.Workspace = c.invitationOf(grant).Workspace
	return signedIn, nil
}

func accountDisabled() *Error {
	return &Error{Kind: KindForbidden, Code: "disabled", Message: "this account is disabled", Hint: "ask whoever runs this Weir"}
}
