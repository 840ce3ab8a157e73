package control

import (
	"context"
	"crypto/rand"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/weirhq/weir/internal/relay"
	"github.com/weirhq/weir/internal/store"
)

const (
	maxTokenName     = 100
	maxTokenLifetime = relay.Duration(3650 * 24 * time.Hour)
)

// A NewToken asks for an API token.
type NewToken struct {
	Name          string         `json:"name,omitempty" doc:"What it is for"`
	Role          Role           `json:"role" doc:"metrics, viewer, member or admin"`
	ExpiresIn     relay.Duration `json:"expires_in,omitempty" doc:"Such as 12h or 90d. Without it the token does not expire"`
	AllWorkspaces bool           `json:"all_workspaces,omitempty" doc:"For the operator: a metrics token that reads the whole installation"`
}

// CreateTokenInput is the input of CreateToken.
type CreateTokenInput struct{ Body NewToken }

// A Token describes an API token.
type Token struct {
	ID        string    `json:"id"`
	Name      string    `json:"name,omitempty"`
	Workspace string    `json:"workspace,omitempty" doc:"Absent for a metrics token of the whole installation"`
	Role      Role      `json:"role"`
	CreatedBy string    `json:"created_by"`
	CreatedAt time.Time `json:"created_at"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
}

// A CreatedToken is a token with its secret.
type CreatedToken struct {
	Token
	Secret string `json:"token" doc:"It is shown only now"`
}

// A TokenRef names a token.
type TokenRef struct {
	ID string `path:"id"`
}

func (s *scope) tokenOf(g store.Grant) Token {
	token := Token{
		ID: strconv.FormatInt(g.ID, 10), Name: g.Name, Role: Role(g.Role), CreatedBy: g.CreatedBy, CreatedAt: g.CreatedAt, ExpiresAt: g.ExpiresAt,
	}
	if g.Workspace != 0 {
		token.Workspace = s.workspace.Name
	}
	return token
}

func tokenName(g store.Grant) string {
	if g.Name == "" {
		return fmt.Sprintf("token %d", g.ID)
	}
	return fmt.Sprintf("token %d (%s)", g.ID, g.Name)
}

func (t *NewToken) check(actor Actor) (err error) {
	t.Name = strings.TrimSpace(t.Name)
	t.Role, err = checkRole(t.Role, RoleMetrics)
	switch {
	case err != nil:
		return err
	case utf8.RuneCountInString(t.Name) > maxTokenName || strings.ContainsFunc(t.Name, unicode.IsControl):
		return Invalid("name", "must be one line of at most %d characters", maxTokenName)
	case t.ExpiresIn != 0 && (t.ExpiresIn.Std() < time.Second || t.ExpiresIn > maxTokenLifetime):
		return Invalid("expires_in", "must be from 1s to %s", maxTokenLifetime)
	case t.AllWorkspaces && !actor.Is(RoleOperator):
		return forbidden(RoleOperator)
	case t.AllWorkspaces && t.Role != RoleMetrics:
		return Invalid("all_workspaces", "is only for the metrics role")
	}
	return nil
}

// CreateToken makes an API token. It is never worth more than its maker, and
// does not outlive a token that made it.
func (c *Control) CreateToken(ctx context.Context, actor Actor, in CreateTokenInput) (CreatedToken, error) {
	s, err := c.authorize(actor, RoleAdmin)
	if err == nil {
		err = in.Body.check(actor)
	}
	if err != nil {
		return CreatedToken{}, err
	}
	grant, secret := c.newGrant(s, store.GrantToken, in.Body.Name, in.Body.Role), tokenPrefix+rand.Text()
	if in.Body.AllWorkspaces {
		grant.Workspace = 0
	}
	if in.Body.ExpiresIn != 0 {
		grant.ExpiresAt = c.now().Add(in.Body.ExpiresIn.Std()).UTC().Truncate(time.Millisecond)
	}
	err = c.store.EditPeople(ctx, func(e *store.PeopleEditor) error {
		if actor.Token != 0 {
			maker, err := e.Grant(ctx, actor.Token)
			if err != nil {
				return orIfMissing(err, unauthenticated())
			}
			if grant.ExpiresAt.IsZero() || maker.Expired(grant.ExpiresAt) {
				grant.ExpiresAt = maker.ExpiresAt
			}
		}
		return addGrant(ctx, e, secret, &grant)
	})
	if err != nil {
		return CreatedToken{}, err
	}
	c.auditIn(ctx, actor, grant.Workspace, "token.create", tokenName(grant), "as "+grant.Role)
	return CreatedToken{Token: s.tokenOf(grant), Secret: secret}, nil
}

// ListTokens lists a workspace's tokens, and for the operator also those of the whole installation.
func (c *Control) ListTokens(ctx context.Context, actor Actor, _ None) (Page[Token], error) {
	s, err := c.authorize(actor, RoleAdmin)
	if err != nil {
		return Page[Token]{}, err
	}
	grants, err := c.store.People().Grants(ctx, s.workspace.ID, store.GrantToken)
	if err == nil && actor.Is(RoleOperator) {
		var above []store.Grant
		above, err = c.store.People().Grants(ctx, 0, store.GrantToken)
		grants = append(grants, above...)
	}
	return Page[Token]{Items: mapped(grants, s.tokenOf)}, err
}

// RevokeToken ends a token, and the sessions that it started, on every node at once.
func (c *Control) RevokeToken(ctx context.Context, actor Actor, in TokenRef) (None, error) {
	s, err := c.authorize(actor, RoleAdmin)
	if err != nil {
		return None{}, err
	}
	missing := notFound("token", in.ID).withHint("`weir tokens list` shows their ids")
	id, err := strconv.ParseInt(strings.TrimSpace(in.ID), 10, 64)
	if err != nil {
		// The text is not shown, since it may be the token itself.
		return None{}, Invalid("id", "must be a token's number").withHint("%s", missing.Hint)
	}
	grant, err := editPeople(ctx, c, func(e *store.PeopleEditor) (store.Grant, error) {
		grant, err := e.Grant(ctx, id)
		if err != nil {
			return grant, orIfMissing(err, missing)
		}
		inSight := grant.Workspace == s.workspace.ID || actor.Is(RoleOperator) && (grant.Workspace == 0 || actor.Chosen == "")
		if grant.Kind != store.GrantToken || !inSight {
			return grant, missing
		}
		return grant, e.DeleteGrant(ctx, id)
	})
	if err != nil {
		return None{}, err
	}
	c.auditIn(ctx, actor, grant.Workspace, "token.revoke", tokenName(grant), "")
	return None{}, nil
}
