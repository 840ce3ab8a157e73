package store

import (
	"context"
	"database/sql"
	"fmt"
	"time"
)

// A change is a write transaction, with what to announce once it commits.
type change struct {
	Tx
	topics []Topic
	wakes  []Wake
}

// signal wakes the topic's watchers on every node.
func (c *change) signal(topic Topic) { c.topics = append(c.topics, topic) }

// wake tells a destination's dispatcher, on whichever node, that its queue changed.
func (c *change) wake(w Wake) { c.wakes = append(c.wakes, w) }

// exec returns how many rows the statement changed.
func (c *change) exec(ctx context.Context, query string, args ...any) (int64, error) {
	result, err := c.ExecContext(ctx, query, args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// write runs fn in one synced transaction.
func (s *Store) write(ctx context.Context, fn func(*change) error) error {
	tx, err := s.engine.Begin(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	c := &change{Tx: tx}
	if err := fn(c); err != nil {
		return err
	}
	if err := tx.Announce(ctx, c.topics, c.wakes); err != nil {
		return err
	}
	if err := tx.Commit(); err != nil {
		return err
	}
	for _, topic := range c.topics {
		s.signals.send(topic)
	}
	for _, w := range c.wakes {
		s.listener().Wake(w)
	}
	return nil
}

// writeOne runs one statement as a transaction of its own.
func (s *Store) writeOne(ctx context.Context, query string, args ...any) error {
	return s.write(ctx, func(c *change) error {
		_, err := c.exec(ctx, query, args...)
		return err
	})
}

// each calls scan for every row of a query.
func each(ctx context.Context, q Querier, scan func(*sql.Rows) error, query string, args ...any) error {
	rows, err := q.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := scan(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// collect returns what scan makes of every row of a query, or with an error nothing.
func collect[T any](ctx context.Context, q Querier, scan func(*sql.Rows) (T, error), query string, args ...any) ([]T, error) {
	var all []T
	err := each(ctx, q, func(rows *sql.Rows) error {
		item, err := scan(rows)
		all = append(all, item)
		return err
	}, query, args...)
	if err != nil {
		return nil, err
	}
	return all, nil
}

// only returns the one result of a query, or ErrNotFound.
func only[T any](found []T, err error) (first T, _ error) {
	if err != nil {
		return first, err
	}
	if len(found) == 0 {
		return first, ErrNotFound
	}
	return found[0], nil
}

// Column returns the values of a query that has one column.
func Column[T any](ctx context.Context, q Querier, query string, args ...any) ([]T, error) {
	return collect(ctx, q, func(rows *sql.Rows) (value T, err error) {
		err = rows.Scan(&value)
		return value, err
	}, query, args...)
}

// A row is the only result of a query.
type row struct {
	rows *sql.Rows
	err  error
}

func queryRow(ctx context.Context, q Querier, query string, args ...any) row {
	rows, err := q.QueryContext(ctx, query, args...) //nolint:rowserrcheck,sqlclosecheck // scan does both
	return row{rows, err}
}

// scan returns ErrNotFound if there is no row.
func (r row) scan(into ...any) error {
	if r.err != nil {
		return r.err
	}
	defer r.rows.Close()
	if !r.rows.Next() {
		if err := r.rows.Err(); err != nil {
			return err
		}
		return ErrNotFound
	}
	if err := r.rows.Scan(into...); err != nil {
		return err
	}
	return r.rows.Close()
}

// spell picks the SQL for this database.
func (s *Store) spell(inSQLite, inPostgres string) string {
	if s.dialect.Name == "sqlite" {
		return inSQLite
	}
	return inPostgres
}

// list makes the parameter for Dialect.In.
func list[ID ~int64](s *Store, ids []ID) any {
	plain := make([]int64, len(ids))
	for i, id := range ids {
		plain[i] = int64(id)
	}
	return s.dialect.List(plain)
}

// micros is a time as it is stored. The zero time is 0.
func micros(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMicro()
}

// A storedTime scans what micros wrote: rows.Scan((*storedTime)(&t)).
type storedTime time.Time

func (t *storedTime) Scan(value any) error {
	switch n, ok := value.(int64); {
	case ok && n != 0:
		*t = storedTime(time.UnixMicro(n).UTC())
	case ok || value == nil:
		*t = storedTime{}
	default:
		return fmt.Errorf("a time is stored as %T", value)
	}
	return nil
}
