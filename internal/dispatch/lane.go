package dispatch

import (
	"slices"
	"time"

	"github.com/weirhq/weir/internal/policy"
	"github.com/weirhq/weir/internal/relay"
)

// A lane is the part of one entity's queue that is in memory. It stays only
// while it is loading, ready, busy or waiting for its creation.
type lane struct {
	key relay.Lane
	// waiting is sorted by policy.Compare.
	waiting []*relay.Delivery
	// busy holds the events whose turn has begun and is not committed.
	busy []relay.EventID
	mark relay.Watermark
	// probes holds what is left to try if the lane was made by a probe.
	probes []*relay.Delivery
	timer  *time.Timer

	markKnown, loading, queued bool
	// partial says that the store holds more of the lane, and gap that some of it sorts before the last in waiting.
	partial, gap bool
	// stale says that the store has changed, and unseen that it may hold something that can go.
	stale, unseen bool
	// loads counts reloads since the last turn, so that a lane that keeps changing still gets one.
	loads int
	// joined holds what came during a load, which the load may have missed.
	joined []*relay.Delivery
}

func (l *lane) find(event relay.EventID) *relay.Delivery {
	if i := slices.IndexFunc(l.waiting, func(d *relay.Delivery) bool { return d.Event == event }); i >= 0 {
		return l.waiting[i]
	}
	return nil
}

func (l *lane) holds(event relay.EventID) bool {
	return l.find(event) != nil || slices.Contains(l.busy, event)
}

func compareDeliveries(a, b *relay.Delivery) int { return policy.Compare(a.Stamp, b.Stamp) }

// add puts a delivery in its place. It returns the one, if any, that is left to the store for lack of room.
func (l *lane) add(d *relay.Delivery, depth int) (left *relay.Delivery) {
	at, _ := slices.BinarySearchFunc(l.waiting, d, compareDeliveries)
	if l.partial && at == len(l.waiting) {
		l.unseen = true
		return d
	}
	l.waiting = slices.Insert(l.waiting, at, d)
	if last := len(l.waiting) - 1; last >= depth {
		left, l.waiting = l.waiting[last], l.waiting[:last]
		l.partial, l.unseen = true, true
	}
	return left
}

// A readyQueue holds the lanes that can take a turn, first come first served,
// but replays after everything else.
type readyQueue struct{ live, replays []*lane }

func (q *readyQueue) push(l *lane) {
	l.queued = true
	if slices.ContainsFunc(l.waiting, func(d *relay.Delivery) bool { return d.Cause != relay.CauseReplay }) {
		q.live = append(q.live, l)
	} else {
		q.replays = append(q.replays, l)
	}
}

// promote moves a lane of replays that a live event has joined.
func (q *readyQueue) promote(l *lane) {
	if i := slices.Index(q.replays, l); i >= 0 {
		q.replays, q.live = slices.Delete(q.replays, i, i+1), append(q.live, l)
	}
}

func (q *readyQueue) first() *[]*lane {
	if len(q.live) > 0 {
		return &q.live
	}
	return &q.replays
}

func (q *readyQueue) peek() *lane {
	if lanes := *q.first(); len(lanes) > 0 {
		return lanes[0]
	}
	return nil
}

func (q *readyQueue) pop() {
	lanes := q.first()
	(*lanes)[0].queued = false
	(*lanes)[0] = nil
	*lanes = (*lanes)[1:]
}
