package relay

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/xhit/go-str2duration/v2"
)

// A Duration is written as 90s, 1h30m or 30d.
type Duration time.Duration

// Std converts it for the time package.
func (d Duration) Std() time.Duration { return time.Duration(d) }

func (d Duration) String() string {
	const day = 24 * time.Hour
	if d > 0 && d.Std()%day == 0 {
		return fmt.Sprintf("%dd", d.Std()/day)
	}
	return str2duration.String(d.Std())
}

// MarshalText is String.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText reads a duration in any letter case.
func (d *Duration) UnmarshalText(text []byte) error {
	if strings.HasSuffix(string(text), "M") {
		return fmt.Errorf("%q could mean minutes or months; write minutes as 6m and months in days, as 180d", text)
	}
	parsed, err := str2duration.ParseDuration(strings.ToLower(strings.ReplaceAll(string(text), " ", "")))
	if err != nil || parsed < 0 {
		return fmt.Errorf("%q is not a duration such as 30s, 5m, 12h or 30d", text)
	}
	*d = Duration(parsed)
	return nil
}

// A ByteSize is written as 512KiB or 25MiB.
type ByteSize int64

func (s ByteSize) String() string {
	for _, unit := range []struct {
		name string
		size ByteSize
	}{{"MiB", 1 << 20}, {"KiB", 1 << 10}, {"MB", 1e6}, {"kB", 1e3}} {
		if s > 0 && s%unit.size == 0 {
			return fmt.Sprintf("%d%s", s/unit.size, unit.name)
		}
	}
	return fmt.Sprintf("%dB", int64(s))
}

// MarshalText is String.
func (s ByteSize) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText reads a size, or a bare number of bytes.
func (s *ByteSize) UnmarshalText(text []byte) error {
	parsed, err := humanize.ParseBytes(string(text))
	if err != nil || parsed > math.MaxInt64 {
		return fmt.Errorf("%q is not a size such as 512KiB or 25MiB", text)
	}
	*s = ByteSize(parsed)
	return nil
}

// A Rate is written as 50/s, 600/m or 1000/h. Its zero value is no limit.
type Rate struct {
	Count int
	Per   time.Duration
}

// PerSecond is the rate as one number, and zero for no limit.
func (r Rate) PerSecond() float64 {
	if r.Count == 0 {
		return 0
	}
	return float64(r.Count) / r.Per.Seconds()
}

func (r Rate) String() string {
	switch {
	case r.Count == 0:
		return ""
	case r.Per == time.Minute:
		return fmt.Sprintf("%d/m", r.Count)
	case r.Per == time.Hour:
		return fmt.Sprintf("%d/h", r.Count)
	}
	return fmt.Sprintf("%d/s", r.Count)
}

// MarshalText is String.
func (r Rate) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText reads a rate. Empty text is no limit.
func (r *Rate) UnmarshalText(text []byte) error {
	*r = Rate{}
	if len(text) == 0 {
		return nil
	}
	number, unit, _ := strings.Cut(strings.ToLower(strings.ReplaceAll(string(text), " ", "")), "/")
	switch unit {
	case "s", "sec", "second":
		r.Per = time.Second
	case "m", "min", "minute":
		r.Per = time.Minute
	case "h", "hour":
		r.Per = time.Hour
	}
	count, err := strconv.Atoi(number)
	if err != nil || count < 1 || r.Per == 0 {
		return fmt.Errorf("%q is not a rate such as 50/s, 600/m or 1000/h", text)
	}
	r.Count = count
	return nil
}
