//go:build linux

package bench

import (
	"testing"
	"time"

	"github.com/weirhq/weir/test/rig"
)

// BenchmarkStored compares the standard load on a full store and on an empty one: the median of three pairs.
func BenchmarkStored(b *testing.B) {
	onBoth(b, func(b *testing.B, kind storeKind) {
		measure(b, short(scaled(*stored)), func(b *testing.B) {
			h := newHookload(b)
			full := standard.start(b, kind.empty(b), h)
			b.ReportMetric(h.send(b, full, load{events: *stored}).RelayedPerSecond, "filled/s")
			full.Stop()
			var starts, rates, shares, peaks []float64
			for range 3 {
				began := time.Now()
				full.Start()
				starts = append(starts, time.Since(began).Seconds())
				rate := h.send(b, full, standard.load).RelayedPerSecond
				rates, peaks = append(rates, rate), append(peaks, megabytes(full, "VmHWM"))
				full.Stop()
				empty := standard.start(b, kind.empty(b), h)
				shares = append(shares, 100*rate/h.send(b, empty, standard.load).RelayedPerSecond)
				empty.Stop()
			}
			b.ReportMetric(median(starts), "start-s")
			b.ReportMetric(median(rates), "events/s")
			b.ReportMetric(median(shares), "%empty")
			b.ReportMetric(median(peaks), "peak-MB")
		})
	})
}

// BenchmarkBacklog holds many events, and then delivers a twentieth of them.
func BenchmarkBacklog(b *testing.B) {
	onBoth(b, func(b *testing.B, kind storeKind) {
		for _, events := range []int{100_000, 1_000_000} {
			measure(b, short(scaled(events)), func(b *testing.B) {
				h, backlog := newHookload(b), setup{load: load{events: events, acksOnly: true}}
				r := backlog.start(b, kind.empty(b), h)
				time.Sleep(time.Second)
				b.ReportMetric(megabytes(r, "VmRSS"), "idle-MB")
				b.ReportMetric(h.send(b, r, backlog.load).AckedPerSecond, "acked/s")
				handler := rig.NewHandler(b)
				reload(b, r, backlog.config(handler.URL))
				r.CLI("resume", "paddle/app")
				began := time.Now()
				delivered := len(handler.Await(scaled(events / 20)))
				b.ReportMetric(float64(delivered)/time.Since(began).Seconds(), "drained/s")
				b.ReportMetric(megabytes(r, "VmHWM"), "peak-MB")
			})
		}
	})
}

func reload(b *testing.B, r *rig.Relay, config string) {
	if !r.Reload(config) {
		b.Fatal("the relay refused its new config")
	}
}
