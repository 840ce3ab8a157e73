package control

import "time"

// SetClock replaces the time by which credentials expire and tries come back.
func (c *Control) SetClock(now func() time.Time) { c.now = now }
