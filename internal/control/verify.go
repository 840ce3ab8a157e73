package control

import (
	"time"

	"github.com/weirhq/weir/internal/provider"
	"github.com/weirhq/weir/internal/relay"
)

// A Verification is the verdict on one request's signature.
type Verification struct {
	Valid    bool   `json:"valid"`
	Provider string `json:"provider"`
	// Handshake says that Weir would answer the request itself, and deliver nothing.
	Handshake       bool      `json:"handshake,omitempty"`
	Code            string    `json:"code,omitempty"`
	Reason          string    `json:"reason,omitempty"`
	Hints           []string  `json:"hints,omitempty"`
	Type            string    `json:"type,omitempty"`
	ProviderEventID string    `json:"provider_event_id,omitempty"`
	Entity          string    `json:"entity,omitempty"`
	OccurredAt      time.Time `json:"occurred_at,omitzero"`
}

// Verify judges a request as a source would have at its arrival. It needs no running Weir, and so no actor.
// The error is a *relay.FieldError if the request lacks a URL that the provider signs.
func Verify(endpoint *provider.Endpoint, request *relay.Request, arrival time.Time) (Verification, error) {
	row := endpoint.Provider()
	if row.SignsURL() && request.URL == "" {
		return Verification{}, &relay.FieldError{Field: "url", Problem: "is needed, because " + row.Title + " signs it"}
	}
	receipt := endpoint.Receive(request, arrival)
	if receipt.Trouble != nil {
		return Verification{}, receipt.Trouble
	}
	facts := receipt.Facts
	v := Verification{
		Provider: row.Name, Handshake: !receipt.Event && receipt.Rejection == nil,
		Type: facts.Type, ProviderEventID: facts.ProviderEventID, Entity: facts.Entity, OccurredAt: facts.OccurredAt,
	}
	switch why := receipt.Rejection; {
	case why != nil:
		v.Code, v.Reason, v.Hints = why.Code, why.Reason, endpoint.Diagnose(request, arrival)
	case receipt.VerifiedBy == "":
		v.Code, v.Reason = provider.CodeMissing, "this is an unsigned handshake, which Weir answers without storing an event"
	default:
		v.Valid = true
	}
	return v, nil
}
