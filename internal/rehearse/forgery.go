package rehearse

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"strings"

	"github.com/weirhq/weir/internal/relay"
)

// A forgery spoils a correctly signed request. Signatures names the headers that signing added.
type forgery struct {
	name  string
	spoil func(request *relay.Request, signatures []string)
}

func rewriting(name string, rewrite func(signature string) string) forgery {
	return forgery{name, func(request *relay.Request, signatures []string) {
		for _, header := range signatures {
			request.Header.Set(header, rewrite(request.Header.Get(header)))
		}
	}}
}

var forgeries = []forgery{
	{"a changed body", func(request *relay.Request, _ []string) {
		request.Body = bytes.Replace(request.Body, []byte("{"), []byte(`{"added":true,`), 1)
	}},
	{"no signature", func(request *relay.Request, signatures []string) {
		for _, header := range signatures {
			request.Header.Del(header)
		}
	}},
	rewriting("an empty signature", func(string) string { return "" }),
	rewriting("a shortened signature", func(signature string) string { return signature[:len(signature)-8] }),
	rewriting("a malformed signature", func(string) string { return "not a signature" }),
}

func (r *rehearsal) checkForgeries(ctx context.Context, _ *checkout) error {
	r.announce("wrong and malformed signatures")
	names, requests, err := r.forge()
	if err != nil {
		return err
	}
	var accepted, mishandled []Result
	var unanswered bool
	for i, result := range together(len(requests), func(i int) Result { return r.sender.post(ctx, requests[i]) }) {
		switch result.Type = names[i]; {
		case result.OK:
			accepted = append(accepted, result)
		case r.timedOut(result) && r.late != nil:
			// A slow handler that takes one request at a time cannot be told from one that hangs.
			unanswered = true
		case result.Code/100 != 4:
			mishandled = append(mishandled, result)
		}
	}
	switch {
	case len(accepted) > 0:
		r.report.fault(CheckSignature, "These were not refused: "+outcomes(append(accepted, mishandled...))+".", fixForged)
	case len(mishandled) > 0:
		r.report.fault(CheckSignature, "These should get a 4xx: "+outcomes(mishandled)+".", fixCrash)
	case unanswered:
		r.report.skip(CheckSignature, "The handler was too slow to answer them all.")
	default:
		r.report.pass(CheckSignature, fmt.Sprintf("All %d got a 4xx.", len(requests)))
	}
	return nil
}

// forge gives each forgery an event of its own, so that none is taken for a repeat of another.
func (r *rehearsal) forge() (names []string, requests []relay.Request, err error) {
	target := r.Target
	target.Secret = strings.TrimSpace(target.Secret) + rand.Text()
	stranger, err := NewSender(target)
	if err != nil {
		return nil, nil, err
	}
	for _, f := range append([]forgery{{name: "another secret's signature"}}, forgeries...) {
		s, err := r.newSubject()
		if err != nil {
			return nil, nil, err
		}
		event, signer := s.creation, r.sender
		if event.Body = r.style(event.Body); f.spoil == nil {
			signer = stranger
		}
		signed, err := signer.Sign(event.Request)
		if err != nil {
			return nil, nil, err
		}
		if f.spoil != nil {
			var signatures []string
			for header := range signed.Header {
				if event.Header[header] == nil && r.Header[header] == nil {
					signatures = append(signatures, header)
				}
			}
			f.spoil(&signed, signatures)
		}
		names, requests = append(names, f.name), append(requests, signed)
	}
	return names, requests, nil
}
