package postgres

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/weirhq/weir/internal/relay"
	"github.com/weirhq/weir/internal/store"
)

// glance is how many events are read in order before an index is asked. That
// finds common values at once, and leaves to the index those with few rows.
const glance = "8000"

// EventIDs implements store.Engine. Each query can be answered in one way only,
// because the planner knows nothing of how often a keyed hash occurs, or when.
func (e *Engine) EventIDs(ctx context.Context, match store.Match) ([]relay.EventID, error) {
	direction := " DESC"
	if match.OldestFirst {
		direction = ""
	}
	const (
		inRange  = `id >= @from AND id < @before`
		selected = `(source_id IN (SELECT unnest(@sources::bigint[]))) IS TRUE AND (cardinality(@types::text[]) = 0 OR type = ANY(@types))`
	)
	order := ` ORDER BY id` + direction + ` LIMIT @limit`
	atHand := `SELECT id FROM (SELECT id, source_id, type, terms FROM events WHERE ` + inRange + ` ORDER BY id` + direction + `
		LIMIT ` + glance + `) first WHERE ` + selected + ` AND terms @> @terms` + order

	var terms []store.Term
	var indexed string
	switch {
	case match.Term != 0:
		terms = append(terms, match.Term)
		indexed = `SELECT id FROM (SELECT id, source_id, type FROM events WHERE terms @> @terms OFFSET 0) found
			WHERE ` + inRange + ` AND ` + selected + order
	case len(match.Types) > 0:
		indexed = `SELECT id FROM unnest(@sources::bigint[]) s, unnest(@types::text[]) t, LATERAL (
			SELECT id FROM events WHERE (source_id, type, id) >= (s, t, @from) AND (source_id, type, id) < (s, t, @before)
			ORDER BY source_id` + direction + `, type` + direction + `, id` + direction + ` LIMIT @limit) found` + order
	default:
		indexed = `SELECT id FROM unnest(@sources::bigint[]) s, LATERAL (
			SELECT id FROM events WHERE (source_id, id) >= (s, @from) AND (source_id, id) < (s, @before)
			ORDER BY source_id` + direction + `, id` + direction + ` LIMIT @limit) found` + order
	}
	args := pgx.NamedArgs{
		"from": int64(match.From), "before": int64(match.Before), "limit": match.Limit, "terms": appendIDs([]int64{}, terms),
		"sources": distinct(appendIDs(nil, match.Sources)), "types": distinct(column(match.Types, text)),
	}
	ids, err := e.search(ctx, atHand, args)
	if err != nil || len(ids) == match.Limit {
		return ids, err
	}
	return e.search(ctx, indexed, args)
}

func (e *Engine) search(ctx context.Context, query string, args pgx.NamedArgs) (ids []relay.EventID, err error) {
	err = e.atOnce(ctx, e.readers, func(t *tx) {
		t.queue(`SELECT set_config('enable_incremental_sort', 'off', true), set_config('work_mem', '16MB', true)`)
		t.queue(query, args).Query(into(&ids, pgx.RowTo[relay.EventID]))
	})
	return ids, err
}

func distinct[T int64 | string](values []T) []T {
	slices.Sort(values)
	return slices.Compact(values)
}
