// Package tunnel makes a laptop a destination. A Listener there dials the Hub of
// any node, which hands it the dispatcher's attempts over one WebSocket.
//
// An attempt takes two steps. The body crosses first, in pieces. The listener then
// asks for headers that are signed as of a time on its own clock, so that neither a
// slow link nor a wrong clock makes a signature look old to the handler.
package tunnel

import (
	"context"
	"errors"
	"sync"
	"syscall"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"github.com/weirhq/weir/internal/control"
)

const (
	// Each end pings once a beat, and gives up after hearing nothing for silence. WebSocket's own
	// pings would not do: they wait behind a large body, and would end a link that is only slow.
	beat    = 5 * time.Second
	silence = 3 * beat
	// writeTimeout ends a link whose other end pings and does not read.
	writeTimeout = time.Minute
	// farewell is how long the other end gets to hear why a link ends.
	farewell = time.Second
)

// A link is one connection. Its context ends with it, and has the reason as its cause.
type link struct {
	ctx context.Context
	end context.CancelCauseFunc

	conn    *websocket.Conn
	writing sync.Mutex
	workers sync.WaitGroup
}

func newLink(ctx context.Context, conn *websocket.Conn, maxFrame int64) *link {
	conn.SetReadLimit(maxFrame)
	l := &link{conn: conn}
	l.ctx, l.end = context.WithCancelCause(ctx)
	return l
}

// start pings, and passes each frame that arrives to receive, which must not block.
func (l *link) start(receive func(frame) error) {
	l.workers.Go(func() {
		for {
			select {
			case <-l.ctx.Done():
				return
			case <-time.After(beat):
				l.send(frame{Kind: kindPing})
			}
		}
	})
	l.workers.Go(func() {
		for {
			f, err := l.read()
			if err != nil {
				l.end(err)
				return
			}
			if l.ctx.Err() == nil && f.Kind != kindPing {
				if err := receive(f); err != nil {
					l.end(err)
				}
			}
		}
	})
}

// read outlasts the link's context, whose end would close the connection before the farewell.
func (l *link) read() (f frame, err error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(l.ctx), silence)
	defer cancel()
	switch err = wsjson.Read(ctx, l.conn, &f); {
	case err == nil:
		return f, nil
	case ctx.Err() != nil:
		return f, unavailable("the connection was silent for " + silence.String())
	}
	return f, explain(err)
}

func explain(err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return unavailable("the connection broke: " + errno.Error())
	}
	if errors.Is(err, websocket.ErrMessageTooBig) {
		return errOutOfStep
	}
	return unavailable("the connection was closed")
}

// unavailable is a reason to end a link that does not rule out another.
func unavailable(message string) *control.Error {
	return &control.Error{Kind: control.KindUnavailable, Code: "tunnel_ended", Message: message}
}

// send does nothing once the link has ended.
func (l *link) send(f frame) {
	l.writing.Lock()
	defer l.writing.Unlock()
	if l.ctx.Err() == nil {
		l.write(f)
	}
}

func (l *link) write(f frame) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(l.ctx), writeTimeout)
	defer cancel()
	if err := wsjson.Write(ctx, l.conn, f); err != nil {
		l.end(explain(err))
	}
}

// close follows the link's end. With a last frame, it gives the other end a moment to read that and hang up.
func (l *link) close(last *frame) {
	if last != nil {
		defer time.AfterFunc(farewell, func() { _ = l.conn.CloseNow() }).Stop()
		l.writing.Lock()
		l.write(*last)
		l.writing.Unlock()
		l.workers.Wait()
	}
	_ = l.conn.CloseNow()
	l.workers.Wait()
}
