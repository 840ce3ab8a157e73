package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/weirhq/weir/internal/seal"
)

var (
	// ErrWrongKey means that none of the keys given unlocks the store.
	ErrWrongKey = errors.New("this store is encrypted with another key")
	// ErrRotatedKey means that a key given did unlock the store once. It comes with ErrWrongKey.
	ErrRotatedKey = errors.New("the key given was rotated")
)

func (s *Store) unlock(ctx context.Context, source KeySource) error {
	var wrapped []byte
	if err := queryRow(ctx, s.db, `SELECT keyring FROM installation`).scan(&wrapped); err != nil {
		return fmt.Errorf("read the keyring: %w", err)
	}
	keys, err := source(wrapped == nil)
	if err != nil {
		return err
	}
	if wrapped != nil && !s.dialect.Shared {
		// No write, so that a store on a full disk still opens.
		return s.useRing(ctx, s.db, wrapped, keys)
	}
	// Of nodes that start together, the first one's ring stands. The row's lock
	// also keeps a rotation from coming between reading the ring and asking for the next.
	return s.write(ctx, func(c *change) error {
		err := queryRow(ctx, c, `UPDATE installation SET keyring = coalesce(keyring, $1) RETURNING keyring`,
			seal.NewRing().Wrap(keys[0])).scan(&wrapped)
		if err != nil {
			return fmt.Errorf("save the keyring: %w", err)
		}
		if err := s.useRing(ctx, c, wrapped, keys); err != nil {
			return err
		}
		if err := c.recordMasterKey(ctx, *s.master.Load()); err != nil {
			return err
		}
		return s.holdRing(ctx, c)
	})
}

func (s *Store) useRing(ctx context.Context, q Querier, wrapped []byte, keys []seal.Key) error {
	ring, key, err := unwrap(ctx, q, wrapped, keys)
	s.ring.Store(ring)
	s.master.Store(key)
	return err
}

// unwrap returns the ring and the key that fits it, or says why none does.
func unwrap(ctx context.Context, q Querier, wrapped []byte, keys []seal.Key) (*seal.Ring, *seal.Key, error) {
	for _, key := range keys {
		if ring, err := seal.Unwrap(wrapped, key); err == nil {
			return ring, &key, nil
		}
	}
	for _, key := range keys {
		var retiredAt time.Time
		err := queryRow(ctx, q, `SELECT retired_at FROM master_keys WHERE fingerprint = $1 AND retired_at > 0`, key.Fingerprint()).
			scan((*storedTime)(&retiredAt))
		if err == nil {
			return nil, nil, fmt.Errorf("%w: %w at %s, so use the one that replaced it", ErrWrongKey, ErrRotatedKey, retiredAt.Format(time.RFC3339))
		} else if !errors.Is(err, ErrNotFound) {
			return nil, nil, err
		}
	}
	return nil, nil, ErrWrongKey
}
