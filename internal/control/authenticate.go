package control

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"strings"
)

// Authenticate implements Authenticator.
func (c *Control) Authenticate(_ context.Context, bearer string) (Actor, error) {
	if bearer = strings.TrimSpace(bearer); bearer != "" && sameSecret(bearer, c.operatorToken) {
		return Operator(), nil
	}
	return Actor{}, unauthenticated()
}

// sameSecret compares hashes, so that its time tells nothing of length either.
func sameSecret(a, b string) bool {
	first, second := sha256.Sum256([]byte(a)), sha256.Sum256([]byte(b))
	return subtle.ConstantTimeCompare(first[:], second[:]) == 1
}
