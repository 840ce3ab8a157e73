package dispatch

import (
	"slices"
	"time"

	"github.com/weirhq/weir/internal/policy"
	"github.com/weirhq/weir/internal/relay"
	"github.com/weirhq/weir/internal/store"
)

const (
	minWindow = 4096
	// laneDepth is how many of one entity's deliveries are kept in memory.
	laneDepth = 32
	// eventOverhead is roughly what a cached event takes beside its body.
	eventOverhead = 1024
)

// A window is the part of a destination's queue that is in memory.
//
// Each pending delivery is in a lane, in the unloaded part of a lane, behind a
// strict lane's first, or after the cursor. Whatever leaves one any other way rewinds.
type window struct {
	lanes map[relay.Lane]*lane
	ready readyQueue
	// events holds fresh events, so that their first attempt needs no read.
	events map[relay.EventID]*relay.Event

	toLoad  []*lane
	loading bool

	// spilled says that the store may hold deliveries outside the lanes, the first of them due at sweepAt.
	spilled bool
	sweepAt time.Time
	cursor  store.Due
	// sweeping is set while a sweep reads, and rewoundTo then notes what it must not pass.
	sweeping  bool
	rewoundTo *time.Time
}

func (d *dispatcher) windowSize() int { return max(minWindow, 4*d.destination.Concurrency) }

func (d *dispatcher) depth() int {
	if d.destination.Order == relay.OrderNone {
		return laneDepth + d.destination.Concurrency
	}
	return laneDepth
}

// rewind makes sure that a sweep finds every delivery that is due at or after t.
func (w *window) rewind(t time.Time) {
	t = t.Truncate(time.Microsecond)
	if !t.After(w.cursor.At) {
		w.cursor = store.Due{At: t}
	}
	if !w.spilled || t.Before(w.sweepAt) {
		w.spilled, w.sweepAt = true, t
	}
	if w.sweeping && (w.rewoundTo == nil || t.Before(*w.rewoundTo)) {
		w.rewoundTo = new(t)
	}
}

func (d *dispatcher) wake(w store.Wake) {
	d.arrived = true
	d.rewind(w.From)
	if w.Reload {
		now := time.Now()
		for _, l := range d.lanes {
			l.stale, l.loads = true, -1
			d.advance(l, now)
		}
	}
}

// offer takes a new delivery from memory if there is room, and else leaves it to a sweep.
func (d *dispatcher) offer(delivery *relay.Delivery, event *relay.Event) {
	d.arrived = true
	now := time.Now()
	l, room := d.lanes[delivery.Lane], d.windowSize()
	if d.spilled && !d.sweepAt.After(now) {
		// The other half is the backlog's.
		room /= 2
	}
	switch {
	case d.hold() != relay.HoldNone || l == nil && len(d.lanes) >= room:
		d.rewind(delivery.DueAt)
		return
	case l == nil:
		l = d.newLane(delivery.Lane)
		// Unless the store can hold more of this entity, only the watermark needs reading.
		l.stale = delivery.Lane.HasEntity() && (d.spilled || d.pool.Store.Dialect().Shared)
	case l.holds(delivery.Event):
		return
	case l.queued:
		d.ready.promote(l)
	}
	d.cache(event)
	d.join(l, delivery)
	d.advance(l, now)
}

func (d *dispatcher) newLane(key relay.Lane) *lane {
	if d.lanes == nil {
		d.lanes = map[relay.Lane]*lane{}
	}
	l := &lane{key: key, markKnown: !key.HasEntity(), loads: -1}
	d.lanes[key] = l
	return l
}

func (d *dispatcher) join(l *lane, delivery *relay.Delivery) {
	if l.loading && len(l.joined) < d.depth() {
		l.joined = append(l.joined, delivery)
	} else if l.loading {
		l.stale = true
	}
	if left := l.add(delivery, d.depth()); left != nil {
		d.uncache(left.Event)
	}
}

func cachedSize(event *relay.Event) int64 { return int64(cap(event.Body) + eventOverhead) }

func (d *dispatcher) cache(event *relay.Event) {
	size := cachedSize(event)
	if d.pool.cachedBytes.Add(size) > maxCachedBytes || d.events[event.ID] != nil {
		d.pool.cachedBytes.Add(-size)
		return
	}
	if d.events == nil {
		d.events = map[relay.EventID]*relay.Event{}
	}
	d.events[event.ID] = event
}

func (d *dispatcher) uncache(id relay.EventID) *relay.Event {
	event := d.events[id]
	if event != nil {
		delete(d.events, id)
		d.pool.cachedBytes.Add(-cachedSize(event))
	}
	return event
}

// advance moves a lane on after any change to it: to a load, to the ready queue, or out of memory.
func (d *dispatcher) advance(l *lane, now time.Time) {
	if l.loading || l.queued || d.lanes[l.key] != l || len(l.busy) > 0 && d.destination.Order != relay.OrderNone {
		return
	}
	if hold := d.hold(); hold == relay.HoldFailing && len(l.probes) > 0 {
		d.ready.push(l)
		return
	} else if hold != relay.HoldNone {
		d.rewind(time.Time{})
		d.evict(l)
		return
	}
	l.probes = nil
	next := policy.Next(l.waiting, l.mark, d.destination.Order, now)
	switch {
	case !l.markKnown || l.mustReload() || next.Delivery == nil && (l.stale || l.unseen && next.WaitUntil.IsZero()):
		l.loading = true
		d.toLoad = append(d.toLoad, l)
	case next.Delivery != nil:
		d.ready.push(l)
	case next.WaitUntil.IsZero():
		d.evict(l)
	default:
		l.stopTimer()
		l.timer = time.AfterFunc(next.WaitUntil.Sub(now), func() { d.update(func() { d.advance(l, time.Now()) }) })
	}
}

func (l *lane) mustReload() bool { return l.stale && l.loads < 1 }

func (l *lane) stopTimer() {
	if l.timer != nil {
		l.timer.Stop()
	}
}

func (d *dispatcher) evict(l *lane) {
	if len(l.busy) > 0 {
		return
	}
	l.stopTimer()
	for _, delivery := range l.waiting {
		d.uncache(delivery.Event)
	}
	delete(d.lanes, l.key)
}

// evictIdle empties the ready queue of a destination on hold, but for a probe.
func (d *dispatcher) evictIdle() {
	now := time.Now()
	queued := slices.Concat(d.ready.live, d.ready.replays)
	d.ready = readyQueue{}
	for _, l := range queued {
		l.queued = false
		d.advance(l, now)
	}
}
