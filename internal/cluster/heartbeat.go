package cluster

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/weirhq/weir/internal/store/postgres"
)

// The other periods, in tenths of a term.
const (
	beatEvery = 1
	// A node silent for this long is given no more leases. It also bounds a wait for the database.
	suspectAfter = 3
	// A node gives up its leases this long after it sent its last successful heartbeat.
	giveUpAfter = 8
)

func (n *Node) tenths(count int) time.Duration { return n.Term * time.Duration(count) / 10 }

// A tenure is an unbroken run of heartbeats. Leases belong to the one in which
// they were taken, and one that has ended never comes back.
type tenure struct {
	ctx   context.Context //nolint:containedctx // it is the tenure's lifetime
	end   context.CancelFunc
	until atomic.Pointer[time.Time]
	timer *time.Timer
}

func newTenure(until time.Time) *tenure {
	t := new(tenure)
	t.ctx, t.end = context.WithCancel(context.Background())
	t.until.Store(&until)
	t.timer = time.AfterFunc(time.Until(until), t.end)
	return t
}

// valid reads the clocks, because a process that was frozen runs its timers late.
// The wall clock counts too: the monotonic one stands still while a machine sleeps.
func (t *tenure) valid() bool {
	if now, until := time.Now(), *t.until.Load(); !now.Before(until) || !now.Round(0).Before(until) {
		t.end()
	}
	return t.ctx.Err() == nil
}

func (t *tenure) extend(until time.Time) bool {
	if !t.valid() {
		return false
	}
	t.until.Store(&until)
	t.timer.Reset(time.Until(until))
	return true
}

func (n *Node) join(ctx context.Context) error {
	number, err := n.Engine.Join(ctx, n.Name)
	if err != nil {
		return err
	}
	n.Store.IDs.SetNode(number)
	n.Log.Info("joined the cluster", "node", n.Name, "number", number)
	_, err = n.heartbeat(ctx)
	return err
}

func (n *Node) runHeartbeats(ctx context.Context) {
	ticker := time.NewTicker(n.tenths(beatEvery))
	defer ticker.Stop()
	var failedAt time.Time
	for failing := false; ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		case <-n.beat:
		}
		// After an outage every node looks dead, so the others get time to come back too.
		err := n.keepAlive(ctx, time.Since(failedAt) > n.tenths(suspectAfter))
		if err != nil {
			if failedAt = time.Now(); !failing && ctx.Err() == nil {
				n.Log.Warn("cannot renew this node's leases; it stops delivering if that lasts", "error", err)
			}
		}
		failing = err != nil
	}
}

func (n *Node) keepAlive(ctx context.Context, mayEvict bool) error {
	ctx, cancel := context.WithTimeout(ctx, n.tenths(suspectAfter))
	defer cancel()
	members, err := n.heartbeat(ctx)
	if errors.Is(err, postgres.ErrEvicted) {
		n.Log.Warn("this node was silent for too long, and lost its leases")
		n.update(n.tenure.end)
		return n.join(ctx)
	}
	if err != nil || !mayEvict || !slices.ContainsFunc(members, func(m postgres.Member) bool { return m.Silent > n.Term }) {
		return err
	}
	names, err := n.Engine.Evict(ctx, n.Term)
	for _, name := range names {
		n.Log.Warn("a node has stopped answering; the others take over its destinations", "node", name)
	}
	return err
}

func (n *Node) heartbeat(ctx context.Context) ([]postgres.Member, error) {
	n.mu.Lock()
	leaving := n.leaving
	n.mu.Unlock()
	until := time.Now().Add(n.tenths(giveUpAfter))
	members, err := n.Engine.Heartbeat(ctx, leaving)
	if err != nil {
		return nil, err
	}
	// Only heartbeats write tenure and peers, so they may read them unlocked.
	if peers := n.peersAmong(members); n.tenure == nil || !n.tenure.extend(until) {
		n.update(func() { n.tenure, n.peers = newTenure(until), peers })
	} else if !slices.Equal(peers, n.peers) {
		n.update(func() { n.peers = peers })
	}
	return members, nil
}

func (n *Node) peersAmong(members []postgres.Member) (peers []postgres.Owner) {
	for _, m := range members {
		if !m.Leaving && m.Silent < n.tenths(suspectAfter) {
			peers = append(peers, m.Owner)
		}
	}
	return peers
}
