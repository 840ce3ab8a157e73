package config

import (
	"errors"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/weirhq/weir/internal/relay"
)

// FuzzParse checks that a file is refused by line without showing a variable's
// value, or else gives settings that the API's checks accept unchanged.
func FuzzParse(f *testing.F) {
	full, err := os.ReadFile("testdata/full.yaml")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(full)
	f.Add([]byte("sources: &a {s: {<<: *a, provider: svix, secret_file: x, destinations: {d: {url: ${A}, rate: ${B}}}}}"))
	const hidden = "zq9zq9zq9"
	lookupEnv := func(string) (string, bool) { return hidden, true }
	readFile := func(string, relay.ByteSize) ([]byte, error) { return []byte(hidden), nil }
	f.Fuzz(func(t *testing.T, data []byte) {
		declaration, err := newReader("weir.yaml", lookupEnv, readFile).read(data)
		if invalid, ok := errors.AsType[*Error](err); ok {
			for _, problem := range invalid.Problems {
				setsSecret := !strings.Contains(problem.Field, "filter") && !strings.Contains(problem.Field, "name") && !strings.Contains(problem.Field, "custom")
				if problem.Line < 1 || setsSecret && strings.Contains(problem.Message, hidden) {
					t.Error(problem)
				}
			}
			return
		}
		for _, workspace := range declaration.Workspaces {
			for _, source := range workspace.Sources {
				stable(t, source.SourceSettings, CheckSource)
				for _, destination := range source.Destinations {
					stable(t, destination, CheckDestination)
				}
			}
			for _, channel := range workspace.Channels {
				stable(t, channel, CheckChannel)
			}
		}
	})
}

func stable[Settings any](t *testing.T, settings Settings, check func(*Settings) error) {
	t.Helper()
	again := settings
	if err := check(&again); err != nil || !reflect.DeepEqual(again, settings) {
		t.Errorf("checking %+v again gave %+v, %v", settings, again, err)
	}
}
