// Package official_test runs Weir's deliveries through providers' own verifiers.
// It is a module of its own, so that they stay out of Weir's.
package official_test

import (
	"bytes"
	"encoding/json"
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/weirhq/weir/internal/provider"
	"github.com/weirhq/weir/internal/relay"
)

const (
	handlerURL = "http://localhost:3000/api/hook?tenant=7"
	nextSecret = "whsec_bmV4dC1uZXh0LW5leHQtbmV4dC1uZXh0"
)

// A verifier returns nil if a provider's own code accepts the request.
type verifier func(secret string, req relay.Request) error

// checkDeliveries receives each valid vector of a provider, whose signature is long out of date or
// for another URL, and has the verifier judge its delivery: before and after its secret is retired.
func checkDeliveries(t *testing.T, name string, verify verifier) {
	t.Helper()
	text, err := os.ReadFile("../../internal/provider/testdata/vectors.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	checked := 0
	for line := range bytes.Lines(text) {
		var v struct {
			Provider, Name, Secret, Method, URL string
			Now                                 int64
			Headers                             map[string]string
			Body                                []byte `json:"body_base64"`
			Valid                               bool
		}
		if err := json.Unmarshal(line, &v); err != nil {
			t.Fatal(err)
		}
		// The libraries know neither v1a nor, in the call used here, Twilio's shared keys.
		if v.Provider != name || !v.Valid || v.Secret[:5] == "whpk_" || v.Headers["X-Twilio-Webhooks-Signature-Settings"] != "" {
			continue
		}
		payload := &relay.Payload{Request: relay.Request{Method: v.Method, URL: v.URL, Header: http.Header{}, Body: v.Body}}
		for header, value := range v.Headers {
			payload.Header.Set(header, value)
		}
		payload.VerifiedBy = endpoint(t, name, v.Secret).Receive(&payload.Request, time.Unix(v.Now, 0)).VerifiedBy
		for signer, live := range map[string][]string{v.Secret: {nextSecret, v.Secret}, nextSecret: {nextSecret}} {
			delivery := endpoint(t, name, live...).Forward(payload, handlerURL, time.Now())
			if err := verify(signer, delivery); err != nil {
				t.Errorf("%s, with %d live secrets: %v", v.Name, len(live), err)
			}
			if delivery.Body = append(bytes.Clone(v.Body), ' '); verify(signer, delivery) == nil {
				t.Errorf("%s: the verifier accepts a changed body, so it proves nothing", v.Name)
			}
			checked++
		}
	}
	if checked == 0 {
		t.Errorf("%s has no vectors", name)
	}
}

func endpoint(t *testing.T, name string, secrets ...string) *provider.Endpoint {
	t.Helper()
	e, err := provider.NewEndpoint(relay.SourceSettings{Provider: name, Secrets: secrets}, nil)
	if err != nil {
		t.Fatal(err)
	}
	return e
}
