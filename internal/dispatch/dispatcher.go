package dispatch

import (
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/weirhq/weir/internal/clock"
	"github.com/weirhq/weir/internal/policy"
	"github.com/weirhq/weir/internal/relay"
	"github.com/weirhq/weir/internal/store"
)

const (
	// maxBytesInFlight bounds one destination's bodies in flight, past the first.
	maxBytesInFlight = 64 << 20
	// storeRetry is the wait after the store failed, or while a lease is in doubt.
	storeRetry = 500 * time.Millisecond
	// lastCommitWait is how long a stopping dispatcher waits for outcomes that are already known.
	lastCommitWait = 2 * time.Second
)

// A dispatcher delivers to one destination. It has no goroutine while idle:
// each change runs under mu and ends in pump, which starts what can now start.
type dispatcher struct {
	pool  *Pool
	lease store.Lease
	valid func() bool
	gate  *gate
	// ctx ends attempts and reads.
	ctx    context.Context
	cancel context.CancelFunc
	jobs   chan func()

	mu          sync.Mutex
	destination *relay.Destination
	route       *route
	tunnel      Tunnel
	limiter     *rate.Limiter
	pace        policy.Pace
	health      relay.Health
	healthKnown bool
	// inheritedAt is when it took over from a dispatcher that may have had attempts in flight.
	inheritedAt time.Time
	window
	probeState

	inFlight, bytesInFlight int
	atGate                  bool
	// unfinished counts turns from their start until they are committed or given up.
	unfinished int
	// drained is set once no more turns may start, and closed when the last has finished.
	drained chan struct{}

	timer   *time.Timer
	timerAt time.Time
	// loggedAt damps the log of failed attempts, and unlogged counts what it left out.
	loggedAt time.Time
	unlogged int
}

func newDispatcher(p *Pool, lease store.Lease, valid func() bool, g *gate) *dispatcher {
	d := &dispatcher{pool: p, lease: lease, valid: valid, gate: g, jobs: make(chan func())}
	d.ctx, d.cancel = context.WithCancel(context.Background())
	d.spilled = true
	return d
}

// update makes a change, and starts what it allows.
func (d *dispatcher) update(change func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	change()
	d.pump()
}

// read runs a query until it works or the dispatcher stops.
func (d *dispatcher) read(query func() error) bool {
	for query() != nil {
		if clock.Sleep(d.ctx, storeRetry) != nil {
			return false
		}
	}
	return true
}

func (d *dispatcher) configure(next *relay.Destination) {
	d.update(func() {
		previous := d.destination
		d.destination = next
		if previous == nil {
			go d.loadHealth()
			if next.Hold(relay.Health{}) == relay.HoldNone {
				d.inheritedAt = time.Now()
			}
		}
		if previous == nil || previous.Rate != next.Rate {
			d.limiter = newLimiter(next.Rate)
		}
		if previous != nil && (previous.Version != next.Version || timeout(previous) != timeout(next)) {
			d.route.close()
			d.route = nil
			// What the old order kept waiting may be free to go, and a new URL deserves a probe.
			d.rewind(time.Time{})
			d.arrived = true
			d.endStreakIfResumed()
		}
	})
}

func newLimiter(r relay.Rate) *rate.Limiter {
	if r.Count == 0 {
		return nil
	}
	// Timers are too coarse to space out high rates one request at a time.
	const slicesPerSecond = 100
	return rate.NewLimiter(rate.Limit(r.PerSecond()), max(1, int(r.PerSecond()/slicesPerSecond)))
}

func (d *dispatcher) loadHealth() {
	var healths map[relay.DestinationID]relay.Health
	if d.read(func() (err error) {
		healths, err = d.pool.Store.Healths(d.ctx, d.lease.Destination)
		return err
	}) {
		d.update(func() {
			d.health, d.healthKnown = healths[d.lease.Destination], true
			d.endStreakIfResumed()
		})
	}
}

func (d *dispatcher) endStreakIfResumed() {
	paused := d.health.Paused()
	if d.health = d.health.Since(d.destination.ResumedAt); paused && !d.health.Paused() {
		d.pace = policy.RampUp()
	}
}

