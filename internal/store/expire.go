package store

import (
	"context"
	"database/sql"
	"math"
	"slices"
	"time"

	"github.com/weirhq/weir/internal/relay"
)

const (
	// CommitMargin is how old an id must be before every event below it has
	// either committed or left a revisit.
	CommitMargin = time.Minute
	// maxBytesRemoved keeps a batch of large payloads as short as one of small ones.
	maxBytesRemoved = 8 << 20
)

// noteLateEvent makes retention look at a new event whose id it may already have passed.
func (c *change) noteLateEvent(ctx context.Context, id relay.EventID) error {
	if time.Since(id.Time()) < CommitMargin/2 {
		return nil
	}
	return c.revisit(ctx, id, time.Now())
}

// revisit makes retention look at an event again, and count from no earlier than since.
func (c *change) revisit(ctx context.Context, id relay.EventID, since time.Time) error {
	return c.revisitAt(ctx, id, since, since)
}

func (c *change) revisitAt(ctx context.Context, id relay.EventID, since, due time.Time) error {
	_, err := c.exec(ctx, `INSERT INTO revisits (event_id, since, due_at) VALUES ($1, $2, $3) ON CONFLICT (event_id) DO UPDATE
		SET since = CASE WHEN excluded.since > revisits.since THEN excluded.since ELSE revisits.since END, due_at = excluded.due_at`,
		id, micros(since), micros(due))
	return err
}

// An Expiry says what may go now.
type Expiry struct {
	Now time.Time
	// Keep returns how long a source's payloads stay after they settle, and its events' rows after they arrive.
	Keep func(relay.SourceID) (payloads, rows time.Duration)
}

// An expirable is what retention needs to know of an event.
type expirable struct {
	id     relay.EventID
	source relay.SourceID
	erased bool
	// bytes is zero once the payload is gone.
	bytes int64
	// since is the latest of its arrival and its revisit's. settled is that of
	// its deliveries, and in the far future while one waits or has failed.
	since, settled int64
}

// Expire removes what is due of some events, and arranges that Lingering names
// the others once they are. It returns how many it dealt with, from the first: fewer
// than all if their payloads are large. events is sorted.
func (s *Store) Expire(ctx context.Context, events []relay.EventID, expiry Expiry) (handled int, err error) {
	return handled, s.writeBehind(ctx, func(c *change) error {
		if _, err := s.lockPayloads(ctx, c, events); err != nil {
			return err
		}
		// An item that goes asks for a revisit if it spared its event.
		spared, err := Column[relay.EventID](ctx, c, `UPDATE replay_items SET spared = TRUE
			WHERE event_id `+s.dialect.In("$1")+` RETURNING event_id`, list(s, events))
		if err != nil {
			return err
		}
		found, err := s.expirables(ctx, c, events)
		if err != nil {
			return err
		}
		handled = len(events)
		var bytes int64
		for i, e := range found {
			if bytes > maxBytesRemoved {
				found, handled = found[:i], slices.Index(events, e.id)
				break
			}
			bytes += e.bytes
		}
		if err := s.deleteOfEvents(ctx, c, events[:handled], "revisits"); err != nil {
			return err
		}
		return s.expire(ctx, c, found, spared, expiry)
	})
}

func (s *Store) expirables(ctx context.Context, q Querier, events []relay.EventID) ([]expirable, error) {
	return collect(ctx, q, func(rows *sql.Rows) (e expirable, err error) {
		err = rows.Scan((*int64)(&e.id), (*int64)(&e.source), &e.erased, &e.bytes, &e.since, &e.settled)
		e.since = max(e.since, micros(e.id.Time()))
		return e, err
	}, `SELECT e.id, e.source_id, e.label IS NULL,
			CASE WHEN EXISTS (SELECT 1 FROM payloads WHERE event_id = e.id) THEN e.size ELSE 0 END,
			coalesce((SELECT since FROM revisits WHERE event_id = e.id), 0),
			coalesce((SELECT max(CASE WHEN status IN ('pending', 'failed') THEN $2 ELSE due_at END) FROM deliveries WHERE event_id = e.id), 0)
		FROM events e WHERE e.id `+s.dialect.In("$1")+` ORDER BY e.id`, list(s, events), int64(math.MaxInt64))
}

