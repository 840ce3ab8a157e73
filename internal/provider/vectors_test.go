package provider_test

import (
	"bytes"
	"encoding/json"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/weirhq/weir/internal/provider"
	"github.com/weirhq/weir/internal/relay"
)

// A vector is a line of testdata/vectors.jsonl or testdata/handshakes.jsonl.
type vector struct {
	Provider, Name, Secret, Method, URL string
	Now                                 int64
	Headers                             map[string]string
	Body                                []byte `json:"body_base64"`
	Valid                               bool
	EventID                             string `json:"event_id"`
	EventType                           string `json:"event_type"`
	CertPEM                             string `json:"cert_pem"`
	VerifyToken                         string `json:"verify_token"`
	Response                            struct {
		Status      int
		ContentType *string `json:"content_type"`
		Body        *string
		Headers     map[string]string
	}
}

func readVectors(t testing.TB, file string) []vector {
	t.Helper()
	text, err := os.ReadFile("testdata/" + file)
	if err != nil {
		t.Fatal(err)
	}
	var vectors []vector
	for line := range bytes.Lines(text) {
		var v vector
		if err := json.Unmarshal(line, &v); err != nil {
			t.Fatal(err)
		}
		vectors = append(vectors, v)
	}
	return vectors
}

func (v vector) time() time.Time { return time.Unix(v.Now, 0) }

func (v vector) request() *relay.Request {
	req := &relay.Request{Method: v.Method, URL: v.URL, Header: http.Header{}, Body: bytes.Clone(v.Body)}
	for name, value := range v.Headers {
		req.Header.Set(name, value)
	}
	return req
}

func (v vector) endpoint(t testing.TB) *provider.Endpoint {
	t.Helper()
	settings := relay.SourceSettings{Provider: v.Provider, VerifyToken: v.VerifyToken}
	if v.Secret != "" {
		settings.Secrets = []string{v.Secret}
	}
	e, err := provider.NewEndpoint(settings, func(string) ([]byte, error) { return []byte(v.CertPEM), nil })
	if err != nil {
		t.Fatal(err)
	}
	provider.Trust(e, v.CertPEM)
	return e
}

func TestVectors(t *testing.T) {
	for _, v := range readVectors(t, "vectors.jsonl") {
		t.Run(v.Provider+"/"+v.Name, func(t *testing.T) {
			got := v.endpoint(t).Receive(v.request(), v.time())
			if !v.Valid {
				if got.Event || got.VerifiedBy != "" || got.Rejection == nil || got.Reply.Status != http.StatusUnauthorized || len(got.Reply.Body) > 0 {
					t.Fatalf("want a bare 401, got %+v", got)
				}
				return
			}
			if got.Rejection != nil || got.VerifiedBy == "" || got.Event == strings.HasPrefix(v.Name, "handshake") {
				t.Fatalf("got %+v, rejection %v", got, got.Rejection)
			}
			if got.Facts.ProviderEventID != v.EventID || got.Facts.Type != v.EventType {
				t.Errorf("got id %q and type %q, want %q and %q", got.Facts.ProviderEventID, got.Facts.Type, v.EventID, v.EventType)
			}
		})
	}
}

func TestHandshakes(t *testing.T) {
	for _, v := range readVectors(t, "handshakes.jsonl") {
		t.Run(v.Provider+"/"+v.Name, func(t *testing.T) {
			got, want := v.endpoint(t).Receive(v.request(), v.time()), v.Response
			if got.Event || got.Reply.Status != want.Status || (got.Rejection != nil) != (want.Status >= 400) || got.Captured != (v.Provider == "notion") {
				t.Fatalf("want status %d and no event, got %+v", want.Status, got)
			}
			if want.ContentType != nil && got.Reply.Header.Get("Content-Type") != *want.ContentType {
				t.Errorf("got Content-Type %q, want %q", got.Reply.Header.Get("Content-Type"), *want.ContentType)
			}
			if want.Body != nil && string(got.Reply.Body) != *want.Body || want.Status >= 400 && len(got.Reply.Body) > 0 {
				t.Errorf("got body %q", got.Reply.Body)
			}
			for name, value := range want.Headers {
				if got.Reply.Header.Get(name) != value {
					t.Errorf("got %s %q, want %q", name, got.Reply.Header.Get(name), value)
				}
			}
		})
	}
}
