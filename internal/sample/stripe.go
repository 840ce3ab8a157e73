package sample

import (
	"bytes"
	"encoding/json"
	"strings"
	"time"
)

// stripeVersion is of the release train that stripe-go v85 insists on.
const stripeVersion = "2026-05-27.dahlia"

// StripeVersion is the api_version of the events.
func (*story) StripeVersion() string { return stripeVersion }

func stripe(s *story) {
	const updated = "customer.subscription.updated"
	switch s.Stage {
	case Checkout:
		s.bill()
		s.stripeChange("", "customer.created")
		s.stripeChange("incomplete", "customer.subscription.created")
		s.stripeInvoice()
		s.stripeChange("active", updated)
		s.stripePayment()
		s.stripeChange("complete", "checkout.session.completed")
	case Renewal:
		s.bill()
		s.stripeChange("active", updated)
		s.stripeInvoice()
		s.stripePayment()
	case PastDue:
		s.bill()
		s.stripeInvoice()
		s.stripeChange("open", "invoice.payment_failed")
		s.stripeChange("past_due", updated)
	case Recovery:
		s.stripePayment()
		s.stripeChange("active", updated)
	case Pause:
		s.stripeChange("paused", updated, "customer.subscription.paused")
	case Resume:
		s.stripeChange("active", updated, "customer.subscription.resumed")
	case Cancellation:
		s.stripeChange("active", updated)
	case Ending:
		s.stripeChange("canceled", "customer.subscription.deleted")
	case others:
		s.stripeChange("", "customer.updated")
		s.stripeChange("trialing", "customer.subscription.trial_will_end")
		s.stripeChange("succeeded", "payment_intent.succeeded", "charge.succeeded", "charge.refunded")
	}
}

func (s *story) stripeInvoice() {
	s.stripeChange("draft", "invoice.created")
	s.stripeChange("open", "invoice.finalized")
}

func (s *story) stripePayment() { s.stripeChange("paid", "invoice.paid", "invoice.payment_succeeded") }

func (s *story) stripeChange(status string, types ...string) {
	for _, eventType := range types {
		object := eventType[:strings.LastIndexByte(eventType, '.')]
		label := map[string]string{
			"customer": "cus", "customer.subscription": "sub", "checkout.session": "cs_test",
			"invoice": s.ThisBill("in"), "payment_intent": s.ThisBill("pi"), "charge": s.ThisBill("ch"),
		}[object]
		s.emit(Event{
			ID: s.ID(s.ThisEvent("evt")), Type: eventType, At: s.Now.Truncate(time.Second),
			Entity: s.ID(label), Status: status, Subject: label == "sub",
		}, object, "Content-Type", "application/json; charset=utf-8", "User-Agent", "Stripe/1.0 (+https://stripe.com/docs/webhooks)")
		// Stripe indents its bodies.
		var indented bytes.Buffer
		if json.Indent(&indented, s.last().Body, "", "  ") == nil {
			s.last().Body = indented.Bytes()
		}
	}
}
