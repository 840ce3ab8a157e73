package web

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/a-h/templ"

	"github.com/weirhq/weir/internal/control"
	"github.com/weirhq/weir/internal/relay"
	"github.com/weirhq/weir/internal/web/ui"
)

// A visit is one request, and who makes it.
type visit struct {
	*dashboard
	ctx context.Context
	w   http.ResponseWriter
	r   *http.Request

	// These are set by enter.
	session   *control.Session
	actor     control.Actor
	workspace string
	places    []control.Place

	// status is the answer's, if it is not 200.
	status int
	flash  flash
	// address is where a reload of a POST's answer goes, if not to the same path.
	address string
}

func signedIn(serve page) page {
	return func(v *visit) error {
		if err := v.enter(); err != nil {
			return err
		}
		return serve(v)
	}
}

// enter finds the session, and its place in the workspace that the path names.
func (v *visit) enter() error {
	session, err := v.control.Session(v.ctx, v.cookie(sessionCookie))
	if err != nil {
		return err
	}
	identity, err := v.control.WhoAmI(v.ctx, session.In(v.r.PathValue("workspace")), control.None{})
	if err != nil {
		return err
	}
	v.session, v.actor, v.workspace, v.places = session, session.In(identity.Workspace), identity.Workspace, session.Places()
	return nil
}

// can decides what to show. Whether to allow it is for control.
func (v *visit) can(role control.Role) bool { return v.actor.Is(role) }

func (v *visit) posted() bool { return v.r.Method == http.MethodPost }

func (v *visit) inBackground() bool { return v.r.Header.Get("Hx-Request") != "" }

func (v *visit) query(name string) string { return strings.TrimSpace(v.r.URL.Query().Get(name)) }

func (v *visit) paging() control.Paging { return control.Paging{Cursor: v.query("cursor")} }

// everything asks for a list of settings whole.
var everything = control.Paging{Limit: control.MaxLimit}

// form is what was posted, or else the query.
func (v *visit) form() *ui.Form {
	if v.posted() {
		return ui.NewForm(v.r.PostForm)
	}
	return ui.NewForm(v.r.URL.Query())
}

func (v *visit) show(content templ.Component) error {
	v.flash = v.takeFlash()
	templ.Handler(content, templ.WithStatus(v.status)).ServeHTTP(v.w, v.r)
	return nil
}

func (v *visit) redirect(address string) error {
	http.Redirect(v.w, v.r, address, http.StatusSeeOther)
	return nil
}

// done goes to a page that says what was done.
func (v *visit) done(address, message string) error {
	v.setFlash(ui.Good, message)
	return v.redirect(address)
}

func (v *visit) attach(name string) {
	v.w.Header().Set("Content-Type", "application/octet-stream")
	v.w.Header().Set("Content-Disposition", fmt.Sprintf("attachment; filename=%q", name))
}

func (v *visit) canEdit(origin relay.Origin, removed bool) bool {
	return v.can(control.RoleAdmin) && origin != relay.OriginFile && !removed
}
