package sqlite

import (
	"context"
	"database/sql"
	"sync"
)

// maxPrepared bounds a cache of statements against queries that are built on the fly.
const maxPrepared = 256

// statements prepares each query once: parsing costs more than running most of them.
type statements struct {
	db       *sql.DB
	mu       sync.Mutex
	prepared map[string]*sql.Stmt
}

func (s *statements) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	s.mu.Lock()
	statement, full := s.prepared[query], len(s.prepared) >= maxPrepared
	s.mu.Unlock()
	if statement == nil {
		if full {
			return s.db.QueryContext(ctx, query, args...)
		}
		var err error
		if statement, err = s.prepare(ctx, query); err != nil {
			return nil, err
		}
	}
	return statement.QueryContext(ctx, args...)
}

func (s *statements) prepare(ctx context.Context, query string) (*sql.Stmt, error) {
	statement, err := s.db.PrepareContext(ctx, query)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if first := s.prepared[query]; first != nil {
		return first, statement.Close()
	}
	if s.prepared == nil {
		s.prepared = map[string]*sql.Stmt{}
	}
	s.prepared[query] = statement
	return statement, nil
}
