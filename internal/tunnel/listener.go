package tunnel

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/url"
	"strings"
	"time"

	"github.com/weirhq/weir/internal/client"
	"github.com/weirhq/weir/internal/clock"
	"github.com/weirhq/weir/internal/control"
	"github.com/weirhq/weir/internal/policy"
	"github.com/weirhq/weir/internal/provider"
	"github.com/weirhq/weir/internal/relay"
	"github.com/weirhq/weir/internal/transport"
)

var reconnects = relay.Retry{Initial: relay.Duration(250 * time.Millisecond), Max: relay.Duration(15 * time.Second)}

// A Listener passes a source's events to a handler that only this machine can reach.
type Listener struct {
	Client *client.Client
	Tunnel control.DestinationRef
	// To is the handler's URL.
	To string
	// Secret, if set, is the handler's own, and never leaves this machine.
	Secret  string
	Watcher Watcher
	// Now is the handler's clock.
	Now func() time.Time

	to      *url.URL
	signer  *provider.Endpoint
	handler *transport.Client
}

// A Watcher hears what a listener does. Its methods may be called at the same time.
type Watcher interface {
	Opened(control.Tunnel)
	Connected(Hello)
	Attempted(Attempt)
	// Lost says why there is no connection, and when the next is tried.
	Lost(cause error, wait time.Duration)
}

// An Attempt is one request to the handler. Its texts are the provider's and the handler's.
type Attempt struct {
	Event  relay.EventID
	Type   string
	Number int
	Cause  relay.Cause
	At     time.Time
	Took   time.Duration
	relay.Answer
}

// Run listens until ctx ends, or until Weir refuses the listener for good.
// What is wrong with To or Secret is a *relay.FieldError.
func (l *Listener) Run(ctx context.Context) error {
	opened, err := l.open(ctx)
	if err != nil {
		return err
	}
	defer l.handler.Close()
	l.Watcher.Opened(opened)
	for failures := 0; ; failures++ {
		steady, err := l.connect(ctx, control.TunnelRun{DestinationRef: l.Tunnel, Run: opened.Run})
		if ctx.Err() != nil {
			return nil
		}
		if refusal, ok := errors.AsType[*control.Error](err); ok && refusal.Kind == control.KindUnauthenticated {
			// A hint that comes through the link is worded for the API's own callers.
			refusal.Hint = "set WEIR_TOKEN to a live admin's token, and listen again"
		}
		if final(err) {
			return err
		}
		if steady {
			failures = 0
		}
		wait := policy.Backoff(reconnects, failures, rand.Float64())
		l.Watcher.Lost(err, wait)
		if clock.Sleep(ctx, wait) != nil {
			return nil
		}
	}
}

// final reports whether trying again cannot help.
func final(err error) bool {
	refusal, ok := errors.AsType[*control.Error](err)
	return ok && refusal.Kind != control.KindUnavailable && refusal.Kind != control.KindBusy && refusal.Kind != control.KindInternal
}

func (l *Listener) open(ctx context.Context) (opened control.Tunnel, err error) {
	if l.to, err = handlerURL(l.To); err != nil {
		return opened, err
	}
	ctx, cancel := context.WithTimeout(ctx, 2*silence)
	defer cancel()
	if l.Secret != "" {
		if l.signer, err = l.ownSigner(ctx); err != nil {
			return opened, err
		}
	}
	// Each attempt brings the destination's own timeout.
	if l.handler, err = transport.NewNetwork().Client(transport.Options{Timeout: relay.MaxTimeout.Std()}); err != nil {
		return opened, err
	}
	return l.Client.OpenTunnel(ctx, control.TunnelRequest{DestinationRef: l.Tunnel, Body: control.TunnelTarget{URL: l.signedURL()}})
}

// signedURL is To as the handler sees it. A password in it stays on this machine.
func (l *Listener) signedURL() string {
	to := *l.to
	to.User = nil
	return to.String()
}

func handlerURL(text string) (*url.URL, error) {
	if text = strings.TrimSpace(text); !strings.Contains(text, "://") {
		text = "http://" + text
	}
	to, err := url.Parse(text)
	// A bare port would be taken for a host.
	if err != nil || strings.Trim(to.Hostname(), "0123456789") == "" || to.Scheme != "http" && to.Scheme != "https" {
		return nil, &relay.FieldError{Field: "to", Problem: "must be the handler's URL, such as http://localhost:3000/api/paddle"}
	}
	to.Fragment = ""
	return to, nil
}

func (l *Listener) ownSigner(ctx context.Context) (*provider.Endpoint, error) {
	source, err := l.Client.GetSource(ctx, control.SourceRef{Source: l.Tunnel.Source})
	if err != nil {
		return nil, err
	}
	if !source.Verify {
		return nil, &relay.FieldError{Field: "secret", Problem: "cannot be used: the source does not verify, so its events are never signed"}
	}
	signer, err := provider.NewEndpoint(relay.SourceSettings{Provider: source.Provider, Custom: source.Custom, Secrets: []string{l.Secret}}, nil)
	if err == nil && !signer.Provider().Resigns() {
		err = &relay.FieldError{Field: "secret", Problem: "cannot be used: " + signer.Provider().Title + "'s signature is passed on as it came"}
	}
	return signer, err
}

// connect returns why a connection ended, once the handler has answered all that it brought.
func (l *Listener) connect(ctx context.Context, run control.TunnelRun) (steady bool, err error) {
	dialing, cancel := context.WithTimeout(ctx, silence)
	defer cancel()
	conn, err := l.Client.ConnectTunnel(dialing, run)
	if err != nil {
		return false, err
	}
	began := time.Now()
	c := &courier{Listener: l, link: newLink(ctx, conn, maxHubFrame), running: ctx, errands: map[int64]*errand{}}
	c.start(c.receive)
	<-c.ctx.Done()
	steady = time.Since(began) > time.Second
	c.close(nil)
	c.busy.Wait()
	return steady, context.Cause(c.ctx)
}
