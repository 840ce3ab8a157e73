package main

import (
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"github.com/stripe/stripe-go/v85"
)

func readStripe(body []byte, header http.Header, secret string) (*change, error) {
	event, err := stripe.ConstructEvent(body, header.Get("Stripe-Signature"), secret)
	if err != nil {
		return nil, err
	}
	key := "stripe:" + event.ID
	switch {
	case strings.HasPrefix(string(event.Type), "customer.subscription."):
		var subscription stripe.Subscription
		if err := json.Unmarshal(event.Data.Raw, &subscription); err != nil {
			return nil, err
		}
		created := event.Type == stripe.EventTypeCustomerSubscriptionCreated
		return snapshot(key, subscription.ID, string(subscription.Status), time.Unix(event.Created, 0), created), nil
	case event.Type == stripe.EventTypeInvoicePaid:
		var invoice stripe.Invoice
		if err := json.Unmarshal(event.Data.Raw, &invoice); err != nil {
			return nil, err
		}
		if parent := invoice.Parent; parent != nil && parent.SubscriptionDetails != nil {
			return &change{key: key, subscription: parent.SubscriptionDetails.Subscription.ID, email: "receipt"}, nil
		}
	}
	return nil, nil
}
