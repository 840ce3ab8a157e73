package e2e

import (
	"fmt"
	"net/http"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weirhq/weir/internal/store/storetest"
	"github.com/weirhq/weir/test/rig"
)

// BenchmarkIdleWorkspaces measures the weir process with 1,000 metered workspaces and
// 5,000 destinations: idle after its start, and again after a delivery to each.
func BenchmarkIdleWorkspaces(b *testing.B) {
	// The settling outlasts kept connections.
	const workspaces, destinationsEach, settle, span = 1000, 5, 40 * time.Second, 30 * time.Second
	for name, newDatabase := range map[string]func(testing.TB) storetest.Database{"sqlite": storetest.NewSQLite, "postgres": storetest.NewPostgres} {
		b.Run(name, func(b *testing.B) {
			handler := rig.NewHandler(b)
			config := []byte("plans: {standard: {events: 100000, handler_seconds: 36000, concurrency: 8}}\nworkspaces:\n")
			for w := range workspaces {
				config = fmt.Appendf(config, "  w%d:\n    plan: standard\n    sources:\n      paddle:\n        provider: paddle\n"+
					"        secret: %s\n        destinations:\n", w, rig.Secret)
				for d := range destinationsEach {
					config = fmt.Appendf(config, "          d%d: {url: %q}\n", d, handler.URL)
				}
			}
			r := rig.Start(b, newDatabase(b), string(config))
			idle := func(when string) {
				time.Sleep(settle)
				before, _ := processCost(b, r.PID())
				time.Sleep(span)
				after, resident := processCost(b, r.PID())
				b.ReportMetric(100*(after-before).Seconds()/span.Seconds(), "%core-"+when)
				b.ReportMetric(float64(resident)/1e6, "MB-"+when)
			}
			idle("started")
			for w := range workspaces {
				if status := sendTo(b, r, fmt.Sprint("w", w), rig.Update("evt_1")); status != http.StatusOK {
					b.Fatalf("the relay answered %d", status)
				}
			}
			handler.Await(workspaces * destinationsEach)
			idle("used")
		})
	}
}

// processCost reads utime, stime and rss, the 14th, 15th and 24th fields of proc_pid_stat(5).
func processCost(t testing.TB, pid int) (cpu time.Duration, resident int) {
	const tick = 10 * time.Millisecond
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	storetest.Must(t, err)
	_, fromThird, _ := strings.Cut(string(stat), ") ")
	field := func(number int) int {
		n, err := strconv.Atoi(strings.Fields(fromThird)[number-3])
		storetest.Must(t, err)
		return n
	}
	return time.Duration(field(14)+field(15)) * tick, field(24) * os.Getpagesize()
}
