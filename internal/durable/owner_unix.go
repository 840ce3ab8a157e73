//go:build unix

package credentials

import (
	"io/fs"
	"os"
	"syscall"
)

func keepOwner(file *os.File, before fs.FileInfo) error {
	owner := before.Sys().(*syscall.Stat_t)
	return file.Chown(int(owner.Uid), int(owner.Gid))
}
