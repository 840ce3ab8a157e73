package store

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/weirhq/weir/internal/relay"
)

// File returns the path of a SQLite store's database, and how many of its bytes are in use.
func (s *Store) File(ctx context.Context) (path string, size int64, err error) {
	err = queryRow(ctx, s.db, `SELECT file, (page_count - freelist_count) * page_size
		FROM pragma_database_list, pragma_page_count, pragma_freelist_count, pragma_page_size WHERE name = 'main'`).scan(&path, &size)
	return path, size, err
}

// Damaged opens every payload, and counts those that cannot be read. A database's
// own checks see only its structure, and miss a changed byte within a value.
func (s *Store) Damaged(ctx context.Context) (payloads, damaged int64, err error) {
	err = each(ctx, s.db, func(rows *sql.Rows) error {
		var id int64
		var sealed sql.RawBytes
		if err := rows.Scan(&id, &sealed); err != nil {
			return fmt.Errorf("read the payloads: %w", err)
		}
		if _, err := s.ring.Load().Open(sealed, payloadIdentity(relay.EventID(id))); err != nil {
			damaged++
		}
		payloads++
		return nil
	}, `SELECT event_id, sealed FROM payloads`)
	return payloads, damaged, err
}
