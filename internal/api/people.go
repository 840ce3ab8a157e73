package api

import "github.com/weirhq/weir/internal/control"

func init() {
	register("People", func(r *router) {
		route(r, "GET /members", "List the workspace's people", (*control.Control).ListMembers)
		route(r, "PATCH /members/{email}", "Change a person's role", (*control.Control).SetRole)
		route(r, "DELETE /members/{email}", "Remove a person, and the tokens that they made", (*control.Control).RemoveMember)
		route(r, "GET /invitations", "List unused invitations", (*control.Control).ListInvitations)
		route(r, "POST /invitations", "Make a link that lets one person join", (*control.Control).Invite)
		route(r, "DELETE /invitations/{email}", "Revoke an invitation", (*control.Control).RevokeInvitation)
		route(r, "GET /users", "List all accounts", (*control.Control).ListUsers)
		route(r, "PATCH /users/{id}", "Disable or enable an account", (*control.Control).SetUserDisabled)
		route(r, "POST /users/{id}/reset-password", "Void a password, and make a link that sets a new one", (*control.Control).ResetPassword)
	})
	register("Tokens", func(r *router) {
		route(r, "GET /tokens", "List API tokens", (*control.Control).ListTokens)
		route(r, "POST /tokens", "Make an API token", (*control.Control).CreateToken)
		route(r, "DELETE /tokens/{id}", "Revoke an API token", (*control.Control).RevokeToken)
	})
}
