//go:build unix

package durable

import (
	"io/fs"
	"os"
	"syscall"
)

// KeepOwner gives a new file the user and group of another.
func KeepOwner(path string, before fs.FileInfo) error {
	owner := before.Sys().(*syscall.Stat_t)
	return os.Lchown(path, int(owner.Uid), int(owner.Gid))
}
