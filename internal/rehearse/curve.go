package rehearse

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/weirhq/weir/internal/provider"
	"github.com/weirhq/weir/internal/relay"
)

const day = 24 * time.Hour

// A Curve is what the provider does to a handler that never answers in time.
type Curve struct {
	// Name is the provider's title, and its mode if it has two.
	Name       string  `json:"name"`
	DeadlineMS float64 `json:"deadline_ms"`
	// DeadlineUnconfirmed says that the provider publishes no deadline.
	DeadlineUnconfirmed bool   `json:"deadline_unconfirmed,omitempty"`
	Summary             string `json:"summary"`
	// Modelled says that the times are fitted to a few published figures.
	Modelled bool `json:"modelled,omitempty"`
	// AttemptSeconds holds each attempt's time after the first.
	AttemptSeconds []int `json:"attempt_seconds"`
	// FirstHour and FirstDay are how many times a slow handler would have run for one event.
	FirstHour int `json:"runs_first_hour"`
	FirstDay  int `json:"runs_first_day"`
}

func curveOf(row *provider.Provider, sandbox bool, deadline time.Duration) Curve {
	retries, name := row.Live, row.Title
	if sandbox {
		retries, name = row.Sandbox, name+" (sandbox)"
	} else if len(row.Sandbox.Gaps) > 0 {
		name += " (live)"
	}
	c := Curve{
		Name: name, DeadlineMS: float64(deadline.Milliseconds()), DeadlineUnconfirmed: row.DeadlineUnconfirmed && deadline == row.Deadline,
		Summary: retries.Summary, Modelled: retries.Modelled, AttemptSeconds: []int{0},
	}
	var at time.Duration
	for _, gap := range retries.Gaps {
		at += gap
		c.AttemptSeconds = append(c.AttemptSeconds, int(at.Seconds()))
	}
	c.FirstHour, c.FirstDay = c.runsWithin(time.Hour), c.runsWithin(day)
	return c
}

func (c Curve) runsWithin(span time.Duration) (runs int) {
	for _, at := range c.AttemptSeconds {
		if at <= int(span.Seconds()) {
			runs++
		}
	}
	return runs
}

// Deadline is how long the provider waits for an answer.
func (c Curve) Deadline() time.Duration { return time.Duration(c.DeadlineMS) * time.Millisecond }

// Consequence says what becomes of one event whose handler is always too slow.
func (c Curve) Consequence() string {
	if len(c.AttemptSeconds) == 1 {
		return "A slow handler runs once. The event counts as failed, and is never retried."
	}
	return fmt.Sprintf("For one event, a slow handler would run %d times in the first hour and %d times in the first day.", c.FirstHour, c.FirstDay)
}

// Chart draws the attempts made so far against time, one bar a line, up to the last attempt.
func (c Curve) Chart() []string {
	const width = 60
	total := len(c.AttemptSeconds)
	var lines []string
	for _, span := range []time.Duration{0, 10 * time.Second, time.Minute, 5 * time.Minute, 15 * time.Minute, time.Hour, 4 * time.Hour, 12 * time.Hour, day, 2 * day, 3 * day, math.MaxInt64} {
		runs, label := c.runsWithin(span), "by "+relay.Duration(span).String()
		switch {
		case span == 0:
			label = "at once"
		case span == math.MaxInt64:
			label = "in all"
		case runs == 1:
			continue
		}
		lines = append(lines, fmt.Sprintf("%-7s %s %d", label, strings.Repeat("█", max(1, runs*min(width, total)/total)), runs))
		if runs == total {
			break
		}
	}
	return lines
}
