//go:build linux

package soak

import (
	"net/http"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/weirhq/weir/internal/store/storetest"
	"github.com/weirhq/weir/test/rig"
)

// These are coincidences that the soak meets too rarely, or cannot judge.

func TestAnEndingThatWasInFlightAtAStopStillGuards(t *testing.T) {
	for name, signal := range map[string]syscall.Signal{"kill": syscall.SIGKILL, "shutdown": syscall.SIGTERM} {
		t.Run(name, func(t *testing.T) {
			handler, now := rig.NewHandler(t), time.Now()
			handler.Answer(rig.Hang)
			r := rig.New(t, storetest.NewSQLite(t), rig.Config("paddle", handler.URL))
			r.Args = []string{"--grace=100ms"}
			r.Start()
			r.MustSend("paddle", rig.Paddle("evt_2", "subscription.canceled", "sub_1", "canceled", now))
			handler.Await(1)
			r.MustSend("paddle", rig.Paddle("evt_1", "subscription.updated", "sub_1", "active", now.Add(-time.Hour)))
			r.Signal(signal)
			r.Wait()
			handler.Answer(nil)
			r.Start()
			// A handler that has applied the ending drops its second copy, so it must be warned of the update.
			if next := handler.Await(2)[1]; next.Header.Get("Weir-Occurred-At") != now.UTC().Format(time.RFC3339Nano) && next.Header.Get("Weir-Stale") == "" {
				t.Errorf("after the ending the handler got, without Weir-Stale: %s", next.Body)
			}
		})
	}
}

// The time for a 503 includes the wait for room to read a large body.
func largeBodiesOnAFrozenStore(t *testing.T) {
	const fitAtOnce = 80
	server := storetest.NewServer(t)
	r := rig.Start(t, server.NewDatabase(t), rig.Config("paddle", rig.NewHandler(t).URL))
	server.Freeze(t)
	defer server.Thaw(t)
	request := rig.Sign(t, "paddle", rig.Secret, r.URL("/you/paddle"), rig.Body(make([]byte, 1<<20)))
	var sending sync.WaitGroup
	defer sending.Wait()
	for range fitAtOnce {
		sending.Go(func() { rig.Do(request) })
	}
	time.Sleep(2 * time.Second)
	began := time.Now()
	if status := rig.Do(request); status != http.StatusServiceUnavailable || time.Since(began) > *patience {
		t.Errorf("answered %d after %s", status, time.Since(began))
	}
}
