package provider_test

import (
	"testing"

	"github.com/weirhq/weir/internal/provider"
	"github.com/weirhq/weir/internal/relay"
	"github.com/weirhq/weir/internal/sample"
)

func eachSample(b *testing.B, run func(*testing.B, *provider.Endpoint, *relay.Payload)) {
	for name, eventType := range map[string]string{
		"paddle": "subscription.updated", "lemonsqueezy": "subscription_updated", "stripe": "customer.subscription.updated", "shopify": "orders/updated",
	} {
		b.Run(name, func(b *testing.B) {
			event, err := sample.One(name, eventType, sample.Options{Seed: 1, Start: now})
			if err != nil {
				b.Fatal(err)
			}
			e := endpoint(b, name, oldSecret)
			b.ReportAllocs()
			b.SetBytes(int64(len(event.Body)))
			run(b, e, stored(b, e, signed(b, e, &event.Request), now))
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
