package e2e

import (
	"encoding/json"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/weirhq/weir/internal/store/storetest"
	"github.com/weirhq/weir/test/rig"
)

// A laptop is one run of `weir listen paddle`.
type laptop struct {
	t       *testing.T
	dir     string
	process *exec.Cmd
	exited  chan struct{}
}

// listenAt returns once the laptop is connected.
func listenAt(t *testing.T, weirURL, token string, args ...string) *laptop {
	t.Helper()
	l := &laptop{t: t, dir: t.TempDir(), exited: make(chan struct{})}
	l.process = rig.Command(t.Context(), t, l.dir, []string{"WEIR_URL=" + weirURL, "WEIR_TOKEN=" + token},
		append([]string{"listen", "paddle", "--json"}, args...)...)
	create := func(name string) *os.File {
		file, err := os.Create(filepath.Join(l.dir, name))
		storetest.Must(t, err)
		t.Cleanup(func() { _ = file.Close() })
		return file
	}
	l.process.Stdout, l.process.Stderr = create("out"), create("notes")
	storetest.Must(t, l.process.Start())
	go func() {
		defer close(l.exited)
		_ = l.process.Wait()
	}()
	t.Cleanup(func() {
		if <-l.exited; t.Failed() || strings.Contains(l.read("notes"), "DATA RACE") {
			t.Errorf("the listener said:\n%s", l.read("notes"))
		}
	})
	l.await("Connected", 1)
	return l
}

func (l *laptop) read(name string) string {
	text, _ := os.ReadFile(filepath.Join(l.dir, name))
	return string(text)
}

func (l *laptop) await(note string, times int) {
	l.t.Helper()
	storetest.Eventually(l.t, "the listener says "+note, func() bool {
		select {
		case <-l.exited:
			return true
		default:
			return strings.Count(l.read("notes"), note) >= times
		}
	})
	if strings.Count(l.read("notes"), note) < times {
		l.t.Fatalf("the listener exited without saying %s", note)
	}
}

// ends waits for the listener to exit with a code, having said something.
func (l *laptop) ends(code int, note string) {
	l.t.Helper()
	l.await(note, 1)
	select {
	case <-l.exited:
	case <-time.After(time.Minute):
		l.t.Fatal("the listener did not exit")
	}
	if got := l.process.ProcessState.ExitCode(); got != code {
		l.t.Errorf("the listener exited with %d, want %d", got, code)
	}
}

func (l *laptop) stop() {
	l.t.Helper()
	storetest.Must(l.t, l.process.Process.Signal(syscall.SIGINT))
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
