package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/weirhq/weir/internal/mcp"
	"github.com/weirhq/weir/internal/store/storetest"
	"github.com/weirhq/weir/test/rig"
)

// An assistant is the SDK's own client, talking to `weir mcp`.
type assistant struct {
	*sdk.ClientSession
	t *testing.T
}

func newAssistant(t *testing.T, r *rig.Relay, role string) assistant {
	token := rig.JSON[struct{ Token string }](r, "tokens", "create", "--workspace=you", "--role="+role)[0].Token
	env := []string{"WEIR_URL=" + r.AdminURL(""), "WEIR_TOKEN=" + token, "WEIR_SECRET=" + rig.Secret}
	command := rig.Command(t.Context(), t, r.Dir, env, "mcp")
	session, err := sdk.NewClient(&sdk.Implementation{Name: "test"}, nil).Connect(t.Context(), &sdk.CommandTransport{Command: command}, nil)
	storetest.Must(t, err)
	t.Cleanup(func() { _ = session.Close() })
	return assistant{session, t}
}

func (a assistant) try(tool, arguments string) (text string, refused bool) {
	a.t.Helper()
	result, err := a.CallTool(a.t.Context(), &sdk.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)})
	storetest.Must(a.t, err)
	if text = result.Content[0].(*sdk.TextContent).Text; len(text) > mcp.MaxResult {
		a.t.Errorf("%s returned %d bytes", tool, len(text))
	}
	return text, result.IsError
}

func (a assistant) call(tool, format string, args ...any) gjson.Result {
	a.t.Helper()
	text, refused := a.try(tool, fmt.Sprintf(format, args...))
	if refused {
		a.t.Fatalf("%s: %s", tool, text)
	}
	return gjson.Parse(text)
}

func (a assistant) isRefused(tool, arguments, why string) {
	a.t.Helper()
	if text, refused := a.try(tool, arguments); !refused || !strings.Contains(text, why) {
		a.t.Errorf("%s %s: got %s, want a refusal that says %q", tool, arguments, text, why)
	}
}

func TestMCPFindsAFailedEventAndReplaysIt(t *testing.T) {
	t.Parallel()
	handler := rig.NewHandler(t)
	handler.Answer(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusInternalServerError)
		_, _ = io.WriteString(w, "no such customer")
	})
	r := rig.Start(t, storetest.NewSQLite(t), rig.Config("paddle", handler.URL, "retry: {for: 1ms}"))
	a := newAssistant(t, r, "member")
	fail := func(id string, all int) (failed []gjson.Result) {
		r.MustSend("paddle", rig.Update(id))
		storetest.Eventually(t, id+" has failed", func() bool {
			failed = a.call("search_events", `{"status":"failed"}`).Get("untrusted.items.#.id").Array()
			return len(failed) == all
		})
		return failed
	}
	id := fail("first", 1)[0].Str
	if status := a.call("status", `{}`); !status.Get(`untrusted.attention.#(kind=="failed")`).Exists() {
		t.Errorf("the status is %s", status)
	}
	story := a.call("inspect_event", `{"id":%q}`, id).Get("untrusted")
	if story.Get("deliveries.0.attempts.0.answer").Str != "no such customer" || !strings.Contains(story.Get("request.body").Str, "sub_first") {
		t.Errorf("the story is %s", story)
	}

	a.isRefused("replay", `{"preview_id":"made up"}`, "preview_replay first")
	a.isRefused("preview_replay", `{}`, "no filter")
	preview := a.call("preview_replay", `{"status":"failed","since":"1h"}`)
	// This one was not previewed, so it is not replayed.
	later := fail("later", 2)[0].Str
	handler.Answer(nil)
	start := fmt.Sprintf(`{"preview_id":%q}`, preview.Get("preview_id").Str)
	job := a.call("replay", "%s", start)
	a.isRefused("replay", start, "used")
	storetest.Eventually(t, "the replay is done", func() bool {
		return a.call("replay_progress", `{"id":%q}`, job.Get("id").Str).Get("state").Str == "done"
	})
	events := a.call("search_events", `{}`).Get("untrusted.items.#.[id,status]").Raw
	if want := fmt.Sprintf(`[[%q,"failed"],[%q,"delivered"]]`, later, id); events != want || preview.Get("matched").Int() != 1 {
		t.Errorf("after %s the events are %s, want %s", preview, events, want)
	}

	for _, step := range [][2]string{{"pause", "paused"}, {"resume", "ok"}} {
		if state := a.call(step[0], `{"destination":"paddle/app"}`).Get("untrusted.state").Str; state != step[1] {
			t.Errorf("after %s the state is %s", step[0], state)
		}
	}
	viewer := newAssistant(t, r, "viewer")
	viewer.isRefused("pause", `{"destination":"paddle/app"}`, "member role")
	viewer.isRefused("preview_replay", `{"all":true}`, "member role")
	if story := viewer.call("inspect_event", `{"id":%q}`, id); story.Get("untrusted.request").Exists() || strings.Contains(story.Raw, "no such customer") {
		t.Errorf("a viewer sees %s", story)
	}
}

func TestMCPTools(t *testing.T) {
	t.Parallel()
	handler := rig.NewHandler(t)
	r := rig.Start(t, storetest.NewSQLite(t), rig.Config("paddle", rig.NewHandler(t).URL))
	a := newAssistant(t, r, "member")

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
	a.isRefused("send", fmt.Sprintf(`{"provider":"paddle","url":%q}`, strings.Replace(handler.URL, "127.0.0.1", "0.0.0.0", 1)), "--allow-remote-send")
	if !a.call("send", `{"provider":"paddle","type":"subscription.created","url":%q}`, handler.URL).Get("untrusted.ok").Bool() || len(handler.Received()) != 1 {
		t.Fatalf("the handler got %d requests, want 1", len(handler.Received()))
	}
	got := handler.Received()[0]
	for secret, valid := range map[string]bool{"": true, "another": false} {
		verdict := a.call("verify", `{"provider":"paddle","secret":%q,"body":%q,"headers":{"paddle-signature":%q}}`, secret, got.Body, got.Header.Get("Paddle-Signature"))
		if verdict.Get("untrusted.valid").Bool() != valid || verdict.Get("untrusted.reason").Exists() == valid {
			t.Errorf("with the secret %q: %s", secret, verdict)
		}
	}

	r.MustSend("paddle", rig.Body([]byte(`{"n":9007199254740993,"pad":"`+strings.Repeat("<é", 1<<20)+`"}`)))
	id := a.call("search_events", `{"limit":1}`).Get("untrusted.items.0.id").Str
	if body := a.call("inspect_event", `{"id":%q}`, id).Get("untrusted.request.body").Str; !strings.Contains(body, "9007199254740993") || !strings.HasSuffix(body, "left out]") {
		t.Errorf("a large body is shown as %.100s", body)
	}
	a.isRefused("search_events", `{"state":"failed"}`, "state")
	a.isRefused("search_events", `{"limit":51}`, "limit")
	a.isRefused("inspect_event", `{"id":"nonsense"}`, "id")
	a.isRefused("pause", `{"destination":"paddle"}`, "SOURCE/DEST")
	r.Stop()
	a.isRefused("status", `{}`, "cannot reach Weir")
}
