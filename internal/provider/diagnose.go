package provider

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/weirhq/weir/internal/relay"
)

// maxDiagnosed bounds the body for which causes are tried, since each hashes it again.
const maxDiagnosed = 1 << 20

// Diagnose looks for the usual causes of a rejection, by trying whether the request
// would pass without each. Like a Rejection's reason, its hints are safe to show.
// It returns none for a request that passes.
func (e *Endpoint) Diagnose(req *relay.Request, now time.Time) []string {
	// Hints are worked out for strangers' requests, so they never cause a fetch.
	offline := *e
	offline.certs = nil
	why := offline.Receive(req, now).Rejection
	switch {
	case why == nil || why.Code == CodeMethod:
		return nil
	case why.Code == CodeNoSecret:
		return []string{e.provider.Secret}
	case why.Code == CodeClock:
		return []string{"The secret is right. Check this machine's clock. If the request was captured earlier, judge it as of then " +
			"(weir verify --at); if the sender's clock is off, raise the source's tolerance."}
	}
	d := &diagnosis{Endpoint: &offline, req: req, now: now}
	if len(req.Body) <= maxDiagnosed {
		d.trySecrets()
		d.tryBodies()
		d.tryURLs()
		d.trySchemes()
	}
	if len(d.hints) == 0 {
		d.tryProviders(why)
	}
	if len(d.hints) == 0 && why.Code == CodeMismatch {
		d.guess()
	}
	return d.hints
}

type diagnosis struct {
	*Endpoint
	req   *relay.Request
	now   time.Time
	hints []string
}

func (d *diagnosis) hint(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(d.hints, text) {
		d.hints = append(d.hints, text)
	}
}

// passes reports whether the signature would match with this row and these secrets, whatever its age.
func (d *diagnosis) passes(p *Provider, secrets []string, req *relay.Request) bool {
	trial := &Endpoint{provider: p, byScheme: make([][]*key, len(p.schemes))}
	for _, secret := range secrets {
		_ = trial.addSecret(secret) // one that does not suit the row cannot pass
	}
	m := trial.open(req)
	defer m.close()
	_, err := trial.verify(m, d.now)
	why, rejected := errors.AsType[*Rejection](err)
	return err == nil || rejected && why.Code == CodeClock
}

func (d *diagnosis) trySecrets() {
	invisible := func(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) }
	for _, secret := range d.secrets {
		for _, cause := range []struct{ secret, hint string }{
			{strings.TrimFunc(secret, invisible), "The secret has stray whitespace around it, and matches without. Remove it."},
			{strings.Join(strings.FieldsFunc(secret, invisible), ""), "The secret has stray whitespace inside it, and matches without. Remove it."},
			{strings.Trim(secret, `"' `), "The secret has quotation marks around it, and matches without. Remove them."},
			{d.provider.secretPrefix + secret, "The secret matches with " + d.provider.secretPrefix + " before it. That prefix is part of it."},
			{secret + "\n", "The sender signs with a newline at the end of the secret. Remove it there."},
			{secret + " ", "The sender signs with whitespace at the end of the secret. Remove it there."},
		} {
			if cause.secret != secret && d.passes(d.provider, []string{cause.secret}, d.req) {
				d.hint("%s", cause.hint)
				break
			}
		}
	}
}

func (d *diagnosis) tryBodies() {
	body := d.req.Body
	lf, crlf := []byte("\n"), []byte("\r\n")
	unix := bytes.ReplaceAll(body, crlf, lf)
	var compact bytes.Buffer
	_ = json.Compact(&compact, body) // leaves it empty unless the body is JSON
	for _, cause := range []struct {
		body []byte
		what string
	}{
		{bytes.TrimSuffix(body, lf), "without its trailing newline"},
		{bytes.TrimRight(body, "\r\n"), "without its trailing newline"},
		{slices.Concat(body, lf), "with a trailing newline"},
		{slices.Concat(body, crlf), "with a trailing newline (CRLF)"},
		{bytes.TrimPrefix(body, []byte(byteOrderMark)), "without its byte order mark"},
		{unix, "with LF line endings"},
		{bytes.ReplaceAll(unix, lf, crlf), "with CRLF line endings"},
		{compact.Bytes(), "without its JSON formatting"},
	} {
		changed := *d.req
		changed.Body = cause.body
		if len(cause.body) > 0 && len(cause.body) != len(body) && d.passes(d.provider, d.secrets, &changed) {
			d.hint("The signature matches the body %s. Something changed the bytes after they were signed, such as an editor, a shell or a proxy.", cause.what)
			return
		}
	}
}

