//go:build linux

package bench

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/weirhq/weir/internal/control"
	"github.com/weirhq/weir/internal/store/storetest"
	"github.com/weirhq/weir/test/rig"
	"github.com/weirhq/weir/test/rig/assistant"
)

var faces = []struct {
	name string
	open func(*testing.B, *site) face
}{{"api", apiFace}, {"cli", cliFace}, {"dashboard", dashboardFace}, {"mcp", mcpFace}}

func asJSON(b *testing.B, value any) string {
	text, err := json.Marshal(value)
	storetest.Must(b, err)
	return string(text)
}

// fields returns a filter's parts, which have the same names in JSON, in forms and as flags.
func fields(b *testing.B, filter any) url.Values {
	values := url.Values{}
	for name, value := range gjson.Parse(asJSON(b, filter)).Map() {
		values.Set(name, value.String())
	}
	return values
}

// lastDayCount is what a preview of the last day must say.
func (h history) lastDayCount() string { return strconv.Itoa(h.events - h.lastDay()) }

// viaAPI makes a request out of one of the client's methods.
func viaAPI[In, Out any](method func(context.Context, In) (Out, error), in In) func(*testing.B) string {
	return func(b *testing.B) string {
		out, err := method(b.Context(), in)
		storetest.Must(b, err)
		return asJSON(b, out)
	}
}

// preview counts what a replay would send, to the end.
func (s *site) preview(ctx context.Context, f control.EventFilter) (counts control.ReplayCounts, err error) {
	in := control.SelectionInput{EventSelection: control.EventSelection{EventFilter: f}}
	for {
		part, err := s.api.PreviewReplay(ctx, control.PreviewRequest{Body: in})
		counts.Add(part.ReplayCounts)
		if in.Cursor = part.NextCursor; err != nil || in.Cursor == "" {
			return counts, err
		}
	}
}

func apiFace(_ *testing.B, s *site) face {
	event, paging := control.EventRef{ID: s.id(known).String()}, control.Paging{}
	return face{
		pageSize: control.DefaultLimit,
		list: func(b *testing.B, f control.EventFilter) string {
			return viaAPI(s.api.ListEvents, control.EventQuery{EventFilter: f})(b)
		},
		chart: func(b *testing.B, q control.StatsQuery) string { return viaAPI(s.api.Stats, q)(b) },
		export: func(b *testing.B, f control.EventFilter, out io.Writer) {
			storetest.Must(b, s.api.ExportEvents(b.Context(), f, func(line []byte) error {
				_, err := out.Write(line)
				return err
			}))
		},
		others: []request{
			{"status", `"state":"paused"`, viaAPI(s.api.Status, control.None{})},
			{"event", s.field(known, "event_id"), viaAPI(s.api.GetEvent, event)},
			{"types", "adjustment.created", viaAPI(s.api.ListTypes, control.TypeQuery{})},
			{"sources", "legacy", viaAPI(s.api.ListSources, control.SettingsQuery{})},
			{"destinations", "audit", viaAPI(s.api.ListDestinations, control.SettingsQuery{})},
			{"rejected", "paddle", viaAPI(s.api.ListRejected, control.RejectedQuery{})},
			{"replays", "items", viaAPI(s.api.ListReplays, paging)},
			{"alerts", "items", viaAPI(s.api.ListAlerts, paging)},
			{"audit", "items", viaAPI(s.api.ListAudit, paging)},
			{"preview-1d", `"matched":` + s.lastDayCount() + ",", viaAPI(s.preview, control.EventFilter{Since: s.bound(s.lastDay())})},
			{"metrics", "legacy", func(b *testing.B) string {
				var page strings.Builder
				request := newRequest(b, http.MethodGet, s.AdminURL("/metrics"), nil)
				request.Header.Set("Authorization", "Bearer "+rig.Token)
				fetch(b, http.DefaultClient, request, &page)
				return page.String()
			}},
		},
	}
}

