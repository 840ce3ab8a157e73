//go:build linux

package bench

import (
	"bytes"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/weirhq/weir/internal/control"
	"github.com/weirhq/weir/internal/relay"
)

// calls is how often each request is timed. The first finds the caches as the requests before it left them.
const calls = 5

// A face is the log as one interface shows it.
type face struct {
	// list returns the first page of a list, of at most pageSize events.
	list     func(*testing.B, control.EventFilter) string
	pageSize int
	// readsOn says that a list does not answer after one step of a search that has found nothing.
	readsOn bool
	// chart and export are nil where the interface has none. export writes a line for each event.
	chart  func(*testing.B, control.StatsQuery) string
	export func(*testing.B, control.EventFilter, io.Writer)
	others []request
}

// A request is one whose answer must hold some text.
type request struct {
	name, want string
	call       func(*testing.B) string
}

// A query is a list or a search.
type query struct {
	name string
	control.EventFilter
	// finds says which events the filter's Search is meant to find.
	finds func(entry) bool
	// endless says that it looks through much of the log, and finds nothing.
	endless bool
}

// known is an ordinary event of every history.
const known = 77

func (h history) field(i int, path string) string {
	return gjson.GetBytes(entryOf(i).request(h.at(i)).Body, path).Str
}

func (h history) queries() []query {
	type filter = control.EventFilter
	const commonType, rareType, absent = "subscription.*", "adjustment.created", "no such text"
	old, lastDay := h.bound(h.events/4), h.bound(h.lastDay())
	customer, big := entryOf(known).customer, h.field(4, "data.customer_id")
	isKnown, nothing := func(e entry) bool { return e.number == known }, func(entry) bool { return false }
	isBig := func(e entry) bool { return e.customer == bigCustomer }
	return []query{
		{name: "all"},
		{name: "old", EventFilter: filter{Until: old}},
		{name: "source-rare", EventFilter: filter{Source: "github"}},
		{name: "destination", EventFilter: filter{Destination: "paddle/app"}},
		{name: "destination-none", EventFilter: filter{Destination: "legacy/audit"}},
		{name: "type-common", EventFilter: filter{Type: commonType}},
		{name: "type-rare", EventFilter: filter{Type: rareType}},
		{name: "type-none", EventFilter: filter{Type: "never"}},
		{name: "delivered", EventFilter: filter{Status: "delivered"}},
		{name: "failed", EventFilter: filter{Status: "failed"}},
		{name: "held", EventFilter: filter{Status: "held"}},
		{name: "filtered", EventFilter: filter{Status: "filtered"}},
		{name: "pending-none", EventFilter: filter{Status: "pending"}},
		{name: "superseded-none", EventFilter: filter{Status: "superseded"}},
		{name: "weir-id", EventFilter: filter{Search: h.id(known).String()}, finds: isKnown},
		{name: "provider-id", EventFilter: filter{Search: h.field(known, "event_id")}, finds: isKnown},
		{name: "entity-id", EventFilter: filter{Search: h.field(known, "data.id")}, finds: func(e entry) bool {
			return e.subject == entryOf(known).subject && e.Entity == entryOf(known).Entity
		}},
		{name: "email", EventFilter: filter{Search: strings.ToUpper(emailOf(customer))}, finds: func(e entry) bool { return e.customer == customer }},
		{name: "customer-common", EventFilter: filter{Search: big}, finds: isBig},
		{name: "customer-common-old", EventFilter: filter{Search: big, Until: old}, finds: isBig},
		{name: "customer-common+failed", EventFilter: filter{Search: big, Status: "failed"}, finds: isBig},
		{name: "customer-common+type-rare", EventFilter: filter{Search: big, Type: rareType}, finds: isBig},
		{name: "type-common+failed", EventFilter: filter{Type: commonType, Status: "failed"}},
		{name: "type-rare+delivered", EventFilter: filter{Type: rareType, Status: "delivered"}},
		{name: "type-common+source-rare", EventFilter: filter{Type: commonType, Source: "github"}},
		{name: "disjoint-type+filtered", EventFilter: filter{Type: commonType, Status: "filtered"}, endless: true},
		{name: "disjoint-type+delivered", EventFilter: filter{Type: "customer.created", Status: "delivered"}, endless: true},
		{name: "disjoint-1d", EventFilter: filter{Type: commonType, Status: "filtered", Since: lastDay}},
		{name: "scan", EventFilter: filter{Search: absent}, finds: nothing, endless: true},
		{name: "scan-1d", EventFilter: filter{Search: absent, Since: lastDay}, finds: nothing},
	}
}

// matches returns the ids of a query's newest events.
func (h history) matches(q query, limit int) (ids []string) {
	since, _ := time.Parse(time.RFC3339, q.Since) // none is the zero time
	until, _ := time.Parse(time.RFC3339, q.Until)
	for i := h.events - 1; i >= 0 && len(ids) < limit && !h.at(i).Before(since); i-- {
		e := entryOf(i)
		if (q.Until == "" || h.at(i).Before(until)) && (q.Source == "" || q.Source == e.source) &&
			(q.Destination == "" || q.Destination == e.source+"/app") && (q.Status == "" || q.Status == string(e.status)) &&
			(q.Type == "" || relay.MatchType(q.Type, e.Type)) && (q.finds == nil || q.finds(e)) {
			ids = append(ids, h.id(i).String())
		}
	}
	return ids
}

