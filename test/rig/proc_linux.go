package rig

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/weirhq/weir/internal/store/storetest"
)

// Memory returns in MiB a line of the process's /proc status, such as VmHWM, its peak resident size.
func (r *Relay) Memory(field string) int {
	r.t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", r.PID()))
	storetest.Must(r.t, err)
	var kib int
	_, rest, _ := strings.Cut(string(status), field+":")
	_, err = fmt.Sscan(rest, &kib)
	storetest.Must(r.t, err)
	return kib >> 10
}

// Strace attaches to every thread of processes that the test started, and skips the test
// where it cannot. stop detaches, and returns the trace.
func Strace(t testing.TB, pids []int, options ...string) (stop func() string) {
	t.Helper()
	if _, err := exec.LookPath("strace"); err != nil {
		t.Skip("strace is not installed")
	}
	file := filepath.Join(t.TempDir(), "trace")
	args := append([]string{"-f", "-o", file}, options...)
	for _, pid := range pids {
		args = append(args, "-p", strconv.Itoa(pid))
	}
	var said syncBuffer
	strace := exec.CommandContext(t.Context(), "strace", args...)
	strace.Stderr, strace.Env = &said, append(os.Environ(), "LC_ALL=C")
	storetest.Must(t, strace.Start())
	detach := sync.OnceFunc(func() {
		_ = strace.Process.Signal(syscall.SIGTERM)
		_ = strace.Wait()
	})
	t.Cleanup(detach)
	for _, pid := range pids {
		storetest.Eventually(t, "strace has attached", func() bool {
			if strings.Contains(said.String(), "Operation not permitted") {
				t.Skip("strace may not attach to a process: run as root, or set kernel.yama.ptrace_scope to 0")
			}
			return strings.Contains(said.String(), fmt.Sprintf("Process %d attached", pid))
		})
	}
	return func() string {
		detach()
		trace, err := os.ReadFile(file)
		storetest.Must(t, err)
		return string(trace)
	}
}