// cliFace times whole runs of the program.
func cliFace(_ *testing.B, s *site) face {
	withFlags := func(b *testing.B, command string, filter any) []string {
		args := strings.Fields(command)
		for name, values := range fields(b, filter) {
			args = append(args, "--"+name+"="+values[0])
		}
		return args
	}
	run := func(command string, filter any) func(*testing.B) string {
		return func(b *testing.B) string {
			var out strings.Builder
			s.command(b, &out, withFlags(b, command, filter)...)
			return out.String()
		}
	}
	id, providerID := s.id(known).String(), s.field(known, "event_id")
	return face{
		pageSize: control.DefaultLimit, readsOn: true,
		list:  func(b *testing.B, f control.EventFilter) string { return run("events list", f)(b) },
		chart: func(b *testing.B, q control.StatsQuery) string { return run("stats", q)(b) },
		export: func(b *testing.B, f control.EventFilter, out io.Writer) {
			s.command(b, out, withFlags(b, "events export", f)...)
		},
		others: []request{
			{"status", "paused", run("status", nil)},
			{"event", providerID, run("events show "+id, nil)},
			{"body", providerID, run("events body "+id, nil)},
			{"sources", "legacy", run("sources list", nil)},
			{"destinations", "audit", run("destinations list", nil)},
			{"rejected", "paddle", run("rejected list", nil)},
			{"preview-1d", s.lastDayCount(), run("replay --dry-run", control.EventFilter{Since: s.bound(s.lastDay())})},
		},
	}
}

func newRequest(b *testing.B, method, address string, form url.Values) *http.Request {
	request, err := http.NewRequestWithContext(b.Context(), method, address, strings.NewReader(form.Encode()))
	storetest.Must(b, err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	return request
}

func fetch(b *testing.B, client *http.Client, request *http.Request, out io.Writer) {
	response, err := client.Do(request)
	storetest.Must(b, err)
	defer response.Body.Close()
	if _, err := io.Copy(out, response.Body); err != nil || response.StatusCode != http.StatusOK || response.Request.URL.Path == "/sign-in" {
		b.Fatalf("%s answered %d: %v", response.Request.URL, response.StatusCode, err)
	}
}

// dashboardFace times the server's part of each page, with no browser.
func dashboardFace(b *testing.B, s *site) face {
	jar, _ := cookiejar.New(nil) // it has no options to refuse
	browser := &http.Client{Jar: jar}
	fetch(b, browser, newRequest(b, http.MethodPost, s.AdminURL("/sign-in"), url.Values{"token": {rig.Token}}), io.Discard)
	get := func(path string, filter any) func(*testing.B) string {
		return func(b *testing.B) string {
			var page strings.Builder
			fetch(b, browser, newRequest(b, http.MethodGet, s.AdminURL("/w/you"+path+"?"+fields(b, filter).Encode()), nil), &page)
			return page.String()
		}
	}
	event, lastDay := "/events/"+s.id(known).String(), control.EventFilter{Since: s.bound(s.lastDay())}
	return face{
		pageSize: control.DefaultLimit,
		list:     func(b *testing.B, f control.EventFilter) string { return get("/events", f)(b) },
		chart: func(b *testing.B, q control.StatsQuery) string {
			if source, name, ok := strings.Cut(q.Destination, "/"); ok {
				return get("/sources/"+source+"/destinations/"+name, control.StatsQuery{Since: q.Since})(b)
			}
			return get("/", q)(b)
		},
		export: func(b *testing.B, f control.EventFilter, out io.Writer) {
			fetch(b, browser, newRequest(b, http.MethodPost, s.AdminURL("/w/you/export"), fields(b, f)), out)
		},
		others: []request{
			{"event", s.field(known, "event_id"), get(event, nil)},
			{"entity", s.id(known - 1).String(), get(event+"/entity", nil)},
			{"sources", "legacy", get("/sources", nil)},
			{"source", "/you/paddle", get("/sources/paddle", nil)},
			{"rejected", "/rejected/", get("/rejected", nil)},
			{"replay-form", "Replay", get("/replay", lastDay)},
			{"replays", "Replays", get("/replays", nil)},
			{"alerts", "Alerts", get("/alerts", nil)},
			{"settings", "Settings", get("/settings", nil)},
			{"audit", "Audit", get("/settings/audit", nil)},
		},
	}
}

func mcpFace(b *testing.B, s *site) face {
	const pageSize = 20
	session := assistant.New(b, s.Relay, "member")
	tool := func(name string, arguments any) func(*testing.B) string {
		return func(b *testing.B) string { return session.In(b).Call(name, "%s", asJSON(b, arguments)).Raw }
	}
	return face{
		pageSize: pageSize, readsOn: true,
		list: func(b *testing.B, f control.EventFilter) string { return tool("search_events", f)(b) },
		others: []request{
			{"status", `"state":"paused"`, tool("status", control.None{})},
			{"event", s.field(known, "event_id"), tool("inspect_event", control.EventRef{ID: s.id(known).String()})},
			{"preview-1d", `"matched":` + s.lastDayCount(), tool("preview_replay", control.EventFilter{Since: s.bound(s.lastDay())})},
		},
	}
}
