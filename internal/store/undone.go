package store

import (
	"context"
	"database/sql"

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
