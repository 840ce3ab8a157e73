package store

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/weirhq/weir/internal/seal"
)

// ErrWrongKey means that none of the keys given unlocks the store.
var ErrWrongKey = errors.New("this store is encrypted with another key")

func (s *Store) unlock(ctx context.Context, source KeySource) error {
	var wrapped []byte
	if err := queryRow(ctx, s.db, `SELECT keyring FROM installation`).scan(&wrapped); err != nil {
		return fmt.Errorf("read the keyring: %w", err)
	}
	keys, err := source(wrapped == nil)
	if err != nil {
		return err
	}
	if wrapped == nil {
		// Of nodes that start together, the first one's ring stands.
		err := s.write(ctx, func(c *change) error {
			return queryRow(ctx, c, `UPDATE installation SET keyring = coalesce(keyring, $1) RETURNING keyring`,
				seal.NewRing().Wrap(keys[0])).scan(&wrapped)
		})
		if err != nil {
			return fmt.Errorf("save the keyring: %w", err)
		}
	}
	for _, key := range keys {
		if ring, err := seal.Unwrap(wrapped, key); err == nil {
			s.ring.Store(ring)
			s.master.Store(&key)
			return nil
		}
	}
	return ErrWrongKey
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
