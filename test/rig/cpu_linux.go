package rig

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/weirhq/weir/internal/store/storetest"
)

// CPU returns the processor time that the process has used: utime and stime, the 14th and 15th fields of proc_pid_stat(5).
func (r *Relay) CPU() (used time.Duration) {
	r.t.Helper()
	const tick = 10 * time.Millisecond
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", r.PID()))
	storetest.Must(r.t, err)
	_, fromThird, _ := strings.Cut(string(stat), ") ")
	for _, field := range strings.Fields(fromThird)[14-3:][:2] {
		ticks, err := strconv.Atoi(field)
		storetest.Must(r.t, err)
		used += time.Duration(ticks) * tick
	}
	return used
}
