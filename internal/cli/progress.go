package cli

import (
	"fmt"
	"time"
)

// A progress shows how long work is going: in place on a terminal, and elsewhere as an occasional line.
type progress struct {
	session *session
	last    time.Time
	shown   bool
}

func (s *session) progress() *progress { return &progress{session: s, last: time.Now()} }

const clearLine = "\r\x1b[K"

func (p *progress) update(format string, args ...any) {
	switch terminal := isTerminal(p.session.notes); {
	case terminal && time.Since(p.last) > 200*time.Millisecond:
		_, _ = fmt.Fprint(p.session.notes, clearLine, printable(fmt.Sprintf(format, args...)))
		p.last, p.shown = time.Now(), true
	case time.Since(p.last) > 2*time.Second:
		p.session.note(format, args...)
		p.last = time.Now()
	}
}

// clear makes way for other output.
func (p *progress) clear() {
	if p.shown {
		_, _ = fmt.Fprint(p.session.notes, clearLine)
		p.shown = false
	}
}
