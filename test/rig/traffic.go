package rig

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weirhq/weir/internal/provider"
	"github.com/weirhq/weir/internal/relay"
	"github.com/weirhq/weir/internal/store/storetest"
)

// Secret is the secret of the source that Config declares.
const Secret = storetest.Secret

// Config declares the source /you/PROVIDER with the destination "app". Each
// setting is a line of that destination's YAML.
func Config(providerName, handlerURL string, settings ...string) string {
	return fmt.Sprintf("workspace: you\nsources:\n  %[1]s:\n    provider: %[1]s\n    secret: %s\n    destinations:\n      app:\n        %s\n",
		providerName, Secret, strings.Join(append([]string{"url: " + handlerURL}, settings...), "\n        "))
}

// QuickRetry is a setting for tests that should not wait for a backoff.
const QuickRetry = "retry: {initial: 20ms, max: 100ms}"

// Paddle returns a small Paddle event about a subscription.
func Paddle(id, eventType, subscription, status string, at time.Time) relay.Request {
	stamp := at.UTC().Format(time.RFC3339Nano)
	return Body(fmt.Appendf(nil, `{"event_id":%q,"event_type":%q,"occurred_at":%q,"data":{"id":%q,"status":%q,"updated_at":%[3]q}}`,
		id, eventType, stamp, subscription, status))
}

// Update returns a Paddle event that is the only one of its subscription.
func Update(id string) relay.Request {
	return Paddle(id, "subscription.updated", "sub_"+id, "active", time.Now())
}

// Body returns a JSON POST.
func Body(body []byte) relay.Request {
	return relay.Request{Method: http.MethodPost, Header: http.Header{"Content-Type": {"application/json"}}, Body: body}
}

// Sign returns a request for a URL, signed now as a provider would.
func Sign(t testing.TB, providerName, secret, url string, request relay.Request) relay.Request {
	t.Helper()
	request.URL, request.Header = url, request.Header.Clone()
	endpoint, err := provider.NewEndpoint(relay.SourceSettings{Provider: providerName, Secrets: []string{secret}}, nil)
	if err == nil {
		err = endpoint.Sign(&request, time.Now())
	}
	if err != nil {
		t.Errorf("sign: %v", err)
	}
	return request
}

var client = &http.Client{
	Timeout:       time.Minute,
	Transport:     &http.Transport{MaxIdleConnsPerHost: 64},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// Do sends a request as it is, and returns the status, or 0 if there was no answer.
func Do(request relay.Request) int {
	out, err := http.NewRequestWithContext(context.Background(), request.Method, request.URL, bytes.NewReader(request.Body))
	if err != nil {
		return 0
	}
	if request.Header != nil {
		out.Header = request.Header
	}
	response, err := client.Do(out)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	_, _ = io.Copy(io.Discard, response.Body)
	return response.StatusCode
}

// Get returns the status of a GET, or 0 if there was no answer.
func Get(url string) int { return Do(relay.Request{Method: http.MethodGet, URL: url}) }

// Send signs a request for the source that Config declares, and returns the status, or 0 if there was no answer.
func (r *Relay) Send(providerName string, request relay.Request) int {
	return Do(Sign(r.t, providerName, Secret, r.URL("/you/"+providerName), request))
}

// MustSend sends requests in turn, and fails the test unless each is answered 200.
func (r *Relay) MustSend(providerName string, requests ...relay.Request) {
	r.t.Helper()
	for _, request := range requests {
		if status := r.Send(providerName, request); status != http.StatusOK {
			r.t.Errorf("the relay answered %d, want 200", status)
		}
	}
}

// A Received is a request that reached a Handler.
type Received struct {
	relay.Request
	At time.Time
}

// A Handler is a user's handler that remembers what it got.
type Handler struct {
	URL string

	t        testing.TB
	mu       sync.Mutex
	received []Received
	answer   http.HandlerFunc
}

// NewHandler starts a handler that answers 200.
func NewHandler(t testing.TB) *Handler {
	h := &Handler{t: t}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		h.mu.Lock()
		h.received = append(h.received, Received{relay.Request{Method: r.Method, URL: r.URL.String(), Header: r.Header, Body: body}, time.Now()})
		answer := h.answer
		h.mu.Unlock()
		if answer != nil {
			answer(w, r)
		}
	}))
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	h.URL = server.URL
	return h
}

// Answer changes how the handler answers. nil is 200.
func (h *Handler) Answer(answer http.HandlerFunc) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.answer = answer
}

// Status is an answer with that status.
func Status(code int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
}

// Hang is an answer that never comes.
func Hang(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

// Received returns all requests so far, whatever their answer.
func (h *Handler) Received() []Received {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clip(h.received)
}

// Await returns all requests once there are at least n.
func (h *Handler) Await(n int) []Received {
	h.t.Helper()
	storetest.Eventually(h.t, fmt.Sprintf("the handler has %d requests", n), func() bool { return len(h.Received()) >= n })
	return h.Received()
}
