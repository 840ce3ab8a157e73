// Package bench measures the real binary with hookload, in turn with hookload's floor.
package bench

import (
	"encoding/json"
	"flag"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weirhq/weir/internal/store/storetest"
	"github.com/weirhq/weir/test/rig"
)

var (
	scale  = flag.Float64("scale", 1, "multiplies the number of events in each load")
	stored = flag.Int("stored", 5_000_000, "how many events BenchmarkStored stores first")
)

func TestMain(m *testing.M) { rig.Main(m) }

// A report is what hookload prints.
type report struct {
	Acked, Refused, Repeated, Altered int
	AckedPerSecond                    float64 `json:"acked_per_s"`
	AckP99                            float64 `json:"ack_p99_ms"`
	RelayedPerSecond                  float64 `json:"relayed_per_s"`
	RelayP99                          float64 `json:"relay_p99_ms"`
	Undelivered                       int     `json:"acked_but_undelivered"`
}

// A load is a way to run hookload, and the destinations that it goes to.
type load struct {
	name         string
	events       int
	flags        string
	concurrency  int
	destinations int
	// paused measures acknowledgements alone.
	paused bool
}

var standard = load{name: "standard", events: 100_000}

var loads = []load{
	standard,
	{name: "paused", events: 100_000, paused: true},
	{name: "steady", events: 2000, flags: "-rate 200"},
	{name: "200B", events: 50_000, flags: "-size 200"},
	{name: "1MB", events: 500, flags: "-size 1000000"},
	{name: "100-entities", events: 50_000, flags: "-entities 100 -idle 1s"},
	{name: "5-destinations", events: 20_000, destinations: 5},
	{name: "1000-in-flight", events: 5000, flags: "-sink-delay 2s", concurrency: 1000},
}

// A bench has hookload's two programs, and an address for its handler.
type bench struct {
	*testing.B
	tools, sink string
}

func newBench(b *testing.B) bench {
	tools := b.TempDir()
	build := exec.CommandContext(b.Context(), "go", "build", "-o", tools, "./...")
	build.Dir, build.Stderr = rig.Shared(b, "hookload"), os.Stderr
	storetest.Must(b, build.Run())
	b.ReportMetric(0, "ns/op")
	return bench{b, tools, freeAddress(b)}
}

func freeAddress(b *testing.B) string {
	listener, err := new(net.ListenConfig).Listen(b.Context(), "tcp", "127.0.0.1:0")
	storetest.Must(b, err)
	defer listener.Close()
	return listener.Addr().String()
}

func (b bench) hookload(url string, l load) (r report) {
	sink := b.sink
	if l.paused {
		sink = ""
	}
	args := []string{"-url", url, "-secret", rig.Secret, "-sink", sink, "-limit", "2h", "-n", strconv.Itoa(int(float64(l.events) * *scale))}
	output, err := exec.CommandContext(b.Context(), filepath.Join(b.tools, "hookload"), append(args, strings.Fields(l.flags)...)...).Output()
	storetest.Must(b, err)
	storetest.Must(b, json.Unmarshal(output, &r))
	// With few entities, events that overtake each other are rightly withheld.
	if r.Refused+r.Altered > 0 || r.Repeated > 0 && l.destinations == 0 || r.Undelivered > 0 && !l.paused && !strings.Contains(l.flags, "-entities") {
		b.Errorf("%s: %s", url, output)
	}
	return r
}

func (b bench) floor(l load) report {
	address, file := freeAddress(b.B), filepath.Join(b.TempDir(), "floor.log")
	floor := exec.CommandContext(b.Context(), filepath.Join(b.tools, "floor"), "-listen", address, "-to", "http://"+b.sink, "-file", file, "-secret", rig.Secret)
	storetest.Must(b, floor.Start())
	defer func() { _, _, _ = floor.Process.Kill(), floor.Wait(), os.Remove(file) }()
	storetest.Eventually(b, "the floor listens", func() bool { return rig.Get("http://"+address) != 0 })
	l.paused = false
	return b.hookload("http://"+address+"/x", l)
}

