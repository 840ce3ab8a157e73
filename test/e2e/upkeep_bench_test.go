package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weirhq/weir/internal/client"
	"github.com/weirhq/weir/internal/control"
	"github.com/weirhq/weir/internal/relay"
	"github.com/weirhq/weir/internal/sample"
	"github.com/weirhq/weir/internal/store"
	"github.com/weirhq/weir/internal/store/storetest"
	"github.com/weirhq/weir/test/rig"
)

// These measure acknowledgements at 1,000 events a second beside other work, on a log of b.N events:
//
//	go test ./test/e2e -run '^$' -bench 'Upkeep/sqlite/expire' -benchtime 1000000x -timeout 1h

// An upkeepBench is a running relay with a long log, in which one event in a thousand has failed.
type upkeepBench struct {
	*rig.Relay
	b               *testing.B
	api             *client.Client
	config          string
	settled, failed []relay.EventID
}

func BenchmarkUpkeep(b *testing.B) {
	for _, kind := range []struct {
		name string
		open func(testing.TB) storetest.Database
	}{
		{"sqlite", storetest.NewSQLite},
		{"postgres", func(t testing.TB) storetest.Database { return storetest.NewServer(t, "fsync = on").NewDatabase(t) }},
	} {
		for _, work := range []struct {
			name string
			age  time.Duration
			do   func(*upkeepBench)
		}{
			{"expire", 0, (*upkeepBench).expire},
			{"forget", relay.KeyLifetime, (*upkeepBench).expire},
			{"replay", 0, func(u *upkeepBench) { u.CLI("replay", "--type", "seeded", "--yes", "--wait") }},
			{"backup", 0, func(u *upkeepBench) { u.CLI("backup") }},
			{"nothing", 0, func(*upkeepBench) { time.Sleep(5 * time.Second) }},
		} {
			if work.name == "backup" && kind.name != "sqlite" {
				continue
			}
			b.Run(kind.name+"/"+work.name, func(b *testing.B) {
				if b.N > 1 {
					u := startUpkeepBench(b, kind.open(b), work.age)
					u.beside(func() { work.do(u) })
				}
			})
		}
	}
}

func startUpkeepBench(b *testing.B, db storetest.Database, age time.Duration) *upkeepBench {
	b.Helper()
	u, h := &upkeepBench{b: b}, storetest.NewHistory(b, db.Open(b), "you", "app")
	event, err := sample.One("paddle", "subscription.updated", sample.Options{})
	storetest.Must(b, err)
	for left := b.N; left > 0; left -= 1000 {
		arrivals := make([]*store.Arrival, min(left, 1000))
		for i := range arrivals {
			arrivals[i] = h.Arrival(time.Now().Add(-age), "seeded", relay.StatusDelivered)
			arrivals[i].Event.Request = event.Request
		}
		arrivals[0].Deliveries[0].Status = relay.StatusFailed
		ids := h.Accept(arrivals...)
		u.failed, u.settled = append(u.failed, ids[0]), append(u.settled, ids[len(ids)-1])
	}
	storetest.Must(b, h.Store.Close())
	handler := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	b.Cleanup(handler.Close)
	u.config = rig.Config("paddle", handler.URL)
	u.Relay = rig.Start(b, db, "retention: 365d\n"+u.config)
	u.api, err = client.New(u.AdminURL(""), rig.Token, "")
	storetest.Must(b, err)
	return u
}

func (u *upkeepBench) expire() {
	u.Reload("retention: 1s\n" + u.config)
	gone := func(id relay.EventID) bool {
		story, err := u.api.GetEvent(u.b.Context(), control.EventRef{ID: id.String()})
		return story.Expired || err != nil && control.AsError(err).Kind == control.KindNotFound
	}
	for _, id := range u.settled {
		storetest.Eventually(u.b, "the next thousand have expired", func() bool {
			expired := gone(id)
			if !expired {
				time.Sleep(200 * time.Millisecond)
			}
			return expired
		})
	}
	if slices.ContainsFunc(u.failed, gone) {
		u.b.Error("a failed event expired")
	}
}

// beside sends events on a fixed schedule while work runs. Each is timed from when it was due, so that a stall counts in full.
func (u *upkeepBench) beside(work func()) {
	const interval, mostInFlight, longest = time.Millisecond, 1000, 30 * time.Minute
	var mu sync.Mutex
	var acks []time.Duration
	var senders sync.WaitGroup
	var done atomic.Bool
	inFlight, began := make(chan struct{}, mostInFlight), time.Now()
	senders.Go(func() {
		for offset := time.Duration(0); !done.Load() && offset < longest; offset += interval {
			due := began.Add(offset)
			time.Sleep(time.Until(due))
			inFlight <- struct{}{}
			senders.Go(func() {
				u.MustSend("paddle", rig.Update(fmt.Sprint("evt_", int64(offset))))
				<-inFlight
				mu.Lock()
				defer mu.Unlock()
				acks = append(acks, time.Since(due))
			})
		}
	})
	defer done.Store(true)
	u.b.ResetTimer()
	work()
	u.b.StopTimer()
	done.Store(true)
	senders.Wait()
	slices.Sort(acks)
	for name, share := range map[string]float64{"p50": 0.5, "p99": 0.99, "max": 1} {
		u.b.ReportMetric(acks[int(share*float64(len(acks)-1))].Seconds()*1000, "ack-"+name+"-ms")
	}
	u.b.ReportMetric(u.b.Elapsed().Seconds(), "seconds")
}
