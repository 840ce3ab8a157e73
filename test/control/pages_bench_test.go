package control_test

import (
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"testing"

	"github.com/weirhq/weir/internal/control"
	"github.com/weirhq/weir/internal/store/storetest"
	"github.com/weirhq/weir/test/rig"
)

// BenchmarkPages times each of the dashboard's pages on the log of BenchmarkLog.
func BenchmarkPages(b *testing.B) {
	r := startOnLog(b)
	jar, _ := cookiejar.New(nil)
	browser := &http.Client{Jar: jar}
	read := func(b *testing.B, response *http.Response) {
		defer response.Body.Close()
		if _, err := io.Copy(io.Discard, response.Body); err != nil || response.StatusCode != http.StatusOK || response.Request.URL.Path == "/sign-in" {
			b.Fatalf("%s answered %d: %v", response.Request.URL, response.StatusCode, err)
		}
	}
	response, err := browser.PostForm(r.AdminURL("/sign-in"), url.Values{"token": {rig.Token}}) //nolint:bodyclose // read closes it
	storetest.Must(b, err)
	read(b, response)

	event := "/events/" + rig.JSON[control.Event](r, "events", "list", "-w=you", "--search=ntf_77")[0].ID.String()
	for name, path := range map[string]string{
		"overview": "/", "overview-30d": "/?since=30d", "events": "/events", "events-old": "/events?until=15d", "events-failed": "/events?status=failed",
		"events-type": "/events?type=adjustment.created", "events-customer": "/events?search=user77@example.com", "events-scan": "/events?search=no+such+text",
		"event": event, "entity": event + "/entity", "replay": "/replay?since=30d", "replays": "/replays", "rejected": "/rejected",
		"sources": "/sources", "source": "/sources/paddle", "destination": "/sources/paddle/destinations/app",
		"alerts": "/alerts", "settings": "/settings", "audit": "/settings/audit",
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				response, err := browser.Get(r.AdminURL("/w/you" + path)) //nolint:bodyclose // read closes it
				storetest.Must(b, err)
				read(b, response)
			}
		})
	}
}
