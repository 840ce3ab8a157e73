package client

import (
	"context"

	"github.com/weirhq/weir/internal/control"
)

// ListMembers lists the workspace's people.
func (c *Client) ListMembers(ctx context.Context) (control.Page[control.Member], error) {
	return call[control.Page[control.Member]](ctx, c, "GET /members", control.None{})
}

// SetRole changes a person's role.
func (c *Client) SetRole(ctx context.Context, in control.SetRoleInput) (control.Member, error) {
	return call[control.Member](ctx, c, "PATCH /members/{email}", in)
}

// RemoveMember takes a person out of the workspace.
func (c *Client) RemoveMember(ctx context.Context, in control.Person) (control.None, error) {
	return call[control.None](ctx, c, "DELETE /members/{email}", in)
}

// ListInvitations lists unused invitations.
func (c *Client) ListInvitations(ctx context.Context) (control.Page[control.Invitation], error) {
	return call[control.Page[control.Invitation]](ctx, c, "GET /invitations", control.None{})
}

// Invite makes a link that lets one person join.
func (c *Client) Invite(ctx context.Context, in control.InviteInput) (control.Link, error) {
	return call[control.Link](ctx, c, "POST /invitations", in)
}

// RevokeInvitation makes an address's link worthless.
func (c *Client) RevokeInvitation(ctx context.Context, in control.Person) (control.None, error) {
	return call[control.None](ctx, c, "DELETE /invitations/{email}", in)
}

// ListUsers lists accounts.
func (c *Client) ListUsers(ctx context.Context) (control.Page[control.User], error) {
	return call[control.Page[control.User]](ctx, c, "GET /users", control.None{})
}

// SetUserDisabled disables or enables an account.
func (c *Client) SetUserDisabled(ctx context.Context, in control.SetUserDisabledInput) (control.User, error) {
	return call[control.User](ctx, c, "PATCH /users/{id}", in)
}

// ResetPassword voids a password, and makes a link that sets a new one.
func (c *Client) ResetPassword(ctx context.Context, in control.UserRef) (control.Link, error) {
	return call[control.Link](ctx, c, "POST /users/{id}/reset-password", in)
}

// ListTokens lists API tokens.
func (c *Client) ListTokens(ctx context.Context) (control.Page[control.Token], error) {
	return call[control.Page[control.Token]](ctx, c, "GET /tokens", control.None{})
}

// CreateToken makes an API token.
func (c *Client) CreateToken(ctx context.Context, in control.CreateTokenInput) (control.CreatedToken, error) {
	return call[control.CreatedToken](ctx, c, "POST /tokens", in)
}

// RevokeToken ends an API token.
func (c *Client) RevokeToken(ctx context.Context, in control.TokenRef) (control.None, error) {
	return call[control.None](ctx, c, "DELETE /tokens/{id}", in)
}
