package main

import (
	"context"
	"database/sql"
	"time"

	_ "modernc.org/sqlite"
)

const schema = `
	CREATE TABLE IF NOT EXISTS processed_events (
		event_key text PRIMARY KEY
	);
	CREATE TABLE IF NOT EXISTS subscriptions (
		id          text PRIMARY KEY,
		status      text NOT NULL,
		occurred_at bigint NOT NULL,
		step        integer NOT NULL
	);
	CREATE TABLE IF NOT EXISTS outbox (
		id              integer PRIMARY KEY,
		subscription_id text NOT NULL,
		email           text NOT NULL
	);`

// A step orders the events of one instant.
type step int

const (
	creation step = iota
	update
	ending
)

// A change is what one event means to this app, whichever provider sent it.
type change struct {
	// key is equal for every copy of the event.
	key          string
	subscription string
	// status is the subscription's at occurredAt, and empty if the event does not say.
	status     string
	occurredAt time.Time
	step       step
	// email is work that must happen once, however late the event is.
	email string
}

// snapshot is the change that an event about a subscription makes. Both providers end one as "canceled".
func snapshot(key, subscription, status string, at time.Time, created bool) *change {
	c := &change{key: key, subscription: subscription, status: status, occurredAt: at, step: update}
	switch {
	case created:
		c.step, c.email = creation, "welcome"
	case status == "canceled":
		c.step = ending
	}
	return c
}

type billing struct{ db *sql.DB }

func openBilling(path string) (billing, error) {
	db, err := sql.Open("sqlite", path+"?_pragma=journal_mode(WAL)&_pragma=busy_timeout(3000)")
	if err != nil {
		return billing{}, err
	}
	db.SetMaxOpenConns(1) // SQLite has one writer
	_, err = db.Exec(schema)
	return billing{db}, err
}

// apply makes a change once. If anything fails, the key is rolled back too and the retry starts afresh.
func (b billing) apply(ctx context.Context, c change) error {
	tx, err := b.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()

	// The insert is the check. With a SELECT first, two overlapping copies would both pass.
	claim, err := tx.ExecContext(ctx, `INSERT INTO processed_events (event_key) VALUES ($1) ON CONFLICT DO NOTHING`, c.key)
	if err != nil {
		return err
	}
	if claimed, err := claim.RowsAffected(); err != nil || claimed == 0 {
		return err
	}
	if c.status != "" {
		// The version guard: an older snapshot changes nothing.
		if _, err := tx.ExecContext(ctx, `
			INSERT INTO subscriptions (id, status, occurred_at, step) VALUES ($1, $2, $3, $4)
			ON CONFLICT (id) DO UPDATE
			SET status = excluded.status, occurred_at = excluded.occurred_at, step = excluded.step
			WHERE (excluded.occurred_at, excluded.step) >= (subscriptions.occurred_at, subscriptions.step)`,
			c.subscription, c.status, c.occurredAt.UnixMicro(), c.step); err != nil {
			return err
		}
	}
	if c.email != "" {
		// Slow work is only noted here. A worker does it, outside the provider's deadline.
		if _, err := tx.ExecContext(ctx, `INSERT INTO outbox (subscription_id, email) VALUES ($1, $2)`, c.subscription, c.email); err != nil {
			return err
		}
	}
	return tx.Commit()
}

// A state is what the events have done to one subscription.
type state struct {
	Status *string `json:"status"`
	Emails int     `json:"emails"`
}

func (b billing) stateOf(ctx context.Context, subscription string) (s state, err error) {
	err = b.db.QueryRowContext(ctx, `
		SELECT (SELECT status FROM subscriptions WHERE id = $1),
		       (SELECT count(*) FROM outbox WHERE subscription_id = $1)`, subscription).Scan(&s.Status, &s.Emails)
	return s, err
}
