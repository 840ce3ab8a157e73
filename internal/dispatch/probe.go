package dispatch

import (
	"errors"
	"slices"
	"time"

	"github.com/weirhq/weir/internal/policy"
	"github.com/weirhq/weir/internal/relay"
	"github.com/weirhq/weir/internal/store"
)

// probeState is what a paused destination needs to find out whether its handler is back.
type probeState struct {
	// arrived says that an event has come since the last probe.
	arrived bool
	// choosing is set while the store is asked what to try.
	choosing bool
	// probeCounted says that the probe under way has made a request.
	probeCounted bool
}

// probeIfDue waits for an empty window, so that nothing changes what the probe reads.
func (d *dispatcher) probeIfDue(now time.Time) {
	if d.choosing || len(d.lanes) > 0 {
		return
	}
	if at := policy.NextProbe(d.health, d.destination.Probe.Std(), d.arrived); at.After(now) {
		d.pumpAt(at, now)
		return
	}
	d.choosing, d.probeCounted = true, false
	go d.chooseProbe(d.destination.Order == relay.OrderStrict, d.health.PausedAt)
}

func (d *dispatcher) chooseProbe(strict bool, pausedAt time.Time) {
	var found *lane
	d.read(func() (err error) {
		found, err = d.readProbe(strict)
		return err
	})
	d.update(func() {
		d.choosing = false
		if d.hold() != relay.HoldFailing || !d.health.PausedAt.Equal(pausedAt) {
			return
		}
		now := time.Now()
		if found == nil {
			d.countProbe(now)
			return
		}
		l := d.newLane(found.key)
		*l = *found
		d.advance(l, now)
	})
}

// readProbe returns the lane of the least-tried delivery, set to try its oldest and then that one.
func (d *dispatcher) readProbe(strict bool) (*lane, error) {
	s, id := d.pool.Store, d.lease.Destination
	least, err := s.LeastTried(d.ctx, id, strict)
	if errors.Is(err, store.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	lanes := []relay.Lane{least.Lane}
	heads, err := s.LaneHeads(d.ctx, id, lanes, laneDepth)
	if err != nil || len(heads) == 0 {
		return nil, err
	}
	slices.SortFunc(heads, compareDeliveries)
	tries := []*relay.Delivery{policy.Oldest(heads)}
	if !strict && tries[0].Event != least.Event {
		if i := slices.IndexFunc(heads, func(h *relay.Delivery) bool { return h.Event == least.Event }); i >= 0 {
			least = heads[i]
		}
		tries = append(tries, least)
	}
	marks, err := s.Watermarks(d.ctx, id, lanes)
	return &lane{key: least.Lane, waiting: heads, probes: tries, mark: marks[least.Lane], markKnown: true, stale: true}, err
}

func (d *dispatcher) countProbe(now time.Time) {
	d.health.ProbedAt = now
	if !d.probeCounted {
		d.health.Probes++
		d.probeCounted, d.arrived = true, false
	}
}
