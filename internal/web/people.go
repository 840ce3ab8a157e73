package web

import (
	"net/url"

	"github.com/weirhq/weir/internal/control"
	"github.com/weirhq/weir/internal/web/ui"
)

// A team is the page of a workspace's people.
type team struct {
	members     []control.Member
	invitations []control.Invitation
	// accounts, by address, are only the operator's to see.
	accounts map[string]control.User
	form     *ui.Form
	// link has just been made, and title says for what.
	title string
	link  control.Link
}

func (v *visit) people() error { return v.showTeam(team{}) }

func (v *visit) showTeam(t team) error {
	members, err := v.control.ListMembers(v.ctx, v.actor, control.None{})
	if err != nil {
		return err
	}
	invitations, err := v.control.ListInvitations(v.ctx, v.actor, control.None{})
	if err != nil {
		return err
	}
	t.members, t.invitations, t.accounts = members.Items, invitations.Items, map[string]control.User{}
	if v.can(control.RoleOperator) {
		users, err := v.control.ListUsers(v.ctx, v.actor, control.None{})
		if err != nil {
			return err
		}
		for _, user := range users.Items {
			t.accounts[user.Email] = user
		}
	}
	if t.form == nil {
		t.form = ui.NewForm(url.Values{"role": {string(control.RoleMember)}})
	}
	v.address = v.url("/settings/people")
	return v.show(v.peoplePage(t))
}

func (v *visit) invite() error {
	form := v.form()
	link, err := v.control.Invite(v.ctx, v.actor, control.InviteInput{Body: control.NewInvitation{Email: form.Get("email"), Role: control.Role(form.Get("role"))}})
	if err == nil {
		return v.showTeam(team{title: "Send this invitation to " + form.Get("email"), link: link})
	}
	return v.refusedThen(form, err, func() error { return v.showTeam(team{form: form}) })
}

func (v *visit) person() control.Person { return control.Person{Email: v.form().Get("email")} }

func (v *visit) revokeInvitation() error {
	_, err := v.control.RevokeInvitation(v.ctx, v.actor, v.person())
	return v.acted(err, "Revoked the invitation.")
}

func (v *visit) setRole() error {
	change := control.RoleChange{Role: control.Role(v.form().Get("role"))}
	member, err := v.control.SetRole(v.ctx, v.actor, control.SetRoleInput{Person: v.person(), Body: change})
	if err == nil && member.Email == v.session.Name && member.Role != control.RoleAdmin {
		return v.done(v.url("/"), "Your role is now "+string(member.Role)+".")
	}
	return v.acted(err, "The role of "+member.Email+" is now "+string(member.Role)+".")
}

func (v *visit) removeMember() error {
	_, err := v.control.RemoveMember(v.ctx, v.actor, v.person())
	if err == nil && v.person().Email == v.session.Name {
		return v.done("/", "You have left "+v.workspace+".")
	}
	return v.acted(err, "Removed "+v.person().Email+".")
}

func (v *visit) userRef() control.UserRef { return control.UserRef{ID: v.r.PathValue("id")} }

func (v *visit) resetPassword() error {
	link, err := v.control.ResetPassword(v.ctx, v.actor, v.userRef())
	if err != nil {
		return v.acted(err, "")
	}
	return v.showTeam(team{title: "Send this link to set a new password", link: link})
}

func (v *visit) setUserDisabled() error {
	change := control.UserChange{Disabled: v.form().Ticked("disabled")}
	user, err := v.control.SetUserDisabled(v.ctx, v.actor, control.SetUserDisabledInput{UserRef: v.userRef(), Body: change})
	return v.acted(err, either(user.Disabled, "Disabled ", "Enabled ")+user.Email+".")
}

func (v *visit) tokens() error { return v.showTokens(ui.NewForm(nil), "") }

func (v *visit) showTokens(form *ui.Form, secret string) error {
	tokens, err := v.control.ListTokens(v.ctx, v.actor, control.None{})
	if err != nil {
		return err
	}
	return v.show(v.tokensPage(tokens.Items, form, secret))
}

func (v *visit) createToken() error {
	form := v.form()
	wanted := control.NewToken{Name: form.Get("name"), Role: control.Role(form.Get("role")), AllWorkspaces: form.Ticked("all_workspaces")}
	var token control.CreatedToken
	err := readDuration(form, "expires_in", &wanted.ExpiresIn)
	if err == nil {
		token, err = v.control.CreateToken(v.ctx, v.actor, control.CreateTokenInput{Body: wanted})
	}
	if err == nil {
		return v.showTokens(ui.NewForm(nil), token.Secret)
	}
	return v.refusedThen(form, err, func() error { return v.showTokens(form, "") })
}

func (v *visit) revokeToken() error {
	_, err := v.control.RevokeToken(v.ctx, v.actor, control.TokenRef{ID: v.r.PathValue("id")})
	return v.acted(err, "Revoked the token.")
}

// wholeInstallation reports whether the operator asked to see past this workspace, or has no other.
func (v *visit) wholeInstallation() bool {
	return v.can(control.RoleOperator) && (len(v.places) == 1 || v.query("all") != "")
}

func (v *visit) audit() error {
	entries, err := v.control.ListAudit(v.ctx, either(v.wholeInstallation(), v.actor.In(""), v.actor), v.paging())
	if err != nil {
		return err
	}
	return v.show(v.auditPage(entries))
}
