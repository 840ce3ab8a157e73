package control

import (
	"context"
	"errors"
	"net/netip"

	"github.com/weirhq/weir/internal/auth"
	"github.com/weirhq/weir/internal/store"
)

// MinPassword is the least number of characters in a password.
const MinPassword = auth.MinPassword

// hashNewPassword spends a try that is never given back: what follows can tell
// whether another account at the address has this password.
func (c *Control) hashNewPassword(ctx context.Context, from netip.Addr, email, password string) (string, error) {
	if err := auth.CheckPassword(password); err != nil {
		return "", Invalid("password", "%v", err)
	}
	return c.tryPassword(ctx, from, email, password)
}

// hashForLink hashes a new password for the address of an invitation or a reset.
func (c *Control) hashForLink(ctx context.Context, from netip.Addr, kind store.GrantKind, code, password string) (email, hash string, err error) {
	grant, err := c.liveLink(ctx, c.store.People(), kind, code)
	if err != nil {
		return "", "", err
	}
	hash, err = c.hashNewPassword(ctx, from, grant.Name, password)
	return grant.Name, hash, err
}

// account returns a session's person as they stand now, if the session still holds.
func (s *Session) account(ctx context.Context, people store.People) (store.User, error) {
	if !s.HasPassword {
		return store.User{}, conflict("not_a_person", "this session is a token's, and has no account").withHint("sign out first")
	}
	user, err := userWith(ctx, people, s.user.Email, s.user.Password)
	if err == nil && (user.ID != s.user.ID || user.Disabled) {
		err = store.ErrNotFound
	}
	return user, orIfMissing(err, signedOut())
}

// ChangePassword ends all of a person's sessions, and returns a new one.
func (c *Control) ChangePassword(ctx context.Context, from netip.Addr, session *Session, current, password string) (SignedIn, error) {
	user, err := session.account(ctx, c.store.People())
	if err != nil {
		return SignedIn{}, err
	}
	hash, err := c.tryPassword(ctx, from, user.Email, current)
	if err != nil {
		return SignedIn{}, err
	}
	if !sameSecret(hash, user.Password) {
		return SignedIn{}, Invalid("current", "is not your password")
	}
	c.gate.refundPassword(from, user.Email)
	if hash, err = c.hashNewPassword(ctx, from, user.Email, password); err != nil {
		return SignedIn{}, err
	}
	return c.setPassword(ctx, hash, "password.change", func(e *store.PeopleEditor) (store.User, error) { return session.account(ctx, e.People) })
}

// PeekReset returns the address whose password a code sets, without spending it.
func (c *Control) PeekReset(ctx context.Context, code string) (string, error) {
	grant, err := c.liveLink(ctx, c.store.People(), store.GrantReset, code)
	if err != nil {
		return "", err
	}
	return grant.Name, nil
}

// CompleteReset spends a code on a new password, and signs its person in.
func (c *Control) CompleteReset(ctx context.Context, from netip.Addr, code, password string) (SignedIn, error) {
	_, hash, err := c.hashForLink(ctx, from, store.GrantReset, code, password)
	if err != nil {
		return SignedIn{}, err
	}
	return c.setPassword(ctx, hash, "password.set", func(e *store.PeopleEditor) (store.User, error) {
		grant, err := c.liveLink(ctx, e.People, store.GrantReset, code)
		if err != nil {
			return store.User{}, err
		}
		return e.User(ctx, grant.User)
	})
}

func (c *Control) setPassword(ctx context.Context, hash, action string, who func(*store.PeopleEditor) (store.User, error)) (SignedIn, error) {
	var user store.User
	signedIn, err := editPeople(ctx, c, func(e *store.PeopleEditor) (_ SignedIn, err error) {
		if user, err = who(e); err != nil {
			return SignedIn{}, err
		}
		if user.Disabled {
			return SignedIn{}, accountDisabled()
		}
		// The password is all that tells two accounts at one address apart.
		if other, err := userWith(ctx, e.People, user.Email, hash); err == nil && other.ID != user.ID {
			return SignedIn{}, Invalid("password", "opens another account at your address").withHint("choose another")
		} else if err != nil && !errors.Is(err, store.ErrNotFound) {
			return SignedIn{}, err
		}
		user.Password = hash
		if err := e.UpdateUser(ctx, user); err != nil {
			return SignedIn{}, err
		}
		return c.addSession(ctx, e, c.sessionOf(Actor{}, user))
	})
	if err == nil {
		c.auditInstallation(ctx, Actor{Name: user.Email}, action, user.Email, "")
	}
	return signedIn, err
}
