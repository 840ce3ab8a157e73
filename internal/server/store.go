package server

import (
	"context"
	"errors"
	"fmt"

	"github.com/weirhq/weir/internal/credentials"
	"github.com/weirhq/weir/internal/seal"
	"github.com/weirhq/weir/internal/store"
	"github.com/weirhq/weir/internal/store/postgres"
	"github.com/weirhq/weir/internal/store/sqlite"
)

// openStore also returns the store's engine, which the store closes.
func (s *Server) openStore(ctx context.Context) (engine store.Engine, err error) {
	if s.options.DatabaseURL != "" {
		engine, err = postgres.Open(ctx, s.options.DatabaseURL, s.log)
	} else {
		engine, err = sqlite.Open(s.options.DataDir)
	}
	if err != nil {
		return nil, err
	}
	if s.store, err = store.Open(ctx, engine, s.findKey, s.log); errors.Is(err, store.ErrWrongKey) {
		return nil, fmt.Errorf("wrong master key in %s: %w", s.key.Place(), err)
	}
	return engine, err
}

func (s *Server) findKey(fresh bool) (_ []seal.Key, err error) {
	finder := credentials.Keys{File: s.options.KeyFile, DataDir: s.options.DataDir, Explicit: s.options.DatabaseURL != ""}
	if s.options.Key != nil {
		s.key.Keys = []seal.Key{*s.options.Key}
	} else if s.key, err = finder.Find(fresh); err == nil && s.key.Created {
		s.log.Warn("created the master key", "file", s.key.Path)
	}
	return s.key.Keys, err
}
