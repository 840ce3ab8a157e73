package store

import (
	"context"
	"database/sql"
	"slices"
	"time"

	"github.com/weirhq/weir/internal/relay"
)

// An Amendment is a person's change to deliveries that have not gone through.
type Amendment struct {
	// From is the status of the deliveries that it changes.
	From relay.Status
	set  string
}

// giveUp settles a delivery unsent at time $3.
const giveUp = `status = 'filtered', reason = 'cancelled', other_id = 0, due_at = $3`

var (
	// RetryNow ends the backoff of waiting deliveries.
	RetryNow = Amendment{relay.StatusPending, `due_at = CASE WHEN due_at > $3 THEN $3 ELSE due_at END`}
	// Cancel gives up waiting deliveries.
	Cancel = Amendment{relay.StatusPending, giveUp}
	// Dismiss gives up failed deliveries, so that their events can expire.
	Dismiss = Amendment{relay.StatusFailed, giveUp}
)

// Amend changes the deliveries of some events to one destination, and returns how many.
func (s *Store) Amend(ctx context.Context, a Amendment, destination relay.DestinationID, events []relay.EventID) (changed int64, err error) {
	err = s.writeBehind(ctx, func(c *change) (err error) {
		now := time.Now()
		changed, err = c.exec(ctx, `UPDATE deliveries SET `+a.set+`
			WHERE event_id `+s.dialect.In("$1")+` AND destination_id = $2 AND status || '' = $4`,
			list(s, events), destination, micros(now), string(a.From))
		if changed > 0 && a.From == relay.StatusPending {
			c.wake(Wake{Destination: destination, From: now, Reload: true})
		}
		return err
	})
	if err != nil {
		return 0, err
	}
	return changed, nil
}

// Erase removes all that says whose events these were, and gives up their waiting
// and failed deliveries. The dedupe keys stay, so that a repeat brings nothing back.
func (s *Store) Erase(ctx context.Context, events []relay.EventID) error {
	return s.writeBehind(ctx, func(c *change) error {
		now, these := time.Now(), s.dialect.In("$1")
		// Taking the rows first, as a repeat does, keeps one from restoring a payload behind this.
		_, err := c.exec(ctx, `UPDATE events SET label = NULL, terms = $2 WHERE id `+these, list(s, events), s.dialect.Terms([]Term{}))
		if err != nil {
			return err
		}
		if err := s.deleteOfEvents(ctx, c, events, "payloads", "attempts"); err != nil {
			return err
		}
		var destinations []relay.DestinationID
		var stopped []relay.EventID
		err = each(ctx, c, func(rows *sql.Rows) error {
			var event relay.EventID
			var destination relay.DestinationID
			err := rows.Scan(&event, &destination)
			if stopped = append(stopped, event); !slices.Contains(destinations, destination) {
				destinations = append(destinations, destination)
			}
			return err
		}, `UPDATE deliveries SET `+giveUp+` WHERE event_id `+these+` AND status || '' IN ('pending', $2)
			RETURNING event_id, destination_id`, list(s, events), string(relay.StatusFailed), micros(now))
		for _, destination := range destinations {
			c.wake(Wake{Destination: destination, From: now, Reload: true})
		}
		// An attempt under way will still record the handler's answer, which retention then removes.
		for _, event := range stopped {
			if err == nil {
				err = c.revisitAt(ctx, event, now, now.Add(relay.MaxTimeout.Std()+CommitMargin))
			}
		}
		return err
	})
}
