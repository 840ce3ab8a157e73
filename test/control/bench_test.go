package control_test

import (
	"cmp"
	"fmt"
	"log/slog"
	"os"
	"sort"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weirhq/weir/internal/client"
	"github.com/weirhq/weir/internal/control"
	"github.com/weirhq/weir/internal/relay"
	"github.com/weirhq/weir/internal/store"
	"github.com/weirhq/weir/internal/store/postgres"
	"github.com/weirhq/weir/internal/store/sqlite"
	"github.com/weirhq/weir/internal/store/storetest"
	"github.com/weirhq/weir/test/rig"
)

const loggedDays, atOnce = 20, 1024

// startOnLog starts a relay on a log of WEIR_BENCH_EVENTS events. WEIR_BENCH_STORE,
// a directory or a PostgreSQL URL, keeps the log between runs.
func startOnLog(b *testing.B) *rig.Relay {
	events, err := strconv.Atoi(cmp.Or(os.Getenv("WEIR_BENCH_EVENTS"), "20000"))
	storetest.Must(b, err)
	place := cmp.Or(os.Getenv("WEIR_BENCH_STORE"), b.TempDir())
	db := storetest.Database{Dir: place, Connect: func() (store.Engine, error) { return sqlite.Open(place) }}
	if strings.Contains(place, "://") {
		db = storetest.Database{URL: place, Connect: func() (store.Engine, error) { return postgres.Open(b.Context(), place, slog.Default()) }}
	}
	seed(b, db, events)
	return rig.Start(b, db, "")
}

// BenchmarkLog times one request of each kind. A page that ran out of time reports 1 as "unfinished".
func BenchmarkLog(b *testing.B) {
	r := startOnLog(b)
	api, err := client.New(r.AdminURL(""), rig.Token, "you")
	storetest.Must(b, err)

	for name, f := range map[string]control.EventFilter{
		"all": {}, "source-rare": {Source: "github"}, "old": {Until: "15d"}, "destination": {Destination: "paddle/audit"},
		"type-common": {Type: "subscription.*"}, "type-rare": {Type: "adjustment.created"}, "type-none": {Type: "never"},
		"failed": {Status: "failed"}, "held": {Status: "held"}, "pending-none": {Status: "pending"}, "filtered": {Status: "filtered"},
		"delivered": {Status: "delivered"}, "superseded-none": {Status: "superseded"},
		"id": {Search: "ntf_77"}, "email": {Search: "USER77@example.com"}, "customer-common": {Search: "ctm_big"},
		"customer-common-old": {Search: "ctm_big", Until: "15d"}, "customer-common+failed": {Search: "ctm_big", Status: "failed"},
		"customer-common+type-rare": {Search: "ctm_big", Type: "adjustment.created"}, "type-common+failed": {Type: "subscription.*", Status: "failed"},
		"type-rare+delivered": {Type: "adjustment.created", Status: "delivered"}, "type-common+source-rare": {Type: "subscription.*", Source: "github"},
		"disjoint-type+filtered": {Type: "subscription.*", Status: "filtered"}, "disjoint-type+delivered": {Type: "address.updated", Status: "delivered"},
		"scan": {Search: "no such text"},
	} {
		b.Run(name, func(b *testing.B) {
			var page control.EventPage
			for b.Loop() {
				page, err = api.ListEvents(b.Context(), control.EventQuery{EventFilter: f})
				storetest.Must(b, err)
			}
			b.ReportMetric(float64(len(page.Items)), "rows")
			if page.Progress != nil {
				b.ReportMetric(1, "unfinished")
				b.ReportMetric(float64(page.Progress.Examined), "examined")
			}
		})
	}
	id := rig.JSON[control.Event](r, "events", "list", "-w=you", "--search=ntf_77")[0].ID.String()
	for _, args := range []string{"events list", "events list --search=user77@example.com", "events show " + id, "status", "stats", "stats --since=30d"} {
		b.Run("cli "+strings.TrimSuffix(args, id), func(b *testing.B) {
			for b.Loop() {
				r.CLI(strings.Fields(args + " -w=you")...)
			}
		})
	}
}

// seed stores the events that are not there yet. A tenth are filtered by type, one in 10,000
// has failed, a third are one customer's, and the newest twentieth are held.
func seed(b *testing.B, db storetest.Database, events int) {
	s := db.Open(b)
	defer s.Close()
	app := map[string]relay.DestinationSettings{"app": storetest.Destination("http://handler.invalid")}
	paddle, github := storetest.AddSource(b, s, "you", "paddle", app), storetest.AddSource(b, s, "you", "github", app)
	storetest.AddSource(b, s, "you", "paddle", map[string]relay.DestinationSettings{"audit": app["app"]})
	storetest.Must(b, s.Edit(b.Context(), func(e *store.Editor) error { return e.Pause(b.Context(), paddle.Destination("app").ID) }))
	var writers errgroup.Group
	writers.SetLimit(atOnce)
	const span = loggedDays * 24 * time.Hour
	stored := sort.Search(events, func(i int) bool {
		found, err := s.Indexed(b.Context(), []relay.SourceID{paddle.ID, github.ID}, s.TermOf(paddle.Workspace.ID, fmt.Sprint("ntf_", i)))
		return err != nil || !found
	})
	// A run that was cut short left gaps among its last, and storing an event twice is harmless.
	for i, first := max(stored-2*atOnce, 0), paddle.CreatedAt.Add(-span); i < events; i++ {
		source, eventType, status := paddle, []string{"subscription.updated", "transaction.paid", "subscription.created"}[i%3], relay.StatusDelivered
		switch {
		case i%50_000 == 1:
			source, eventType = github, "push"
		case i%20_000 == 2:
			eventType = "adjustment.created"
		case i%10 == 0:
			eventType, status = "address.updated", relay.StatusFiltered
		case i%10_000 == 3:
			status = relay.StatusFailed
		case i > events-events/20:
			status = relay.StatusPending
		}
		request := rig.Paddle(fmt.Sprint("ntf_", i), eventType, fmt.Sprint("sub_", i%(events/5)), "active", first)
		event := &relay.Event{
			ID: relay.FirstIDAt(first.Add(span / time.Duration(events) * time.Duration(i))), Source: source.ID, Type: eventType,
			Label: relay.Label{ProviderEventID: fmt.Sprint("ntf_", i), Entity: fmt.Sprint("sub_", i%(events/5))}, Payload: relay.Payload{Request: request},
		}
		customer := fmt.Sprintf("user%d@example.com", i%(events/20))
		if i%9 < 3 {
			customer = "ctm_big"
		}
		arrival := &store.Arrival{
			Event: event, Workspace: source.Workspace.ID, Stamp: relay.Stamp{Event: event.ID}, Keywords: []string{event.ProviderEventID, event.Entity, customer},
			Deliveries: []*relay.Delivery{{Destination: source.Destination("app").ID, Status: status}},
		}
		writers.Go(func() error {
			_, err := s.Accept(arrival, time.Minute)
			return err
		})
	}
	storetest.Must(b, writers.Wait())
}
