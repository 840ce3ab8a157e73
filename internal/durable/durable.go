// Package durable writes files that are either whole and synced, or not there.
package durable

import (
	"errors"
	"os"
	"path/filepath"
)

// Write has fill write a private temporary file, and then puts that in the place of path.
func Write(path string, fill func(*os.File) error) error {
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".partial-*")
	if err != nil {
		return err
	}
	if err = fill(file); err == nil {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err == nil {
		err = Rename(file.Name(), path)
	}
	if err != nil {
		_ = os.Remove(file.Name())
	}
	return err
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
