package provider_test

import (
	"strings"
	"testing"

	"github.com/weirhq/weir/internal/provider"
	"github.com/weirhq/weir/internal/relay"
	"github.com/weirhq/weir/internal/sample"
)

// paddleItems is an event of 2 KB whose bulk is in a list that no fact comes from.
var paddleItems = `{"event_id":"evt_01hv8x2acma2gz3he8d6g4vd7e","event_type":"subscription.updated","occurred_at":"2027-01-15T08:00:00.123456Z",` +
	`"notification_id":"ntf_5d1c0e7a9b3f2468","data":{"id":"sub_9e3779b97f4a7c1512345678","status":"active","custom_data":{"ref":"order-0000000001"},"items":[` +
	strings.Repeat(`{"price":{"id":"pri_0f1e2d3c4b5a6978","product_id":"pro_8796a5b4c3d2e1f0","description":"Team plan, billed monthly",`+
		`"tax_mode":"account_setting","billing_cycle":{"interval":"month","frequency":1},"unit_price":{"amount":"49000","currency_code":"USD"}},`+
		`"status":"active","quantity":3,"recurring":true},`, 6) + `{"quantity":1}]}}`

func eachSample(b *testing.B, run func(*testing.B, *provider.Endpoint, *relay.Payload)) {
	measure := func(b *testing.B, name string, req *relay.Request) {
		e := endpoint(b, name, oldSecret)
		b.ReportAllocs()
		b.SetBytes(int64(len(req.Body)))
		run(b, e, stored(b, e, signed(b, e, req), now))
	}
	b.Run("paddle-items", func(b *testing.B) { measure(b, "paddle", post(paddleItems)) })
	for name, eventType := range map[string]string{
		"paddle": "subscription.updated", "lemonsqueezy": "subscription_updated", "stripe": "customer.subscription.updated", "shopify": "orders/updated",
	} {
		b.Run(name, func(b *testing.B) {
			event, err := sample.One(name, eventType, sample.Options{Seed: 1, Start: now})
			if err != nil {
				b.Fatal(err)
			}
			measure(b, name, &event.Request)
		})
	}
}

func BenchmarkReceive(b *testing.B) {
	eachSample(b, func(b *testing.B, e *provider.Endpoint, payload *relay.Payload) {
		for b.Loop() {
			e.Receive(&payload.Request, now)
		}
	})
}

func BenchmarkForward(b *testing.B) {
	eachSample(b, func(b *testing.B, e *provider.Endpoint, payload *relay.Payload) {
		for b.Loop() {
			e.Forward(payload, handlerURL, now)
		}
	})
}

func BenchmarkWeirSigner(b *testing.B) {
	signer, err := provider.NewWeirSigner(oldSecret)
	if err != nil {
		b.Fatal(err)
	}
	body := make([]byte, 2048)
	b.ReportAllocs()
	for b.Loop() {
		signer.Sign("evt_1", now, body)
	}
}
