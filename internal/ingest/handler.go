// Package ingest is the inbound listener: it verifies, stores and answers.
package ingest

import (
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/weirhq/weir/internal/endpoints"
	"github.com/weirhq/weir/internal/provider"
	"github.com/weirhq/weir/internal/relay"
	"github.com/weirhq/weir/internal/store"
)

// An Observer hears of each answer to a known source. It must not block.
type Observer interface {
	// Answered has a rejection's code, or an empty one.
	Answered(source *relay.Source, status int, rejection string, took time.Duration)
}

// Options are a receiver's dependencies.
type Options struct {
	Store     *store.Store
	Endpoints *endpoints.Cache
	// PublicURL is where providers reach the inbound listener, if that is known.
	PublicURL *url.URL
	// Observer may be nil.
	Observer Observer
	Log      *slog.Logger
}

// A Receiver is the inbound listener's handler.
type Receiver struct {
	Options
	bodies bodyBudget
	damper logDamper
}

// New returns a receiver for the store's sources.
func New(options Options) *Receiver { return &Receiver{Options: options, bodies: newBodyBudget()} }

// The limits on a request's headers. Parsed, they take many times their size.
const (
	MaxHeaderBytes = 16 << 10
	maxHeaders     = 200
)

var (
	replyUnavailable = provider.Reply{Status: http.StatusServiceUnavailable, Header: http.Header{"Retry-After": {"5"}}}
	replyTooLarge    = provider.Reply{Status: http.StatusRequestEntityTooLarge, Header: http.Header{"Connection": {"close"}}}
)

func (r *Receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	arrival := time.Now()
	catalog := r.Store.Catalog()
	source, path := r.route(catalog, request.URL.EscapedPath())
	if source == nil {
		r.serveOther(w, request, arrival)
		return
	}
	reply, rejection := r.receive(w, request, catalog, source, path, arrival)
	for name, values := range reply.Header {
		w.Header()[name] = values
	}
	w.WriteHeader(reply.Status)
	if len(reply.Body) > 0 {
		_, _ = w.Write(reply.Body)
	}
	if r.Observer != nil {
		r.Observer.Answered(source, reply.Status, rejection, time.Since(arrival))
	}
}

// route finds the source of a path, whether or not a proxy has taken off the
// public URL's prefix. It returns the path without that prefix.
func (r *Receiver) route(catalog *relay.Catalog, path string) (*relay.Source, string) {
	source := r.sourceAt(catalog, path)
	if source == nil && r.PublicURL != nil {
		if rest, ok := strings.CutPrefix(path, strings.TrimSuffix(r.PublicURL.EscapedPath(), "/")); ok && strings.HasPrefix(rest, "/") {
			return r.sourceAt(catalog, rest), rest
		}
	}
	return source, path
}

func (r *Receiver) sourceAt(catalog *relay.Catalog, path string) *relay.Source {
	workspaceName, rest, _ := strings.Cut(strings.TrimPrefix(path, "/"), "/")
	sourceName, secret, _ := strings.Cut(rest, "/")
	workspace := inAnyCase(catalog.WorkspacesByName, workspaceName)
	if workspace == nil {
		return nil
	}
	source := inAnyCase(workspace.Sources, sourceName)
	if source == nil || source.Removed {
		return nil
	}
	if secret != "" {
		if endpoint, err := r.Endpoints.For(source); err != nil || !endpoint.TakesURLSecret() {
			return nil
		}
	}
	return source
}

// inAnyCase also finds a lower-case name that was typed with capitals.
func inAnyCase[T any](named map[string]*T, name string) *T {
	if exact := named[name]; exact != nil {
		return exact
	}
	return named[strings.ToLower(name)]
}

func (r *Receiver) serveOther(w http.ResponseWriter, request *http.Request, now time.Time) {
	if strings.TrimSuffix(request.URL.Path, "/") == "/healthz" {
		_, _ = io.WriteString(w, "ok\n")
		return
	}
	if request.Method == http.MethodPost {
		// The path is left out, because it may end in a secret.
		if skipped, due := r.damper.due(0, "unknown", now); due {
			r.Log.Warn("a POST matched no source; inbound URLs are /WORKSPACE/SOURCE", "not_logged", skipped)
		}
	}
	http.Error(w, "no such source", http.StatusNotFound)
}

func (r *Receiver) receive(w http.ResponseWriter, in *http.Request, catalog *relay.Catalog, source *relay.Source,
	path string, arrival time.Time,
) (reply provider.Reply, rejection string) {
	proxies := catalog.Installation.TrustedProxies
	request := relay.Request{Method: in.Method, URL: r.addressedURL(in, path, proxies), Header: in.Header}
	if len(in.Header) > maxHeaders {
		r.logRejection(source, tooManyHeaders)
		return provider.Reply{Status: http.StatusRequestHeaderFieldsTooLarge}, tooManyHeaders.Code
	}
	var held reservation
	defer held.release()
	body, err := r.bodies.read(w, in, source, &held)
	if errors.Is(err, errBusy) {
		return r.unavailable(source, err), ""
	}
	request.Body = body
	size := int64(len(body))

	var verdict provider.Receipt
	switch {
	case errors.Is(err, errTooLarge):
		size = max(in.ContentLength, int64(source.MaxBody)+1)
		verdict = refusal(replyTooLarge, CodeTooLarge, "the body is over this source's max_body of "+source.MaxBody.String())
	case err != nil:
		// What was cut short cannot be verified, now or later, so it is not kept.
		verdict = incomplete(err)
		r.logRejection(source, verdict.Rejection)
		return verdict.Reply, verdict.Rejection.Code
	case len(source.AllowFrom) > 0 && !contains(source.AllowFrom, sender(in, proxies)):
		verdict = refusedSender(sender(in, proxies))
		// If the provider signed it, the list is wrong and a real event is at stake: it must raise the alert, and outlast junk.
		verdict.Rejection.WellFormed = r.verify(source, &request, arrival).VerifiedBy != ""
	default:
		verdict = r.verify(source, &request, arrival)
	}

	switch {
	case verdict.Trouble != nil:
		return r.unavailable(source, verdict.Trouble), ""
	case verdict.Event:
		if _, err := r.accept(r.Store.IDs.Next(time.Now()), source, &request, &verdict, held.waited); err != nil {
			return r.unavailable(source, err), ""
		}
	case verdict.Rejection != nil || verdict.Captured:
		request.Header.Set(senderHeader, sender(in, proxies).String())
		return verdict.Reply, r.keep(source, &request, size, &verdict)
	}
	return verdict.Reply, ""
}

func (r *Receiver) verify(source *relay.Source, request *relay.Request, at time.Time) provider.Receipt {
	endpoint, err := r.Endpoints.For(source)
	if err != nil {
		return provider.Receipt{Trouble: err}
	}
	return endpoint.Receive(request, at)
}

func (r *Receiver) unavailable(source *relay.Source, err error) provider.Reply {
	if skipped, due := r.damper.due(source.ID, "unavailable", time.Now()); due {
		r.Log.Error("answered 503", "workspace", source.Workspace.Name, "source", source.Name, "error", err, "not_logged", skipped)
	}
	return replyUnavailable
}
