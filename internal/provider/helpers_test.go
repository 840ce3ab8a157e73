package provider_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/weirhq/weir/internal/provider"
	"github.com/weirhq/weir/internal/relay"
)

const (
	inboundURL = "https://relay.example/you/app"
	handlerURL = "http://localhost:3000/hook?tenant=a%3Ab"
	// These suit every provider that takes text or whsec_ secrets.
	oldSecret = "whsec_b2xkLW9sZC1vbGQtb2xkLW9sZC1vbGQt"
	newSecret = "whsec_bmV3LW5ldy1uZXctbmV3LW5ldy1uZXct"
)

var now = time.Unix(1_800_000_000, 0)

func compile(t testing.TB, settings relay.SourceSettings) *provider.Endpoint {
	t.Helper()
	e, err := provider.NewEndpoint(settings, nil)
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func endpoint(t testing.TB, name string, secrets ...string) *provider.Endpoint {
	t.Helper()
	return compile(t, relay.SourceSettings{Provider: name, Secrets: secrets, Unverified: len(secrets) == 0})
}

// secretsFor returns an old and a new secret of the form that a provider which can sign wants.
func secretsFor(name string) (old, current string) {
	switch name {
	case "adyen":
		return "0a0b0c0d0e0f", "1A1B1C1D1E1F"
	case "postmark", "chargebee":
		return "user:old password", "user:new:password"
	}
	return oldSecret, newSecret
}

// post makes a request from a body and "Name: value" headers. A body that is not JSON is a form.
func post(body string, headers ...string) *relay.Request {
	req := &relay.Request{Method: http.MethodPost, URL: inboundURL, Header: http.Header{}, Body: []byte(body)}
	req.Header.Set("Content-Type", "application/json")
	if !strings.ContainsAny(body, "{[") {
		req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		req.Header.Set(name, value)
	}
	return req
}

func signed(t testing.TB, e *provider.Endpoint, req *relay.Request) *relay.Request {
	t.Helper()
	if err := e.Sign(req, now); err != nil {
		t.Fatal(err)
	}
	return req
}

// stored is the payload that Weir keeps of a request which must verify.
func stored(t testing.TB, e *provider.Endpoint, req *relay.Request, at time.Time) *relay.Payload {
	t.Helper()
	receipt := e.Receive(req, at)
	if !receipt.Event || receipt.VerifiedBy == "" {
		t.Fatalf("not accepted: %v, %v", receipt.Rejection, receipt.Trouble)
	}
	return &relay.Payload{Request: *req, VerifiedBy: receipt.VerifiedBy}
}

// verdict is a rejection's code, or "ok".
func verdict(e *provider.Endpoint, req *relay.Request, at time.Time) string {
	switch receipt := e.Receive(req, at); {
	case receipt.Rejection != nil:
		return receipt.Rejection.Code
	case receipt.Trouble != nil:
		return "trouble"
	}
	return "ok"
}
