package sample

import (
	"bytes"
	"strings"
	"time"
)

func lemonSqueezy(s *story) {
	switch s.Stage {
	case Checkout:
		s.bill()
		s.lemonChange("paid", "order_created")
		s.lemonChange("active", "subscription_created", "subscription_updated")
		s.lemonChange("paid", "subscription_payment_success")
	case Renewal:
		s.bill()
		s.lemonChange("paid", "subscription_payment_success")
		s.lemonChange("active", "subscription_updated")
	case PastDue:
		s.bill()
		s.lemonChange("pending", "subscription_payment_failed")
		s.lemonChange("past_due", "subscription_updated")
	case Recovery:
		s.lemonChange("paid", "subscription_payment_success", "subscription_payment_recovered")
		s.lemonChange("active", "subscription_updated")
	case Pause:
		s.lemonChange("paused", "subscription_paused", "subscription_updated")
	case Resume:
		s.lemonChange("active", "subscription_unpaused", "subscription_updated")
	case Cancellation:
		s.lemonChange("cancelled", "subscription_cancelled", "subscription_updated")
	case Ending:
		s.lemonChange("expired", "subscription_expired", "subscription_updated")
	case others:
		s.lemonChange("active", "subscription_resumed")
		s.lemonChange("refunded", "order_refunded", "subscription_payment_refunded")
	}
}

func (s *story) lemonChange(status string, types ...string) {
	for _, eventType := range types {
		object, label := "subscriptions", "subscription"
		switch {
		case strings.HasPrefix(eventType, "order_"):
			object, label = "orders", "order"
		case strings.HasPrefix(eventType, "subscription_payment_"):
			object, label = "subscription-invoices", s.ThisBill("invoice")
		}
		s.emit(Event{
			Type: eventType, At: s.Now.Truncate(time.Second),
			Entity: s.Number(label), Status: status, Subject: object == "subscriptions",
		}, object, "User-Agent", "LemonSqueezy-Hookshot", "X-Event-Name", eventType)
		// PHP writes the real ones, and escapes every slash.
		s.last().Body = bytes.ReplaceAll(s.last().Body, []byte("/"), []byte(`\/`))
	}
}
