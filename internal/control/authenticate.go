package control

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"slices"
	"strings"

	"github.com/weirhq/weir/internal/store"
)

// Authenticate says whose a bearer token is. It returns an Error of KindUnauthenticated for one that is not live.
func (c *Control) Authenticate(ctx context.Context, bearer string) (Actor, error) {
	bearer = strings.TrimSpace(bearer)
	if bearer != "" && sameSecret(bearer, c.operatorToken) {
		return Operator(), nil
	}
	if !strings.HasPrefix(bearer, tokenPrefix) {
		return Actor{}, unauthenticated()
	}
	grant, err := c.store.People().GrantFor(ctx, bearer)
	if err != nil {
		return Actor{}, orIfMissing(err, unauthenticated())
	}
	actor, err := c.actorOfToken(ctx, grant)
	return actor.rechecked(func(ctx context.Context) (Actor, error) { return c.Authenticate(ctx, bearer) }), err
}

// tokenPrefix lets secret scanners recognise an API token.
const tokenPrefix = "weir_"

func (c *Control) actorOfToken(ctx context.Context, token store.Grant) (Actor, error) {
	if token.Kind != store.GrantToken {
		return Actor{}, unauthenticated()
	}
	role, err := c.roleOfGrant(ctx, c.store.People(), token)
	if err != nil {
		return Actor{}, orIfMissing(err, unauthenticated())
	}
	return Actor{Name: tokenName(token), Role: role, Workspace: token.Workspace, User: token.User, Token: token.ID}, nil
}

// roleOfGrant is what a grant is worth now, which is never more than its maker has.
// It returns store.ErrNotFound if that is nothing.
func (c *Control) roleOfGrant(ctx context.Context, people store.People, grant store.Grant) (Role, error) {
	if grant.Expired(c.now()) {
		return "", store.ErrNotFound
	}
	role := Role(grant.Role)
	if grant.User == 0 {
		return role, nil
	}
	places, err := people.PlacesOf(ctx, grant.User)
	if err != nil {
		return "", err
	}
	i := slices.IndexFunc(places, func(m store.Member) bool { return m.Workspace == grant.Workspace && !m.Disabled })
	if i < 0 {
		return "", store.ErrNotFound
	}
	if makers := Role(places[i].Role); !makers.Includes(role) {
		return makers, nil
	}
	return role, nil
}

// rechecked returns the actor with a Recheck that fails once again no longer gives it as much.
func (a Actor) rechecked(again func(context.Context) (Actor, error)) Actor {
	if a.Role == "" {
		return a
	}
	a.Recheck = func(ctx context.Context) error {
		now, err := again(ctx)
		if err == nil && (now.Workspace != a.Workspace || !now.Is(a.Role)) {
			return unauthenticated()
		}
		return err
	}
	return a
}

// orIfMissing turns store.ErrNotFound into a refusal, and leaves other errors alone.
func orIfMissing(err error, refusal *Error) error {
	if errors.Is(err, store.ErrNotFound) {
		return refusal
	}
	return err
}

// sameSecret compares hashes, so that its time tells nothing of length either.
func sameSecret(a, b string) bool {
	first, second := sha256.Sum256([]byte(a)), sha256.Sum256([]byte(b))
	return subtle.ConstantTimeCompare(first[:], second[:]) == 1
}
