package server

import (
	"context"
	"errors"
	"time"

	"github.com/weirhq/weir/internal/dispatch"
	"github.com/weirhq/weir/internal/relay"
	"github.com/weirhq/weir/internal/store"
	"github.com/weirhq/weir/internal/store/sqlite"
)

// A coordinator decides which of an installation's work this node does.
type coordinator interface {
	// Lead runs work whenever this node leads, under a context that ends when it stops leading. It returns when ctx ends.
	Lead(ctx context.Context, work func(context.Context))
	// Claim makes this node the one that delivers to a tunnel destination.
	Claim(ctx context.Context, id relay.DestinationID) (release func(), err error)
	// Linger is how long to keep accepting after /readyz fails.
	Linger() time.Duration
	// Leave gives up every destination. Attempts in flight may finish until ctx ends.
	Leave(ctx context.Context)
}

func (s *Server) openEngine(context.Context) (store.Engine, error) {
	if s.options.DatabaseURL != "" {
		return nil, errors.New("this build has no PostgreSQL engine")
	}
	return sqlite.Open(s.options.DataDir)
}

func (s *Server) coordinate(context.Context, store.Engine) (coordinator, error) {
	s.pool.OwnAll()
	return alone{s.pool}, nil
}

// alone is the coordinator of a node that has its store to itself.
type alone struct{ pool *dispatch.Pool }

func (alone) Lead(ctx context.Context, work func(context.Context)) { work(ctx) }
func (alone) Linger() time.Duration                                { return 0 }
func (a alone) Leave(ctx context.Context)                          { a.pool.ReleaseAll(ctx) }

func (alone) Claim(context.Context, relay.DestinationID) (func(), error) { return func() {}, nil }
