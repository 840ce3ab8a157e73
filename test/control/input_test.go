package control_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/weirhq/weir/internal/control"
	"github.com/weirhq/weir/internal/store/storetest"
	"github.com/weirhq/weir/test/rig"
)

// call returns the status and body of a raw request such as "GET /events".
func (s site) call(token, line, body string) (int, []byte) {
	method, path, _ := strings.Cut(line, " ")
	request, err := http.NewRequestWithContext(s.Context(), method, s.AdminURL("/api/v1"+path), strings.NewReader(body))
	s.must(err)
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	s.must(err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	s.must(err)
	return response.StatusCode, answer
}

func TestBadRequestsNameTheField(t *testing.T) {
	onBoth(t, nil, func(s site) {
		const destinations = "POST /sources/paddle/destinations"
		for _, c := range []struct{ line, body, want string }{
			{"GET /events?status=lost", "", "400 invalid_field status"},
			{"GET /events?since=yesterday", "", "400 invalid_field since"},
			{"GET /events?since=1h&until=2h", "", "400 invalid_field until"},
			{"GET /events?since=2026-05-01T12:00:00+02:00&until=9999-01-01", "", "200  "},
			{"GET /events?cursor=p1", "", "400 invalid_field cursor"},
			{"GET /events?limit=1001", "", "400 invalid_field limit"},
			{"GET /events?limit=many", "", "400 invalid_field limit"},
			{"GET /events?sauce=paddle", "", "400 invalid_field sauce"},
			{"GET /events?source=", "", "400 invalid_field source"},
			{"GET /events?status=failed&status=held", "", "400 invalid_field status"},
			{"GET /events?source=%zz", "", "400 invalid_field query"},
			{"GET /events?type=%00", "", "400 invalid_field type"},
			{"GET /events?search=%00%ff", "", "200  "},
			{"GET /events?search=" + strings.Repeat("a", 2000), "", "400 invalid_field search"},
			{"GET /events?source=padle", "", "404 source_not_found source"},
			{"GET /events?destination=app", "", "400 invalid_field destination"},
			{"GET /events/evt_01hv", "", "400 invalid_field id"},
			{"GET /events/stream?status=failed", "", "400 invalid_field status"},
			{"GET /stats?since=0001-01-02", "", "400 invalid_field since"},
			{"GET /stats?since=9999-01-01", "", "400 invalid_field since"},
			{"GET /stats?since=0s", "", "200  "},
			{"GET /rejected?cursor=x", "", "400 invalid_field cursor"},
			{"GET /alerts?cursor=x", "", "400 invalid_field cursor"},
			{"GET /sources?cursor=x", "", "400 invalid_field cursor"},
			{"GET /nothing", "", "404 route_not_found "},
			{"POST /sources", `{"name":"a/b"}`, "400 invalid_field name"},
			{"POST /sources", `{"name":"paddle"}`, "409 already_exists name"},
			{"POST /sources", `{"name":"a","provider":"paddle"}`, "400 invalid_field secret"},
			{"POST /sources", `{"name":"a","provider":"paddle","secret":" "}`, "400 invalid_field secret"},
			{"POST /sources", `{"name":"a","provider":"paddle","secret_file":"hush"}`, "400 invalid_field secret_file"},
			{"POST /sources", `{"name":"a","secret":["hush"]}`, "400 invalid_field secret"},
			{"POST /sources", `{"name":"a","secret":"hush"`, "400 invalid_field body"},
			{"POST /sources", strings.Repeat("[", 100_000), "400 invalid_field body"},
			{"POST /sources", `{"name":"a","allow_from":[` + strings.Repeat("0,", 20_000) + `0]}`, "400 invalid_field body"},
			{"POST /sources", strings.Repeat(" ", 1<<20+1), "413 too_large body"},
			{"POST /sources", "\uFEFF" + `{"name":"bom","provider":"Paddle","secret":"hush"}`, "200  "},
			{"PATCH /sources/paddle", `{"secret":"hush"}`, "409 owned_by_file "},
			{"DELETE /sources/paddle/destinations/app", "", "409 owned_by_file "},
			{destinations, `{"name":"a"}`, "400 invalid_field url"},
			{destinations, `{"name":"a","url":"http://handler.invalid","retry":{"max":"soon"}}`, "400 invalid_field retry.max"},
			{destinations, `{"name":"a","url":"http://handler.invalid","timeout":"301s"}`, "400 invalid_field timeout"},
			{destinations, `{"name":"a","url":"http://handler.invalid","restricted":false}`, "400 invalid_field restricted"},
		} {
			status, answer := s.call(rig.Token, c.line, c.body)
			var refused control.Error
			s.must(json.Unmarshal(answer, &refused))
			if got := fmt.Sprint(status, " ", refused.Code, " ", refused.Field); got != c.want {
				s.Errorf("%.60s %.60s: got %q, want %q: %s", c.line, c.body, got, c.want, answer)
			}
			s.lacks(string(answer), "hush")
		}
		status, document := s.call("", "GET /openapi.json", "")
		s.contains(fmt.Sprint(status, string(document)), "200", `"openapi":"3.1.0"`, "text/event-stream", `"name":"workspace"`)
		status, _ = s.call("", "GET /events", "")
		s.equal(fmt.Sprint(status), "401")
	})
}

func TestCommandsSayWhatIsWrong(t *testing.T) {
	onBoth(t, nil, func(s site) {
		s.fails(2, "events list --since yesterday", "--since", "90m")
		s.fails(2, "events list --status lost", "status:", "superseded")
		s.fails(2, "events list --source=", "it is empty")
		s.fails(2, "events list --limit=-1", "--limit")
		s.fails(1, "events list --source padle", `no source "padle"`)
		s.fails(2, "events show ntf_01", "not a Weir event id", "search")
		s.fails(2, "pause paddle", "SOURCE/DEST")
		s.fails(1, "pause paddle/nope", "no destination")
		s.fails(2, "sources edit paddle", "name a setting")
		s.fails(1, "sources edit paddle --max-body=1MiB", "config file")
		for _, c := range []struct{ url, token, want string }{
			{s.AdminURL("/"), "wrong", "set WEIR_TOKEN"},
			{s.AdminURL(""), "", "there is no token"},
			{s.AdminURL(""), "", "/etc/weir/token"},
			{s.URL(""), rig.Token, "not the inbound one"},
		} {
			s.contains(rig.Run(s.T, s.Dir, []string{"WEIR_URL=" + c.url, "WEIR_TOKEN=" + c.token}, "status").Stderr, c.want)
		}
		s.Stop()
		s.fails(1, "status", "cannot reach Weir", "weir serve")
	})
}

func TestCommandsOnTheStoreItselfNeedNoToken(t *testing.T) {
	t.Parallel()
	s := start(t, storetest.NewSQLite(t))
	s.Stop()
	for _, args := range [][]string{{"backup", "copy.db"}, {"key", "rotate", "--new-key-file", "new.key"}} {
		if output := rig.Run(t, s.Dir, []string{"WEIR_KEY=" + storetest.Key.Hex()}, append(args, "--data", s.DB.Dir)...); output.Code != 0 {
			t.Errorf("weir %v exited with %d: %s", args, output.Code, output.Stderr)
		}
	}
}

func TestEveryListTakesTheSameLimit(t *testing.T) {
	onBoth(t, nil, func(s site) {
		s.MustSend("paddle", rig.Update("evt_1"))
		for range 2 {
			s.CLI("replay", "--all", "--yes")
		}
		for _, list := range []string{"events list", "rejected list", "alerts list", "replays list", "audit"} {
			s.fails(0, list+" --limit=0")
			s.fails(0, list+" --limit=5000")
			s.fails(2, list+" --limit=-1", "--limit")
		}
		s.fails(0, "replays list --limit=1", "there may be more")
		s.fails(0, "audit --limit=1", "there may be more")
	})
}
