package store

import (
	"context"
	"errors"
	"time"

	"github.com/weirhq/weir/internal/clock"
	"github.com/weirhq/weir/internal/relay"
)

// writeBehind is write for work that gives way to events and attempts. Where
// transactions lock rows, it lets go and starts again rather than wait, long
// before the database would end a deadlock by failing either side. fn may run more than once.
func (s *Store) writeBehind(ctx context.Context, fn func(*change) error) error {
	const lockNotAvailable, pause, tries = "55P03", 20 * time.Millisecond, 50
	for try := 1; ; try++ {
		err := s.write(ctx, func(c *change) error {
			if s.dialect.Shared {
				if _, err := c.ExecContext(ctx, `SET LOCAL lock_timeout = '100ms'`); err != nil {
					return err
				}
			}
			return fn(c)
		})
		var refusal interface{ SQLState() string }
		if !errors.As(err, &refusal) || refusal.SQLState() != lockNotAvailable || try == tries || clock.Sleep(ctx, pause) != nil {
			return err
		}
	}
}

// lockPayloads returns the events that still have a payload. Whoever removes a
// payload or reopens a delivery takes this lock first, so that no waiting
// delivery is ever left without one.
func (s *Store) lockPayloads(ctx context.Context, c *change, events []relay.EventID) ([]relay.EventID, error) {
	return Column[relay.EventID](ctx, c, `SELECT event_id FROM payloads WHERE event_id `+s.dialect.In("$1")+`
		ORDER BY event_id `+s.dialect.ForUpdate, list(s, events))
}

// deleteOfEvents deletes the events' rows from tables that have a column event_id.
func (s *Store) deleteOfEvents(ctx context.Context, c *change, events []relay.EventID, tables ...string) error {
	if len(events) == 0 {
		return nil
	}
	for _, table := range tables {
		if _, err := c.exec(ctx, `DELETE FROM `+table+` WHERE event_id `+s.dialect.In("$1"), list(s, events)); err != nil {
			return err
		}
	}
	return nil
}

// Rest waits twice as long as has passed since began. Between batches of background
// work, it leaves acknowledgements at least two thirds of the store's time.
func Rest(ctx context.Context, began time.Time) error {
	return clock.Sleep(ctx, min(2*time.Since(began), time.Second))
}
