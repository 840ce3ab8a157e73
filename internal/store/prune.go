package store

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/weirhq/weir/internal/relay"
)

// pruneBatch is how many rows one transaction removes.
const pruneBatch = 500

// prune runs a DELETE whose last parameter is its limit, until it finds nothing more.
func (s *Store) prune(ctx context.Context, limit int64, query string, args ...any) error {
	for {
		var removed int64
		began := time.Now()
		err := s.writeBehind(ctx, func(c *change) (err error) {
			removed, err = c.exec(ctx, query, append(args, limit)...)
			return err
		})
		if err == nil {
			err = Rest(ctx, began)
		}
		if err != nil || removed < limit {
			return err
		}
	}
}

// PruneRejected removes the rejected requests that arrived before their source's cutoff.
func (s *Store) PruneRejected(ctx context.Context, cutoff func(relay.SourceID) time.Time) error {
	// Few at a time, because each may be as large as a body can be.
	const batch = 32
	oldest := map[relay.SourceID]relay.EventID{}
	err := each(ctx, s.db, func(rows *sql.Rows) error {
		var source, id int64
		err := rows.Scan(&source, &id)
		oldest[relay.SourceID(source)] = relay.EventID(id)
		return err
	}, `SELECT source_id, min(id) FROM rejected GROUP BY source_id`)
	for source, id := range oldest {
		if before := relay.FirstIDAt(cutoff(source)); err == nil && id < before {
			err = s.prune(ctx, batch, `DELETE FROM rejected WHERE id IN (SELECT id FROM rejected WHERE source_id = $1 AND id + 0 < $2 LIMIT $3)`,
				source, before)
		}
	}
	return err
}

// PruneReplays removes the replays that ended before a time.
func (s *Store) PruneReplays(ctx context.Context, before time.Time) error {
	return s.prune(ctx, pruneBatch, `DELETE FROM replays WHERE id IN (SELECT id FROM replays WHERE finished_at > 0 AND finished_at < $1 LIMIT $2)`,
		micros(before))
}

// PruneTallies removes the buckets of one span that began before a time. It reads
// only the oldest bucket of each series.
func (s *Store) PruneTallies(ctx context.Context, span time.Duration, before time.Time) error {
	seconds := int64(span.Seconds())
	for metric, subject := int64(0), int64(0); ; {
		var oldest int64
		err := queryRow(ctx, s.db, `SELECT metric, subject, at FROM tallies WHERE span = $1 AND (metric, subject) >= ($2, $3)
			ORDER BY metric, subject, at LIMIT 1`, seconds, metric, subject).scan(&metric, &subject, &oldest)
		if errors.Is(err, ErrNotFound) {
			return nil
		}
		if err == nil && oldest < before.Unix() {
			const series = `span = $1 AND metric = $2 AND subject = $3`
			err = s.prune(ctx, pruneBatch, `DELETE FROM tallies WHERE `+series+` AND at IN (
				SELECT at FROM tallies WHERE `+series+` AND at < $4 ORDER BY at LIMIT $5)`, seconds, metric, subject, before.Unix())
		}
		if err != nil {
			return err
		}
		subject++
	}
}

// PruneRejectedWhere removes those of some sources' rejected requests, past an id, that a test picks.
// It looks at a few, and returns the last one's id, or zero once there are no more.
// With dryRun it only counts.
func (s *Store) PruneRejectedWhere(ctx context.Context, sources []relay.SourceID, past relay.EventID, dryRun bool,
	picks func(relay.SourceID, *relay.Request) bool,
) (picked int, last relay.EventID, err error) {
	const batch = 64
	var ids []relay.EventID
	err = each(ctx, s.db, func(rows *sql.Rows) error {
		var source relay.SourceID
		var sealed []byte
		if err := rows.Scan(&last, &source, &sealed); err != nil {
			return err
		}
		payload, err := s.openPayload(sealed, rejectedIdentity(last))
		if err == nil && picks(source, &payload.Request) {
			ids = append(ids, last)
		}
		return err
	}, `SELECT id, source_id, sealed FROM rejected WHERE id > $1 AND source_id + 0 `+s.dialect.In("$2")+` ORDER BY id LIMIT $3`,
		past, list(s, sources), batch)
	if err != nil || dryRun || len(ids) == 0 {
		return len(ids), last, err
	}
	return len(ids), last, s.writeBehind(ctx, func(c *change) error {
		_, err := c.exec(ctx, `DELETE FROM rejected WHERE id `+s.dialect.In("$1"), list(s, ids))
		return err
	})
}
