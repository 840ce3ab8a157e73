package sample_test

import (
	"strings"
	"testing"
	"time"

	"github.com/weirhq/weir/internal/provider"
	"github.com/weirhq/weir/internal/relay"
	"github.com/weirhq/weir/internal/sample"
)

func reader(t *testing.T, name string) *provider.Endpoint {
	t.Helper()
	endpoint, err := provider.NewEndpoint(relay.SourceSettings{Provider: name, Unverified: true}, nil)
	if err != nil {
		t.Fatal(err)
	}
	return endpoint
}

func TestEventsSayWhatTheProvidersRowReads(t *testing.T) {
	for _, name := range sample.Providers() {
		endpoint, keys := reader(t, name), map[string]bool{}
		for _, event := range lifecycle(t, name, sample.Options{Seed: 3, Start: start}) {
			facts := endpoint.Facts(&event.Request)
			if facts.Type != event.Type || facts.ProviderEventID != event.ID || facts.DedupeKey == "" || keys[facts.DedupeKey] {
				t.Errorf("%s %s: the row reads %+v", name, event.Name(), facts)
			}
			keys[facts.DedupeKey] = true
			agrees := strings.HasSuffix(facts.Entity, event.Entity) && facts.OccurredAt.Equal(event.At) && (facts.Status == event.Status || event.Status == "")
			if endpoint.Provider().Guarded() && !agrees {
				t.Errorf("%s %s of %s, %s at %s: the row reads %+v", name, event.Name(), event.Entity, event.Status, event.At, facts)
			}
		}
	}
}

func TestEveryProviderHasAHarmlessTestEvent(t *testing.T) {
	for _, row := range provider.All() {
		endpoint := reader(t, row.Name)
		event, other := sample.Test(row.Name, 1, start), sample.Test(row.Name, 2, start)
		event.URL = "https://example.com/hook"
		receipt := endpoint.Receive(&event.Request, time.Now())
		facts := receipt.Facts
		switch {
		case !receipt.Event:
			t.Errorf("%s takes it for a handshake", row.Name)
		case facts.Type != event.Type && row.Name != "dropbox" && row.Name != "twilio": // they have no types
			t.Errorf("%s reads the type %q", row.Name, facts.Type)
		case facts.Kind != relay.KindUnknown || facts.Snapshot || len(facts.Customers) > 0:
			t.Errorf("%s reads %+v", row.Name, facts)
		case facts.DedupeKey != "" && facts.DedupeKey == endpoint.Facts(&other.Request).DedupeKey:
			t.Errorf("%s takes a second test for a repeat", row.Name)
		}
	}
}
