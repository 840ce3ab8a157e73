package store

import (
	"context"
	"database/sql"
	"time"

	"github.com/weirhq/weir/internal/relay"
)

// Undone counts a destination's deliveries that retention never removes.
type Undone struct{ Waiting, Failed int64 }

// Undone counts exactly, by reading each delivery's index entry. Destinations with none are absent.
func (s *Store) Undone(ctx context.Context, destinations []relay.DestinationID) (map[relay.DestinationID]Undone, error) {
	all := map[relay.DestinationID]Undone{}
	return all, each(ctx, s.db, func(rows *sql.Rows) error {
		var id relay.DestinationID
		var status relay.Status
		var n int64
		err := rows.Scan(&id, &status, &n)
		undone := all[id]
		if status == relay.StatusFailed {
			undone.Failed = n
		} else {
			undone.Waiting = n
		}
		all[id] = undone
		return err
	}, `SELECT destination_id, status, count(*) FROM deliveries`+s.spell(` INDEXED BY deliveries_status`, ``)+`
		WHERE destination_id `+s.dialect.In("$1")+` AND status <> 'delivered' AND status IN ('pending', 'failed')
		GROUP BY destination_id, status`, list(s, destinations))
}

// UndoneSince returns the next events, by id, whose delivery has had a status since before a time: due, or failed.
func (s *Store) UndoneSince(ctx context.Context, id relay.DestinationID, status relay.Status, before time.Time,
	after relay.EventID, limit int,
) ([]relay.EventID, error) {
	return Column[relay.EventID](ctx, s.db, `SELECT event_id FROM deliveries`+s.spell(` INDEXED BY deliveries_status`, ``)+`
		WHERE destination_id = $1 AND status <> 'delivered' AND status = $2 AND event_id > $3 AND event_id < $4 AND due_at < $5
		ORDER BY event_id LIMIT $6`, id, string(status), int64(after), int64(relay.FirstIDAt(before)), micros(before), limit)
}
