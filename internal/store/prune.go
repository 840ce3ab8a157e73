package store

import (
	"context"
	"database/sql"
	"errors"
	"strconv"
	"time"

	"github.com/weirhq/weir/internal/relay"
	"github.com/weirhq/weir/internal/seal"
)

// pruneBatch is how many rows one transaction removes.
const pruneBatch = 500

// deleteAndRest runs one batch of a clean-up.
func (s *Store) deleteAndRest(ctx context.Context, query string, args ...any) (removed int64, err error) {
	began := time.Now()
	err = s.writeBehind(ctx, func(c *change) (err error) {
		removed, err = c.exec(ctx, query, args...)
		return err
	})
	if err != nil {
		return 0, err
	}
	return removed, Rest(ctx, began)
}

// prune removes the rows of a table that meet a condition, at most limit in one transaction.
func (s *Store) prune(ctx context.Context, table string, limit int64, where string, args ...any) error {
	batch := `(SELECT id FROM ` + table + ` WHERE ` + where + ` LIMIT ` + strconv.FormatInt(limit, 10) + `)`
	// PostgreSQL finds an array once. It may make IN a join that runs the subquery again for each row.
	query := `DELETE FROM ` + table + ` WHERE id ` + s.spell(`IN `+batch, `= ANY(ARRAY`+batch+`)`)
	for {
		if removed, err := s.deleteAndRest(ctx, query, args...); err != nil || removed < limit {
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
			err = s.prune(ctx, "rejected", batch, `source_id = $1 AND id + 0 < $2`, source, before)
		}
	}
	return err
}

// PruneReplays removes the replays that ended before a time.
func (s *Store) PruneReplays(ctx context.Context, before time.Time) error {
	return s.prune(ctx, "replays", pruneBatch, `finished_at > 0 AND finished_at < $1`, micros(before))
}

// PruneTallies removes the buckets of one span that began before a time. Buckets lie a span apart,
// so a batch is a range of the primary key, with no join that a planner could get wrong.
func (s *Store) PruneTallies(ctx context.Context, span time.Duration, before time.Time) error {
	seconds := int64(span.Seconds())
	for metric, subject, oldest := int64(0), int64(0), int64(0); ; {
		err := queryRow(ctx, s.db, `SELECT metric, subject, at FROM tallies WHERE span = $1 AND (metric, subject) >= ($2, $3)
			ORDER BY metric, subject, at LIMIT 1`, seconds, metric, subject).scan(&metric, &subject, &oldest)
		if errors.Is(err, ErrNotFound) {
			return nil
		} else if err != nil {
			return err
		}
		if oldest >= before.Unix() {
			subject++
			continue
		}
		_, err = s.deleteAndRest(ctx, `DELETE FROM tallies WHERE span = $1 AND metric = $2 AND subject = $3 AND at >= $4 AND at < $5`,
			seconds, metric, subject, oldest, min(oldest+pruneBatch*seconds, before.Unix()))
		if err != nil {
			return err
		}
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
		if errors.Is(err, seal.ErrDamaged) {
			s.log.Warn("an erasure passed over a damaged rejected request", "id", last)
			return nil
		}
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
