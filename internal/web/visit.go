package web

import (
	"context"
	"net/http"
	"net/url"
	"strings"

	"github.com/a-h/templ"

	"github.com/weirhq/weir/internal/api"
	"github.com/weirhq/weir/internal/control"
	"github.com/weirhq/weir/internal/web/ui"
)

// workspacePath and a name stand before each path for someone with several workspaces. It is
// not a cookie, so that two tabs can show two workspaces, and a link means one thing to everyone.
const workspacePath = "/w/"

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

// url returns a path of this workspace. The first part is a literal; the rest are escaped.
func (v *visit) url(base string, parts ...string) string {
	path := []string{base}
	for _, part := range parts {
		path = append(path, url.PathEscape(part))
	}
	if len(v.places) > 1 {
		path[0] = workspacePath + v.workspace + base
	}
	return strings.Join(path, "/")
}

// withQuery sets parameters, given as names and values in turn. An empty value removes one.
func withQuery(address string, pairs ...string) string {
	path, raw, _ := strings.Cut(address, "?")
	query, _ := url.ParseQuery(raw) // what cannot be read is dropped
	for i := 0; i+1 < len(pairs); i += 2 {
		if query.Set(pairs[i], pairs[i+1]); pairs[i+1] == "" {
			query.Del(pairs[i])
		}
	}
	return strings.TrimSuffix(path+"?"+query.Encode(), "?")
}

// here is this page's address, with some parameters changed.
func (v *visit) here(pairs ...string) string { return withQuery(v.r.URL.RequestURI(), pairs...) }

// hereIf is the address from which to keep a region live, if it should be.
func (v *visit) hereIf(live bool) string {
	if live && !v.posted() {
		return v.here()
	}
	return ""
}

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

// back is the page that the request came from.
func (v *visit) back() string {
	from, err := url.Parse(v.r.Referer())
	if err != nil || v.r.Referer() == "" {
		return v.url("/")
	}
	return localPath(from.RequestURI(), v.url("/"))
}

// acted ends a button's action: it goes back with the message, or with why the action could not be taken.
func (v *visit) acted(err error, message string) error {
	if err == nil {
		return v.done(v.back(), message)
	}
	if refusal := control.AsError(err); mendable(refusal) {
		v.setFlash(ui.Bad, explain(refusal))
		return v.redirect(v.back())
	}
	return err
}

// mendable reports whether other input, or a later try, could succeed.
func mendable(refusal *control.Error) bool {
	switch refusal.Kind {
	case control.KindInvalid, control.KindConflict, control.KindBusy, control.KindTooLarge, control.KindUnavailable:
		return true
	default:
		return refusal.Kind == control.KindForbidden && refusal.Field != ""
	}
}

// refused shows a form again, as it was typed, with the error on the field that it names.
func (v *visit) refused(form *ui.Form, err error, again templ.Component) error {
	if !mendable(control.AsError(err)) {
		return err
	}
	v.blame(form, err)
	return v.show(again)
}

func (v *visit) blame(form *ui.Form, err error) {
	refusal := *control.AsError(err)
	// One field of a form holds a whole list or map, such as types[2] or headers.Host.
	field, _, _ := strings.Cut(refusal.Field, "[")
	if !form.Values.Has(field) {
		field, _, _ = strings.Cut(field, ".")
	}
	if problem, named := strings.CutPrefix(refusal.Message, field+": "); named && form.Values.Has(field) {
		refusal.Message = asClause(problem)
	}
	form.Wrong, form.Problem, v.status = field, explain(&refusal), api.Status(refusal.Kind)
}

// asClause gives a subject to a problem that was worded to follow its field's name.
func asClause(problem string) string {
	switch verb, _, _ := strings.Cut(problem, " "); verb {
	case "is", "must", "needs", "has", "cannot", "holds", "does", "opens":
		return "this " + problem
	}
	return problem
}

func explain(refusal *control.Error) string {
	return strings.TrimSpace(ui.Sentence(refusal.Message) + " " + ui.Sentence(refusal.Hint))
}

// fail answers with an error in place of a page.
func (v *visit) fail(err error) {
	v.logIfInternal(err)
	refusal := control.AsError(err)
	if refusal.Kind == control.KindUnauthenticated {
		v.askToSignIn()
		return
	}
	v.status = api.Status(refusal.Kind)
	if v.posted() {
		v.address = v.back()
	}
	_ = v.show(v.errorPage(refusal))
}

func (v *visit) logIfInternal(err error) {
	if control.AsError(err).Kind == control.KindInternal && v.ctx.Err() == nil {
		v.control.Log().ErrorContext(v.ctx, "a dashboard request failed", "route", v.r.Pattern, "error", err)
	}
}

func (v *visit) askToSignIn() {
	next := v.here()
	if v.posted() || v.inBackground() {
		next = v.back()
	}
	if next == "/" {
		next = ""
	}
	address := withQuery("/sign-in", "next", next)
	if v.inBackground() {
		v.w.Header().Set("Hx-Redirect", address)
		v.w.WriteHeader(http.StatusNoContent)
		return
	}
	_ = v.redirect(address)
}
