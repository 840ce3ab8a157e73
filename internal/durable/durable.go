// Package durable writes files that are either whole and synced, or not there.
package durable

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"time"
)

// Write has fill write a private temporary file, and then puts that in the place of path.
func Write(path string, fill func(*os.File) error) error {
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".partial-*")
	if err != nil {
		return err
	}
	if err = errors.Join(Steadily(file, func() error { return fill(file) }), file.Close()); err == nil {
		err = Rename(file.Name(), path)
	}
	if err != nil {
		_ = os.Remove(file.Name())
	}
	return err
}

// Steadily syncs a file while write runs, and once more after it. Gigabytes that
// reached the disk all at once would keep the syncs of new events waiting behind them.
func Steadily(file *os.File, write func() error) error {
	const every = 10 * time.Millisecond
	written := make(chan error, 1)
	go func() { written <- write() }()
	// A failure is reported to one sync only, so the first is kept.
	var failed error
	for ticks := time.Tick(every); ; {
		select {
		case <-ticks:
			failed = cmp.Or(failed, file.Sync())
		case err := <-written:
			return cmp.Or(err, failed, file.Sync())
		}
	}
}

// Rename is os.Rename, made to survive a loss of power.
func Rename(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	if directory, err := os.Open(filepath.Dir(to)); err == nil {
		// Windows cannot sync a directory, and does not need to.
		_ = errors.Join(directory.Sync(), directory.Close())
	}
	return nil
}
