package store

import (
	"context"
	"database/sql"
	"net/http"
	"time"

	"github.com/weirhq/weir/internal/relay"
)

// An Incident is one kind of trouble with one source or destination, or with
// Subject zero, the installation. It is stored for as long as it lasts.
type Incident struct {
	Type    relay.AlertType
	Subject int64
}

// Incidents returns the open incidents.
func (s *Store) Incidents(ctx context.Context) ([]Incident, error) {
	return collect(ctx, s.db, func(rows *sql.Rows) (i Incident, err error) {
		err = rows.Scan(&i.Type, &i.Subject)
		return i, err
	}, `SELECT type, subject FROM incidents`)
}

// OpenIncident raises the alert, if there is one, unless the incident is already open.
func (s *Store) OpenIncident(ctx context.Context, i Incident, alert *relay.Alert) error {
	return s.write(ctx, func(c *change) error {
		opened, err := c.exec(ctx, `INSERT INTO incidents (type, subject) VALUES ($1, $2) ON CONFLICT DO NOTHING`, i.Type, i.Subject)
		if err != nil || opened == 0 || alert == nil {
			return err
		}
		return c.raiseAlert(ctx, *alert)
	})
}

// CloseIncident lets the same trouble raise an alert again.
func (s *Store) CloseIncident(ctx context.Context, i Incident) error {
	return s.writeOne(ctx, `DELETE FROM incidents WHERE type = $1 AND subject = $2`, i.Type, i.Subject)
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

// A Refusal is when and why a request failed verification.
type Refusal struct {
	At     time.Time
	Reason string
}

// LastRefusals returns a source's latest requests that failed verification, newest first:
// those that carried a well-formed signature, or the others. It looks at no more than 100.
func (s *Store) LastRefusals(ctx context.Context, source relay.SourceID, wellFormed bool) ([]Refusal, error) {
	worth := `worth = 0`
	if wellFormed {
		worth = `worth > 0`
	}
	return collect(ctx, s.db, func(rows *sql.Rows) (r Refusal, err error) {
		var id int64
		err = rows.Scan(&id, &r.Reason)
		r.At = relay.EventID(id).Time()
		return r, err
	}, `SELECT id, reason FROM rejected
		WHERE id IN (SELECT id FROM rejected WHERE source_id = $1 AND `+worth+` ORDER BY id DESC LIMIT 100)
		AND status = $2 ORDER BY id DESC`, source, http.StatusUnauthorized)
}
