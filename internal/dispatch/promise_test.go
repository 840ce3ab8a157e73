package dispatch_test

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weirhq/weir/internal/relay"
	"github.com/weirhq/weir/internal/sample"
	"github.com/weirhq/weir/internal/store/storetest"
)

var seeds = flag.Int("seeds", 2, "how many seeds the property test tries for each provider")

// The kinds of handler, each a destination of the same source.
const (
	appliesAll     = "applies-all"
	appliesSome    = "applies-some"
	ignoresUnknown = "ignores-unknown"
	dedupesByID    = "dedupes-by-id"
)

func TestTheNewestStateWins(t *testing.T) {
	for _, providerName := range []string{"paddle", "lemonsqueezy", "stripe", "shopify"} {
		for seed := range uint64(*seeds) {
			t.Run(fmt.Sprintf("%s/%d", providerName, seed), func(t *testing.T) {
				t.Parallel()
				for _, fault := range runTrial(t, providerName, seed, relay.StaleWithhold) {
					t.Error(fault)
				}
			})
		}
	}
}

func TestWithoutTheGuardItDoesNot(t *testing.T) {
	for _, providerName := range []string{"paddle", "lemonsqueezy"} {
		faults := strings.Join(runTrial(t, providerName, 0, relay.StaleFlag), "\n")
		if !strings.Contains(faults, "revived") || !strings.Contains(faults, "ends at") {
			t.Errorf("%s: the property test found too little wrong with the guard off:\n%s", providerName, faults)
		}
	}
}

// A trial judges by what the samples say of themselves, never by what the provider rows read from them.
type trial struct {
	mu     sync.Mutex
	random *rand.Rand
	events []sample.Event
	byBody map[string]int
	// calm stops the failures.
	calm     bool
	handlers map[string]*model
	faults   []string
}

// A model is a last-write-wins handler.
type model struct {
	// holds maps each entity to the event whose state it has.
	holds          map[string]int
	busy, ended    map[string]bool
	done, accepted map[int]bool
}

func hasSuffix(text string, suffixes ...string) bool {
	return slices.ContainsFunc(suffixes, func(suffix string) bool { return strings.HasSuffix(text, suffix) })
}

func isCreation(e sample.Event) bool { return hasSuffix(e.Type, "created", "/create") }

// isUpdate is the catch-all type and the ending, which is all that some handlers listen to.
func isUpdate(e sample.Event) bool { return hasSuffix(e.Type, "updated", "subscription.deleted") }

func isPayment(e sample.Event) bool {
	return hasSuffix(e.Type, "paid", "completed", "succeeded", "success", "failed", "recovered") || e.Type == "order_created"
}

func hasEnded(e sample.Event) bool {
	return e.Subject && strings.Contains(e.Type, "subscription") && (e.Status == "canceled" || e.Status == "expired")
}

// holdsState leaves out what carries no dependable snapshot.
func holdsState(e sample.Event) bool {
	return e.Subject || strings.HasPrefix(e.Type, "transaction.") && e.Type != "transaction.payment_failed"
}

func randomStages(random *rand.Rand) []sample.Stage {
	stages := []sample.Stage{sample.Checkout}
	middles := [][]sample.Stage{{sample.Renewal}, {sample.PastDue, sample.Recovery}, {sample.Pause, sample.Resume}}
	for range random.IntN(3) {
		stages = append(stages, middles[random.IntN(len(middles))]...)
	}
	ends := [][]sample.Stage{{}, {sample.Pause}, {sample.PastDue}, {sample.Cancellation}, {sample.Ending}, {sample.Cancellation, sample.Ending}}
	return append(stages, ends[random.IntN(len(ends))]...)
}