// hold says why no ordinary turn may start. Its own reasons count as HoldByHand, since they allow no probe either.
func (d *dispatcher) hold() relay.Hold {
	if !d.healthKnown || d.drained != nil || d.destination.Tunnel && d.tunnel == nil {
		return relay.HoldByHand
	}
	return d.destination.Hold(d.health)
}

func (d *dispatcher) pump() {
	now := time.Now()
	waitedAtGate := d.atGate
	d.atGate = false
	hold := d.hold()
	if hold != relay.HoldNone {
		d.evictIdle()
	}
	if hold == relay.HoldFailing {
		d.probeIfDue(now)
	}
	d.startTurns(now)
	if hold == relay.HoldNone {
		d.sweepIfDue(now)
	}
	d.loadIfNeeded()
	if waitedAtGate && !d.atGate {
		d.gate.withdraw(d, d.destination.Source.Workspace.Limits.Concurrency)
	}
}

func (d *dispatcher) startTurns(now time.Time) {
	for d.inFlight < d.pace.Limit(d.destination.Concurrency) {
		l := d.ready.peek()
		if l == nil {
			return
		}
		t := d.nextTurn(l, now)
		if t == nil {
			d.ready.pop()
			d.advance(l, now)
			continue
		}
		if t.verdict.Withhold == "" && !d.admit(t, now) {
			return
		}
		d.ready.pop()
		d.begin(t)
		if t.verdict.Withhold == "" {
			d.spawn(func() { d.run(t) })
		} else {
			d.withhold(t, now)
		}
		d.advance(l, now)
	}
}

// admit reports whether a request may start now, and takes its share of each limit.
func (d *dispatcher) admit(t *turn, now time.Time) bool {
	switch {
	case now.Before(d.pace.QuietUntil):
		d.pumpAt(d.pace.QuietUntil, now)
		return false
	case !d.valid():
		d.pumpAt(now.Add(storeRetry), now)
		return false
	case d.inFlight > 0 && d.bytesInFlight+t.delivery.Size > maxBytesInFlight:
		return false
	}
	if d.limiter != nil {
		if missing := 1 - d.limiter.TokensAt(now); missing > 0 {
			d.pumpAt(now.Add(time.Duration(missing/float64(d.limiter.Limit())*float64(time.Second))+1), now)
			return false
		}
	}
	if d.atGate = !d.gate.enter(d, d.destination.Source.Workspace.Limits.Concurrency); d.atGate {
		return false
	}
	if d.limiter != nil {
		t.token = d.limiter.ReserveN(now, 1)
	}
	t.admittedAt = now
	d.inFlight++
	d.bytesInFlight += t.delivery.Size
	return true
}

// pumpAt makes sure of a pump no later than at.
func (d *dispatcher) pumpAt(at, now time.Time) {
	if !d.timerAt.IsZero() && !at.Before(d.timerAt) {
		return
	}
	d.timerAt = at
	if d.timer == nil {
		d.timer = time.AfterFunc(at.Sub(now), func() { d.update(func() { d.timerAt = time.Time{} }) })
	} else {
		d.timer.Reset(at.Sub(now))
	}
}

// drain lets no more turns start.
func (d *dispatcher) drain() {
	d.update(func() {
		if d.drained == nil {
			d.drained = make(chan struct{})
			d.unfinished++
			d.turnFinished()
		}
	})
}

func (d *dispatcher) turnFinished() {
	if d.unfinished--; d.unfinished == 0 && d.drained != nil {
		close(d.drained)
		d.cancel()
		d.route.close()
		if d.timer != nil {
			d.timer.Stop()
		}
	}
}

// abort drains, and cancels the attempts in flight.
func (d *dispatcher) abort() {
	d.drain()
	d.cancel()
}

// await follows drain.
func (d *dispatcher) await(ctx context.Context) {
	select {
	case <-d.drained:
		return
	case <-ctx.Done():
	}
	d.cancel()
	select {
	case <-d.drained:
	case <-time.After(lastCommitWait):
	}
}
