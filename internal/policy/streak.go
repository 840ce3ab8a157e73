package policy

import (
	"time"

	"github.com/weirhq/weir/internal/relay"
)

const (
	secondAlertAt = 5
	// PauseAt is the streak at which a destination pauses.
	PauseAt = 20
	// alertEvery damps each kind of alert about one destination.
	alertEvery = time.Hour
	// probeSpread is how many times longer than the first the last wait between probes is.
	probeSpread = 15
)

// Fail extends a streak, and returns the alert that is due, if any.
func Fail(h relay.Health, problem string, now time.Time) (relay.Health, relay.AlertType) {
	h.Failures++
	h.LastError = problem
	if h.Failures == 1 {
		h.FailingSince = now
	}
	switch {
	case h.Failures == 1 && undamped(&h.FirstAlertAt, now), h.Failures == secondAlertAt && undamped(&h.FifthAlertAt, now):
		return h, relay.AlertFailing
	case h.Failures >= PauseAt && !h.Paused():
		h.PausedAt, h.ProbedAt = now, now
		return h, relay.AlertPaused
	}
	return h, ""
}

// Succeed ends a streak, and returns the alert that is due, if any.
func Succeed(h relay.Health) (relay.Health, relay.AlertType) {
	ended := h.Since(h.FailingSince)
	if h.Paused() {
		return ended, relay.AlertRecovered
	}
	return ended, ""
}

// Exhaust notes that a delivery ran out of retries, and returns the alert that is due, if any.
func Exhaust(h relay.Health, now time.Time) (relay.Health, relay.AlertType) {
	// An incident lasts until deliveries have stopped failing for a while.
	last := h.ExhaustedAlertAt
	h.ExhaustedAlertAt = now
	if now.Sub(last) < alertEvery {
		return h, ""
	}
	return h, relay.AlertExhausted
}

func undamped(last *time.Time, now time.Time) bool {
	if now.Sub(*last) < alertEvery {
		return false
	}
	*last = now
	return true
}

// NextProbe is when a paused destination is next tried. An event that arrived
// since the last probe brings it forward.
func NextProbe(h relay.Health, every time.Duration, arrived bool) time.Time {
	if arrived {
		return h.ProbedAt.Add(every)
	}
	return h.ProbedAt.Add(grow(every, 2, h.Probes, probeSpread*every))
}