func runTrial(t *testing.T, providerName string, seed uint64, stale relay.StaleMode) []string {
	const subjects = 12
	tr := &trial{random: rand.New(rand.NewPCG(seed, 1)), byBody: map[string]int{}, handlers: map[string]*model{}}
	all := destinations{}
	for _, name := range []string{appliesAll, appliesSome, ignoresUnknown, dedupesByID} {
		all[name] = app(func(s *relay.DestinationSettings) {
			if s.Stale = stale; name == appliesSome {
				s.Types = []string{"*updated", "*subscription.deleted"}
			}
			if seed%4 == 3 {
				s.Order = relay.OrderStrict
			}
		})["app"]
		tr.handlers[name] = &model{map[string]int{}, map[string]bool{}, map[string]bool{}, map[int]bool{}, map[int]bool{}}
	}
	type step struct {
		after time.Duration
		event int // -1 restarts the dispatcher
	}
	var steps []step
	for subject := range uint64(subjects) {
		events, err := sample.Lifecycle(providerName, sample.Options{Seed: seed*subjects + subject, Start: past, Stages: randomStages(tr.random)})
		storetest.Must(t, err)
		spread := []time.Duration{time.Second, time.Minute, time.Hour}[subject%3]
		for _, event := range events {
			for copies := 1 + tr.random.IntN(4)/3; copies > 0; copies-- {
				steps = append(steps, step{time.Duration(tr.random.Int64N(int64(spread))), len(tr.events)})
			}
			tr.byBody[event.Header.Get("X-Shopify-Topic")+string(event.Body)] = len(tr.events)
			tr.events = append(tr.events, event)
		}
		steps = append(steps, step{time.Duration(tr.random.Int64N(int64(spread))), -1})
	}
	slices.SortFunc(steps, func(a, b step) int { return cmp.Compare(a.after, b.after) })

	simulate(t, providerName, all, func(w *world) {
		w.handle(tr.handle)
		start := time.Now()
		for _, step := range steps {
			if w.pass(time.Until(start.Add(step.after))); step.event < 0 {
				w.restart()
			} else {
				w.send(tr.events[step.event].Request)
			}
		}
		w.pass(time.Hour)
		tr.mu.Lock()
		tr.calm = true
		tr.mu.Unlock()
		w.pass(3 * time.Hour)
		for name := range all {
			if n := w.waiting(name); n > 0 {
				tr.fault(name, "%d deliveries never settled", n)
			}
			tr.judge(name)
		}
	})
	return tr.faults
}

func (tr *trial) fault(handler, format string, args ...any) {
	tr.faults = append(tr.faults, handler+": "+fmt.Sprintf(format, args...))
}

// handle may fail before its work, or do the work and then not answer.
func (tr *trial) handle(ctx context.Context, c call) relay.Answer {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	m, i := tr.handlers[c.destination], tr.byBody[c.Header.Get("X-Shopify-Topic")+string(c.Body)]
	event, entity := tr.events[i], c.Header.Get("Weir-Entity")
	if entity != "" && m.busy[entity] {
		tr.fault(c.destination, "%s was delivered concurrently", entity)
	}
	if c.Header.Get("Weir-Cause") == "repair" && (isCreation(event) || isPayment(event) || !m.accepted[i]) {
		tr.fault(c.destination, "a repair sent %s", event.Type)
	}
	luck, took := tr.random.IntN(10), time.Duration(tr.random.Int64N(int64(time.Second)))
	m.busy[entity] = true
	tr.mu.Unlock()
	finished := work(ctx, took)
	tr.mu.Lock()
	m.busy[entity] = false

	switch {
	case !finished:
		tr.apply(c, m, i)
		return timedOut
	case luck < 2 && !tr.calm:
		return refuse
	case luck < 4 && !tr.calm:
		tr.apply(c, m, i)
		return timedOut
	}
	tr.apply(c, m, i)
	m.accepted[i] = true
	m.ended[event.Entity] = m.ended[event.Entity] || hasEnded(event)
	return accept
}

func (tr *trial) apply(c call, m *model, i int) {
	event := tr.events[i]
	_, known := m.holds[event.Entity]
	repeat := m.done[i]
	m.done[i] = true
	switch {
	case !holdsState(event):
		return
	case c.destination == ignoresUnknown && !known && !isCreation(event):
		return
	case c.destination == dedupesByID && (repeat || known && c.Header.Get("Weir-Stale") == "true"):
		return
	}
	// Lemon Squeezy's cancellation is let through behind its ending, and grants nothing.
	if m.ended[event.Entity] && !hasEnded(event) && event.Status != "cancelled" {
		tr.fault(c.destination, "%s revived %s", event.Type, event.Entity)
	}
	m.holds[event.Entity] = i
}

func (tr *trial) judge(name string) {
	m, newest := tr.handlers[name], map[string]sample.Event{}
	for i, event := range tr.events {
		wanted := name != appliesSome || isUpdate(event)
		if wanted && isPayment(event) && !m.accepted[i] {
			tr.fault(name, "the payment %s of %s was withheld", event.Type, event.Entity)
		}
		if wanted && holdsState(event) {
			newest[event.Entity] = event
		}
	}
	for _, entity := range slices.Sorted(maps.Keys(newest)) {
		want := newest[entity]
		i, known := m.holds[entity]
		switch got := tr.events[i]; {
		case !known && name == ignoresUnknown && hasEnded(want):
			// Its creation came after its end, and was withheld.
		case !known:
			tr.fault(name, "%s never arrived", entity)
		case got.Status != want.Status || want.At.Sub(got.At) > sample.DefaultStep/2:
			tr.fault(name, "%s ends at %s (%s, %s), want %s (%s, %s)", entity, got.Type, got.Status, got.Stage, want.Type, want.Status, want.Stage)
		}
	}
}
