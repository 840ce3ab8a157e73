package provider

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

// A template is the text that a scheme signs, in pieces. A piece is literal unless it has a hole.
type template []piece

type piece struct {
	hole hole
	// text is the literal, or the name of a header.
	text string
}

type hole uint8

const (
	noHole hole = iota
	bodyHole
	timestampHole
	idHole
	methodHole
	urlHole
	headerHole
)

var (
	holes      = map[string]hole{"body": bodyHole, "timestamp": timestampHole, "id": idHole, "method": methodHole, "url": urlHole}
	holeSyntax = regexp.MustCompile(`\{[^{}]*\}`)
	headerName = regexp.MustCompile("^[A-Za-z0-9!#$%&'*+.^_`~-]+$")
)

func parseTemplate(text string) (template, error) {
	var t template
	done, bodies := 0, 0
	for _, span := range holeSyntax.FindAllStringIndex(text, -1) {
		name := strings.TrimSpace(text[span[0]+1 : span[1]-1])
		found := piece{hole: holes[strings.ToLower(name)]}
		if header, ok := cutLabel(name, "header:"); ok && headerName.MatchString(header) {
			found = piece{headerHole, http.CanonicalHeaderKey(header)}
		}
		if found.hole == noHole {
			return nil, fmt.Errorf("%q is none of {body}, {timestamp}, {id}, {method}, {url} and {header:Name}", text[span[0]:span[1]])
		}
		if found.hole == bodyHole {
			bodies++
		}
		t = append(t, piece{text: text[done:span[0]]}, found)
		done = span[1]
	}
	if bodies != 1 {
		return nil, errors.New("must hold {body} exactly once: a signature that leaves the body out lets anyone change it")
	}
	return append(t, piece{text: text[done:]}), nil
}

// cutLabel cuts a prefix in any letter case, and the spaces after it.
func cutLabel(text, label string) (string, bool) {
	if len(text) < len(label) || !strings.EqualFold(text[:len(label)], label) {
		return text, false
	}
	return strings.TrimSpace(text[len(label):]), true
}

func (t template) has(h hole) bool {
	return slices.ContainsFunc(t, func(p piece) bool { return p.hole == h })
}

// signedText returns what stands before the body, the body, and what stands
// after it, so that the body is never copied. It uses the message's scratch space.
func (s *scheme) signedText(m *message, timestamp string) [3][]byte {
	text, bodyAt := m.scratch[:0], 0
	for _, p := range s.template {
		switch p.hole {
		case noHole:
			text = append(text, p.text...)
		case bodyHole:
			bodyAt = len(text)
		case timestampHole:
			text = append(text, timestamp...)
		case idHole:
			text = append(text, m.Header.Get(s.idHeader)...)
		case methodHole:
			text = append(text, m.Method...)
		case urlHole:
			text = append(text, s.signedURL(m.URL)...)
		case headerHole:
			text = append(text, m.Header.Get(p.text)...)
		}
	}
	m.scratch = text
	body := m.Body
	if s.body != nil {
		body = s.body(m)
	}
	return [3][]byte{text[:bodyAt], body, text[bodyAt:]}
}

func (s *scheme) signedURL(address string) string {
	address = asReceived(address)
	if s.url != nil {
		return s.url(address)
	}
	return address
}
