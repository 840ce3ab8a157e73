package store

import (
	"context"
	"encoding/binary"
	"encoding/json"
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

// An identity names the row that a sealed value belongs to.
type identity []byte

// identify builds an identity from a table or column name and the row's key.
func identify(place string, key ...int64) identity {
	id := append(make([]byte, 0, len(place)+8*len(key)), place...)
	for _, part := range key {
		id = binary.BigEndian.AppendUint64(id, uint64(part))
	}
	return id
}

func (s *Store) seal(plain []byte, id identity) []byte { return s.ring.Load().Seal(plain, id) }

func (s *Store) open(sealed []byte, id identity) ([]byte, error) {
	ring := s.ring.Load()
	plain, err := ring.Open(sealed, id)
	if !errors.Is(err, seal.ErrNewerGeneration) {
		return plain, err
	}
	if s.ring.Load() == ring {
		if refreshErr := s.refreshRing(context.Background()); refreshErr != nil {
			return nil, fmt.Errorf("%w: %w", err, refreshErr)
		}
	}
	return s.ring.Load().Open(sealed, id)
}

func (s *Store) sealJSON(value any, id identity) ([]byte, error) {
	plain, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	return s.seal(plain, id), nil
}

// openJSON leaves into alone if sealed is NULL.
func (s *Store) openJSON(sealed []byte, id identity, into any) error {
	if sealed == nil {
		return nil
	}
	plain, err := s.open(sealed, id)
	if err != nil {
		return err
	}
	return json.Unmarshal(plain, into)
}

// The purposes of keyed hashes.
const (
	hashDedupe byte = iota + 1
	hashLane
	hashTerm
)

// hash63 is a keyed hash that fits an integer column and is never negative.
func (s *Store) hash63(purpose byte, scope int64, text string) int64 {
	sum := s.ring.Load().Hash(purpose, scope, text)
	return int64(binary.BigEndian.Uint64(sum[:]) >> 1)
}
