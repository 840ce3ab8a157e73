package e2e

import (
	"encoding/json"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/weirhq/weir/internal/store/storetest"
	"github.com/weirhq/weir/test/rig"
)

// A laptop is a listener whose lines and end a test looks at.
type laptop struct {
	*rig.Listener
	t *testing.T
}

func listenAt(t *testing.T, weirURL, token string, args ...string) *laptop {
	t.Helper()
	return &laptop{rig.Listen(t, weirURL, token, args...), t}
}

func (l *laptop) read(name string) string { return l.Read(name) }

func (l *laptop) await(note string, times int) {
	l.t.Helper()
	l.Await(note, times)
}

// ends waits for the listener to exit with a code, having said something.
func (l *laptop) ends(code int, note string) {
	l.t.Helper()
	l.await(note, 1)
	select {
	case <-l.Exited:
	case <-time.After(time.Minute):
		l.t.Fatal("the listener did not exit")
	}
	if got := l.Process.ProcessState.ExitCode(); got != code {
		l.t.Errorf("the listener exited with %d, want %d", got, code)
	}
}

func (l *laptop) stop() {
	l.t.Helper()
	storetest.Must(l.t, l.Process.Process.Signal(syscall.SIGINT))
	l.ends(0, "Stopped")
}

type listenLine struct {
	ID, Type, Error string
	Code, Attempt   int
}

func (l *laptop) lines() (lines []listenLine) {
	for text := range strings.Lines(l.read("out")) {
		var line listenLine
		storetest.Must(l.t, json.Unmarshal([]byte(text), &line))
		lines = append(lines, line)
	}
	return lines
}

// A wire is the network between a laptop and Weir.
type wire struct {
	url string
	// delay holds back what Weir sends.
	delay atomic.Int64

	mu    sync.Mutex
	to    string
	conns map[net.Conn]*atomic.Bool
}

func newWire(t *testing.T, to *rig.Relay) *wire {
	socket, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	storetest.Must(t, err)
	w := &wire{url: "http://" + socket.Addr().String(), conns: map[net.Conn]*atomic.Bool{}}
	w.leadTo(to)
	t.Cleanup(func() {
		_ = socket.Close()
		w.cut()
	})
	go func() {
		for near, err := socket.Accept(); err == nil; near, err = socket.Accept() {
			w.mu.Lock()
			if far, err := new(net.Dialer).DialContext(t.Context(), "tcp", w.to); err == nil {
				dead := new(atomic.Bool)
				w.conns[near], w.conns[far] = dead, dead
				go relayBytes(near, far, dead, new(atomic.Int64))
				go relayBytes(far, near, dead, &w.delay)
			} else {
				_ = near.Close()
			}
			w.mu.Unlock()
		}
	}()
	return w
}

func relayBytes(from, to net.Conn, dead *atomic.Bool, delay *atomic.Int64) {
	type packet struct {
		data []byte
		due  time.Time
	}
	packets := make(chan packet, 64)
	go func() {
		defer close(packets)
		for {
			data := make([]byte, 32<<10)
			n, err := from.Read(data)
			if err != nil {
				return
			}
			packets <- packet{data[:n], time.Now().Add(time.Duration(delay.Load()))}
		}
	}()
	for p := range packets {
		if time.Sleep(time.Until(p.due)); !dead.Load() {
			_, _ = to.Write(p.data)
		}
	}
	if !dead.Load() {
		_ = to.Close()
	}
}

// leadTo sends new connections to a node.
func (w *wire) leadTo(node *rig.Relay) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.to = strings.TrimPrefix(node.AdminURL(""), "http://")
}

// cut closes the connections.
func (w *wire) cut() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for conn := range w.conns {
		_ = conn.Close()
	}
	clear(w.conns)
}

// deaden drops all that the connections carry, and tells neither end.
func (w *wire) deaden() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, dead := range w.conns {
		dead.Store(true)
	}
}
