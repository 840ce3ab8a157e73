package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"slices"
	"time"

	"github.com/weirhq/weir/internal/relay"
)

// deliveryColumns are what scanDelivery reads, from deliveries d and events e.
const deliveryColumns = `d.event_id, d.destination_id, d.lane, d.status, d.cause, d.reason, d.other_id, d.forced,
	d.awaits_creation, d.attempts, d.retries, d.spent, d.due_at, d.jumped_at, e.size, e.stamp`

// withEvent follows a FROM item d. The order is fixed because SQLite has no statistics to find it.
const withEvent = ` CROSS JOIN events e WHERE e.id = d.event_id`

func scanDelivery(rows *sql.Rows) (*relay.Delivery, error) {
	d := new(relay.Delivery)
	var stamp sql.RawBytes
	err := rows.Scan((*int64)(&d.Event), (*int64)(&d.Destination), (*int64)(&d.Lane), (*string)(&d.Status), (*string)(&d.Cause),
		(*string)(&d.Reason), (*int64)(&d.Other), &d.Force, &d.AwaitsCreation, &d.Attempts, &d.Retries, (*int64)(&d.Spent),
		(*storedTime)(&d.DueAt), (*storedTime)(&d.JumpedAt), &d.Size, &stamp)
	if err != nil {
		return nil, err
	}
	d.Stamp, err = decodeStamp(d.Event, stamp)
	return d, err
}

// A Due is a pending delivery's place in its destination's queue.
type Due struct {
	At    time.Time
	Event relay.EventID
	Lane  relay.Lane
}

// DueAfter returns the next pending deliveries by due time, whether or not that has come.
func (s *Store) DueAfter(ctx context.Context, destination relay.DestinationID, after Due, limit int) ([]Due, error) {
	return collect(ctx, s.db, func(rows *sql.Rows) (due Due, err error) {
		err = rows.Scan((*storedTime)(&due.At), (*int64)(&due.Event), (*int64)(&due.Lane))
		return due, err
	}, `SELECT due_at, event_id, lane FROM deliveries
		WHERE destination_id = $1 AND status = 'pending' AND (due_at, event_id) > ($2, $3)
		ORDER BY due_at, event_id LIMIT $4`, destination, micros(after.At), after.Event, limit)
}

// Watermarks returns the watermarks of those lanes that have one.
func (s *Store) Watermarks(ctx context.Context, destination relay.DestinationID, lanes []relay.Lane) (map[relay.Lane]relay.Watermark, error) {
	marks := map[relay.Lane]relay.Watermark{}
	lanes = slices.DeleteFunc(slices.Clone(lanes), func(lane relay.Lane) bool { return !lane.HasEntity() })
	if buffer, ok := s.engine.(Buffering); ok {
		var err error
		lanes = slices.DeleteFunc(lanes, func(lane relay.Lane) bool {
			mark, recent := buffer.RecentWatermark(destination, lane)
			if recent && err == nil {
				marks[lane], err = decodeWatermark(mark)
			}
			return recent
		})
		if err != nil {
			return nil, err
		}
	}
	if len(lanes) == 0 {
		return marks, nil
	}
	return marks, each(ctx, s.db, func(rows *sql.Rows) (err error) {
		var lane int64
		var mark sql.RawBytes
		if err = rows.Scan(&lane, &mark); err == nil {
			marks[relay.Lane(lane)], err = decodeWatermark(mark)
		}
		return err
	}, `SELECT lane, mark FROM watermarks WHERE destination_id = $1 AND lane `+s.dialect.In("$2"), destination, list(s, lanes))
}

// LaneHeads returns the earliest pending deliveries of each lane, at most limit of each, unsorted.
func (s *Store) LaneHeads(ctx context.Context, destination relay.DestinationID, lanes []relay.Lane, limit int) ([]*relay.Delivery, error) {
	if len(lanes) == 0 {
		return nil, nil
	}
	return collect(ctx, s.db, scanDelivery, `SELECT `+deliveryColumns+` FROM `+s.dialect.LaneHeads+withEvent,
		destination, list(s, lanes), limit)
}

// pendingInLane tests a delivery's status in words that admit only the index deliveries_lane.
func (s *Store) pendingInLane(alias string) string {
	return s.spell(alias+`.status = 'pending'`, `starts_with(`+alias+`.status, 'pending')`)
}

// LaneDue returns the earliest pending deliveries of a lane that are due.
func (s *Store) LaneDue(ctx context.Context, destination relay.DestinationID, lane relay.Lane, now time.Time, limit int) ([]*relay.Delivery, error) {
	// Adding 0 keeps the planner on the lane's index.
	return collect(ctx, s.db, scanDelivery, `SELECT `+deliveryColumns+` FROM deliveries d`+withEvent+`
		AND d.destination_id = $1 AND d.lane = $2 AND `+s.pendingInLane("d")+` AND d.due_at + 0 <= $3
		ORDER BY d.sort_at, d.event_id LIMIT $4`, destination, lane, micros(now), limit)
}

