package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/weirhq/weir/internal/control"
	"github.com/weirhq/weir/internal/store/storetest"
	"github.com/weirhq/weir/test/rig"
)

func TestReplayLimitTakesTheNewest(t *testing.T) {
	t.Parallel()
	storetest.OnBoth(t, func(t *testing.T, db storetest.Database) {
		handler, later := rig.NewHandler(t), rig.NewHandler(t)
		r := rig.Start(t, db, rig.Config("paddle", handler.URL))
		for i := range 4 {
			r.MustSend("paddle", rig.Update(fmt.Sprint("evt_", i)))
			handler.Await(i + 1)
		}
		if got := rig.JSON[replayLine](r, "replay", "--source", "paddle", "--limit", "100000", "--dry-run")[0]; got.Matched != 4 {
			t.Errorf("a large limit gave %+v", got)
		}
		expectRefusal(t, r, 2, "--all", "replay", "--limit", "2", "--yes")
		r.CLI("destinations", "create", "paddle/later", "--url", later.URL)
		r.CLI("replay", "--destination", "paddle/later", "--limit", "2", "--force", "--yes", "--wait")
		if got, want := weirIDs(later.Received()), weirIDs(handler.Received()[2:]); !slices.Equal(got, want) {
			t.Errorf("it replayed %v, want %v", got, want)
		}
	})
}

func TestErasingFindsAllThatAScanDoes(t *testing.T) {
	t.Parallel()
	storetest.OnBoth(t, func(t *testing.T, db storetest.Database) {
		r := rig.Start(t, db, rig.Config("paddle", rig.NewHandler(t).URL))
		for _, body := range []string{
			`{"event_id":"evt_field","event_type":"customer.created","data":{"id":"ctm_1","email":"ada@example.com"}}`,
			`{"event_id":"evt_escaped","data":{"note":"ada\u0040example.com"}}`,
			`{"event_id":"evt_line","data":{"note":"from\nada@example.com"}}`,
			`kind=sale&buyer=ada%40example.com`,
			`{"event_id":"evt_stranger","data":{"note":"nada\u0040example.com"}}`,
		} {
			r.MustSend("paddle", rig.Body([]byte(body)))
		}
		if said := r.Run("events", "list", "--search", "ada@example.com").Stderr; !strings.Contains(said, "--scan") {
			t.Errorf("the index's answer does not say that there may be more: %q", said)
		}
		erased := rig.JSON[control.Erased](r, "events", "erase", "--customer", "ada@example.com", "--scan", "--yes")[0]
		if left := withPayloads(r); erased.Events != 4 || !slices.Equal(left, []string{"evt_stranger"}) {
			t.Errorf("%d were erased, and %v have payloads", erased.Events, left)
		}
		expectRefusal(t, r, 0, "No event is left", "events", "erase", "--customer", "ctm_1", "--yes")
	})
}

func TestReplaySettlesAFailureWhoseTypeIsNowRefused(t *testing.T) {
	t.Parallel()
	storetest.OnBoth(t, func(t *testing.T, db storetest.Database) {
		handler := rig.NewHandler(t)
		handler.Answer(rig.Status(http.StatusInternalServerError))
		r := rig.Start(t, db, rig.Config("paddle", handler.URL, "retry: {initial: 20ms, max: 20ms, for: 20ms}"))
		r.MustSend("paddle", rig.Update("evt_1"))
		awaitStatuses(t, r, map[string]int{"failed": 1})
		if said := r.CLI("status"); strings.Contains(said, "--status pending") {
			t.Errorf("nothing waits, and the status says:\n%s", said)
		}
		r.Reload(rig.Config("paddle", handler.URL, `types: ["transaction.*"]`))
		if job := rig.JSON[control.Replay](r, "replay", "--status", "failed", "--yes", "--wait")[0]; job.Filtered != 1 {
			t.Errorf("the replay ended as %+v", job)
		}
		awaitStatuses(t, r, map[string]int{"filtered": 1})
		expectRefusal(t, r, 1, "types", "replay", "--destination", "paddle/app", "--yes")
	})
}

func TestAnUnknownIDIsRefusedWhereverIDsAreNamed(t *testing.T) {
	t.Parallel()
	storetest.OnBoth(t, func(t *testing.T, db storetest.Database) {
		handler := rig.NewHandler(t)
		r := rig.Start(t, db, rig.Config("paddle", handler.URL))
		r.MustSend("paddle", rig.Update("evt_1"))
		known := handler.Await(1)[0].Header.Get("Weir-Id")
		const unknown = "evt_1ip0c4h8kq400"
		for _, command := range []string{"replay", "events export", "events retry", "events cancel", "events dismiss"} {
			expectRefusal(t, r, 1, unknown, append(strings.Fields(command), known, unknown)...)
		}
		if got := rig.JSON[control.ExportedEvent](r, "events", "export", known); len(got) != 1 {
			t.Errorf("%d events were exported", len(got))
		}
	})
}
