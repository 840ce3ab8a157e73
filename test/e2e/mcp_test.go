package e2e

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/weirhq/weir/internal/store/storetest"
	"github.com/weirhq/weir/test/rig"
	"github.com/weirhq/weir/test/rig/assistant"
)

func TestMCPFindsAFailedEventAndReplaysIt(t *testing.T) {
	t.Parallel()
	handler := rig.NewHandler(t)
	handler.Answer(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusInternalServerError)
		_, _ = io.WriteString(w, "no such customer")
	})
	r := rig.Start(t, storetest.NewSQLite(t), rig.Config("paddle", handler.URL, "retry: {for: 1ms}"))
	a := assistant.New(t, r, "member")
	fail := func(id string, all int) (failed []gjson.Result) {
		r.MustSend("paddle", rig.Update(id))
		storetest.Eventually(t, id+" has failed", func() bool {
			failed = a.Call("search_events", `{"status":"failed"}`).Get("untrusted.items.#.id").Array()
			return len(failed) == all
		})
		return failed
	}
	id := fail("first", 1)[0].Str
	if status := a.Call("status", `{}`); !status.Get(`untrusted.attention.#(kind=="failed")`).Exists() {
		t.Errorf("the status is %s", status)
	}
	story := a.Call("inspect_event", `{"id":%q}`, id).Get("untrusted")
	if story.Get("deliveries.0.attempts.0.answer").Str != "no such customer" || !strings.Contains(story.Get("request.body").Str, "sub_first") {
		t.Errorf("the story is %s", story)
	}

	a.IsRefused("replay", `{"preview_id":"made up"}`, "preview_replay first")
	a.IsRefused("preview_replay", `{}`, "no filter")
	preview := a.Call("preview_replay", `{"status":"failed","since":"1h"}`)
	// This one was not previewed, so it is not replayed.
	later := fail("later", 2)[0].Str
	handler.Answer(nil)
	start := fmt.Sprintf(`{"preview_id":%q}`, preview.Get("preview_id").Str)
	job := a.Call("replay", "%s", start)
	a.IsRefused("replay", start, "used")
	storetest.Eventually(t, "the replay is done", func() bool {
		return a.Call("replay_progress", `{"id":%q}`, job.Get("id").Str).Get("state").Str == "done"
	})
	events := a.Call("search_events", `{}`).Get("untrusted.items.#.[id,status]").Raw
	if want := fmt.Sprintf(`[[%q,"failed"],[%q,"delivered"]]`, later, id); events != want || preview.Get("matched").Int() != 1 {
		t.Errorf("after %s the events are %s, want %s", preview, events, want)
	}

	for _, step := range [][2]string{{"pause", "paused"}, {"resume", "ok"}} {
		if state := a.Call(step[0], `{"destination":"paddle/app"}`).Get("untrusted.state").Str; state != step[1] {
			t.Errorf("after %s the state is %s", step[0], state)
		}
	}
	viewer := assistant.New(t, r, "viewer")
	viewer.IsRefused("pause", `{"destination":"paddle/app"}`, "member role")
	viewer.IsRefused("preview_replay", `{"all":true}`, "member role")
	if story := viewer.Call("inspect_event", `{"id":%q}`, id); story.Get("untrusted.request").Exists() || strings.Contains(story.Raw, "no such customer") {
		t.Errorf("a viewer sees %s", story)
	}
}

func TestMCPTools(t *testing.T) {
	t.Parallel()
	handler := rig.NewHandler(t)
	r := rig.Start(t, storetest.NewSQLite(t), rig.Config("paddle", rig.NewHandler(t).URL))
	a := assistant.New(t, r, "member")

	changes := map[string]bool{}
	for tool, err := range a.Tools(t.Context(), nil) {
		storetest.Must(t, err)
		if !tool.Annotations.ReadOnlyHint {
			changes[tool.Name] = true
		}
	}
	if !maps.Equal(changes, map[string]bool{"replay": true, "pause": true, "resume": true, "send": true}) {
		t.Errorf("the tools that say they change things are %v", changes)
	}

	// The test's own handler, under an address that the guard does not count as loopback.
	a.IsRefused("send", fmt.Sprintf(`{"provider":"paddle","url":%q}`, strings.Replace(handler.URL, "127.0.0.1", "0.0.0.0", 1)), "--allow-remote-send")
	if !a.Call("send", `{"provider":"paddle","type":"subscription.created","url":%q}`, handler.URL).Get("untrusted.ok").Bool() || len(handler.Received()) != 1 {
		t.Fatalf("the handler got %d requests, want 1", len(handler.Received()))
	}
	got := handler.Received()[0]
	for secret, valid := range map[string]bool{"": true, "another": false} {
		verdict := a.Call("verify", `{"provider":"paddle","secret":%q,"body":%q,"headers":{"paddle-signature":%q}}`, secret, got.Body, got.Header.Get("Paddle-Signature"))
		if verdict.Get("untrusted.valid").Bool() != valid || verdict.Get("untrusted.reason").Exists() == valid {
			t.Errorf("with the secret %q: %s", secret, verdict)
		}
	}

	r.MustSend("paddle", rig.Body([]byte(`{"n":9007199254740993,"pad":"`+strings.Repeat("<é", 1<<20)+`"}`)))
	id := a.Call("search_events", `{"limit":1}`).Get("untrusted.items.0.id").Str
	if body := a.Call("inspect_event", `{"id":%q}`, id).Get("untrusted.request.body").Str; !strings.Contains(body, "9007199254740993") || !strings.HasSuffix(body, "left out]") {
		t.Errorf("a large body is shown as %.100s", body)
	}
	a.IsRefused("search_events", `{"state":"failed"}`, "state")
	a.IsRefused("search_events", `{"limit":51}`, "limit")
	a.IsRefused("inspect_event", `{"id":"nonsense"}`, "id")
	a.IsRefused("pause", `{"destination":"paddle"}`, "SOURCE/DEST")
	r.Stop()
	a.IsRefused("status", `{}`, "cannot reach Weir")
}
