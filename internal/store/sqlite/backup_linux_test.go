package sqlite_test

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/weirhq/weir/internal/seal"
	"github.com/weirhq/weir/internal/store/sqlite"
	"github.com/weirhq/weir/internal/store/storetest"
)

func TestARestoredStoreBelongsToItsDirectorysOwner(t *testing.T) {
	db, backup, dir := storetest.NewSQLite(t), filepath.Join(t.TempDir(), "backup.db"), t.TempDir()
	db.Open(t)
	storetest.Must(t, sqlite.Backup(t.Context(), db.Dir, backup))
	owner := os.Geteuid()
	if owner == 0 {
		owner = 4242
		storetest.Must(t, os.Chown(dir, owner, owner))
	}
	_, err := sqlite.Restore(t.Context(), backup, dir, []seal.Key{storetest.Key}, false)
	storetest.Must(t, err)
	for _, name := range []string{sqlite.FileName, "weir.lock"} {
		info, err := os.Stat(filepath.Join(dir, name))
		storetest.Must(t, err)
		if got := int(info.Sys().(*syscall.Stat_t).Uid); got != owner {
			t.Errorf("%s belongs to %d, want %d", name, got, owner)
		}
	}
}
