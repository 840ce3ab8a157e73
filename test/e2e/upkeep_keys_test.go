package e2e

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/weirhq/weir/internal/control"
	"github.com/weirhq/weir/internal/seal"
	"github.com/weirhq/weir/internal/store/sqlite"
	"github.com/weirhq/weir/internal/store/storetest"
	"github.com/weirhq/weir/test/rig"
)

// useKey changes where a relay and its commands get the master key.
func useKey(r *rig.Relay, variables ...string) {
	r.Env = append(slices.DeleteFunc(r.Env, func(v string) bool { return strings.HasPrefix(v, "WEIR_KEY") }), variables...)
}

func refusesToStart(t *testing.T, r *rig.Relay, why string) {
	t.Helper()
	from := len(r.Log())
	if r.TryStart() || !strings.Contains(r.Log()[from:], why) {
		t.Fatalf("it should refuse to start, saying %q", why)
	}
}

// readable returns the provider's ids of the events whose bodies can be read.
func readable(r *rig.Relay) (ids []string) {
	for _, event := range rig.JSON[control.ExportedEvent](r, "events", "export") {
		if bytes.Contains(event.Body, []byte(`"`+event.ProviderEventID+`"`)) {
			ids = append(ids, event.ProviderEventID)
		}
	}
	return ids
}

func TestRotatingTheKeyInAFile(t *testing.T) {
	t.Parallel()
	storetest.OnBoth(t, func(t *testing.T, db storetest.Database) {
		r := rig.New(t, db, rig.Config("paddle", rig.NewHandler(t).URL))
		file, strangers := filepath.Join(r.Dir, "key"), filepath.Join(r.Dir, "other-key")
		stranger := seal.NewKey().Hex()
		storetest.Must(t, os.WriteFile(file, []byte(storetest.Key.Hex()+"\r\n"), 0o600))
		storetest.Must(t, os.WriteFile(strangers, []byte(stranger), 0o600))
		useKey(r, "WEIR_KEY_FILE="+file)
		r.Start()
		r.MustSend("paddle", rig.Update("evt_before"))
		expectRefusal(t, r, 1, "another key", "key", "rotate", "--key-file", strangers)
		if text, _ := os.ReadFile(strangers); string(text) != stranger {
			t.Error("another store's key file was changed")
		}
		r.CLI("key", "rotate")
		r.MustSend("paddle", rig.Update("evt_after"), rig.Update("evt_before"))
		r.Kill()

		expectRefusal(t, r, 1, "--data", "key", "rotate")
		if db.URL == "" {
			r.CLI("key", "rotate", "--data", db.Dir)
		} else {
			r.CLI("key", "rotate", "--database-url", db.URL)
		}
		text, err := os.ReadFile(file)
		storetest.Must(t, err)
		keys := strings.Fields(string(text))
		for _, old := range keys[1:] {
			useKey(r, "WEIR_KEY="+old)
			refusesToStart(t, r, "was rotated")
		}
		useKey(r, "WEIR_KEY="+keys[0])
		r.Start()
		if got := readable(r); len(keys) != 3 || !slices.Equal(got, []string{"evt_before", "evt_after"}) {
			t.Errorf("with the first of %d keys, %v can be read", len(keys), got)
		}
	})
}

func TestRotatingTheKeyOfARunningCluster(t *testing.T) {
	t.Parallel()
	db, handler := storetest.NewPostgres(t), rig.NewHandler(t)
	first, second := rig.Start(t, db, rig.Config("paddle", handler.URL)), rig.Start(t, db, rig.Config("paddle", handler.URL))
	loads := []*steadyLoad{startSteadyLoad(t, first), startSteadyLoad(t, second)}
	loads[1].awaitMore(t, 20)
	expectRefusal(t, first, 2, "--new-key-file", "key", "rotate")
	for _, want := range []bool{true, false} {
		if got := rig.JSON[control.KeyRotation](first, "key", "rotate", "--new-key-file", "new.key")[0]; got.Rotated != want {
			t.Errorf("rotated is %t, want %t", got.Rotated, want)
		}
	}
	for _, load := range loads {
		load.awaitMore(t, 100)
	}
	// Both loads send the same ids, each sender as far as it gets.
	acked := map[string]bool{}
	for _, load := range loads {
		load.stop()
		for id := range load.ids.Range {
			acked[id.(string)] = true
		}
		if load.awaitDelivered(t, handler); load.unavailable.Load() > 0 {
			t.Errorf("%d events were refused", load.unavailable.Load())
		}
	}
	second.AwaitLog("the master key was rotated")
	if n := len(readable(second)); n != len(acked) {
		t.Errorf("the node with the old key can read %d of %d events", n, len(acked))
	}
	second.Kill()
	refusesToStart(t, second, "was rotated")
	useKey(second, "WEIR_KEY_FILE="+filepath.Join(first.Dir, "new.key"))
	second.Start()
	expectRefusal(t, second, 1, "pg_dump", "backup", "weir.db")
}

