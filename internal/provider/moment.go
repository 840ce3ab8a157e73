package provider

import (
	"strconv"
	"strings"
	"time"
)

// A timeFormat is how a signed timestamp is written.
type timeFormat string

const (
	unixSeconds      timeFormat = ""
	unixMilliseconds timeFormat = "milliseconds"
	rfc3339          timeFormat = "rfc3339"
)

func (f timeFormat) format(at time.Time) string {
	switch f {
	case unixMilliseconds:
		return strconv.FormatInt(at.UnixMilli(), 10)
	case rfc3339:
		return at.UTC().Format(time.RFC3339)
	default:
		return strconv.FormatInt(at.Unix(), 10)
	}
}

func (f timeFormat) parse(text string) (time.Time, bool) {
	if f == rfc3339 {
		at, err := time.Parse(time.RFC3339Nano, text)
		return at, err == nil
	}
	// 53 bits are ample, and keep the arithmetic on the result from overflowing.
	count, err := strconv.ParseUint(text, 10, 53)
	if f == unixMilliseconds {
		return time.UnixMilli(int64(count)), err == nil //nolint:gosec // 53 bits
	}
	return time.Unix(int64(count), 0), err == nil //nolint:gosec // 53 bits
}

// eventLayouts are how events write their own time. One with no zone is in UTC.
var eventLayouts = []string{time.RFC3339Nano, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05", time.DateTime, "2006-01-02 15:04:05Z07:00"}

// eventTime reads a date and time, or Unix time in the unit that its size
// suggests. It returns zero for anything else, and for what nanoseconds cannot count.
func eventTime(text string) time.Time {
	if len(text) > 64 {
		return time.Time{}
	}
	if strings.IndexByte(text, ':') < 0 {
		return unixTime(text)
	}
	for _, layout := range eventLayouts {
		if at, err := time.Parse(layout, text); err == nil {
			return countable(at)
		}
	}
	return time.Time{}
}

func unixTime(text string) time.Time {
	if text == "" {
		return time.Time{}
	}
	whole, fraction, hasFraction := strings.Cut(text, ".")
	count, err := strconv.ParseInt(whole, 10, 64)
	switch {
	case err != nil:
		return time.Time{}
	case count >= 1e17:
		return countable(time.Unix(0, count))
	case count >= 1e14:
		return countable(time.UnixMicro(count))
	case count >= 1e11:
		return countable(time.UnixMilli(count))
	case !hasFraction:
		return countable(time.Unix(count, 0))
	}
	part, err := time.ParseDuration("0." + fraction + "s")
	if err != nil || part >= time.Second {
		return time.Time{}
	}
	return countable(time.Unix(count, int64(part)))
}

func countable(at time.Time) time.Time {
	const lastSecond = (1<<63 - 1) / int64(time.Second)
	if at.Unix() <= 0 || at.Unix() >= lastSecond {
		return time.Time{}
	}
	return at.UTC()
}
