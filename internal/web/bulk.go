package web

import (
	"context"
	"encoding/json"
	"net/http"

	"github.com/weirhq/weir/internal/control"
	"github.com/weirhq/weir/internal/relay"
	"github.com/weirhq/weir/internal/web/ui"
)

// amendments are what can be done to deliveries of a status, other than a replay.
func (v *visit) amendments(status relay.Status, which string) []ui.Action {
	retry := ui.Action{Label: "Retry now", URL: v.url("/deliveries/retry")}
	cancel := ui.Action{
		Label: "Cancel delivery", URL: v.url("/deliveries/cancel"), Confirm: "Stop delivering " + which + "?",
		Consequence: "The handler does not get what is cancelled, unless you replay it.",
	}
	dismiss := ui.Action{
		Label: "Dismiss", URL: v.url("/deliveries/dismiss"), Confirm: "Dismiss " + which + "?",
		Consequence: "What is dismissed no longer needs attention, and expires like any other event. Until then you can replay it.",
	}
	return map[relay.Status][]ui.Action{relay.StatusPending: {retry, cancel}, relay.StatusHeld: {cancel}, relay.StatusFailed: {dismiss}}[status]
}

// amend runs a change to deliveries to its end.
func amend(change func(*control.Control, context.Context, control.Actor, control.AmendRequest) (control.Amended, error), outcome string) page {
	return func(v *visit) error {
		var in control.AmendRequest
		in.Body.EventFilter = filterIn(v.form())
		for total := int64(0); ; {
			stretch, err := change(v.control, v.ctx, v.actor, in)
			if total += stretch.Deliveries; err != nil || stretch.NextCursor == "" {
				return v.acted(err, outcome+" "+deliveries(total)+".")
			}
			in.Body.Cursor = stretch.NextCursor
		}
	}
}

func deliveries(n int64) string { return ui.Number(n) + either(n == 1, " delivery", " deliveries") }

func (v *visit) export() error {
	events, err := v.control.ExportEvents(v.ctx, v.actor, filterIn(v.form()))
	if err != nil {
		return err
	}
	v.attach("weir-events.jsonl")
	lines := json.NewEncoder(v.w)
	for event, err := range events {
		if err == nil {
			err = lines.Encode(event)
		}
		if err != nil {
			v.logIfInternal(err)
			// The browser must not take part of an export for the whole.
			panic(http.ErrAbortHandler)
		}
	}
	return nil
}

func (v *visit) eraseForm() error { return v.show(v.erasePage(ui.NewForm(nil), nil)) }

// erase only counts, until the form comes back confirmed.
func (v *visit) erase() error {
	form, total := v.form(), control.Erased{}
	in := control.EraseInput{Customer: form.Get("customer"), Scan: form.Ticked("scan"), DryRun: !form.Ticked("confirmed")}
	for {
		stretch, err := v.control.EraseCustomer(v.ctx, v.actor, control.EraseRequest{Body: in})
		if err != nil {
			return v.refused(form, err, v.erasePage(form, nil))
		}
		if total.Add(stretch); stretch.NextCursor == "" {
			break
		}
		in.Cursor = stretch.NextCursor
	}
	if in.DryRun {
		return v.show(v.erasePage(form, &total))
	}
	return v.done(v.url("/settings/erase"), "Erased "+erasable(total)+".")
}

func erasable(e control.Erased) string {
	return ui.Count(e.Events, "event") + either(e.Rejected > 0, " and "+ui.Count(e.Rejected, "rejected request"), "")
}