var charts = []struct {
	name string
	control.StatsQuery
}{
	{"1h", control.StatsQuery{Since: "1h"}},
	{"24h", control.StatsQuery{Since: "24h"}},
	{"7d", control.StatsQuery{Since: "7d"}},
	{"30d", control.StatsQuery{Since: "30d"}},
	{"destination-24h", control.StatsQuery{Since: "24h", Destination: "paddle/app"}},
	{"destination-30d", control.StatsQuery{Since: "30d", Destination: "paddle/app"}},
}

func (f face) run(b *testing.B, h history) {
	for _, q := range h.queries() {
		if !q.endless || !f.readsOn {
			measure(b, "list-"+q.name, func(b *testing.B) { f.timeList(b, q, h.matches(q, f.pageSize)) })
		}
	}
	for _, c := range charts {
		if f.chart != nil {
			measure(b, "chart-"+c.name, func(b *testing.B) { f.timeChart(b, h, c.StatsQuery) })
		}
	}
	for _, r := range f.others {
		measure(b, r.name, func(b *testing.B) { timeCalls(b, r.call, holds(b, r.want)) })
	}
	if f.export != nil {
		measure(b, "export-1d", func(b *testing.B) { f.timeExport(b, h) })
	}
}

func timeCalls(b *testing.B, call func(*testing.B) string, check func(answer string)) {
	var total, slowest time.Duration
	for range calls {
		began := time.Now()
		answer := call(b)
		took := time.Since(began)
		total, slowest = total+took, max(slowest, took)
		check(answer)
	}
	b.ReportMetric(millis(total)/calls, "mean-ms")
	b.ReportMetric(millis(slowest), "slowest-ms")
}

// holds checks for some text, which may be a number with its thousands marked.
func holds(b *testing.B, want string) func(string) {
	return func(answer string) {
		if !strings.Contains(answer, want) && !strings.Contains(strings.ReplaceAll(answer, ",", ""), want) {
			b.Fatalf("the answer lacks %q: %.3000s", want, answer)
		}
	}
}

var (
	// A row starts with its id: a line of a table, a JSON object or a row of HTML.
	rowID = regexp.MustCompile(`(?m)(?:^|"id":"|<tr id=")(evt_\w{13})\b`)
	// A page that ran out of time says how to go on.
	ranOut = regexp.MustCompile(`"progress":|/more-events`)
)

// timeList reports as "unfinished" how many of the calls ran out of time before the page was full.
func (f face) timeList(b *testing.B, q query, want []string) {
	unfinished := 0
	timeCalls(b, func(b *testing.B) string { return f.list(b, q.EventFilter) }, func(answer string) {
		var got []string
		for _, row := range rowID.FindAllStringSubmatch(answer, -1) {
			got = append(got, row[1])
		}
		if len(want) > 0 && strings.Contains(answer, `"scanned":true`) {
			b.Fatal("the search read bodies, and not the index")
		}
		due := want
		if ranOut.MatchString(answer) {
			unfinished, due = unfinished+1, want[:min(len(got), len(want))]
		}
		if !slices.Equal(got, due) {
			b.Fatalf("the list is %v, want %v", got, due)
		}
	})
	b.ReportMetric(float64(len(want)), "rows")
	if unfinished > 0 {
		b.ReportMetric(float64(unfinished), "unfinished")
	}
}

// timeChart checks the total of a chart that spans the whole log. The others' depend on the time.
func (f face) timeChart(b *testing.B, h history, q control.StatsQuery) {
	if time.Since(h.end) > time.Hour {
		b.Logf("the log ended %s ago, and the chart is empty for so long", time.Since(h.end).Round(time.Hour))
	}
	want := ""
	if q.Since == "30d" && q.Destination == "" && time.Since(h.at(0)) < 30*day {
		want = strconv.Itoa(h.events)
	}
	timeCalls(b, func(b *testing.B) string { return f.chart(b, q) }, holds(b, want))
}

func (f face) timeExport(b *testing.B, h history) {
	var out lineCounter
	began := time.Now()
	f.export(b, control.EventFilter{Since: h.bound(h.lastDay())}, &out)
	took := time.Since(began).Seconds()
	if want := h.events - h.lastDay(); out.lines != want {
		b.Fatalf("the export has %d events, want %d", out.lines, want)
	}
	b.ReportMetric(float64(out.lines)/took, "events/s")
	b.ReportMetric(float64(out.bytes)/1e6/took, "MB/s")
}

type lineCounter struct{ lines, bytes int }

func (c *lineCounter) Write(p []byte) (int, error) {
	c.lines, c.bytes = c.lines+bytes.Count(p, []byte("\n")), c.bytes+len(p)
	return len(p), nil
}
