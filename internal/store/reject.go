package store

import (
	"context"
	"database/sql"
	"maps"
	"slices"
	"time"

	"github.com/weirhq/weir/internal/clock"
	"github.com/weirhq/weir/internal/relay"
)

// What is kept of one source's rejected requests.
const (
	MaxRejected      = 10_000
	MaxRejectedBytes = 64 << 20
)

const (
	maxRejectsWaiting = 256
	// largeRejected is the size past which junk loses its body, and the rest is evicted sooner.
	largeRejected = 1 << 20
	// rejectWait is how long a refused sender waits for its request to be kept.
	rejectWait = 2 * time.Second
)

// A Rejected is a request that was refused, kept so that it can be recovered.
type Rejected struct {
	// ID gives its arrival time, and is the event's id if it is recovered.
	ID     relay.EventID
	Source relay.SourceID
	// Status is the answer that the sender got.
	Status       int
	Code, Reason string
	// WellFormed requests may be genuine, and are evicted last.
	WellFormed bool
	// Size is that of the body as sent. An oversized body is not kept.
	Size int64
	relay.Request
}

// worth keeps a few large requests from evicting thousands of ordinary ones.
func (r *Rejected) worth() int {
	switch {
	case !r.WellFormed:
		return 0
	case r.Size > largeRejected:
		return 1
	}
	return 2
}

type rejectOp struct {
	Rejected
	worth  int
	sealed []byte
	done   chan struct{}
}

func rejectedIdentity(id relay.EventID) identity { return identify("rejected", int64(id)) }

// Reject keeps a refused request, as far as the store can. These have a
// writer of their own, so that a flood of junk never joins a group of events.
func (s *Store) Reject(r *Rejected) {
	s.Count(MetricRejected, int64(r.Source), 1)
	if len(r.Body) > largeRejected && (!r.WellFormed || s.rejectBytes.Load() > MaxRejectedBytes) {
		r.Body = nil
	}
	o := &rejectOp{*r, r.worth(), s.sealPayload(&relay.Payload{Request: r.Request}, rejectedIdentity(r.ID)), make(chan struct{})}
	o.Request = relay.Request{}
	deadline := time.NewTimer(rejectWait)
	defer deadline.Stop()
	select {
	case s.rejects <- o:
		s.rejectBytes.Add(int64(len(o.sealed)))
	case <-deadline.C:
		return
	}
	select {
	case <-o.done:
	case <-deadline.C:
	case <-s.stopped:
	}
}

func (s *Store) runRejects(ctx context.Context) {
	for {
		var group []*rejectOp
		select {
		case <-ctx.Done():
			return
		case o := <-s.rejects:
			group = append(group, o)
		}
		for bytes := len(group[0].sealed); len(s.rejects) > 0 && bytes < maxGroupBytes/8; bytes += len(group[len(group)-1].sealed) {
			group = append(group, <-s.rejects)
		}
		began := time.Now()
		// The writer reports a store in trouble, and the sender has its refusal either way.
		_ = s.writeRejected(ctx, group)
		for _, o := range group {
			s.rejectBytes.Add(-int64(len(o.sealed)))
			close(o.done)
		}
		// Resting as long as it worked leaves junk at most half of the store's time.
		_ = clock.Sleep(ctx, min(time.Since(began), rejectWait/4))
	}
}

func (s *Store) writeRejected(ctx context.Context, group []*rejectOp) error {
	ctx, cancel := context.WithTimeout(ctx, commitTimeout)
	defer cancel()
	return s.write(ctx, func(c *change) error {
		sources := map[relay.SourceID]bool{}
		for _, o := range group {
			sources[o.Source] = true
			_, err := c.exec(ctx, `INSERT INTO rejected (id, source_id, worth, stored_size, size, status, code, reason, sealed)
				VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)`,
				int64(o.ID), o.Source, o.worth, len(o.sealed), o.Size, o.Status, o.Code, o.Reason, o.sealed)
			if err != nil {
				return err
			}
		}
		for _, source := range slices.Sorted(maps.Keys(sources)) {
			if err := s.evictRejected(ctx, c, source); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *Store) evictRejected(ctx context.Context, c *change, source relay.SourceID) error {
	var count, bytes int64
	err := queryRow(ctx, c, `SELECT count(*), CAST(coalesce(sum(stored_size), 0) AS BIGINT) FROM rejected WHERE source_id = $1`, source).
		scan(&count, &bytes)
	for err == nil && (count > MaxRejected || bytes > MaxRejectedBytes) {
		var evicted []relay.EventID
		err = each(ctx, c, func(rows *sql.Rows) error {
			var id, size int64
			err := rows.Scan(&id, &size)
			if count > MaxRejected || bytes > MaxRejectedBytes {
				evicted, count, bytes = append(evicted, relay.EventID(id)), count-1, bytes-size
			}
			return err
		}, `SELECT id, stored_size FROM rejected WHERE source_id = $1 ORDER BY worth, id LIMIT $2`, source, maxRejectsWaiting)
		if err != nil || len(evicted) == 0 {
			break
		}
		_, err = c.exec(ctx, `DELETE FROM rejected WHERE id `+s.dialect.In("$1"), list(s, evicted))
	}
	return err
}
