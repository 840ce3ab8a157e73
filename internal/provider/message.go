package provider

import (
	"bytes"
	"io"
	"mime"
	"mime/multipart"
	"net/url"
	"strings"
	"sync"
	"unsafe"

	"github.com/tidwall/gjson"

	"github.com/weirhq/weir/internal/relay"
)

// A place names a value in a request: a dotted JSON path or form field,
// header:Name or query:name. Of alternatives joined by |, the first with a value counts.
type place string

// signedID is the place of the id header that belongs to the request's signature.
const signedID place = "signed:id"

const (
	byteOrderMark = "\ufeff"
	// maxParts bounds the parts read from a multipart form.
	maxParts = 1000
)

// A message is a request being read. It parses the body once, and only when asked.
type message struct {
	*relay.Request
	// scheme is the one that verified the request or, failing that, seems to sign it.
	scheme *scheme

	parsed   bool
	document document
	fields   url.Values
	// partial says that fields does not hold all of the form.
	partial bool
	// scratch is reused for text that is hashed.
	scratch []byte
	// members is reused for the members of JSON that is hashed.
	members []member
	// signed holds the request that Forward is signing, which saves allocating it.
	signed relay.Request
}

var messages = sync.Pool{New: func() any { return new(message) }}

func open(req *relay.Request) *message {
	m := messages.Get().(*message)
	m.Request = req
	return m
}

func (m *message) close() {
	m.document.dropFrom(root)
	// A rare huge body must not leave its buffers in the pool.
	if cap(m.scratch) > 64<<10 || cap(m.members) > 4<<10 {
		m.scratch, m.members = nil, nil
	}
	*m = message{document: m.document, scratch: m.scratch[:0], members: m.members}
	messages.Put(m)
}

// asString and asBytes share memory with their argument, which must not change meanwhile.
func asString(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) } //nolint:gosec // read only
func asBytes(s string) []byte  { return unsafe.Slice(unsafe.StringData(s), len(s)) } //nolint:gosec // read only

// content is the body without a byte order mark.
func (m *message) content() string { return strings.TrimPrefix(asString(m.Body), byteOrderMark) }

func (m *message) mediaType() (string, map[string]string) {
	// A type with a bad parameter still comes back, and any other error leaves it empty.
	name, parameters, _ := mime.ParseMediaType(m.Header.Get("Content-Type"))
	return name, parameters
}

func (m *message) isForm() bool {
	name, _ := m.mediaType()
	return name == "application/x-www-form-urlencoded"
}

// parse reads the body as JSON whatever its type claims, or else as the form that it claims to be.
func (m *message) parse() {
	if m.parsed {
		return
	}
	m.parsed = true
	if m.useJSON(m.content()) {
		return
	}
	switch name, parameters := m.mediaType(); name {
	case "application/x-www-form-urlencoded", "":
		var err error
		m.fields, err = url.ParseQuery(m.content())
		m.partial = err != nil
		m.useJSON(m.fields.Get("payload"))
	case "multipart/form-data":
		m.fields, m.partial = multipartFields(m.Body, parameters["boundary"]), true
	}
}

func (m *message) useJSON(text string) bool {
	text = strings.TrimLeft(text, jsonSpace)
	return text != "" && (text[0] == '{' || text[0] == '[') && m.document.add(text) == root
}

func (m *message) isJSON() bool {
	m.parse()
	return !m.document.empty()
}

func multipartFields(body []byte, boundary string) url.Values {
	fields := url.Values{}
	reader := multipart.NewReader(bytes.NewReader(body), boundary)
	for range maxParts {
		part, err := reader.NextPart()
		if err != nil {
			break
		}
		if part.FileName() != "" {
			continue
		}
		if value, err := io.ReadAll(part); err == nil {
			fields.Add(part.FormName(), asString(value))
		}
	}
	return fields
}

// within returns a message whose document is one value of this one.
func (m *message) within(value gjson.Result) *message {
	inner := open(m.Request)
	inner.scheme, inner.parsed = m.scheme, true
	inner.document.add(value.Raw)
	return inner
}

// json returns the value at a dotted path. The empty path is the document.
func (m *message) json(path string) gjson.Result {
	m.parse()
	return m.document.get(path)
}

// peek returns the text at a place. It may be the body's own memory: what is kept comes from text.
func (m *message) peek(at place) string {
	for rest := string(at); rest != ""; {
		var one string
		one, rest, _ = strings.Cut(rest, "|")
		if value := m.peekOne(one); value != "" {
			return value
		}
	}
	return ""
}

func (m *message) peekOne(at string) string {
	if name, ok := strings.CutPrefix(at, "header:"); ok {
		return m.Header.Get(name)
	}
	if name, ok := strings.CutPrefix(at, "query:"); ok {
		return queryOf(m.URL).Get(name)
	}
	if place(at) == signedID {
		return m.Header.Get(m.scheme.idHeader)
	}
	if !m.isJSON() {
		return m.fields.Get(at)
	}
	return scalar(m.document.get(at))
}

func (m *message) text(at place) string { return strings.Clone(m.peek(at)) }

// scalar is a string's text, or a number or boolean as it was written, so that ids stay exact.
func scalar(value gjson.Result) string {
	switch value.Type {
	case gjson.String:
		return value.Str
	case gjson.Number, gjson.True, gjson.False:
		return value.Raw
	default:
		return ""
	}
}
