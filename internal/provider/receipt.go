package provider

import (
	"fmt"
	"net/http"

	"github.com/weirhq/weir/internal/relay"
)

// A Receipt is the verdict on a request.
type Receipt struct {
	// Reply is always set. For an event, it is sent once the event is stored.
	Reply Reply
	// Event says that the request is to be stored and delivered.
	Event bool
	// VerifiedBy names the secret that verified the request, without revealing it.
	VerifiedBy string
	// Facts share no memory with the body.
	Facts     relay.Facts
	Rejection *Rejection
	// Trouble is a failure on Weir's side, such as a certificate that could not be fetched.
	Trouble error
	// Captured says that the request is no event, but holds a token that the operator must read.
	Captured bool
}

// A Reply is an answer to the provider. Header and Body are nil unless the provider needs them.
type Reply struct {
	Status int
	Header http.Header
	Body   []byte
}

// The codes of a Rejection.
const (
	CodeMethod      = "method"
	CodeNoSecret    = "no_secret"
	CodeMissing     = "missing_signature"
	CodeMalformed   = "malformed_signature"
	CodeCertificate = "bad_certificate"
	CodeMismatch    = "wrong_signature"
	CodeClock       = "clock"
)

// codesByProgress lists the codes by how far a request got before it failed.
var codesByProgress = []string{CodeMethod, CodeNoSecret, CodeMissing, CodeMalformed, CodeCertificate, CodeMismatch, CodeClock}

// A Rejection says why a request was refused.
type Rejection struct {
	Code string
	// Reason is safe to log: it holds no secret, expected signature or text that the sender chose.
	Reason string
	// WellFormed says that the request carried something shaped like the provider's signature.
	WellFormed bool
}

func (r *Rejection) Error() string { return r.Reason }

func reject(code, format string, args ...any) *Rejection {
	wellFormed := code == CodeMismatch || code == CodeClock || code == CodeCertificate
	return &Rejection{Code: code, Reason: fmt.Sprintf(format, args...), WellFormed: wellFormed}
}

func missingHeader(name string) *Rejection { return reject(CodeMissing, "no %s header", name) }

func mismatch(what string) *Rejection {
	return reject(CodeMismatch, "%s does not match: wrong secret, or the request was changed on the way", what)
}

// refused has no body, because Discord and Xero test for exactly that.
func refused(why *Rejection) Receipt {
	return Receipt{Reply: Reply{Status: http.StatusUnauthorized}, Rejection: why}
}

func emptyOK() Reply { return Reply{Status: http.StatusOK} }

// typed is a 200 with a body, which no browser may take for anything else.
func typed(contentType, body string) Reply {
	header := http.Header{"Content-Type": {contentType}, "X-Content-Type-Options": {"nosniff"}}
	return Reply{Status: http.StatusOK, Header: header, Body: []byte(body)}
}