func (d *diagnosis) tryURLs() {
	if !d.provider.SignsURL() {
		return
	}
	base, _, _ := strings.Cut(d.req.URL, "?")
	query := d.req.URL[len(base):]
	for _, cause := range []struct{ url, what string }{
		{strings.Replace(base, "http://", "https://", 1) + query, "with https"},
		{strings.Replace(base, "https://", "http://", 1) + query, "with http"},
		{strings.TrimSuffix(base, "/") + query, "without its trailing slash"},
		{base + "/" + query, "with a trailing slash"},
		{base, "without its query"},
	} {
		changed := *d.req
		changed.URL = cause.url
		if cause.url != d.req.URL && d.passes(d.provider, d.secrets, &changed) {
			d.hint("The signature matches the URL %s. Weir's public URL and the one registered with %s must agree.", cause.what, d.provider.Title)
			return
		}
	}
}

// trySchemes varies the row, which finds the slips of a custom row or of a hand-made test request.
func (d *diagnosis) trySchemes() {
	s := d.provider.schemes[0]
	if s.verify != nil || s.algorithm.hash == nil {
		return
	}
	try := func(varied scheme, format string, args ...any) {
		if d.passes(&Provider{schemes: []*scheme{&varied}}, d.secrets, d.req) {
			d.hint(format, args...)
		}
	}
	varied := *s
	for _, varied.encoding = range []encoding{inHex, inBase64} {
		try(varied, "The signature is right, but written in %s where %s is expected.", varied.encoding, s.encoding)
	}
	varied = *s
	for _, varied.algorithm = range []*algorithm{hmacSHA1, hmacSHA256, hmacSHA512} {
		try(varied, "The signature is an %s where an %s is expected.", varied.algorithm.name, s.algorithm.name)
	}
	varied = *s
	for _, varied.key = range []keyForm{textKey, hexKey, whsecKey} {
		try(varied, "The signature is keyed by %s, where the key should be %s.", varied.key.name, s.keyForm().name)
	}
	varied = *s
	for _, varied.prefix = range []string{"", "sha256=", "sha1=", "v1="} {
		try(varied, "The signature is right, but its prefix is %q where %q is expected.", varied.prefix, s.prefix)
	}
}

// tryProviders looks for another provider's signature.
func (d *diagnosis) tryProviders(why *Rejection) {
	var suspects []string
	var header string
	for _, p := range catalogue {
		i := slices.IndexFunc(p.schemes, func(s *scheme) bool { return !s.legacy && s != basicAuth && s.arrivedIn(d.req.Header) })
		if p == d.provider || i < 0 || p.schemes[i].headerKey == "Authorization" {
			continue
		}
		if len(d.req.Body) <= maxDiagnosed && len(suspects) < maxSuspects && d.passes(p, d.secrets, d.req) {
			d.hint("The request carries %s, and verifies with this secret as provider: %s.", p.schemes[i].header, p.Name)
			return
		}
		if header == "" || strings.EqualFold(header, p.schemes[i].header) {
			header, suspects = p.schemes[i].header, append(suspects, p.Name)
		}
	}
	if why.Code == CodeMissing && len(suspects) > 0 {
		d.hint("The request carries %s, which belongs to %s. Check the source's provider, and the URL that the sender was given.",
			header, strings.Join(suspects, ", "))
	} else if why.Code == CodeMissing {
		d.hint("Check that the sender has a secret set, since many sign nothing without one, and that no proxy strips headers.")
	}
}

const maxSuspects = 16

// guess says what is likely, when no cause could be shown.
func (d *diagnosis) guess() {
	prefix := d.provider.secretPrefix
	if prefix != "" && !slices.ContainsFunc(d.secrets, func(secret string) bool { return strings.HasPrefix(secret, prefix) }) {
		d.hint("%s's webhook secrets start with %s, and this one does not. It may be an API key or an id.", d.provider.Title, prefix)
	}
	if d.provider.SignsURL() {
		d.hint("%s signs the URL, so Weir's public URL must be exactly the one registered there.", d.provider.Title)
	}
	d.hint("Copy the secret again, and mind that test and live modes have different ones. %s", d.provider.Secret)
}
