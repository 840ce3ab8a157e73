package provider

import (
	"net/url"
	"slices"
	"strings"

	"github.com/weirhq/weir/internal/relay"
)

// Masked stands in for a credential that is not shown.
const Masked = "********"

// credentialHeaders are masked whatever the source's provider is, since a source may be set to the wrong one.
var credentialHeaders = func() []string {
	names := []string{"Authorization", "Proxy-Authorization", "Cookie", "Set-Cookie", "X-Api-Key"}
	for _, p := range catalogue {
		names = append(names, p.credentialHeaders()...)
	}
	return names
}()

func (p *Provider) credentialHeaders() []string {
	var names []string
	for _, s := range p.schemes {
		if s.algorithm.fixed && s.header != "" {
			names = append(names, s.headerKey)
		}
	}
	return names
}

// Mask returns a copy of a request for display, without its fixed credentials. The body is shared.
func (e *Endpoint) Mask(req relay.Request) relay.Request {
	secretHeaders := slices.Concat(credentialHeaders, e.provider.credentialHeaders())
	req.Header = req.Header.Clone()
	for name, values := range req.Header {
		secret := slices.ContainsFunc(secretHeaders, func(known string) bool { return strings.EqualFold(known, name) })
		for i, value := range values {
			if values[i] = e.maskSecrets(value); secret {
				values[i] = Masked
			}
		}
	}
	req.URL = e.maskURL(req.URL)
	return req
}

// maskSecrets hides a live secret wherever it turns up, as when a proxy repeats the URL in a header.
func (e *Endpoint) maskSecrets(text string) string {
	// A shorter one would match ordinary text, and so be given away by its masks.
	const minLength = 8
	for _, secret := range e.secrets {
		if len(secret) >= minLength {
			text = strings.ReplaceAll(text, secret, Masked)
		}
	}
	return text
}

func (e *Endpoint) maskURL(address string) string {
	address = userInfo.ReplaceAllString(address, "${1}"+Masked+"@")
	if before, segment, after := splitSecretSegment(address); segment != "" && e.TakesURLSecret() {
		address = before + Masked + after
	}
	if base, query, ok := strings.Cut(address, "?"); ok {
		pairs := strings.Split(query, "&")
		for i, pair := range pairs {
			written, _, _ := strings.Cut(pair, "=")
			if name, _ := url.QueryUnescape(written); name == tokenParameter || name == "hub.verify_token" {
				pairs[i] = written + "=" + Masked
			}
		}
		address = base + "?" + strings.Join(pairs, "&")
	}
	return e.maskSecrets(address)
}
