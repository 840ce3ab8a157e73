//go:build linux

package soak

import (
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/weirhq/weir/internal/store/storetest"
)

// leaks checks promise 6 in the store's files and the relay's log.
func (s *soak) leaks() (v verdict) {
	keys, err := os.ReadFile(s.keyFile())
	storetest.Must(s.t, err)
	secrets := append(secretForms([]byte(marker)), keyForms(s.t, string(keys))...)
	search := func(place, content string) {
		for _, secret := range secrets {
			if strings.Contains(content, secret) {
				v = append(v, fmt.Sprintf("promise 6: %s holds %q", place, secret))
			}
		}
	}
	search("the log", s.relay.Log())
	seesPlainText := false
	for _, root := range s.files {
		storetest.Must(s.t, filepath.WalkDir(root, func(path string, entry os.DirEntry, err error) error {
			var content []byte
			if err == nil && entry.Type().IsRegular() {
				content, err = os.ReadFile(path)
			}
			search(path, string(content))
			seesPlainText = seesPlainText || strings.Contains(string(content), "subscription.updated")
			if errors.Is(err, os.ErrNotExist) {
				return nil
			}
			return err
		}))
	}
	if !seesPlainText {
		s.t.Error("the search for secrets does not even find the types, which are stored plain")
	}
	return v
}

func secretForms(secret []byte) []string {
	return []string{string(secret), hex.EncodeToString(secret), base64.RawStdEncoding.EncodeToString(secret[:len(secret)/3*3])}
}

// keyForms covers the first key and the last, of a file that holds them all.
func keyForms(t *testing.T, file string) (forms []string) {
	keys := regexp.MustCompile(`[0-9a-f]{64}`).FindAllString(file, -1)
	for _, text := range []string{keys[0], keys[len(keys)-1]} {
		key, err := hex.DecodeString(text)
		storetest.Must(t, err)
		forms = append(forms, secretForms(key)...)
	}
	return forms
}