func (s *Store) expire(ctx context.Context, c *change, events []expirable, spared []relay.EventID, expiry Expiry) error {
	var payloads, rows []relay.EventID
	byRetention := map[time.Duration][]relay.EventID{}
	for _, e := range events {
		keepPayload, keepRow := expiry.Keep(e.source)
		cutoff := micros(expiry.Now.Add(-keepPayload))
		due := max(e.since, e.settled) <= cutoff && !slices.Contains(spared, e.id)
		if due || e.erased {
			payloads = append(payloads, e.id)
		}
		if due && expiry.Now.Sub(e.id.Time()) >= keepRow {
			rows = append(rows, e.id)
			continue
		}
		byRetention[keepPayload] = append(byRetention[keepPayload], e.id)
		if since := time.UnixMicro(e.since); e.since > cutoff {
			if err := c.revisitAt(ctx, e.id, since, since.Add(keepPayload)); err != nil {
				return err
			}
		}
	}
	for retention, ids := range byRetention {
		const lingers = `CASE WHEN status IN ('pending', 'failed') OR due_at > $2 THEN CAST($3 AS BIGINT) ELSE 0 END`
		_, err := c.exec(ctx, `UPDATE deliveries SET lingers = `+lingers+` WHERE event_id `+s.dialect.In("$1")+` AND lingers <> `+lingers,
			list(s, ids), micros(expiry.Now.Add(-retention)), max(retention.Microseconds(), 1))
		if err != nil {
			return err
		}
	}
	// The rows go first, which waits out any repeat: a payload that it restored afterwards would stay for good.
	if len(rows) > 0 {
		if _, err := c.exec(ctx, `DELETE FROM events WHERE id `+s.dialect.In("$1"), list(s, rows)); err != nil {
			return err
		}
	}
	if err := s.deleteOfEvents(ctx, c, rows, "deliveries"); err != nil {
		return err
	}
	return s.deleteOfEvents(ctx, c, payloads, "payloads", "attempts")
}

// Lingering returns, sorted, some of the events that retention passed and that may now be due.
func (s *Store) Lingering(ctx context.Context, now time.Time, limit int) ([]relay.EventID, error) {
	ids, err := Column[relay.EventID](ctx, s.db, `
		SELECT * FROM (SELECT event_id FROM deliveries
			WHERE lingers > 0 AND status NOT IN ('pending', 'failed') AND due_at + lingers <= $1 ORDER BY due_at + lingers LIMIT $2) settled
		UNION
		SELECT * FROM (SELECT event_id FROM revisits WHERE due_at <= $1 ORDER BY due_at LIMIT $2) late`, micros(now), limit)
	slices.Sort(ids)
	return ids, err
}

// A Sweep is how far retention has come in a workspace.
type Sweep struct {
	Workspace relay.WorkspaceID
	// Retention is the setting under which it did so.
	Retention time.Duration
	// Payloads and Rows are the last events that were looked at for each.
	Payloads, Rows relay.EventID
}

// Sweeps returns what SaveSweeps saved.
func (s *Store) Sweeps(ctx context.Context) ([]Sweep, error) {
	return collect(ctx, s.db, func(rows *sql.Rows) (sweep Sweep, err error) {
		return sweep, rows.Scan(&sweep.Workspace, &sweep.Retention, &sweep.Payloads, &sweep.Rows)
	}, `SELECT workspace_id, retention, payloads_through, rows_through FROM sweeps`)
}

// SaveSweeps records progress.
func (s *Store) SaveSweeps(ctx context.Context, sweeps ...Sweep) error {
	return s.writeBehind(ctx, func(c *change) error {
		for _, sweep := range sweeps {
			_, err := c.exec(ctx, `INSERT INTO sweeps (workspace_id, retention, payloads_through, rows_through) VALUES ($1, $2, $3, $4)
				ON CONFLICT (workspace_id) DO UPDATE
				SET retention = excluded.retention, payloads_through = excluded.payloads_through, rows_through = excluded.rows_through`,
				sweep.Workspace, int64(sweep.Retention), sweep.Payloads, sweep.Rows)
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// EventsAfter returns a workspace's next events by id.
func (s *Store) EventsAfter(ctx context.Context, workspace *relay.Workspace, after relay.EventID, limit int) ([]relay.EventID, error) {
	match := Match{From: after + 1, Before: math.MaxInt64, OldestFirst: true, Limit: limit}
	for _, source := range workspace.Sources {
		match.Sources = append(match.Sources, source.ID)
	}
	if len(match.Sources) == 0 {
		return nil, nil
	}
	return s.engine.EventIDs(ctx, match)
}

// CountAfter counts the events above an id, up to limit.
func (s *Store) CountAfter(ctx context.Context, after relay.EventID, limit int) (n int, err error) {
	err = queryRow(ctx, s.db, `SELECT count(*) FROM (SELECT 1 FROM events WHERE id > $1 LIMIT $2) later`, after, limit).scan(&n)
	return n, err
}

// LogEnds returns the lowest and highest event id, which are zero in an empty log.
func (s *Store) LogEnds(ctx context.Context) (oldest, newest relay.EventID, err error) {
	err = queryRow(ctx, s.db, `SELECT coalesce((SELECT min(id) FROM events), 0), coalesce((SELECT max(id) FROM events), 0)`).
		scan(&oldest, &newest)
	return oldest, newest, err
}
