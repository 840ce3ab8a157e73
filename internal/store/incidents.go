package store

import (
	"context"
	"database/sql"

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
