package web

import (
	"encoding/hex"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/weirhq/weir/internal/control"
	"github.com/weirhq/weir/internal/relay"
	"github.com/weirhq/weir/internal/web/ui"
)

const (
	// maxDump is how much of a binary body is shown.
	maxDump = 2 << 10
	// maxInline is the longest body that a curl command holds.
	maxInline = 32 << 10
)

func (v *visit) eventRef() control.EventRef { return control.EventRef{ID: v.r.PathValue("id")} }

func (v *visit) event() error {
	story, err := v.control.GetEvent(v.ctx, v.actor, v.eventRef())
	if err != nil {
		return err
	}
	var body bodyView
	// The live region holds no body.
	if story.Request != nil && !v.inBackground() {
		if body, err = v.bodyOf(story); err != nil {
			return err
		}
	}
	return v.show(v.eventPage(story, body))
}

func (v *visit) entity() error {
	story, err := v.control.GetEvent(v.ctx, v.actor, v.eventRef())
	if err != nil {
		return err
	}
	return v.show(v.entityPage(story))
}

// downloadBody never lets a browser treat the bytes as a page.
func (v *visit) downloadBody() error {
	body, err := v.control.EventBody(v.ctx, v.actor, v.eventRef())
	if err != nil {
		return err
	}
	id, _ := relay.ParseEventID(strings.TrimSpace(v.eventRef().ID)) // control has read it
	v.attach(id.String() + ".body")
	_, _ = v.w.Write(body.Bytes)
	return nil
}

func (v *visit) attach(name string) {
	v.w.Header().Set("Content-Type", "application/octet-stream")
	v.w.Header().Set("Content-Disposition", fmt.Sprintf("attachment; filename=%q", name))
}

// A bodyView is a request made ready to read.
type bodyView struct {
	*control.Request
	size int64
	// json or fields is set where the body is such.
	json   string
	fields []control.Header
	// dump is the start of a binary body. Like the rest, only an event has it.
	dump, download, curl string
}

func viewOf(request *control.Request, size int64) bodyView {
	body := bodyView{Request: request, size: size}
	if text, ok := ui.IndentJSON([]byte(request.Body)); ok && !request.Cut {
		body.json = text
	} else if slices.ContainsFunc(request.Headers, isFormType) && !request.Cut {
		body.fields = formFields(request.Body)
	}
	return body
}

func isFormType(h control.Header) bool {
	return h.Name == "Content-Type" && strings.HasPrefix(strings.ToLower(h.Value), "application/x-www-form-urlencoded")
}

// formFields keeps the order and the repeats that url.ParseQuery loses. It gives up on what is not a plain form.
func formFields(body string) (fields []control.Header) {
	const most = 1000
	for pair := range strings.SplitSeq(body, "&") {
		name, value, paired := strings.Cut(pair, "=")
		name, badName := url.QueryUnescape(name)
		value, badValue := url.QueryUnescape(value)
		if !paired || badName != nil || badValue != nil || len(fields) == most {
			return nil
		}
		fields = append(fields, control.Header{Name: name, Value: value})
	}
	return fields
}

func (v *visit) bodyOf(story control.Story) (bodyView, error) {
	body := viewOf(story.Request, story.Size)
	body.download = v.eventURL(story.ID, "body")
	if body.Binary {
		whole, err := v.control.EventBody(v.ctx, v.actor, v.eventRef())
		if err != nil {
			return body, err
		}
		body.dump = hex.Dump(whole.Bytes[:min(len(whole.Bytes), maxDump)])
	}
	target := `"$HANDLER_URL"`
	if len(story.Deliveries) > 0 && v.can(control.RoleAdmin) {
		d, err := v.control.GetDestination(v.ctx, v.actor, control.DestinationRef{Source: story.Source, Destination: story.Deliveries[0].Destination})
		if err == nil && !d.Tunnel {
			target = shellQuote(d.URL)
		}
	}
	body.curl = curlCommand(story.Request, target, story.ID.String()+".body")
	return body, nil
}

// curlsOwn are the headers that describe one connection, which curl writes for itself.
var curlsOwn = []string{"Host", "Content-Length", "Connection", "Transfer-Encoding", "Accept-Encoding", "Expect"}

// curlCommand repeats a request. A body that would not survive a page and a terminal is read from its download.
func curlCommand(request *control.Request, target, file string) string {
	lines := []string{"curl --globoff --url " + target}
	if request.Method != http.MethodPost {
		lines = append(lines, "--request "+shellQuote(request.Method))
	}
	for _, h := range request.Headers {
		if !slices.Contains(curlsOwn, h.Name) {
			lines = append(lines, "--header "+shellQuote(h.Name+": "+h.Value))
		}
	}
	body := request.Body
	if request.Binary || request.Cut || len(body) > maxInline || ui.Visible(body) != body || strings.ContainsAny(body, "\r\t") {
		lines = append(lines, "--data-binary @"+file)
	} else {
		lines = append(lines, "--data-raw "+shellQuote(body))
	}
	return strings.Join(lines, " \\\n  ")
}

