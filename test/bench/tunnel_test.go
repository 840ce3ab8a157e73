//go:build linux

package bench

import (
	"testing"

	"github.com/weirhq/weir/test/rig"
)

// BenchmarkTunnel delivers through `weir listen`, with a tunnel's default settings: flat out, and at 200 events a second.
func BenchmarkTunnel(b *testing.B) {
	onBoth(b, func(b *testing.B, kind storeKind) {
		for _, l := range []load{{events: 10_000}, {events: 100_000}, {events: 500, rate: 200}, {events: 5000, rate: 200}} {
			name := "burst-"
			if l.rate > 0 {
				name = "steady-"
			}
			measure(b, name+short(scaled(l.events)), func(b *testing.B) {
				h := newHookload(b)
				r := rig.Start(b, kind.empty(b), "workspace: you\nsources:\n  paddle: {provider: paddle, secret: "+rig.Secret+"}\n")
				rig.Listen(b, r.AdminURL(""), rig.Token, "--name=dev", "--to="+h.sinkURL())
				before := r.CPU()
				weir := h.send(b, r, l)
				reportCPU(b, r.CPU()-before, weir)
				b.ReportMetric(weir.RelayedPerSecond, "events/s")
				b.ReportMetric(weir.AckP99, "ack-p99-ms")
				b.ReportMetric(weir.RelayP50, "relay-p50-ms")
				b.ReportMetric(weir.RelayP99, "relay-p99-ms")
			})
		}
	})
}
