// Package rehearse plays a provider: it signs and sends events, and finds the
// faults of a handler that a provider's sandbox hides.
package rehearse

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/weirhq/weir/internal/provider"
	"github.com/weirhq/weir/internal/relay"
	"github.com/weirhq/weir/internal/transport"
)

// A Target is a handler, and the provider to play against it.
type Target struct {
	Provider, Secret, URL string
	// Header is added to each request before it is signed.
	Header http.Header
	// Timeout bounds each request. Zero means a destination's default.
	Timeout time.Duration
}

// A Sender signs and sends requests as a provider would. It is safe for concurrent use.
type Sender struct {
	target   Target
	endpoint *provider.Endpoint
	client   *transport.Client
}

// NewSender checks the target. What is wrong with it is a *relay.FieldError.
func NewSender(target Target) (*Sender, error) {
	if target.Secret == "" {
		return nil, &relay.FieldError{Field: "secret", Problem: "is missing"}
	}
	endpoint, err := provider.NewEndpoint(relay.SourceSettings{Provider: target.Provider, Secrets: []string{target.Secret}}, nil)
	if err != nil {
		return nil, err
	}
	if row := endpoint.Provider(); !row.CanSign() {
		return nil, &relay.FieldError{Field: "provider", Problem: fmt.Sprintf("only %s can sign its requests: it uses a private key", row.Title)}
	}
	if err := checkURL("url", target.URL); err != nil {
		return nil, err
	}
	client, err := transport.NewNetwork().Client(transport.Options{Timeout: target.Timeout})
	if err != nil {
		return nil, err
	}
	return &Sender{target: target, endpoint: endpoint, client: client}, nil
}

func checkURL(field, address string) error {
	u, err := url.Parse(address)
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		return &relay.FieldError{Field: field, Problem: "must be an http or https URL, such as http://localhost:3000/api/paddle"}
	}
	return nil
}

// Provider is the row of the provider that is played.
func (s *Sender) Provider() *provider.Provider { return s.endpoint.Provider() }

// Close drops the sender's connections.
func (s *Sender) Close() { s.client.Close() }

// Loopback reports whether the URL names this machine. A name that merely
// resolves to it, perhaps a tunnel to production, does not count.
func (s *Sender) Loopback() bool {
	u, _ := url.Parse(s.target.URL)
	address, err := netip.ParseAddr(u.Hostname())
	return err == nil && address.IsLoopback() || strings.EqualFold(u.Hostname(), "localhost")
}

// A Result is one request and its answer. Answer and Location are the handler's own text.
type Result struct {
	Type    string `json:"type"`
	EventID string `json:"provider_event_id,omitempty"`
	Entity  string `json:"entity,omitempty"`
	// OK says that the answer was a 2xx.
	OK bool `json:"ok"`
	// Code is the HTTP status, or zero if there was no answer.
	Code       int     `json:"code"`
	DurationMS float64 `json:"duration_ms"`
	Error      string  `json:"error,omitempty"`
	Location   string  `json:"location,omitempty"`
	Answer     string  `json:"answer,omitempty"`
}

// Duration is how long the answer took.
func (r Result) Duration() time.Duration {
	return time.Duration(r.DurationMS * float64(time.Millisecond))
}

// Took is Duration for people.
func (r Result) Took() string {
	return max(r.Duration().Round(time.Millisecond), time.Millisecond).String()
}

// Outcome says in a line how the request went. It may quote the handler.
func (r Result) Outcome() string {
	outcome := r.Error
	if r.OK {
		outcome = fmt.Sprintf("answered %d", r.Code)
	}
	switch {
	case r.Location != "":
		return outcome + ", to " + excerpt(r.Location)
	case !r.OK && strings.TrimSpace(r.Answer) != "":
		return outcome + ": " + excerpt(r.Answer)
	}
	return outcome
}

func resultOf(answer relay.Answer) Result {
	return Result{OK: answer.OK(), Code: answer.Code, Error: answer.Error, Location: answer.Location, Answer: string(answer.Body)}
}

// Sign returns a copy of the request, addressed to the target and signed as of now.
func (s *Sender) Sign(request relay.Request) (relay.Request, error) {
	header := http.Header{"Content-Type": {"application/json"}}
	maps.Copy(header, request.Header.Clone())
	maps.Copy(header, s.target.Header.Clone())
	request.URL, request.Header = s.target.URL, header
	err := s.endpoint.Sign(&request, time.Now())
	return request, err
}

// Send signs a request, which it does not change, and sends it once. Only a
// request that cannot be signed is an error: the rest is in the result.
func (s *Sender) Send(ctx context.Context, request relay.Request) (Result, error) {
	signed, err := s.Sign(request)
	if err != nil {
		return Result{}, err
	}
	return s.post(ctx, signed), nil
}

func (s *Sender) post(ctx context.Context, request relay.Request) Result {
	start := time.Now()
	result := resultOf(s.client.Do(ctx, request))
	result.DurationMS = float64(time.Since(start).Microseconds()) / 1000
	facts := s.endpoint.Facts(&request)
	result.Type, result.EventID, result.Entity = facts.Type, facts.ProviderEventID, facts.Entity
	return result
}
