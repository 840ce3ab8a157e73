package control_test

import (
	"testing"
	"time"

	"github.com/weirhq/weir/internal/control"
)

func TestAPinnedFilterTakesNoLaterEvents(t *testing.T) {
	counted := time.Date(2026, 5, 2, 12, 0, 0, 0, time.UTC)
	for _, c := range []struct{ since, until, want string }{
		{"", "", " to 2026-05-02T12:00:00Z"},
		{"2h", "1h", "2026-05-02T10:00:00Z to 2026-05-02T11:00:00Z"},
		{"2026-05-02", "2026-05-03", "2026-05-02T00:00:00Z to 2026-05-02T12:00:00Z"},
		{"2026-05-03", "", "2026-05-03T00:00:00Z to 2026-05-03T00:00:00Z"},
		{"", "soon", " to soon"},
	} {
		f := control.EventFilter{Since: c.since, Until: c.until}
		if f.Pin(counted); f.Since+" to "+f.Until != c.want {
			t.Errorf("%q to %q became %q to %q, want %q", c.since, c.until, f.Since, f.Until, c.want)
		}
	}
}
