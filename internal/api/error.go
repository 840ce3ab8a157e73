package api

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/weirhq/weir/internal/control"
)

var statusOfKind = map[control.Kind]int{
	control.KindInvalid:         http.StatusBadRequest,
	control.KindUnauthenticated: http.StatusUnauthorized,
	control.KindForbidden:       http.StatusForbidden,
	control.KindNotFound:        http.StatusNotFound,
	control.KindConflict:        http.StatusConflict,
	control.KindGone:            http.StatusGone,
	control.KindTooLarge:        http.StatusRequestEntityTooLarge,
	control.KindBusy:            http.StatusTooManyRequests,
	control.KindUnavailable:     http.StatusServiceUnavailable,
}

// Status is the HTTP status for a kind of error.
func Status(kind control.Kind) int { return cmp.Or(statusOfKind[kind], http.StatusInternalServerError) }

// A problem is a control.Error as huma sends it.
type problem control.Error

func (p *problem) Error() string  { return p.Message }
func (p *problem) GetStatus() int { return Status(p.Kind) }

func init() {
	huma.DefaultArrayNullable = false
	huma.NewError = refuse
}

// refuse words huma's own refusals. It leaves out the value, which may be a secret.
func refuse(status int, message string, causes ...error) huma.StatusError {
	if status >= http.StatusInternalServerError {
		return (*problem)(control.AsError(errors.New(message)))
	}
	field := "body"
	if detail, ok := errors.AsType[*huma.ErrorDetail](errors.Join(causes...)); ok {
		message = detail.Message
		if _, inner, _ := strings.Cut(detail.Location, "."); inner != "" {
			field = inner
		}
	}
	refusal := control.Invalid(field, "%.300s", message)
	refusal.Hint = Prefix + documentPath + ".json describes each request"
	return (*problem)(refusal)
}

// explain returns what the caller may see of an error, and logs the rest.
func (r *router) explain(ctx context.Context, route string, err error) *problem {
	shown := control.AsError(err)
	if shown.Kind == control.KindInternal && ctx.Err() == nil {
		r.control.Log().ErrorContext(ctx, "an API request failed", "route", route, "error", err)
	}
	return (*problem)(shown)
}

// writeError answers a request that huma does not handle.
func (r *router) writeError(w http.ResponseWriter, request *http.Request, err error) {
	shown := r.explain(request.Context(), request.Pattern, err)
	if shown.Kind == control.KindUnauthenticated {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(shown.GetStatus())
	_ = json.NewEncoder(w).Encode(shown)
}