func (b bench) start(db storetest.Database, l load) *rig.Relay {
	concurrency := fmt.Sprint("concurrency: ", max(l.concurrency, 64))
	config := rig.Config("paddle", "http://"+b.sink, concurrency)
	for i := 1; i < l.destinations; i++ {
		config += fmt.Sprintf("      app%d: {url: 'http://%s', %s}\n", i, b.sink, concurrency)
	}
	r := rig.Start(b, db, config)
	if l.paused {
		r.CLI("pause", "paddle/app")
	}
	return r
}

// memory reports a line of Linux's process status, such as VmHWM for the peak.
func (b bench) memory(r *rig.Relay, line, unit string) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", r.PID()))
	if found := regexp.MustCompile(line + `:\s+(\d+)`).FindSubmatch(status); found != nil {
		kib, _ := strconv.ParseFloat(string(found[1]), 64)
		b.ReportMetric(kib*1024/1e6, unit)
	}
}

func sizeOf(b *testing.B, dir string) (size int64) {
	storetest.Must(b, fs.WalkDir(os.DirFS(dir), ".", func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			size += info.Size()
		}
		return err
	}))
	return size
}

func durablePostgres(t testing.TB) storetest.Database {
	return storetest.NewServer(t, "fsync = on", "shared_buffers = 128MB").NewDatabase(t)
}

func BenchmarkRelay(b *testing.B) {
	for _, store := range []struct {
		name string
		open func(testing.TB) storetest.Database
	}{{"sqlite", storetest.NewSQLite}, {"postgres", durablePostgres}} {
		for _, l := range loads {
			b.Run(store.name+"/"+l.name, func(b *testing.B) { newBench(b).compare(store.open(b), l) })
		}
	}
}

func (b bench) compare(db storetest.Database, l load) {
	floor, r := b.floor(l), b.start(db, l)
	weir := b.hookload(r.URL("/you/paddle"), l)
	rate := weir.RelayedPerSecond
	if l.paused {
		rate = weir.AckedPerSecond
	}
	b.ReportMetric(rate, "events/s")
	b.ReportMetric(100*rate/floor.RelayedPerSecond, "%floor")
	b.ReportMetric(weir.AckP99, "ack-p99-ms")
	if strings.Contains(l.flags, "-rate") {
		b.ReportMetric(weir.RelayP99, "relay-p99-ms")
		b.ReportMetric(weir.RelayP99/floor.RelayP99, "relay-p99/floor")
	}
	b.memory(r, "VmHWM", "peak-MB")
	if db.URL == "" {
		r.Stop()
		b.ReportMetric(float64(sizeOf(b.B, db.Dir))/float64(weir.Acked), "disk-B/event")
	}
}

// BenchmarkBacklog holds a million events, and then delivers from them for a while.
func BenchmarkBacklog(t *testing.B) {
	b, backlog := newBench(t), load{events: 1_000_000, paused: true}
	r := b.start(storetest.NewSQLite(b), backlog)
	time.Sleep(time.Second)
	b.memory(r, "VmRSS", "idle-MB")
	b.ReportMetric(b.hookload(r.URL("/you/paddle"), backlog).AckedPerSecond, "acked/s")
	handler := rig.NewHandler(b)
	r.Reload(rig.Config("paddle", handler.URL, "concurrency: 64"))
	r.CLI("resume", "paddle/app")
	began := time.Now()
	delivered := len(handler.Await(int(50_000 * *scale)))
	b.ReportMetric(float64(delivered)/time.Since(began).Seconds(), "drained/s")
	b.memory(r, "VmHWM", "peak-MB")
}

// BenchmarkStored compares the standard load on a full store and an empty one.
func BenchmarkStored(t *testing.B) {
	b := newBench(t)
	full := b.start(storetest.NewSQLite(b), standard)
	b.hookload(full.URL("/you/paddle"), load{events: *stored})
	full.Stop()
	began := time.Now()
	full.Start()
	b.ReportMetric(time.Since(began).Seconds(), "start-s")
	onFull := b.hookload(full.URL("/you/paddle"), standard)
	b.memory(full, "VmHWM", "peak-MB")
	full.Stop()
	onEmpty := b.hookload(b.start(storetest.NewSQLite(b), standard).URL("/you/paddle"), standard)
	b.ReportMetric(100*onFull.RelayedPerSecond/onEmpty.RelayedPerSecond, "%empty")
}
