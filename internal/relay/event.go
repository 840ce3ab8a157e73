package relay

import (
	"net/http"
	"time"
)

// A Request is what a provider sent.
type Request struct {
	Method string
	// URL is the full URL, with its query, as the sender addressed it.
	URL    string
	Header http.Header
	Body   []byte
}

// A Kind says what an event means for its entity, and so what the stale guard
// may do with it.
type Kind uint8

// The kinds are stored by number.
const (
	KindUnknown      Kind = iota
	KindState             // a snapshot and nothing more
	KindTransition        // a change of status that handlers act on
	KindCancellation      // a transition that announces a later ending
	KindCreation
	KindActivation
	KindPayment
	KindEnding
)

// Facts are what a provider's row reads out of a request. Any may be missing.
type Facts struct {
	Type            string
	ProviderEventID string
	// DedupeKey is equal for a provider's repeats of one event. Empty turns dedupe off.
	DedupeKey string
	// Entity names the thing whose lifecycle the event belongs to. It is unique within a source.
	Entity     string
	OccurredAt time.Time
	Kind       Kind
	// Status is the entity's status in this event.
	Status string
	// Twin is equal for events of one entity that report one change under different types.
	Twin string
	// Snapshot says that the event holds the entity as it was at OccurredAt, so it may move a watermark.
	Snapshot bool
	// Ended says that the entity is a subscription that has ended for good.
	Ended bool
	// SubscriptionBorn is when the entity was created, if it is a subscription.
	SubscriptionBorn time.Time
	// CreationType is the type of the event that announces such a subscription.
	CreationType string
	// Related holds other ids that should find the event, such as an invoice's subscription.
	Related []string
	// Customers holds customer ids and email addresses.
	Customers []string
}

// A Stamp is the little of an event that order and the stale guard need. It
// holds nothing that identifies a person.
type Stamp struct {
	Event EventID
	// At is the event's own time in nanoseconds or, unless Timed, its arrival.
	At int64
	// Timed says that the event has an entity and a believable time. Others are never late.
	Timed    bool
	Kind     Kind
	Snapshot bool
	Ended    bool
	// Type, State (the entity's status) and Twin are hashes, only ever compared. Zero means none.
	Type, State uint32
	Twin        uint64
}

// A Lane is a keyed hash of an entity: the unit of order. An event without an
// entity has a negative lane of its own.
type Lane int64

// HasEntity reports whether other events can share the lane.
func (l Lane) HasEntity() bool { return l >= 0 }

// A Payload is the part of an event that is sealed, and that expires.
type Payload struct {
	Request
	// VerifiedBy identifies the secret that verified the request, as the provider
	// package names it. Empty means that the event was stored unverified.
	VerifiedBy string
}

// A Label is the part of an event that names it. It is sealed, and outlives the payload.
type Label struct {
	ProviderEventID string
	Entity          string
	// Status is the entity's status in this event.
	Status     string
	OccurredAt time.Time
}

// An Event is a verified request in the log.
type Event struct {
	ID     EventID
	Source SourceID
	Type   string
	Label
	Payload
}
