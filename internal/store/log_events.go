package store

import (
	"context"
	"database/sql"
	"slices"
	"time"

	"github.com/weirhq/weir/internal/relay"
)

// A Summary is an event without its payload.
type Summary struct {
	relay.Stamp
	relay.Label
	Source    relay.SourceID
	EventType string
	Size      int64
	Lane      relay.Lane
	Repeats   int
	// RepeatedAt is when the last repeat came.
	RepeatedAt time.Time
	// Expired says that the payload is gone, and Erased that the label is too.
	Expired, Erased bool
	Deliveries      []*relay.Delivery
}

// Summaries returns those of the events that exist, in the order given.
func (s *Store) Summaries(ctx context.Context, ids []relay.EventID) ([]*Summary, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	byID := make(map[relay.EventID]*Summary, len(ids))
	err := each(ctx, s.db, func(rows *sql.Rows) error {
		var id relay.EventID
		var stamp, label []byte
		e := new(Summary)
		err := rows.Scan((*int64)(&id), (*int64)(&e.Source), &e.EventType, &e.Size, (*int64)(&e.Lane), &e.Repeats,
			(*storedTime)(&e.RepeatedAt), &stamp, &label, &e.Expired)
		if err != nil {
			return err
		}
		byID[id], e.Erased = e, label == nil
		// One damaged label must not hide the rest of a page. Showing the event reports it.
		e.Label, _ = s.openLabel(id, label)
		e.Stamp, err = decodeStamp(id, stamp)
		return err
	}, `SELECT id, source_id, type, size, lane, repeats, repeated_at, stamp, label,
		(SELECT event_id FROM payloads WHERE event_id = events.id) IS NULL FROM events WHERE id `+s.dialect.In("$1"), list(s, ids))
	if err != nil {
		return nil, err
	}
	deliveries, err := s.Deliveries(ctx, ids...)
	for _, d := range deliveries {
		if byID[d.Event] != nil {
			byID[d.Event].Deliveries = append(byID[d.Event].Deliveries, d)
		}
	}
	summaries := make([]*Summary, len(ids))
	for i, id := range ids {
		summaries[i] = byID[id]
	}
	return slices.DeleteFunc(summaries, func(e *Summary) bool { return e == nil }), err
}

// EventBounds returns the lowest and highest ids of a filter's sources within its span, or zeros if there are none.
func (s *Store) EventBounds(ctx context.Context, f *Filter) (oldest, newest relay.EventID, err error) {
	if len(f.Sources) == 0 {
		return 0, 0, nil
	}
	match := Match{Sources: f.Sources, From: f.From, Before: f.Before, Limit: 1}
	last, err := s.engine.EventIDs(ctx, match)
	if err != nil || len(last) == 0 {
		return 0, 0, err
	}
	match.OldestFirst = true
	first, err := s.engine.EventIDs(ctx, match)
	return slices.Min(append(first, last[0])), last[0], err
}
