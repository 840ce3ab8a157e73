package server

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"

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
		engine, err = openSQLite(s.options.DataDir)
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

// SQLite cannot even read without the index of its log, a file that it deletes
// as it closes. The spare file keeps that room until the next start, however full the disk gets.
const (
	spareName = "weir.spare"
	spareSize = 32 << 10
)

// A sparingEngine leaves the spare file when it closes.
type sparingEngine struct {
	*sqlite.Engine
	spare string
}

func openSQLite(dir string) (store.Engine, error) {
	spare := filepath.Join(dir, spareName)
	_ = os.Remove(spare) // there is none after a crash, which leaves the index itself
	engine, err := sqlite.Open(dir)
	if err != nil {
		return nil, err
	}
	return sparingEngine{engine, spare}, nil
}

func (e sparingEngine) Close() error {
	err := e.Engine.Close()
	// A file system that compresses would give zeros no room.
	filler := make([]byte, spareSize)
	_, _ = rand.Read(filler)
	_ = os.WriteFile(e.spare, filler, 0o600) // only a start on a full disk misses it
	return err
}
