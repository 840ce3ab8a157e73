package sqlite

import (
	"context"
	"encoding/binary"

	"github.com/weirhq/weir/internal/store"
)

func (t *tx) InsertEvents(ctx context.Context, rows []*store.EventRow) error {
	originals, err := t.originals(ctx, rows)
	if err != nil {
		return err
	}
	var keys entries
	for _, row := range rows {
		if row.Dedupe != nil && originals[key(row.Dedupe)] != 0 {
			row.Repeat, row.Original = true, originals[key(row.Dedupe)]
			continue
		}
		result, err := t.ExecContext(ctx, `INSERT OR IGNORE INTO events (id, source_id, type, size, lane, dedupe, stamp, label, terms)
			VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)`,
			row.ID, row.Source, row.Type, row.Size, row.Lane, row.Dedupe, row.Stamp, row.Label, termWords(row.Terms))
		if err != nil {
			return err
		}
		if inserted, _ := result.RowsAffected(); inserted == 0 {
			row.Repeat = true
			continue
		}
		if row.Dedupe != nil {
			originals[key(row.Dedupe)] = row.ID
			keys.add(key(row.Dedupe), binary.BigEndian.AppendUint64(make([]byte, 0, 8), uint64(row.ID)))
		}
		if _, err := t.ExecContext(ctx, `INSERT INTO payloads (event_id, sealed) VALUES (?, ?)`, row.ID, row.Payload); err != nil {
			return err
		}
		for _, d := range row.Deliveries {
			_, err := t.ExecContext(ctx, `INSERT INTO deliveries (event_id, destination_id, status, reason, lane, sort_at, due_at, awaits_creation)
				VALUES (?, ?, ?, ?, ?, ?, ?, ?)`, row.ID, d.Destination, d.Status, d.Reason, row.Lane, row.SortAt, d.DueAt, d.AwaitsCreation)
			if err != nil {
				return err
			}
		}
	}
	if err := t.engine.dedupeKeys.write(ctx, t, keys); err != nil {
		return err
	}
	return t.index(ctx, rows)
}

func (t *tx) Settle(ctx context.Context, rows []*store.OutcomeRow) error {
	var marks entries
	for _, row := range rows {
		if err := t.settle(ctx, row, &marks); err != nil {
			return err
		}
	}
	return t.engine.watermarks.write(ctx, t, marks)
}

func (t *tx) settle(ctx context.Context, row *store.OutcomeRow, marks *entries) error {
	result, err := t.ExecContext(ctx, `UPDATE deliveries
		SET status = ?, reason = ?, other_id = ?, attempts = ?, retries = ?, spent = ?, due_at = ?, jumped_at = ?
		WHERE event_id = ? AND destination_id = ? AND (status = 'pending' OR ?)`,
		row.Status, row.Reason, row.Other, row.Attempts, row.Retries, row.Spent, row.DueAt, row.JumpedAt,
		row.Event, row.Destination, row.Status == "delivered")
	if err != nil {
		return err
	}
	if changed, _ := result.RowsAffected(); changed == 0 {
		result, err = t.ExecContext(ctx, `UPDATE deliveries SET attempts = ? WHERE event_id = ? AND destination_id = ?`,
			row.Attempts, row.Event, row.Destination)
		if err != nil {
			return err
		}
		if changed, _ = result.RowsAffected(); changed == 0 {
			return nil
		}
	}
	if a := row.Attempt; a != nil {
		_, err := t.ExecContext(ctx, `INSERT OR IGNORE INTO attempts (event_id, destination_id, number, cause, stale, at, duration, code, sealed)
			VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)`, row.Event, row.Destination, row.Attempts, a.Cause, a.Stale, a.At, a.Duration, a.Code, a.Sealed)
		if err != nil {
			return err
		}
	}
	if row.Watermark != nil {
		marks.add(watermarkKey(row.Destination, row.Lane), row.Watermark)
	}
	return nil
}
