package ingest

import (
	"crypto/sha256"
	"fmt"
	"math"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/weirhq/weir/internal/policy"
	"github.com/weirhq/weir/internal/provider"
	"github.com/weirhq/weir/internal/relay"
	"github.com/weirhq/weir/internal/store"
)

const (
	// storeTimeout, less any wait for memory, leaves time to answer 503 within 4 s.
	storeTimeout = 3500 * time.Millisecond
	maxName      = 256
	maxKeywords  = 64
)

// The times that fit in 64 bits of nanoseconds.
var earliest, latest = time.Unix(1, 0), time.Unix(0, math.MaxInt64)

func (r *Receiver) accept(id relay.EventID, source *relay.Source, request *relay.Request, verdict *provider.Receipt,
	waited time.Duration,
) (store.Receipt, error) {
	facts := &verdict.Facts
	event := &relay.Event{
		ID: id, Source: source.ID, Type: tame(facts.Type),
		Label:   relay.Label{ProviderEventID: tame(facts.ProviderEventID), Entity: tame(facts.Entity), Status: tame(facts.Status)},
		Payload: relay.Payload{Request: *request, VerifiedBy: verdict.VerifiedBy},
	}
	if facts.OccurredAt.After(earliest) && facts.OccurredAt.Before(latest) {
		event.OccurredAt = facts.OccurredAt
	}
	arrival := &store.Arrival{
		Event: event, Workspace: source.Workspace.ID, Stamp: policy.StampOf(id, facts),
		DedupeKey: facts.DedupeKey, Keywords: keywords(event, facts),
	}
	for _, destination := range source.Destinations {
		if destination.Removed {
			continue
		}
		delivery := &relay.Delivery{
			Destination: destination.ID, Status: relay.StatusPending,
			AwaitsCreation: policy.AwaitsCreation(facts, destination.Types, id.Time()),
		}
		if !policy.WantsType(destination.Types, event.Type) {
			delivery.Status, delivery.Reason = relay.StatusFiltered, relay.ReasonType
		}
		arrival.Deliveries = append(arrival.Deliveries, delivery)
	}
	return r.Store.Accept(arrival, storeTimeout-waited)
}

func keywords(event *relay.Event, facts *relay.Facts) []string {
	words := make([]string, 0, 2+len(facts.Customers)+len(facts.Related))
	for _, group := range [][]string{{event.ProviderEventID, event.Entity}, facts.Customers, facts.Related} {
		for _, word := range group {
			if word != "" && len(words) < maxKeywords {
				words = append(words, word)
			}
		}
	}
	return words
}

// tame makes a name from a payload fit for a database, a header and a terminal.
// One that must be changed gains a hash, so that different names stay different.
func tame(name string) string {
	if len(name) <= maxName && utf8.ValidString(name) && !strings.ContainsFunc(name, unicode.IsControl) {
		return name
	}
	const kept = maxName / 4
	printable := strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return utf8.RuneError
		}
		return r
	}, name[:min(len(name), kept)])
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%s~%x", printable, sum[:8])
}

// Inject stores a request that Weir made itself, if it verifies. The error is a
// *provider.Rejection if it does not.
func (r *Receiver) Inject(source *relay.Source, request *relay.Request) (store.Receipt, error) {
	return r.verifyAndAccept(r.Store.IDs.Next(time.Now()), source, request)
}

func (r *Receiver) verifyAndAccept(id relay.EventID, source *relay.Source, request *relay.Request) (store.Receipt, error) {
	verdict := r.verify(source, request, id.Time())
	switch {
	case verdict.Trouble != nil:
		return store.Receipt{}, verdict.Trouble
	case verdict.Rejection != nil:
		return store.Receipt{}, verdict.Rejection
	case !verdict.Event:
		return store.Receipt{}, &provider.Rejection{Code: CodeHandshake, Reason: "this is a handshake, not an event"}
	}
	return r.accept(id, source, request, &verdict, 0)
}
