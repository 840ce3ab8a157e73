package control

import (
	"context"
	"errors"
	"net/netip"
	"strings"
	"time"

	"github.com/weirhq/weir/internal/auth"
	"github.com/weirhq/weir/internal/store"
)

// Where the dashboard takes a link's code, which follows.
const (
	SignInLinkPath = "/enter/"
	InvitationPath = "/invitation/"
	ResetPath      = "/reset/"
)

const signInLinkLifetime = 5 * time.Minute

// A gate is what stands between a guess and its answer, on this node.
type gate struct {
	hasher *auth.Hasher
	// Tokens have their own count, so that guessed passwords from behind the same proxy do not lock the operator out.
	passwordsByAddress, passwordsByEmail, tokensByAddress *auth.Throttle
}

func newGate() *gate {
	return &gate{
		hasher:             auth.NewHasher(),
		passwordsByAddress: auth.NewThrottle(20, 15*time.Second),
		passwordsByEmail:   auth.NewThrottle(10, time.Minute),
		tokensByAddress:    auth.NewThrottle(10, 15*time.Second),
	}
}

func throttled(wait time.Duration) *Error {
	refusal := &Error{Kind: KindBusy, Code: "too_many_tries", Message: "there have been too many tries"}
	return refusal.withHint("try again in %s", wait.Truncate(time.Second)+time.Second)
}

// SignInWithToken starts a session for the operator's token or an API token. from is the client's address.
func (c *Control) SignInWithToken(ctx context.Context, from netip.Addr, token string) (SignedIn, error) {
	if wait := c.gate.tokensByAddress.Take(auth.AddressKey(from), c.now()); wait > 0 {
		return SignedIn{}, throttled(wait)
	}
	actor, err := c.Authenticate(ctx, token)
	if refusal, ok := errors.AsType[*Error](err); ok {
		return SignedIn{}, refusal.withHint("`weir dashboard` prints a link that signs you in")
	}
	c.gate.tokensByAddress.Refund(auth.AddressKey(from))
	if err == nil {
		_, err = c.authorize(actor, RoleViewer)
	}
	if err != nil {
		return SignedIn{}, err
	}
	return c.startSession(ctx, c.sessionOf(actor, store.User{}))
}

// SignInWithPassword starts a person's session. Neither its answer nor its
// time tells whether the address has an account.
func (c *Control) SignInWithPassword(ctx context.Context, from netip.Addr, email, password string) (SignedIn, error) {
	email = foldEmail(email)
	hash, err := c.tryPassword(ctx, from, email, password)
	if err != nil {
		return SignedIn{}, err
	}
	user, err := userWith(ctx, c.store.People(), email, hash)
	if err == nil && user.Disabled {
		err = store.ErrNotFound
	}
	if err != nil {
		return SignedIn{}, orIfMissing(err, &Error{
			Kind: KindUnauthenticated, Code: "wrong_password", Message: "the email address or the password is wrong",
			Hint: "whoever runs this Weir can reset a password",
		})
	}
	c.gate.refundPassword(from, email)
	return c.startSession(ctx, c.sessionOf(Actor{}, user))
}

func (g *gate) refundPassword(from netip.Addr, email string) {
	g.passwordsByAddress.Refund(auth.AddressKey(from))
	g.passwordsByEmail.Refund(email)
}

// tryPassword spends a try of the client's and one of the email's on hashing a password. The
// salt belongs to the email, so one hash serves however many accounts it has, or none.
func (c *Control) tryPassword(ctx context.Context, from netip.Addr, email, password string) (string, error) {
	if wait := c.gate.passwordsByAddress.Take(auth.AddressKey(from), c.now()); wait > 0 {
		return "", throttled(wait)
	}
	if wait := c.gate.passwordsByEmail.Take(email, c.now()); wait > 0 {
		c.gate.passwordsByAddress.Refund(auth.AddressKey(from))
		return "", throttled(wait)
	}
	hash, err := c.gate.hasher.Hash(ctx, password, c.store.People().Salt(email))
	if err != nil {
		c.gate.refundPassword(from, email)
	}
	if errors.Is(err, auth.ErrBusy) {
		return "", throttled(0)
	}
	return hash, err
}

// userWith returns the account that an address and a password's hash open, or store.ErrNotFound.
func userWith(ctx context.Context, people store.People, email, hash string) (store.User, error) {
	places, err := people.PlacesAt(ctx, email)
	if err != nil {
		return store.User{}, err
	}
	for _, place := range places {
		if sameSecret(place.Password, hash) {
			return place.User, nil
		}
	}
	return store.User{}, store.ErrNotFound
}

func foldEmail(email string) string { return strings.ToLower(strings.TrimSpace(email)) }

// A Link lets one person in, once.
type Link struct {
	Path      string    `json:"path" doc:"Append it to the dashboard's URL. It is shown only now"`
	ExpiresAt time.Time `json:"expires_at"`
}

// CreateSignInLink returns a link that signs a browser in as the actor's token.
func (c *Control) CreateSignInLink(ctx context.Context, actor Actor, _ None) (Link, error) {
	if _, err := c.authorize(actor, RoleViewer); err != nil {
		return Link{}, err
	}
	if actor.Token == 0 && !actor.Is(RoleOperator) {
		return Link{}, conflict("not_a_token", "a sign-in link stands for a token").withHint("sign in with your password")
	}
	link := c.sessionOf(actor, store.User{})
	link.Link = true
	made, err := c.startSession(ctx, link)
	if err != nil {
		return Link{}, err
	}
	c.audit(ctx, actor, "signin.link", actor.Name, "")
	return Link{Path: SignInLinkPath + made.Secret, ExpiresAt: made.ExpiresAt}, nil
}

// SignInWithLink spends a link's code on a session. Codes are too long to guess, so it is not throttled.
func (c *Control) SignInWithLink(ctx context.Context, code string) (SignedIn, error) {
	spent := &Error{
		Kind: KindUnauthenticated, Code: "link_expired", Message: "this link has expired or was used already",
		Hint: "`weir dashboard` prints a new one",
	}
	link, err := c.findSession(ctx, strings.TrimSpace(code), true)
	if errors.As(err, new(*Error)) {
		return SignedIn{}, spent
	} else if err != nil {
		return SignedIn{}, err
	}
	return editPeople(ctx, c, func(e *store.PeopleEditor) (SignedIn, error) {
		if err := e.DeleteSession(ctx, link.secret); err != nil {
			return SignedIn{}, orIfMissing(err, spent)
		}
		return c.addSession(ctx, e, c.sessionOf(link.actors[0], store.User{}))
	})
}
