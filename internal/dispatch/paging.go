package dispatch

import (
	"slices"
	"time"

	"github.com/weirhq/weir/internal/relay"
	"github.com/weirhq/weir/internal/store"
)

const (
	sweepPage    = 1024
	lanesPerLoad = 256
)

// sweepIfDue reads the next page of the queue by due time, if there is room for it.
func (d *dispatcher) sweepIfDue(now time.Time) {
	if !d.spilled || d.sweeping || len(d.lanes) > d.windowSize()/2 {
		return
	}
	if d.sweepAt.After(now) {
		d.pumpAt(d.sweepAt, now)
		return
	}
	d.sweeping, d.rewoundTo = true, nil
	after := d.cursor
	d.spawn(func() { d.sweep(after) })
}

func (d *dispatcher) sweep(after store.Due) {
	var page []store.Due
	if !d.read(func() (err error) {
		page, err = d.pool.Store.DueAfter(d.ctx, d.lease.Destination, after, sweepPage)
		return err
	}) {
		return
	}
	d.update(func() {
		now := time.Now()
		d.spilled, d.sweepAt = len(page) == sweepPage, time.Time{}
		for _, due := range page {
			if due.At.After(now) {
				d.spilled, d.sweepAt = true, due.At
				break
			}
			d.cursor = due
			d.found(due, now)
		}
		d.sweeping = false
		if d.rewoundTo != nil {
			d.rewind(*d.rewoundTo)
		}
	})
}

// found gives a due delivery a lane that will see it.
func (d *dispatcher) found(due store.Due, now time.Time) {
	l := d.lanes[due.Lane]
	if l == nil {
		l = d.newLane(due.Lane)
	}
	if known := l.find(due.Event); known == nil && !slices.Contains(l.busy, due.Event) || known != nil && !known.DueAt.Equal(due.At) {
		l.stale = true
	}
	d.advance(l, now)
}

// A load is one read of some lanes' watermarks and waiting deliveries.
type load struct {
	lanes []*lane
	// marks and queues name the lanes whose watermark and deliveries are wanted.
	marks, queues []relay.Lane
	// busy holds the deliveries that the dispatcher knows better than the store.
	busy  map[relay.EventID]bool
	depth int

	watermarks map[relay.Lane]relay.Watermark
	heads      map[relay.Lane][]*relay.Delivery
}

func (d *dispatcher) loadIfNeeded() {
	if !d.loading && len(d.toLoad) > 0 {
		d.loading = true
		d.spawn(d.runLoads)
	}
}

func (d *dispatcher) runLoads() {
	var next *load
	d.update(func() { next = d.planLoad() })
	for next != nil {
		// This fails only once the dispatcher has stopped, and then the lanes are evicted.
		d.read(func() error { return d.readLanes(next) })
		d.update(func() {
			d.finishLoad(next)
			next = d.planLoad()
		})
	}
}

func (d *dispatcher) planLoad() *load {
	n := min(len(d.toLoad), lanesPerLoad)
	if d.loading = n > 0; !d.loading {
		return nil
	}
	next := &load{lanes: d.toLoad[:n:n], depth: d.depth(), busy: map[relay.EventID]bool{}}
	d.toLoad = d.toLoad[n:]
	for _, l := range next.lanes {
		if !l.markKnown {
			next.marks = append(next.marks, l.key)
		}
		if l.stale || l.unseen {
			next.queues = append(next.queues, l.key)
		}
		for _, event := range l.busy {
			next.busy[event] = true
		}
		l.stale, l.unseen, l.joined = false, false, nil
		l.loads++
	}
	return next
}

func (d *dispatcher) readLanes(next *load) (err error) {
	s, id := d.pool.Store, d.lease.Destination
	if next.watermarks, err = s.Watermarks(d.ctx, id, next.marks); err != nil {
		return err
	}
	heads, err := s.LaneHeads(d.ctx, id, next.queues, next.depth)
	if err != nil {
		return err
	}
	next.heads = make(map[relay.Lane][]*relay.Delivery, len(next.queues))
	for _, key := range next.queues {
		next.heads[key] = nil
	}
	for _, head := range heads {
		next.heads[head.Lane] = append(next.heads[head.Lane], head)
	}
	now := time.Now()
	for key, head := range next.heads {
		if len(head) < next.depth || slices.ContainsFunc(head, func(h *relay.Delivery) bool { return !h.DueAt.After(now) && !next.busy[h.Event] }) {
			continue
		}
		// All of the head is backing off, so what is due lies further back.
		due, err := s.LaneDue(d.ctx, id, key, now, next.depth)
		if err != nil {
			return err
		}
		next.heads[key] = append(head, due...)
	}
	return nil
}

func (d *dispatcher) finishLoad(done *load) {
	now := time.Now()
	for _, l := range done.lanes {
		if !l.markKnown {
			l.mark, l.markKnown = done.watermarks[l.key], true
		}
		l.loading = false
		if heads, read := done.heads[l.key]; read {
			d.replaceWaiting(l, heads, done)
		}
		l.joined = nil
		d.advance(l, now)
	}
}

func (d *dispatcher) replaceWaiting(l *lane, heads []*relay.Delivery, done *load) {
	before := l.waiting
	l.partial, l.gap = len(heads) >= done.depth, len(heads) > done.depth
	heads = slices.DeleteFunc(heads, func(h *relay.Delivery) bool { return done.busy[h.Event] })
	slices.SortFunc(heads, compareDeliveries)
	l.waiting = slices.CompactFunc(heads, func(a, b *relay.Delivery) bool { return a.Event == b.Event })
	for _, delivery := range l.joined {
		if !l.holds(delivery.Event) {
			l.add(delivery, len(l.waiting)+1)
		}
	}
	for _, delivery := range before {
		if !l.holds(delivery.Event) {
			d.uncache(delivery.Event)
		}
	}
}
