//go:build linux

package bench

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/weirhq/weir/internal/store/storetest"
	"github.com/weirhq/weir/test/rig"
)

// BenchmarkIdleWorkspaces measures the weir process with many metered workspaces of five
// destinations: idle after its start, and again after a delivery to each.
func BenchmarkIdleWorkspaces(b *testing.B) {
	onBoth(b, func(b *testing.B, kind storeKind) {
		for _, workspaces := range []int{scaled(100), scaled(1000)} {
			measure(b, short(workspaces), func(b *testing.B) { idleWorkspaces(b, kind.empty(b), workspaces) })
		}
	})
}

func idleWorkspaces(b *testing.B, db storetest.Database, workspaces int) {
	const destinationsEach = 5
	// The settling outlasts kept connections.
	settle, span := scaled(40*time.Second), scaled(30*time.Second)
	handler := rig.NewHandler(b)
	config := []byte("plans: {standard: {events: 100000, handler_seconds: 36000, concurrency: 8}}\nworkspaces:\n")
	for w := range workspaces {
		config = fmt.Appendf(config, "  w%d:\n    plan: standard\n    sources:\n      paddle:\n        provider: paddle\n"+
			"        secret: %s\n        destinations:\n", w, rig.Secret)
		for d := range destinationsEach {
			config = fmt.Appendf(config, "          d%d: {url: %q}\n", d, handler.URL)
		}
	}
	r := rig.Start(b, db, string(config))
	idle := func(when string) {
		time.Sleep(settle)
		before := r.CPU()
		time.Sleep(span)
		b.ReportMetric(100*(r.CPU()-before).Seconds()/span.Seconds(), "%core-"+when)
		b.ReportMetric(megabytes(r, "VmRSS"), "MB-"+when)
	}
	idle("started")
	for w := range workspaces {
		if status := rig.Do(rig.Sign(b, "paddle", rig.Secret, r.URL(fmt.Sprintf("/w%d/paddle", w)), rig.Update("evt_1"))); status != http.StatusOK {
			b.Fatalf("the relay answered %d", status)
		}
	}
	handler.Await(workspaces * destinationsEach)
	idle("used")
}
