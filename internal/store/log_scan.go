package store

import (
	"bytes"
	"context"
	"errors"
	"runtime"
	"sync"

	"github.com/weirhq/weir/internal/relay"
)

// scans is shared by the process, as the processors are.
var scans = scanGate{cores: make(chan struct{}, max(runtime.GOMAXPROCS(0)/2, 1))}

// A scanGate leaves half of the processors to everything else, and makes
// workspaces take turns at the rest however many scans each has started.
type scanGate struct {
	cores      chan struct{}
	workspaces sync.Map
}

func (g *scanGate) enter(ctx context.Context, workspace relay.WorkspaceID) (release func(), err error) {
	known, _ := g.workspaces.LoadOrStore(workspace, make(chan struct{}, 1))
	turn, _ := known.(chan struct{})
	select {
	case turn <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	select {
	case g.cores <- struct{}{}:
		return func() { <-g.cores; <-turn }, nil
	case <-ctx.Done():
		<-turn
		return nil, ctx.Err()
	}
}

func (s *Store) bodyHolds(ctx context.Context, id relay.EventID, text string) (bool, error) {
	event, err := s.Event(ctx, id)
	if errors.Is(err, ErrExpired) || errors.Is(err, ErrNotFound) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	return bytes.Contains(bytes.ToLower(event.Body), bytes.ToLower([]byte(text))), nil
}
