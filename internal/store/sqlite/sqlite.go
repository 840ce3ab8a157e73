// Package sqlite is the store's engine for one process and one file.
package sqlite

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/gofrs/flock"
	modernc "modernc.org/sqlite"

	"github.com/weirhq/weir/internal/store"
)

// FileName is the database's name in the data directory.
const FileName = "weir.db"

const (
	maxReaders = 8
	// checkpointAfter is how many rows are written before the log is copied into the database.
	checkpointAfter = 4000
)

// SQLite cannot even read without the index of its log, a file that it deletes
// as it closes. The spare file keeps that room until the next start, however full the disk gets.
const (
	spareName = "weir.spare"
	spareSize = 32 << 10
)

// ErrLocked means that another process has the data directory.
var ErrLocked = errors.New("another Weir is using this data directory")

// An Engine is an open SQLite database.
type Engine struct {
	dir     string
	lock    *flock.Flock
	readers statements
	// writers has one connection. turn is held by whoever uses it.
	writers *sql.DB
	turn    chan struct{}
	writer  *writer

	dedupeKeys, watermarks behind
	// journalsLoaded is cleared with the writer's connection: a new one may find that a failed commit went through.
	journalsLoaded bool

	// checkpoint asks Run for a checkpoint.
	checkpoint chan struct{}
}

// Open opens or creates the database in a directory that no other process may use.
func Open(dir string) (*Engine, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("create the data directory: %w", err)
	}
	lock := flock.New(filepath.Join(dir, "weir.lock"))
	if locked, err := lock.TryLock(); err != nil {
		return nil, fmt.Errorf("lock the data directory: %w", err)
	} else if !locked {
		return nil, fmt.Errorf("%s: %w", dir, ErrLocked)
	}
	_ = os.Remove(filepath.Join(dir, spareName)) // there is none after a crash, which leaves the index itself
	e := &Engine{dir: dir, lock: lock, turn: make(chan struct{}, 1), checkpoint: make(chan struct{}, 1)}
	e.dedupeKeys = behind{journal: "dedupe_journal", into: intoDedupeKeys, appendRow: appendDedupeKey}
	e.watermarks = behind{journal: "watermark_journal", into: intoWatermarks, appendRow: appendWatermark}
	if err := e.connect(filepath.Join(dir, FileName)); err != nil {
		return nil, errors.Join(fmt.Errorf("open the database in %s: %w", dir, err), e.Close())
	}
	return e, nil
}

func (e *Engine) connect(path string) error {
	// As durable as fsync, without waiting for the file's timestamps. Systems that lack it keep their own call.
	_, _ = modernc.Fdatasync(true)
	// SQLite would create it readable by all, and gives its log the same mode.
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return err
	}
	if err := file.Close(); err != nil {
		return err
	}
	// A lock held by an outside tool is waited for, but not past a sender's deadline.
	// The writer's own checkpoint only finishes what Run's has left, so that the log can restart.
	e.writers, err = sql.Open("sqlite", DSN(path, "busy_timeout(1500)", "journal_mode(WAL)", "synchronous(FULL)", "fullfsync(ON)",
		"cache_size(-16384)", "temp_store(MEMORY)", "wal_autocheckpoint(16000)", "journal_size_limit(134217728)"))
	if err != nil {
		return err
	}
	e.writers.SetMaxOpenConns(1)
	if err := e.writers.PingContext(context.Background()); err != nil {
		return err
	}
	e.readers.db, err = sql.Open("sqlite", DSN(path, "busy_timeout(1500)", "synchronous(FULL)", "fullfsync(ON)",
		"cache_size(-1024)", "temp_store(MEMORY)"))
	if err != nil {
		return err
	}
	e.readers.db.SetMaxOpenConns(maxReaders)
	e.readers.db.SetMaxIdleConns(maxReaders)
	e.readers.db.SetConnMaxIdleTime(time.Minute)
	return nil
}

// DSN names a database file for the driver, whatever characters its path holds.
func DSN(path string, pragmas ...string) string {
	file := url.URL{Path: filepath.ToSlash(path)}
	return "file:" + file.EscapedPath() + "?" + url.Values{"_pragma": pragmas}.Encode()
}

// Dialect implements store.Engine.
func (*Engine) Dialect() store.Dialect {
	return store.Dialect{
		Name:  "sqlite",
		In:    func(parameter string) string { return "IN (SELECT value FROM json_each(" + parameter + "))" },
		List:  func(ids []int64) any { return jsonList(ids) },
		Terms: func(terms []store.Term) any { return termWords(terms) },
		LaneHeads: `(SELECT head.* FROM json_each($2) wanted CROSS JOIN deliveries head
			WHERE head.destination_id = $1 AND head.event_id IN (
				SELECT event_id FROM deliveries INDEXED BY deliveries_lane
				WHERE destination_id = $1 AND lane = wanted.value AND status = 'pending'
				ORDER BY sort_at, event_id LIMIT $3)) d`,
	}
}

func jsonList[ID ~int64](ids []ID) string {
	b := append(make([]byte, 0, 20*len(ids)+2), '[')
	for _, id := range ids {
		b = append(strconv.AppendInt(b, int64(id), 10), ',')
	}
	return strings.TrimSuffix(string(b), ",") + "]"
}

// Migrate implements store.Engine. The directory's lock keeps others out.
func (e *Engine) Migrate(ctx context.Context, run func(*sql.DB) error) error {
	e.turn <- struct{}{}
	defer func() { <-e.turn }()
	e.dropWriter()
	if err := run(e.writers); err != nil {
		return err
	}
	return e.loadJournals(ctx)
}

func (e *Engine) loadJournals(ctx context.Context) error {
	err := errors.Join(e.dedupeKeys.load(ctx, e.writers), e.watermarks.load(ctx, e.writers))
	e.journalsLoaded = err == nil
	return err
}

// Reader implements store.Engine.
func (e *Engine) Reader() store.Querier { return &e.readers }

// Run implements store.Engine. It copies the log into the database beside the
// writer, which would otherwise stop acknowledging to do so.
func (e *Engine) Run(ctx context.Context, _ store.Peers) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-e.checkpoint:
			// If this fails, the writer's own checkpoint meets the same trouble and reports it.
			_, _ = e.readers.db.ExecContext(ctx, `PRAGMA wal_checkpoint(PASSIVE)`)
		}
	}
}

// Close implements store.Engine.
func (e *Engine) Close() error {
	e.turn <- struct{}{}
	defer func() { <-e.turn }()
	var errs []error
	if e.readers.db != nil {
		errs = append(errs, e.readers.db.Close())
	}
	e.dropWriter()
	if e.writers != nil {
		errs = append(errs, e.writers.Close())
	}
	// A file system that compresses would give zeros no room.
	filler := make([]byte, spareSize)
	_, _ = rand.Read(filler)
	_ = os.WriteFile(filepath.Join(e.dir, spareName), filler, 0o600) // only a start on a full disk misses it
	return errors.Join(append(errs, e.lock.Unlock())...)
}
