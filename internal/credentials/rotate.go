package credentials

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/weirhq/weir/internal/durable"
	"github.com/weirhq/weir/internal/seal"
)

// NewKeyVariable holds the key to rotate to.
const NewKeyVariable = "WEIR_NEW_KEY"

// AddKey makes a key and saves it as the first line of the file that the others came
// from. They stay: one of them fits until the store is rotated, and afterwards opens its older backups.
func (f Found) AddKey() (seal.Key, error) {
	next := seal.NewKey()
	path, err := filepath.EvalSymlinks(f.Path)
	if err != nil {
		return next, err
	}
	before, err := os.Stat(path)
	if err != nil {
		return next, err
	}
	return next, durable.Write(path, func(file *os.File) error {
		for _, key := range append([]seal.Key{next}, f.Keys...) {
			if _, err := fmt.Fprintln(file, key.Hex()); err != nil {
				return err
			}
		}
		// The server may run as another user, who must still be able to read it.
		return errors.Join(file.Chmod(before.Mode().Perm()), durable.KeepOwner(file.Name(), before))
	})
}

// KeyIn returns the first key in a file, which it creates with a new key if there is none.
func KeyIn(path string) (seal.Key, error) {
	text, err := readText(path)
	if errors.Is(err, fs.ErrNotExist) {
		text, err = create(path, seal.NewKey().Hex())
	}
	if err != nil {
		return seal.Key{}, err
	}
	keys, err := parseKeys(text)
	if err != nil {
		return seal.Key{}, fmt.Errorf("%s: %w", path, err)
	}
	return keys[0], nil
}