func TestBackupUnderLoadAndRestoreOnAnotherMachine(t *testing.T) {
	t.Parallel()
	for _, direct := range []bool{false, true} {
		t.Run(fmt.Sprint("direct=", direct), func(t *testing.T) {
			db, handler := storetest.NewSQLite(t), rig.NewHandler(t)
			r := rig.Start(t, db, rig.Config("paddle", handler.URL))
			r.CLI("pause", "paddle/app")
			load := startSteadyLoad(t, r)
			load.awaitMore(t, 50)
			file, acked := filepath.Join(t.TempDir(), "a backup?.db"), load.acked.Load()
			args := []string{"backup", file}
			if direct {
				args = append(args, "--data", db.Dir)
			}
			if output := r.Run(args...); output.Code != 0 || !strings.Contains(output.Stderr, "Save the key separately") {
				t.Fatalf("the backup said: %s", output.Stderr)
			}
			if load.stop(); load.unavailable.Load() > 0 {
				t.Errorf("%d events were refused meanwhile", load.unavailable.Load())
			}
			expectRefusal(t, r, 1, "exists", args...)
			expectRefusal(t, r, 2, "a store itself", "backup", filepath.Join(db.Dir, sqlite.FileName), "--force")
			expectRefusal(t, r, 1, "stop it first", "restore", file, "--force")

			other := rig.New(t, storetest.NewSQLite(t), rig.Config("paddle", handler.URL))
			useKey(other)
			expectRefusal(t, other, 1, "key that you saved", "restore", file)
			useKey(other, "WEIR_KEY="+seal.NewKey().Hex())
			expectRefusal(t, other, 1, "wrong master key", "restore", file)
			useKey(other, "WEIR_KEY="+storetest.Key.Hex())
			other.CLI("restore", file)
			expectRefusal(t, other, 1, "already", "restore", file)
			replaced := rig.JSON[sqlite.Restored](other, "restore", file, "--force")[0].Replaced
			storetest.Must(t, sqlite.Exists(replaced))
			other.Start()
			n := len(readable(other))
			if other.CLI("resume", "paddle/app"); int64(n) < acked || len(handler.Await(n)) != n {
				t.Errorf("%d events were acknowledged before the backup, and %d restored", acked, n)
			}
		})
	}
}

func TestRestoreRefusesADamagedFile(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, storetest.NewSQLite(t), rig.Config("paddle", rig.NewHandler(t).URL))
	noise := make([]byte, 0, 1<<20)
	for len(noise) < cap(noise) {
		key := seal.NewKey()
		noise = append(noise, key[:]...)
	}
	r.MustSend("paddle", rig.Body(noise))
	whole := []byte(r.CLI("backup", "-"))
	changed := bytes.Clone(whole)
	// The middle of the file is within the one large payload.
	changed[len(changed)/2+100] ^= 1
	for name, content := range map[string][]byte{"empty": nil, "text": []byte("not a database\n"), "cut": whole[:len(whole)-4096], "changed": changed} {
		other := rig.New(t, storetest.NewSQLite(t), "")
		storetest.Must(t, os.WriteFile(filepath.Join(other.Dir, name), content, 0o600))
		if expectRefusal(t, other, 1, "not a whole backup", "restore", name); sqlite.Exists(other.DB.Dir) == nil {
			t.Errorf("the %s file became a store", name)
		}
	}
}
