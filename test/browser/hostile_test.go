package browser

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/weirhq/weir/internal/store/storetest"
	"github.com/weirhq/weir/test/rig"
)

// markup would add an element, or act through htmx, wherever it was not taken as text.
const markup = `"'></pre></title><img class=planted src=/planted onerror=alert(1)><a class=planted hx-post=/sign-out hx-trigger=load>{{.}}`

func TestHostilePayloadStaysText(t *testing.T) {
	onBoth(t, func(t *testing.T, db storetest.Database) {
		handler := rig.NewHandler(t)
		handler.Answer(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "javascript:alert(1)")
			w.WriteHeader(http.StatusFound)
			fmt.Fprint(w, "answer\x00", markup)
		})
		r := rig.Start(t, db, rig.Config("paddle", handler.URL))
		text, _ := json.Marshal(markup)
		text = []byte(strings.NewReplacer(`\u003c`, "<", `\u003e`, ">").Replace(string(text)))
		request := rig.Body(fmt.Appendf(nil, `{"event_id":%[1]s,"event_type":%[1]s,"data":{"id":%[1]s,"status":%[1]s},%[1]s:[9007199254740993,1.10,"%s"]}`, text, "\u202Eflip"))
		request.Header.Set("X-Note", "header"+markup)
		r.MustSend("paddle", request)
		rig.Do(rig.Sign(t, "paddle", "another secret", r.URL("/you/paddle"), request))
		id, rejected := newest(t, r, "/events"), newest(t, r, "/rejected")

		b := signedIn(t, r)
		for path, texts := range map[string][]string{
			"/events":                                   {markup},
			"/events/" + id:                             {"header" + markup, `answer\x00` + markup, "9007199254740993, 1.10", `"\u202eflip"`},
			"/events/" + id + "?body=raw":               {"[9007199254740993,1.10,"},
			"/events/" + id + "/entity":                 {markup},
			"/rejected/" + rejected:                     {"header" + markup},
			"/events?search=" + url.QueryEscape(markup): {markup},
			"/replay?type=" + url.QueryEscape(markup):   {markup, "1 event"},
		} {
			b.open(path)
			b.see(texts...)
			if value[bool](b, `Boolean(document.querySelector(".planted, [href^='javascript:']"))`) {
				t.Errorf("%s took markup for its own", path)
			}
		}
	})
}

func TestHugeAndBinaryBodiesKeepThePageSmall(t *testing.T) {
	needChromium(t)
	r := rig.Start(t, storetest.NewSQLite(t), rig.Config("paddle", rig.NewHandler(t).URL))
	b := signedIn(t, r)
	for want, body := range map[string]string{
		"This is the first 256 KiB": `["` + strings.Repeat("x", 25<<20-4) + `"]`,
		"00000000 ff 00 ff 00":      strings.Repeat("\xff\x00", 25<<19),
		"[[[[[[":                    strings.Repeat("[", 9000) + strings.Repeat("]", 9000),
		"[ 1, 1,":                   "[" + strings.Repeat("1,", 100_000) + "1]",
	} {
		r.MustSend("paddle", rig.Body([]byte(body)))
		b.open("/events/" + newest(t, r, "/events"))
		b.see(want)
		if size := value[[]int](b, `[document.body.innerHTML.length, document.querySelectorAll("*").length]`); size[0] > 1<<20 || size[1] > 11_000 {
			t.Errorf("%s: the page has %d characters and %d elements", want, size[0], size[1])
		}
	}
}
