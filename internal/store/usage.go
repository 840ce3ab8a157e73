package store

import (
	"context"
	"database/sql"
	"time"

	"github.com/weirhq/weir/internal/relay"
)

// TopicTallies says that counts were written.
const TopicTallies Topic = "tallies"

// DayTotals sums a metric for each subject over the UTC days from one up to another. Subjects with nothing are absent.
func (s *Store) DayTotals(ctx context.Context, metric Metric, subjects []int64, from, until time.Time) (map[int64]int64, error) {
	const daySeconds = 24 * 60 * 60
	totals := map[int64]int64{}
	if len(subjects) == 0 {
		return totals, nil
	}
	return totals, each(ctx, s.db, func(rows *sql.Rows) error {
		var subject, total int64
		err := rows.Scan(&subject, &total)
		totals[subject] = total
		return err
	}, `SELECT subject, CAST(sum(n) AS BIGINT) FROM tallies WHERE span = $1 AND metric = $2 AND subject `+s.dialect.In("$3")+`
		AND at >= $4 AND at < $5 GROUP BY subject`, daySeconds, int64(metric), list(s, subjects), from.Unix(), until.Unix())
}

// CountedSince returns the subjects for which a metric has counted since a time.
func (s *Store) CountedSince(ctx context.Context, metric Metric, since time.Time) ([]int64, error) {
	return Column[int64](ctx, s.db, `SELECT subject FROM activity WHERE metric = $1 AND at >= $2`, int64(metric), micros(since))
}

// A UsageLevel is how far into its allowance a workspace is.
type UsageLevel int

// UsageLevels returns what SetUsageLevel stored for a month.
func (s *Store) UsageLevels(ctx context.Context, month time.Time) (map[relay.WorkspaceID]UsageLevel, error) {
	levels := map[relay.WorkspaceID]UsageLevel{}
	return levels, each(ctx, s.db, func(rows *sql.Rows) error {
		var id relay.WorkspaceID
		var level UsageLevel
		err := rows.Scan(&id, &level)
		levels[id] = level
		return err
	}, `SELECT workspace_id, level FROM usage_levels WHERE month = $1`, micros(month))
}

// SetUsageLevel remembers what a workspace has been told, so that no restart tells it again.
func (e *Editor) SetUsageLevel(ctx context.Context, id relay.WorkspaceID, month time.Time, level UsageLevel) error {
	_, err := e.change.exec(ctx, `INSERT INTO usage_levels (workspace_id, month, level) VALUES ($1, $2, $3)
		ON CONFLICT (workspace_id) DO UPDATE SET month = excluded.month, level = excluded.level`, id, micros(month), int64(level))
	return err
}
