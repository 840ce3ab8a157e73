package credentials

import (
	"io/fs"
	"os"
)

// keepOwner has nothing to do: a new file takes its directory's access rules.
func keepOwner(*os.File, fs.FileInfo) error { return nil }
