package store

import (
	"context"
	"encoding/json"

	"github.com/weirhq/weir/internal/relay"
)

// RaiseAlert stores an alert for the sender to pick up.
func (s *Store) RaiseAlert(ctx context.Context, alert relay.Alert) error {
	return s.write(ctx, func(c *change) error { return c.raiseAlert(ctx, alert) })
}

// raiseAlert ignores an alert that it has already stored, since a commit whose
// fate is unknown is made again.
func (c *change) raiseAlert(ctx context.Context, alert relay.Alert) error {
	body, err := json.Marshal(alert)
	if err != nil {
		return err
	}
	c.signal(TopicAlerts)
	_, err = c.exec(ctx, `INSERT INTO alerts (workspace_id, destination_id, type, at, body)
		SELECT $1, $2, $3, $4, $5 WHERE NOT EXISTS (
			SELECT 1 FROM (SELECT body FROM alerts WHERE workspace_id = $1 ORDER BY id DESC LIMIT 20) recent WHERE body = $5)`,
		alert.WorkspaceID, alert.DestinationID, alert.Type, micros(alert.At), string(body))
	return err
}
