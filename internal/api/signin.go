package api

import "github.com/weirhq/weir/internal/control"

func init() {
	register("Signing in", func(r *router) {
		route(r, "GET /whoami", "Say whose the token is", (*control.Control).WhoAmI)
		route(r, "POST /signin-links", "Make a link that signs a browser in once, as this token", (*control.Control).CreateSignInLink)
	})
}