func shellQuote(text string) string {
	return "'" + strings.ReplaceAll(ui.Visible(text), "'", `'\''`) + "'"
}

// A moment is one entry of an event's timeline.
type moment struct {
	at    time.Time
	tone  ui.Tone
	glyph ui.Glyph
	title string
	// attempt is nil for anything else.
	attempt *control.Attempt
	// unfolded shows the handler's answer at once.
	unfolded bool
}

func timelineOf(story control.Story) []moment {
	var first []moment
	if !story.OccurredAt.IsZero() {
		first = append(first, moment{at: story.OccurredAt, tone: ui.Plain, glyph: ui.IconClock, title: "Happened at " + providerNamed(story.Provider).Title})
	}
	first = append(first, moment{
		at: story.ReceivedAt, tone: ui.Info, glyph: ui.IconArrive, title: either(story.Unverified, "Stored without a signature check", "Received and stored"),
	})
	var later []moment
	if story.Repeats > 0 {
		later = append(later, moment{at: story.RepeatedAt, tone: ui.Plain, glyph: ui.IconCopy, title: "Recognised " + ui.Count(story.Repeats, "repeat") + " from the provider"})
	}
	for _, d := range story.Deliveries {
		for i, a := range d.Attempts {
			later = append(later, moment{
				at: a.At, tone: either(a.OK, ui.Good, ui.Bad), glyph: either(a.OK, ui.IconCheck, ui.IconCross), attempt: &a,
				title: fmt.Sprintf("Attempt %d to %s", a.Number, d.Destination), unfolded: i == len(d.Attempts)-1,
			})
		}
		if m, ok := outcomeOf(d); ok {
			later = append(later, m)
		}
	}
	slices.SortStableFunc(later, func(a, b moment) int { return a.at.Compare(b.at) })
	return append(first, later...)
}

// outcomeOf is what a delivery's attempts do not tell.
func outcomeOf(d control.Delivery) (moment, bool) {
	m := moment{at: d.SettledAt, tone: statusTones[d.Status], glyph: ui.IconBlocked}
	switch {
	case d.Status == relay.StatusSuperseded:
		m.glyph, m.title = ui.IconShield, "Withheld from "+d.Destination
	case d.Status == relay.StatusFiltered:
		m.title = "Not sent to " + d.Destination
	case d.Status == relay.StatusFailed:
		m.title = "Gave up on " + d.Destination
	case d.NextAttemptAt.After(time.Now()):
		m.at, m.glyph, m.title = d.NextAttemptAt, ui.IconClock, "Next attempt to "+d.Destination
	}
	return m, m.title != ""
}

var eventIDInText = regexp.MustCompile(`evt_[0-9a-v]{13}`)

// guardNote says what the stale guard did with an event.
func guardNote(e control.Event) string {
	var notes []string
	for _, d := range e.Destinations {
		note := map[relay.Reason]string{
			relay.ReasonNewerState: "withheld: a newer state was already delivered",
			relay.ReasonEnded:      "withheld: it would revive an ended subscription",
			relay.ReasonStale:      "delivered late, flagged as stale",
			relay.ReasonRepair:     "sent again to repair a late event",
		}[d.Reason]
		if note != "" {
			notes = append(notes, ui.Capital(note)+either(len(e.Destinations) > 1, " ("+d.Name+")", ""))
		}
	}
	return strings.Join(notes, ". ")
}

func byArrival(events []control.EntityEvent) []control.EntityEvent {
	return slices.SortedFunc(slices.Values(events), func(a, b control.EntityEvent) int { return a.Arrival - b.Arrival })
}

// lateness marks each event that arrived after one that happened later.
func lateness(events []control.EntityEvent) map[relay.EventID]bool {
	late, earliest := map[relay.EventID]bool{}, len(events)+1
	for _, e := range slices.Backward(events) {
		late[e.ID], earliest = e.Arrival > earliest, min(earliest, e.Arrival)
	}
	return late
}

// thread joins a row of the arrivals to a row of the true order, on a grid of 100 by one unit a row.
func thread(arrival, place int) string {
	return fmt.Sprintf("M0 %[1]d.5C50 %[1]d.5 50 %[2]d.5 100 %[2]d.5", arrival-1, place)
}
