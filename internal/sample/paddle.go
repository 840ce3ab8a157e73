package sample

import (
	"strings"
	"time"
)

func paddle(s *story) {
	switch s.Stage {
	case Checkout:
		s.bill()
		s.paddleChange("active", "customer.created")
		s.paddleChange("ready", "transaction.created", "transaction.ready")
		s.paddleChange("paid", "transaction.paid", "transaction.updated")
		// As in real checkouts, the activation is the earlier of the two.
		s.paddleChange("active", "subscription.activated", "subscription.created")
		s.paddleChange("completed", "transaction.completed", "transaction.updated")
	case Renewal:
		s.bill()
		s.paddleChange("active", "subscription.updated")
		s.paddleChange("billed", "transaction.created", "transaction.billed")
		s.paddlePayment()
	case PastDue:
		s.bill()
		s.paddleChange("billed", "transaction.created", "transaction.billed")
		// A failed payment comes later, yet still holds the snapshot of the billing.
		s.Now = s.Now.Add(20 * time.Millisecond)
		s.paddleEvent("billed", "transaction.payment_failed")
		s.paddleChange("past_due", "transaction.past_due", "transaction.updated")
		s.paddleChange("past_due", "subscription.updated", "subscription.past_due")
	case Recovery:
		s.paddlePayment()
		s.paddleChange("active", "subscription.updated", "subscription.activated")
	case Pause:
		s.paddleChange("paused", "subscription.updated", "subscription.paused")
	case Resume:
		s.paddleChange("active", "subscription.updated", "subscription.resumed")
	case Cancellation:
		s.paddleChange("active", "subscription.updated")
	case Ending:
		s.paddleChange("canceled", "subscription.updated", "subscription.canceled")
	case others:
		s.paddleChange("trialing", "subscription.trialing")
		s.paddleChange("active", "customer.updated")
		s.paddleChange("canceled", "transaction.canceled")
		s.paddleChange("pending_approval", "adjustment.created")
		s.paddleChange("approved", "adjustment.updated")
	}
}

func (s *story) paddlePayment() {
	s.paddleChange("paid", "transaction.paid", "transaction.updated")
	s.paddleChange("completed", "transaction.completed", "transaction.updated")
}

// paddleChange reports one change under each of its types: twins, which share data.updated_at.
func (s *story) paddleChange(status string, types ...string) {
	s.Changed = s.Now
	for _, eventType := range types {
		s.paddleEvent(status, eventType)
	}
	s.Now = s.Now.Add(40 * time.Millisecond)
}

func (s *story) paddleEvent(status, eventType string) {
	object, _, _ := strings.Cut(eventType, ".")
	label := map[string]string{"subscription": "sub", "transaction": s.ThisBill("txn"), "customer": "ctm", "adjustment": "adj"}[object]
	s.emit(Event{
		ID: s.ID(s.ThisEvent("evt")), Type: eventType, At: s.Now,
		Entity: s.ID(label), Status: status, Subject: object == "subscription",
	}, object, "User-Agent", "Paddle", "Paddle-Version", "1")
	s.Now = s.Now.Add(2 * time.Millisecond)
}
