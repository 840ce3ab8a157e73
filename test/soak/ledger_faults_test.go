//go:build linux

package soak

import (
	"strings"
	"testing"
	"time"
)

func TestTheLedgerFindsEachBrokenPromise(t *testing.T) {
	update := &event{id: "update", entity: "sub", kind: "subscription.updated", status: "active", version: 1}
	ending := &event{id: "ending", entity: "sub", kind: "subscription.updated", status: "canceled", version: 2}
	payment := &event{id: "payment", entity: "txn", kind: "transaction.paid"}
	got := func(e *event, life, attempt int) request {
		return request{event: e, weirID: e.id, cause: "live", life: life, attempt: attempt, applied: true, accepted: true}
	}
	type books struct {
		*ledger
		log []row
	}
	for name, test := range map[string]struct {
		change func(*books)
		want   string
	}{
		"nothing":              {func(*books) {}, ""},
		"a copy after a kill":  {func(b *books) { b.requests = append(b.requests, got(payment, 2, 1)) }, ""},
		"a 200 without a sync": {func(b *books) { b.answers[0].unwritable = true }, "promise 1"},
		"a late 503":           {func(b *books) { b.answers = append(b.answers, answer{event: update, status: 503, took: time.Minute}) }, "promise 1"},
		"no answer":            {func(b *books) { b.answers = append(b.answers, answer{event: update}) }, "promise 1"},
		"a lost event":         {func(b *books) { b.log = b.log[1:] }, "promise 1"},
		"a stranded event":     {func(b *books) { b.log[0].Status = "pending" }, "promise 2"},
		"a false delivery":     {func(b *books) { b.log[0].Status = "delivered" }, "promise 2"},
		"a false reason":       {func(b *books) { b.log[1].Status = "superseded" }, "promise 2"},
		"changed bytes":        {func(b *books) { b.requests[0].flaw = "other bytes" }, "promise 3"},
		"a stored repeat":      {func(b *books) { b.log = append(b.log, b.log[1]) }, "promise 4"},
		"a copy":               {func(b *books) { b.requests = append(b.requests, got(payment, 1, 1)) }, "promise 4"},
		"a requeued repeat":    {func(b *books) { b.requests = append(b.requests, got(payment, 2, 2)) }, "promise 4"},
		"a withheld payment":   {func(b *books) { b.log[2].Status = "superseded" }, "promise 5"},
		"a revival":            {func(b *books) { b.requests = append(b.requests, got(update, 1, 1)) }, "revives"},
		"an old state":         {func(b *books) { b.requests = append(b.requests, got(update, 2, 1)) }, "left with"},
	} {
		b := &books{ledger: &ledger{patience: 4 * time.Second, requests: []request{got(ending, 1, 1), got(payment, 1, 1)}}}
		for _, e := range []*event{update, ending, payment} {
			b.answers = append(b.answers, answer{event: e, status: 200})
			b.log = append(b.log, row{ID: e.id, EventID: e.id, Status: "delivered"})
		}
		b.log[0].Status = "superseded"
		test.change(b)
		if found := strings.Join(b.judge(b.log), "\n"); !strings.Contains(found, test.want) || test.want == "" && found != "" {
			t.Errorf("%s: found %q, want %q", name, found, test.want)
		}
	}
}
