package client

import (
	"context"

	"github.com/weirhq/weir/internal/control"
)

// WhoAmI says whose the token is.
func (c *Client) WhoAmI(ctx context.Context) (control.Identity, error) {
	return call[control.Identity](ctx, c, "GET /whoami", control.None{})
}

// CreateSignInLink makes a link that signs a browser in once.
func (c *Client) CreateSignInLink(ctx context.Context) (control.Link, error) {
	return call[control.Link](ctx, c, "POST /signin-links", control.None{})
}