// LeastTried returns the pending delivery with the fewest attempts, newest
// first, or ErrNotFound. With headsOnly it must also be the first of its lane.
func (s *Store) LeastTried(ctx context.Context, destination relay.DestinationID, headsOnly bool) (*relay.Delivery, error) {
	query := `SELECT ` + deliveryColumns + ` FROM deliveries d` + withEvent + `
		AND d.destination_id = $1 AND d.status <> 'delivered' AND d.status = 'pending'`
	if headsOnly {
		// The offset keeps PostgreSQL from making this a join that reads the whole queue.
		query += ` AND NOT EXISTS (SELECT 1 FROM deliveries o WHERE o.destination_id = $1 AND o.lane = d.lane
			AND ` + s.pendingInLane("o") + ` AND (o.sort_at, o.event_id) < (d.sort_at, d.event_id) LIMIT 1 OFFSET 0)`
	}
	// A long backlog ends in untried events, so it is never sorted.
	for _, tail := range []string{` AND d.attempts = 0 ORDER BY d.event_id DESC`, ` ORDER BY d.attempts, d.event_id DESC`} {
		found, err := collect(ctx, s.db, scanDelivery, query+tail+` LIMIT 1`, destination)
		if err != nil {
			return nil, err
		}
		if len(found) > 0 {
			return found[0], nil
		}
	}
	return nil, ErrNotFound
}

// OldestDue returns, for each destination that has pending deliveries, the earliest due time.
func (s *Store) OldestDue(ctx context.Context) (map[relay.DestinationID]time.Time, error) {
	oldest := map[relay.DestinationID]time.Time{}
	return oldest, each(ctx, s.db, func(rows *sql.Rows) error {
		var id relay.DestinationID
		var at time.Time
		err := rows.Scan(&id, (*storedTime)(&at))
		oldest[id] = at
		return err
	}, `SELECT id, at FROM (SELECT id, (SELECT min(due_at) FROM deliveries WHERE destination_id = destinations.id AND status = 'pending') AS at
		FROM destinations) oldest WHERE at IS NOT NULL`)
}

// A QueueAge says how long a destination's deliveries have waited.
type QueueAge struct {
	Destination relay.DestinationID
	// Since is when the oldest began to wait: its arrival, or when it was replayed.
	Since time.Time
	// Due is the earliest due time.
	Due time.Time
}

// QueueAges describes the destinations that have pending deliveries. It steps
// through the index from one to the next, so neither idle destinations nor long queues cost anything.
func (s *Store) QueueAges(ctx context.Context) ([]QueueAge, error) {
	return collect(ctx, s.db, func(rows *sql.Rows) (age QueueAge, err error) {
		var oldest relay.Delivery
		err = rows.Scan(&age.Destination, (*storedTime)(&age.Due),
			(*int64)(&oldest.Event), &oldest.Cause, (*storedTime)(&oldest.DueAt), (*int64)(&oldest.Spent))
		if age.Since = oldest.Event.Time(); oldest.Cause != relay.CauseLive {
			age.Since = oldest.DueAt.Add(-oldest.Spent)
		}
		if age.Due.Before(age.Since) {
			age.Since = age.Due
		}
		return age, err
	}, `WITH RECURSIVE busy (id) AS (
			SELECT min(destination_id) FROM deliveries WHERE status = 'pending'
			UNION ALL
			SELECT (SELECT min(destination_id) FROM deliveries WHERE status = 'pending' AND destination_id > busy.id)
			FROM busy WHERE busy.id IS NOT NULL)
		SELECT busy.id, (SELECT min(due_at) FROM deliveries WHERE destination_id = busy.id AND status = 'pending'),
			d.event_id, d.cause, d.due_at, d.spent
		FROM busy CROSS JOIN deliveries d WHERE d.destination_id = busy.id AND d.event_id = (
			SELECT event_id FROM deliveries WHERE destination_id = busy.id AND status <> 'delivered' AND status = 'pending'
			ORDER BY event_id LIMIT 1)`)
}

// Waiting counts a destination's pending and held deliveries. It reads each one's index entry.
func (s *Store) Waiting(ctx context.Context, destination relay.DestinationID) (int64, error) {
	var n int64
	err := queryRow(ctx, s.db, `SELECT count(*) FROM deliveries WHERE destination_id = $1 AND status = 'pending'`, destination).scan(&n)
	return n, err
}

// Healths returns the streaks of the given destinations, or with none given of all. Healthy ones may be absent.
func (s *Store) Healths(ctx context.Context, only ...relay.DestinationID) (map[relay.DestinationID]relay.Health, error) {
	query, args := `SELECT destination_id, state, resumed_at FROM healths JOIN destinations ON id = destination_id`, []any{}
	if len(only) > 0 {
		query, args = query+` WHERE destination_id `+s.dialect.In("$1"), append(args, list(s, only))
	}
	healths := map[relay.DestinationID]relay.Health{}
	return healths, each(ctx, s.db, func(rows *sql.Rows) error {
		var id relay.DestinationID
		var state sql.RawBytes
		var resumedAt time.Time
		var health relay.Health
		if err := rows.Scan(&id, &state, (*storedTime)(&resumedAt)); err != nil {
			return err
		}
		err := json.Unmarshal(state, &health)
		healths[id] = health.Since(resumedAt)
		return err
	}, query, args...)
}
