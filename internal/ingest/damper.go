package ingest

import (
	"sync"
	"time"

	"github.com/weirhq/weir/internal/relay"
)

// logEvery damps each reason at each source.
const logEvery = 10 * time.Second

// A logDamper lets each kind of line through once in a while.
type logDamper struct {
	mu    sync.Mutex
	lines map[logKey]logState
}

type logKey struct {
	source relay.SourceID
	code   string
}

type logState struct {
	at      time.Time
	skipped int
}

// due reports whether to log now, and how many lines were left out since the last.
func (d *logDamper) due(source relay.SourceID, code string, now time.Time) (skipped int, due bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.lines == nil {
		d.lines = map[logKey]logState{}
	}
	key := logKey{source, code}
	state := d.lines[key]
	if now.Sub(state.at) < logEvery {
		d.lines[key] = logState{state.at, state.skipped + 1}
		return 0, false
	}
	d.lines[key] = logState{at: now}
	return state.skipped, true
}
