package rig

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weirhq/weir/internal/store/storetest"
)

// A Listener is one run of `weir listen paddle`.
type Listener struct {
	Process *exec.Cmd
	// Exited is closed once the process has ended.
	Exited chan struct{}

	t   testing.TB
	dir string
}

// Listen returns once the listener is connected.
func Listen(t testing.TB, weirURL, token string, args ...string) *Listener {
	t.Helper()
	l := &Listener{t: t, dir: t.TempDir(), Exited: make(chan struct{})}
	l.Process = Command(t.Context(), t, l.dir, []string{"WEIR_URL=" + weirURL, "WEIR_TOKEN=" + token},
		append([]string{"listen", "paddle", "--json"}, args...)...)
	create := func(name string) *os.File {
		file, err := os.Create(filepath.Join(l.dir, name))
		storetest.Must(t, err)
		t.Cleanup(func() { _ = file.Close() })
		return file
	}
	l.Process.Stdout, l.Process.Stderr = create("out"), create("notes")
	storetest.Must(t, l.Process.Start())
	go func() {
		defer close(l.Exited)
		_ = l.Process.Wait()
	}()
	t.Cleanup(func() {
		if <-l.Exited; t.Failed() || strings.Contains(l.Read("notes"), "DATA RACE") {
			t.Errorf("the listener said:\n%s", l.Read("notes"))
		}
	})
	l.Await("Connected", 1)
	return l
}

// Read returns what it has printed: "out" is its standard output, and "notes" its standard error.
func (l *Listener) Read(name string) string {
	text, _ := os.ReadFile(filepath.Join(l.dir, name))
	return string(text)
}

// Await waits until it has said something a number of times.
func (l *Listener) Await(note string, times int) {
	l.t.Helper()
	storetest.Eventually(l.t, "the listener says "+note, func() bool {
		select {
		case <-l.Exited:
			return true
		default:
			return strings.Count(l.Read("notes"), note) >= times
		}
	})
	if strings.Count(l.Read("notes"), note) < times {
		l.t.Fatalf("the listener exited without saying %s", note)
	}
}
