package dispatch

import (
	"errors"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/weirhq/weir/internal/policy"
	"github.com/weirhq/weir/internal/provider"
	"github.com/weirhq/weir/internal/relay"
	"github.com/weirhq/weir/internal/seal"
	"github.com/weirhq/weir/internal/store"
)

var errRouteClosed = errors.New("the destination's settings changed")

// A turn is one delivery's go: an attempt, or the decision to make none.
type turn struct {
	lane     *lane
	delivery *relay.Delivery
	verdict  policy.Verdict
	// Neither a try out of turn nor a probe spends the delivery's retries.
	outOfTurn, probe bool

	// These are as they were when the turn began. event is nil until it is read.
	destination *relay.Destination
	route       *route
	tunnel      Tunnel
	event       *relay.Event

	admittedAt time.Time
	token      *rate.Reservation
}

// A result is how a turn ended. With no field set it was cut short, and counts for nothing.
type result struct {
	attempt *relay.Attempt
	// status and reason settle a delivery for which no request was made.
	status relay.Status
	reason relay.Reason
	// problem is why a filter failed, which may quote the body.
	problem string
	// storeFailed asks for a rest before the next turn.
	storeFailed bool
}

// nextTurn returns nil if the lane has changed since it was queued, and has no turn to take.
func (d *dispatcher) nextTurn(l *lane, now time.Time) *turn {
	var next policy.Turn
	probe := d.health.Paused() && len(l.probes) > 0
	if probe {
		next.Delivery = l.probes[0]
	} else if !l.mustReload() && (len(l.busy) == 0 || d.destination.Order == relay.OrderNone) {
		next = policy.Next(l.waiting, l.mark, d.destination.Order, now)
	}
	if next.Delivery == nil {
		return nil
	}
	verdict := policy.Judge(next.Delivery, l.mark, d.destination.Stale)
	if !verdict.Late() {
		verdict.Newer = policy.PossiblyNewer(next.Delivery, l.waiting, d.inheritedAt)
	}
	return &turn{lane: l, delivery: next.Delivery, outOfTurn: next.OutOfTurn, probe: probe, verdict: verdict}
}

func (d *dispatcher) begin(t *turn) {
	l := t.lane
	if t.probe {
		l.probes = l.probes[1:]
	}
	l.waiting = slices.DeleteFunc(l.waiting, func(waiting *relay.Delivery) bool { return waiting == t.delivery })
	l.busy, l.loads = append(l.busy, t.delivery.Event), 0
	l.unseen = l.unseen || l.partial
	if d.route == nil {
		d.route = new(route)
	}
	t.destination, t.route, t.tunnel, t.event = d.destination, d.route, d.tunnel, d.uncache(t.delivery.Event)
	d.unfinished++
}

// run takes an admitted turn, without the lock.
func (d *dispatcher) run(t *turn) {
	r := d.attempt(t)
	t.event = nil
	if r.attempt != nil && d.pool.Observer != nil {
		d.pool.Observer.Attempted(t.destination, t.delivery, r.attempt)
	}
	d.update(func() {
		d.inFlight--
		d.bytesInFlight -= t.delivery.Size
		d.gate.leave()
		if r.attempt == nil && t.token != nil {
			t.token.CancelAt(t.admittedAt)
		}
		d.conclude(t, r)
	})
}

func (d *dispatcher) attempt(t *turn) result {
	if t.event == nil {
		var err error
		t.event, err = d.pool.Store.Event(d.ctx, t.delivery.Event)
		if errors.Is(err, store.ErrExpired) || errors.Is(err, store.ErrNotFound) || errors.Is(err, seal.ErrDamaged) {
			return result{status: relay.StatusFailed, reason: relay.ReasonUnreadable}
		} else if err != nil {
			return result{storeFailed: true}
		}
	}
	endpoint, err := d.pool.Endpoints.For(t.destination.Source)
	if err == nil {
		err = t.route.prepare(d.pool, t.destination)
	}
	if errors.Is(err, errRouteClosed) {
		return result{}
	}
	if err == nil {
		if r, wanted := d.filter(t); !wanted {
			return r
		}
	}
	if !d.valid() {
		return result{}
	}
	attempt := &relay.Attempt{Number: t.delivery.Attempts + 1, Cause: t.delivery.Cause, Stale: t.verdict.Late(), At: time.Now()}
	if err != nil {
		attempt.Error = "the settings cannot be used: " + err.Error()
		return result{attempt: attempt}
	}
	answer, counts := d.send(t, endpoint, attempt)
	if !counts {
		return result{}
	}
	attempt.Answer, attempt.Duration = answer, time.Since(attempt.At)
	return result{attempt: attempt}
}

// send reports false if Weir hung up or a tunnel was cut, which is no failure of the handler's.
func (d *dispatcher) send(t *turn, endpoint *provider.Endpoint, attempt *relay.Attempt) (_ relay.Answer, counts bool) {
	if t.destination.Tunnel {
		return t.tunnel.Carry(d.ctx, t.event, timeout(t.destination), func(at time.Time) relay.Request {
			dated := *attempt
			dated.At = at
			return t.request(endpoint, &dated)
		})
	}
	answer := t.route.sender.Do(d.ctx, t.request(endpoint, attempt))
	return answer, answer.Code != 0 || d.ctx.Err() == nil
}

// filter asks the destination's current settings, since a replay may bring what they once refused.
func (d *dispatcher) filter(t *turn) (r result, wanted bool) {
	if !policy.WantsType(t.destination.Types, t.event.Type) {
		return result{status: relay.StatusFiltered, reason: relay.ReasonType}, false
	}
	if t.route.filter == nil {
		return result{}, true
	}
	wanted, err := t.route.filter.Match(d.ctx, t.event.Type, t.event.Body)
	switch {
	case d.ctx.Err() != nil:
		return result{}, false
	case err != nil:
		return result{status: relay.StatusFailed, reason: relay.ReasonFilterError, problem: err.Error()}, false
	}
	return result{status: relay.StatusFiltered, reason: relay.ReasonFilter}, wanted
}
