package postgres

import (
	"context"
	"database/sql"
	"fmt"
	"sync"
	"time"
)

// The keys of advisory locks, from "weir" in ASCII.
const (
	migrationLock int64 = 0x77656972<<8 + iota
	membershipLock
)

// Migrate implements store.Engine. The lock belongs to a transaction of its own,
// which works through a pooler, and which the server ends if this process freezes.
func (e *Engine) Migrate(ctx context.Context, run func(*sql.DB) error) error {
	lock, err := e.control.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelReadCommitted})
	if err != nil {
		return fmt.Errorf("lock the schema: %w", err)
	}
	defer func() { _ = lock.Rollback() }()
	if err := e.awaitLock(ctx, lock); err != nil {
		return fmt.Errorf("lock the schema: %w", err)
	}
	done := make(chan struct{})
	var keeper sync.WaitGroup
	defer keeper.Wait()
	defer close(done)
	keeper.Go(func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(time.Second):
			}
			if _, err := lock.ExecContext(ctx, `SELECT`); err != nil {
				// The lock is gone, so the migration must not go on.
				e.sockets.closeAll()
				return
			}
		}
	})
	return run(e.writers)
}

func (e *Engine) awaitLock(ctx context.Context, lock *sql.Tx) error {
	const tryEvery, triesPerReport = 50 * time.Millisecond, 200
	if _, err := lock.ExecContext(ctx, `SET LOCAL idle_in_transaction_session_timeout = '10s'`); err != nil {
		return err
	}
	for tries := 0; ; tries++ {
		var locked bool
		if err := lock.QueryRowContext(ctx, `SELECT pg_try_advisory_xact_lock($1)`, migrationLock).Scan(&locked); err != nil || locked {
			return err
		}
		if tries%triesPerReport == triesPerReport/10 {
			e.log.Info("waiting for another node to migrate the store")
		}
		time.Sleep(tryEvery)
	}
}
