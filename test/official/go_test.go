package official_test

import (
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/google/go-github/v93/github"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stripe/stripe-go/v85/webhook"

	"github.com/weirhq/weir/internal/provider"
	"github.com/weirhq/weir/internal/relay"
)

func verifyStandard(secret string, req relay.Request) error {
	library, err := standardwebhooks.NewWebhook(secret)
	if err != nil {
		return err
	}
	return library.Verify(req.Body, req.Header)
}

func TestGoLibrariesAcceptDeliveries(t *testing.T) {
	for name, verify := range map[string]verifier{
		"stripe": func(secret string, req relay.Request) error {
			return webhook.ValidatePayload(req.Body, req.Header.Get("Stripe-Signature"), secret)
		},
		"github": func(secret string, req relay.Request) error {
			return github.ValidateSignature(req.Header.Get(github.SHA256SignatureHeader), req.Body, []byte(secret))
		},
		"standard-webhooks": verifyStandard,
	} {
		t.Run(name, func(t *testing.T) { checkDeliveries(t, name, verify) })
	}
}

func TestTheStandardWebhooksLibraryAcceptsWeirSignature(t *testing.T) {
	now, req := time.Now(), relay.Request{Header: http.Header{}, Body: []byte("\xff not JSON")}
	req.Header.Set("Webhook-Id", "evt_1")
	req.Header.Set("Webhook-Timestamp", strconv.FormatInt(now.Unix(), 10))
	req.Header.Set("Webhook-Signature", provider.WeirSignature(nextSecret, "evt_1", now, req.Body))
	if err := verifyStandard(nextSecret, req); err != nil {
		t.Error(err)
	}
}
