package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/weirhq/weir/internal/seal"
	"github.com/weirhq/weir/internal/store/storetest"
	"github.com/weirhq/weir/test/rig"
)

func TestConfigReachesEveryNodeAndAnAlertComesOnce(t *testing.T) {
	t.Parallel()
	db, handler, alerts := storetest.NewPostgres(t), rig.NewHandler(t), rig.NewHandler(t)
	handler.Answer(rig.Status(http.StatusInternalServerError))
	config := func(provider string) string {
		return rig.Config(provider, handler.URL, "retry: {initial: 1ms, max: 1ms}") + "alerts:\n  - webhook: " + alerts.URL + "\n"
	}
	first, second := rig.Start(t, db, config("stripe")), rig.Start(t, db, config("stripe"))
	if !first.Reload(config("paddle")) {
		t.Fatal("the reload was refused")
	}
	storetest.Eventually(t, "the other node has the new source", func() bool { return second.Send("paddle", rig.Update("1")) == http.StatusOK })

	storetest.Eventually(t, "the pause is reported and nothing waits to be", func() bool {
		return storetest.Count(t, db.URL, `SELECT count(*) FROM alerts JOIN alert_sends ON alert_id = id
			WHERE type = 'destination.paused' AND status = 'sent'`) == 1
	})
	seen := map[string]bool{}
	for _, alert := range alerts.Received() {
		if seen[string(alert.Body)] {
			t.Errorf("an alert came twice: %s", alert.Body)
		}
		seen[string(alert.Body)] = true
	}

	stranger := rig.New(t, db, "")
	stranger.Env = append(stranger.Env, "WEIR_KEY="+seal.Key{9}.Hex())
	if stranger.TryStart() || !strings.Contains(stranger.Log(), "another key") {
		t.Errorf("a node with another key said: %s", stranger.Log())
	}
}

func TestMigrateStoreMovesAnInstallation(t *testing.T) {
	t.Parallel()
	target, handler := storetest.NewPostgres(t), rig.NewHandler(t)
	config := rig.Config("paddle", handler.URL)
	old := rig.Start(t, storetest.NewSQLite(t), config)
	delivered, held := rig.Update("delivered"), rig.Update("held")
	old.MustSend("paddle", delivered)
	handler.Await(1)
	old.CLI("pause", "paddle/app")
	old.MustSend("paddle", held)

	refused := func(want string, args ...string) {
		t.Helper()
		output := old.Run(append([]string{"migrate-store", "--database-url", target.URL}, args...)...)
		if output.Code != 1 || !strings.Contains(output.Stderr, want) {
			t.Errorf("got %+v, want a refusal that says %q", output, want)
		}
	}
	refused("stop it first")
	old.Stop()
	refused("holds no Weir store", "--data", t.TempDir())
	type result struct{ Events int }
	if got := rig.JSON[result](old, "migrate-store", "--database-url", target.URL); len(got) != 1 || got[0].Events != 2 {
		t.Errorf("it reported %+v", got)
	}
	refused("already holds")

	moved := rig.Start(t, target, config)
	moved.MustSend("paddle", delivered)
	if found := rig.JSON[struct{ Status string }](moved, "events", "list", "--search", "sub_held"); len(found) != 1 || found[0].Status != "held" {
		t.Errorf("the search found %+v", found)
	}
	moved.CLI("resume", "paddle/app")
	if got := handler.Await(2); len(got) != 2 || string(got[1].Body) != string(held.Body) {
		t.Errorf("the handler got %d requests, the second %s", len(got), got[1].Body)
	}
}
