package durable

import "io/fs"

// KeepOwner has nothing to do: a new file takes its directory's access rules.
func KeepOwner(string, fs.FileInfo) error { return nil }
