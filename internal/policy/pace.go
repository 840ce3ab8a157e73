package policy

import (
	"time"

	"github.com/weirhq/weir/internal/relay"
)

// The wait after a 429 that names none doubles between these.
const (
	firstSlowdown = time.Second
	lastSlowdown  = time.Minute
)

// A Pace is how hard a destination may be pushed. Like TCP, it doubles its
// requests in flight until the handler objects, then halves them and creeps up.
// The zero value is full speed.
type Pace struct {
	// QuietUntil is when attempts may start again.
	QuietUntil time.Time
	slowedAt   time.Time
	slowdowns  int
	limit      float64
	objected   bool
}

// RampUp is the pace of a destination that has just recovered.
func RampUp() Pace { return Pace{limit: 1} }

// Limit is how many attempts may be in flight.
func (p *Pace) Limit(concurrency int) int {
	if p.limit == 0 {
		return concurrency
	}
	return min(int(p.limit), concurrency)
}

// Succeeded speeds up.
func (p *Pace) Succeeded(concurrency int) {
	p.slowdowns = 0
	switch {
	case p.limit == 0:
	case p.limit >= float64(concurrency):
		p.limit, p.objected = 0, false
	case p.objected:
		p.limit += 1 / p.limit
	default:
		p.limit++
	}
}

// Throttled slows down. It reports false for an attempt that was already in
// flight at the last slowdown, which is part of the same objection.
func (p *Pace) Throttled(attempt *relay.Attempt, concurrency int) bool {
	now := attempt.At.Add(attempt.Duration)
	fresh := attempt.At.After(p.slowedAt)
	wait := min(attempt.RetryAfter, MaxRetryAfter)
	if fresh {
		if wait <= 0 {
			wait = grow(firstSlowdown, 2, p.slowdowns, lastSlowdown)
		}
		p.slowdowns++
		p.slowedAt, p.objected = now, true
		p.limit = max(1, float64(p.Limit(concurrency))/2)
	}
	if until := now.Add(wait); until.After(p.QuietUntil) {
		p.QuietUntil = until
	}
	return fresh
}
