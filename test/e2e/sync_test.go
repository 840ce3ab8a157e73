//go:build linux

package e2e

import (
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weirhq/weir/internal/store/storetest"
	"github.com/weirhq/weir/test/rig"
)

// A traced event has a type of its own. Types are stored plain, so the trace shows which write holds the event.
var (
	tracedType = regexp.MustCompile(`traced\.\d{4}`)
	// A call is on one line, or begun on one and resumed on a later line of its thread.
	callBegins = regexp.MustCompile(`^(\d+) +(\w+)\(\d+<([^>]*)>(.*)`)
	callEnds   = regexp.MustCompile(`^(\d+) +<\.\.\. \w+ resumed>(.*)`)
)

// A syncAudit follows events through a trace: from their request, to a file, to that file's sync, to their answer.
type syncAudit struct {
	// asked names the event that each socket waits for, and unsynced those that each file holds.
	asked    map[string]string
	unsynced map[string]map[string]bool
	synced   map[string]bool

	syncs, answers, early int
}

func auditSyncs(trace string) *syncAudit {
	a := &syncAudit{asked: map[string]string{}, unsynced: map[string]map[string]bool{}, synced: map[string]bool{}}
	unfinished := map[string]func(string){}
	for line := range strings.SplitSeq(trace, "\n") {
		if call := callEnds.FindStringSubmatch(line); call != nil && unfinished[call[1]] != nil {
			unfinished[call[1]](call[2])
		} else if call := callBegins.FindStringSubmatch(line); call != nil {
			end := a.begin(call[2], call[3], call[4])
			if unfinished[call[1]] = end; !strings.HasSuffix(line, "<unfinished ...>") {
				end(call[4])
			}
		}
	}
	return a
}

// begin takes the start of a call, and returns what takes its end.
func (a *syncAudit) begin(call, file, arguments string) (end func(string)) {
	switch call {
	case "read":
		return func(data string) {
			if strings.Contains(data, `"POST /you/paddle?`) {
				a.asked[file] = tracedType.FindString(data)
			}
		}
	case "pwrite64":
		return func(string) {
			if a.unsynced[file] == nil {
				a.unsynced[file] = map[string]bool{}
			}
			for _, event := range tracedType.FindAllString(arguments, -1) {
				a.unsynced[file][event] = true
			}
		}
	case "fsync", "fdatasync":
		// It covers only what was written before it began.
		covered := a.unsynced[file]
		delete(a.unsynced, file)
		return func(result string) {
			if strings.HasSuffix(result, "= 0") {
				a.syncs++
				maps.Copy(a.synced, covered)
			}
		}
	}
	if event := a.asked[file]; event != "" && strings.Contains(arguments, `"HTTP/1.1 200 `) {
		if a.answers++; !a.synced[event] {
			a.early++
		}
	}
	return func(string) {}
}

// traceEvents sends each event twice at once, since a repeat's 200 must wait for its original too.
func traceEvents(t *testing.T, db storetest.Database, alsoTrace ...string) *syncAudit {
	const senders, each = 8, 10
	r := rig.Start(t, db, rig.Config("paddle", rig.NewHandler(t).URL))
	pids := []int{r.PID()}
	if db.URL != "" {
		pids = append(pids, rig.Query[int](t, db.URL, `SELECT split_part(pg_read_file('postmaster.pid'), E'\n', 1)::int
			UNION SELECT pid FROM pg_stat_activity WHERE backend_type IN ('walwriter', 'checkpointer', 'background writer')`)...)
	}
	stop := rig.Strace(t, pids, append(alsoTrace, "--trace=read,write,pwrite64,fsync,fdatasync", "--signal=none", "-y", "-s", "1000000")...)
	if db.URL != "" {
		// Sessions that the relay opens from now on are traced from their start.
		storetest.Exec(t, db.URL, `SELECT pg_terminate_backend(pid, 30000) FROM pg_stat_activity
			WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()`)
	}
	var sending sync.WaitGroup
	for sender := range 2 * senders {
		sending.Go(func() {
			for i := range each {
				name := fmt.Sprintf("traced.%04d", sender/2*each+i)
				event := rig.Paddle(name, name, name, "active", time.Now())
				// A closed session, or tracing on a busy machine, may cause a 503.
				for try := 0; try < 100 && rig.Do(rig.Sign(t, "paddle", rig.Secret, r.URL("/you/paddle?"+name), event)) != http.StatusOK; try++ {
					time.Sleep(50 * time.Millisecond)
				}
			}
		})
	}
	sending.Wait()
	audit := auditSyncs(stop())
	t.Logf("%d answers of 200 and %d syncs; %d answers came before their event's sync", audit.answers, audit.syncs, audit.early)
	if audit.answers != 2*senders*each {
		t.Fatalf("the trace shows %d answers, want %d", audit.answers, 2*senders*each)
	}
	return audit
}

func TestNo200PrecedesTheSyncOfItsEvent(t *testing.T) {
	t.Parallel()
	postgres := func(settings ...string) func(testing.TB) storetest.Database {
		return func(t testing.TB) storetest.Database { return storetest.NewServer(t, settings...).NewDatabase(t) }
	}
	for name, test := range map[string]struct {
		open      func(testing.TB) storetest.Database
		alsoTrace []string
		early     bool
	}{
		"sqlite": {open: storetest.NewSQLite},
		// Weir must ask for a synced commit, whatever the server's default.
		"postgres": {open: postgres("fsync = on", "synchronous_commit = off")},
		// The check must fail where nothing is synced.
		"sqlite with syncs skipped": {open: storetest.NewSQLite, alsoTrace: []string{"--inject=fsync,fdatasync:retval=0"}, early: true},
		"postgres with fsync off":   {open: postgres("fsync = off"), early: true},
	} {
		t.Run(name, func(t *testing.T) {
			audit, want := traceEvents(t, test.open(t), test.alsoTrace...), 0
			if test.early {
				want = audit.answers
			}
			if audit.early != want {
				t.Errorf("%d answers came before their event's sync, want %d", audit.early, want)
			}
		})
	}
}

func TestOnlyAnEventsOwnSyncCounts(t *testing.T) {
	lines := map[rune]string{
		'r': `1 read(9<socket:[7]>, "POST /you/paddle?traced.0001 HTTP/1.1", 4096) = 37`,
		'w': `2 pwrite64(5</wal>, "traced.0001", 11, 0) = 11`,
		'o': `2 pwrite64(5</wal>, "traced.0002", 11, 0) = 11`,
		'[': `3 fsync(5</wal> <unfinished ...>`,
		']': `3 <... fsync resumed>) = 0`,
		'!': `3 <... fsync resumed>) = -1 EIO (Input/output error)`,
		'd': `3 fsync(4</db>) = 0`,
		'a': `1 write(9<socket:[7]>, "HTTP/1.1 200 OK\r\n", 17) = 17`,
	}
	for order, early := range map[string]int{"rw[]a": 0, "rwa[]": 1, "rw[a]": 1, "r[w]a": 1, "ro[]wa": 1, "rw[!a": 1, "rwda": 1} {
		var trace strings.Builder
		for _, step := range order {
			trace.WriteString(lines[step] + "\n")
		}
		if audit := auditSyncs(trace.String()); audit.answers != 1 || audit.early != early {
			t.Errorf("%s: %d of %d answers are early, want %d", order, audit.early, audit.answers, early)
		}
	}
}
