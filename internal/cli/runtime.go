package cli

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

const (
	// heapFloor is counted by the collector and never touched, so it takes no real
	// memory. With a heap of a few megabytes the collector would run hundreds of
	// times a second under load, and a higher GOGC would multiply large bodies too.
	heapFloor = 24 << 20
	// memoryShare of the container or machine leaves room for SQLite, whose memory is not the collector's.
	memoryShare = 0.6

	// A relay that allocates less than idleBytes in idleAfter is idle.
	idleAfter, idleBytes = 5 * time.Second, 2 << 20
	// worthFreeing is how much must have been allocated since memory was last handed back.
	worthFreeing = 4 << 20
)

// spareProcessor gives the store's writer a place of its own in Go's scheduler. It comes back
// from each sync to find every processor taken, and all senders wait while it does.
func spareProcessor() {
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + 1)
	}
}

// tendMemory tunes the collector for a relay, and hands memory back when the relay
// falls idle, which the runtime would take minutes to do. It returns when ctx ends.
func tendMemory(ctx context.Context) {
	defer runtime.KeepAlive(make([]byte, heapFloor))
	// Without a figure there is no limit, as by default.
	_, _ = memlimit.Set(memlimit.WithRatio(memoryShare), memlimit.WithProvider(memlimit.ApplyFallback(memlimit.FromCgroup, memlimit.FromSystem)))

	samples := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}, {Name: "/sched/goroutines:goroutines"}}
	var allocatedBefore, allocatedAtFree, goroutinesAtFree uint64
	for ticks := time.Tick(idleAfter); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		metrics.Read(samples)
		allocated, goroutines := samples[0].Value.Uint64(), samples[1].Value.Uint64()
		// Connections that time out leave garbage without allocating.
		if allocated-allocatedBefore < idleBytes && (allocated-allocatedAtFree > worthFreeing || goroutines < goroutinesAtFree/2) {
			debug.FreeOSMemory()
			allocatedAtFree, goroutinesAtFree = allocated, goroutines
		}
		allocatedBefore = allocated
	}
}
