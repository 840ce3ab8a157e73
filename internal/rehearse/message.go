package rehearse

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/weirhq/weir/internal/relay"
	"github.com/weirhq/weir/internal/sample"
)

// A Message says what to send. Its zero value is a harmless test event.
type Message struct {
	// Type names a sample event. With Body, it is the type for providers that put it in a header.
	Type string
	// Lifecycle sends a subject's whole life or, if there are Stages, those.
	Lifecycle bool
	Stages    []string
	// Shuffle sends a lifecycle out of order.
	Shuffle bool
	// Body, unless nil, is sent as it is.
	Body []byte
	// Seed decides the ids and the shuffle. Zero means a new one.
	Seed uint64
	// Customer and Custom are as in sample.Options.
	Customer string
	Custom   map[string]string
}

// Compose returns a message's unsigned requests. What is wrong with it is a *relay.FieldError.
func (s *Sender) Compose(m Message, now time.Time) ([]relay.Request, error) {
	name := s.Provider().Name
	options := sample.Options{Seed: cmp.Or(m.Seed, rand.Uint64()), Start: now, Customer: m.Customer, Custom: m.Custom} //nolint:gosec // not a secret
	m.Lifecycle = m.Lifecycle || len(m.Stages) > 0
	switch {
	case m.Lifecycle && (m.Type != "" || m.Body != nil):
		return nil, &relay.FieldError{Field: "lifecycle", Problem: "cannot go with a type or a body"}
	case m.Shuffle && !m.Lifecycle:
		return nil, &relay.FieldError{Field: "shuffle", Problem: "needs a lifecycle"}
	case m.Lifecycle:
		return lifecycleOf(name, m, options)
	case m.Body != nil:
		request := relay.Request{Method: http.MethodPost, Header: http.Header{}, Body: m.Body}
		if inBody := s.endpoint.Facts(&request).Type; m.Type == "" && httpguts.ValidHeaderFieldValue(inBody) {
			m.Type = inBody
		}
		request.Header = sample.Header(name, m.Type, options.Seed, now)
		return []relay.Request{request}, nil
	case m.Type == "" || strings.EqualFold(m.Type, sample.TestType):
		return []relay.Request{sample.Test(name, options.Seed, now).Request}, nil
	}
	event, err := sample.One(name, m.Type, options)
	if err != nil {
		return nil, &relay.FieldError{Field: "type", Problem: err.Error()}
	}
	return []relay.Request{event.Request}, nil
}

func lifecycleOf(provider string, m Message, options sample.Options) ([]relay.Request, error) {
	for _, name := range m.Stages {
		stage := sample.Stage(strings.ReplaceAll(strings.ToLower(strings.TrimSpace(name)), "-", "_"))
		if !slices.Contains(sample.AllStages(), stage) {
			return nil, &relay.FieldError{Field: "stages", Problem: fmt.Sprintf("%q is not one of %v", name, sample.AllStages())}
		}
		options.Stages = append(options.Stages, stage)
	}
	// It has all happened by now: a time in the future would be distrusted.
	options.Start = options.Start.Add(-time.Duration(cmp.Or(len(m.Stages), len(sample.AllStages()))) * sample.DefaultStep)
	events, err := sample.Lifecycle(provider, options)
	if err != nil {
		return nil, &relay.FieldError{Field: "lifecycle", Problem: err.Error()}
	}
	if len(events) == 0 {
		return nil, &relay.FieldError{Field: "stages", Problem: provider + " sends nothing at these"}
	}
	requests := make([]relay.Request, len(events))
	for i, event := range events {
		requests[i] = event.Request
	}
	if m.Shuffle {
		rand.New(rand.NewPCG(options.Seed, 0)).Shuffle(len(requests), func(i, j int) { //nolint:gosec // not a secret
			requests[i], requests[j] = requests[j], requests[i]
		})
	}
	return requests, nil
}

// SendAll sends a message's requests in turn, and passes on each result as it comes.
// It stops after one that got no answer at all, and reports whether all got a 2xx.
func (s *Sender) SendAll(ctx context.Context, m Message, each func(Result) error) (ok bool, err error) {
	requests, err := s.Compose(m, time.Now())
	if err != nil {
		return false, err
	}
	ok = true
	for _, request := range requests {
		result, err := s.Send(ctx, request)
		if err == nil {
			err = each(result)
		}
		if err != nil || result.Code == 0 {
			return false, err
		}
		ok = ok && result.OK
	}
	return ok, nil
}
