// Package provider knows how each webhook sender signs, names and retries its
// events. A provider is a row of data, and the same row verifies, signs and
// documents. The package does no I/O, and takes the time as an argument.
package provider

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/weirhq/weir/internal/relay"
)

// CustomName is the provider of a source that brings its own row.
const CustomName = "custom"

// A Provider is a row of the catalogue. It is shared, and must not be changed.
type Provider struct {
	// Name is what a source's "provider" says.
	Name  string
	Title string
	// Deadline is how long the provider waits for an answer. Zero means that nobody knows.
	Deadline time.Duration
	// DeadlineUnconfirmed says that Deadline is not from the provider itself.
	DeadlineUnconfirmed bool
	// Needs200 says that other 2xx answers count as failures.
	Needs200 bool
	// Live is the retry curve. Sandbox is zero unless test mode has its own.
	Live, Sandbox Curve
	// Secret says what the source's secret is, and where to find it.
	Secret string
	// SecretComesLater says that the provider hands over the secret through the
	// inbound URL, so a source may start without one.
	SecretComesLater bool
	// Setup holds the steps that point the provider at Weir.
	Setup []string
	// Notes holds what a handler's author should know.
	Notes []string
	// LiveAnswer lists the hooks whose answer the provider uses, and which cannot be relayed.
	LiveAnswer []string
	// Checked says what the row's verdicts were compared with.
	Checked string

	// schemes are the ways in which a request may prove itself. One is enough.
	schemes []*scheme
	// secretPrefix is how the provider's secrets usually begin. It only feeds hints.
	secretPrefix string
	// methods carry events. Empty means POST.
	methods []string
	// probe answers the handshakes that come unsigned.
	probe func(*Endpoint, *message) (Receipt, bool)
	// handshake answers those that come signed. The key is nil if the source does not verify.
	handshake func(*message, *key) (Receipt, bool)
	// answer acknowledges an event, where an empty 200 will not do.
	answer func(*message) Reply
	identity
}

// A Curve is a provider's schedule of automatic retries.
type Curve struct {
	// Gaps are the waits between attempts. There are none if the provider never
	// retries, or if too little is known to draw the curve.
	Gaps []time.Duration
	// Modelled says that the gaps are fitted to a few published figures.
	Modelled bool
	// Summary is what is known, in words.
	Summary string
}

// Span is the time from the first attempt to the last.
func (c Curve) Span() time.Duration {
	var span time.Duration
	for _, gap := range c.Gaps {
		span += gap
	}
	return span
}

// Accepts reports whether the provider takes an answer with this status as success.
func (p *Provider) Accepts(status int) bool {
	return status == http.StatusOK || !p.Needs200 && status/100 == 2
}

// CanSign reports whether Endpoint.Sign can make the provider's requests.
func (p *Provider) CanSign() bool { return p.schemes[0].canSign() }

// Resigns reports whether each delivery is signed afresh. If not, the original signature passes through.
func (p *Provider) Resigns() bool { return p.schemes[0].canResign() }

// Guarded reports whether the stale guard can withhold any of the provider's events.
func (p *Provider) Guarded() bool { return len(p.kinds) > 0 }

// Tolerance is how far a signed timestamp may be off when the source does not
// say. Zero means that no age is checked.
func (p *Provider) Tolerance() time.Duration {
	for _, s := range p.schemes {
		if s.timed() && !s.ageless {
			return cmp.Or(s.tolerance, relay.DefaultTolerance.Std())
		}
	}
	return 0
}

var catalogue = sortedByName(billingProviders, standardProviders, paymentProviders, developerProviders, messagingProviders, businessProviders)

func sortedByName(groups ...[]*Provider) []*Provider {
	rows := slices.Concat(groups...)
	slices.SortFunc(rows, func(a, b *Provider) int { return strings.Compare(a.Name, b.Name) })
	return rows
}

// All returns the catalogue, by name. The custom provider is not in it.
func All() []*Provider { return slices.Clone(catalogue) }

// Lookup finds a provider of the catalogue by its name, in any letter case.
func Lookup(name string) (*Provider, bool) {
	name = strings.TrimSpace(name)
	for _, p := range catalogue {
		if strings.EqualFold(p.Name, name) {
			return p, true
		}
	}
	return nil, false
}

const (
	second = time.Second
	minute = time.Minute
	hour   = time.Hour
	day    = 24 * time.Hour
)

func gaps(waits ...time.Duration) []time.Duration { return waits }

func every(wait time.Duration, count int) []time.Duration { return slices.Repeat(gaps(wait), count) }

// ramp returns count gaps that grow evenly.
func ramp(first, last time.Duration, count int) []time.Duration {
	waits := make([]time.Duration, count)
	for i := range waits {
		waits[i] = (first + (last-first)*time.Duration(i)/time.Duration(count-1)).Round(second)
	}
	return waits
}

// backoff returns gaps that double up to a limit, for as long as they fit in span.
func backoff(first, limit, span time.Duration) []time.Duration {
	var waits []time.Duration
	for wait := first; wait <= span; wait = min(2*wait, limit) {
		waits = append(waits, wait)
		span -= wait
	}
	return waits
}
