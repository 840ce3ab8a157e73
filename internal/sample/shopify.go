package sample

import (
	"strings"
	"time"
)

const (
	shopifyShop    = "example-shop.myshopify.com"
	shopifyVersion = "2026-07"
)

// shopify follows an order, whose status is its financial_status.
func shopify(s *story) {
	switch s.Stage {
	case Checkout:
		s.shopifyChange("", "customers/create")
		s.shopifyChange("authorized", "orders/create")
		s.shopifyChange("paid", "orders/paid", "orders/updated")
	case Renewal:
		s.shopifyChange("paid", "orders/updated")
	case Resume:
		s.shopifyChange("paid", "orders/updated", "orders/fulfilled")
	case Ending:
		s.shopifyChange("refunded", "orders/updated", "orders/cancelled")
	case others:
		s.shopifyChange("", "customers/update")
		s.shopifyChange("active", "products/create", "products/update")
	}
}

func (s *story) shopifyChange(status string, topics ...string) {
	action := s.UUID(s.ThisEvent("action"))
	for _, topic := range topics {
		object, _, _ := strings.Cut(topic, "/")
		id := s.UUID(s.ThisEvent("webhook"))
		s.emit(Event{
			ID: id, Type: topic, At: s.Now.Truncate(time.Second),
			Entity: s.Number(object), Status: status, Subject: object == "orders",
		}, object, shopifyHeaders(topic, id, action, s.Now.Format(time.RFC3339Nano))...)
	}
}

func shopifyHeaders(topic, webhookID, eventID, at string) []string {
	return []string{
		"User-Agent", "Shopify-Captain-Hook", "X-Shopify-Topic", topic, "X-Shopify-Shop-Domain", shopifyShop,
		"X-Shopify-API-Version", shopifyVersion, "X-Shopify-Webhook-Id", webhookID, "X-Shopify-Event-Id", eventID,
		"X-Shopify-Triggered-At", at, "X-Shopify-Test", "true",
	}
}
