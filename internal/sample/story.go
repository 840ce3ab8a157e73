package sample

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"embed"
	"encoding/base32"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"text/template"
	"time"

	"github.com/google/uuid"
)

//go:embed templates/*.tmpl
var templateFiles embed.FS

// Parsed on first use, so that a relay that sends no samples pays nothing.
var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"quote": func(text string) (string, error) {
			quoted, err := json.Marshal(text)
			return string(quoted), err
		},
		"title":   func(text string) string { return strings.ToUpper(text[:1]) + strings.ReplaceAll(text[1:], "_", " ") },
		"micros":  func(t time.Time) string { return t.Format(`"2006-01-02T15:04:05.000000Z"`) },
		"seconds": func(t time.Time) string { return t.Format(`"2006-01-02T15:04:05Z"`) },
		"laravel": func(t time.Time) string { return t.Truncate(time.Second).Format(`"2006-01-02T15:04:05.000000Z"`) },
		"offset":  func(t time.Time) string { return t.Format(`"2006-01-02T15:04:05-07:00"`) },
		"list":    func(items ...string) []string { return items },
	}).ParseFS(templateFiles, "templates/*.tmpl"))
})

// A story is a lifecycle under way. The templates read its exported fields.
type story struct {
	Options
	Stage Stage
	// Now is the time of the next event, and Changed that of the change which it reports.
	Now, Changed time.Time
	// Period is when the billing period began.
	Period time.Time
	// Billed is when the latest transaction or invoice was made, and FirstBill says that it is the checkout's.
	Billed    time.Time
	FirstBill bool
	// Previous is the subject's status before this change.
	Previous string
	// Event is the one being written, and Object names its object's template.
	Event  Event
	Object string

	provider string
	// turn names this occurrence of the stage, and billTurn the one that made the latest bill.
	turn, billTurn string
	// earlier is how many events came before this turn.
	earlier int
	events  []Event
	err     error
}

func newStory(provider string, options Options) *story {
	// A recovery that is sent on its own pays the bill of an earlier run.
	s := &story{Options: options, provider: provider, billTurn: string(PastDue) + "/1"}
	s.Start = s.Start.UTC().Truncate(time.Microsecond)
	s.Period, s.Billed = s.Start, s.Start
	s.Step = cmp.Or(s.Step, DefaultStep)
	if s.Customer == "" {
		s.Customer = fmt.Sprintf("buyer%d@example.com", s.Seed%1e6)
	}
	if len(s.Stages) == 0 {
		s.Stages = AllStages()
	}
	return s
}

func (s *story) begin(stage Stage, turn int, at time.Time) {
	s.Stage, s.Now, s.Changed = stage, at, at
	s.turn, s.earlier = fmt.Sprintf("%s/%d", stage, turn), len(s.events)
}

// bill opens a billing period, with a new transaction or invoice.
func (s *story) bill() {
	s.billTurn, s.FirstBill = s.turn, s.Stage == Checkout
	s.Period, s.Billed = s.Now, s.Now
}

// emit writes an event with the provider's template. Headers come as name, value.
func (s *story) emit(event Event, object string, headers ...string) {
	event.Stage, event.Method = s.Stage, http.MethodPost
	event.Header = jsonHeader(headers...)
	s.Event, s.Object = event, object

	var loose, compact bytes.Buffer
	err := templates().ExecuteTemplate(&loose, s.provider, s)
	if err == nil {
		err = json.Compact(&compact, loose.Bytes())
	}
	if err != nil && s.err == nil {
		s.err = fmt.Errorf("write the sample %s: %w", event.Name(), err)
	}
	event.Body = compact.Bytes()
	s.events = append(s.events, event)
	if event.Subject {
		s.Previous = event.Status
	}
}

func (s *story) last() *Event { return &s.events[len(s.events)-1] }

func jsonHeader(pairs ...string) http.Header {
	header := http.Header{"Content-Type": {"application/json"}}
	for i := 0; i < len(pairs); i += 2 {
		header.Set(pairs[i], pairs[i+1])
	}
	return header
}

// CustomData is Options.Custom as JSON or, without any, the customer's address and a user id.
func (s *story) CustomData() (string, error) {
	custom := s.Custom
	if len(custom) == 0 {
		custom = map[string]string{"email": s.Customer, "user_id": s.ID("user")}
	}
	data, err := json.Marshal(custom)
	return string(data), err
}

// PeriodEnd is when the subscription next renews.
func (s *story) PeriodEnd() time.Time { return s.Period.AddDate(0, 1, 0) }

// Ids are hashes of the seed and a label, so that they depend on neither the time nor the other stages.
func (s *story) hash(label string) [sha256.Size]byte {
	return sha256.Sum256(fmt.Appendf(nil, "%d/%s", s.Seed, label))
}

// ThisEvent and ThisBill turn a label into one that changes with each event, or each bill.
func (s *story) ThisEvent(label string) string {
	return fmt.Sprintf("%s/%s/%d", label, s.turn, len(s.events)-s.earlier)
}
func (s *story) ThisBill(label string) string { return label + "/" + s.billTurn }

var crockford = base32.NewEncoding("0123456789abcdefghjkmnpqrstvwxyz")

// ID returns a prefixed id, such as sub_01k…, whose prefix is the label up to its slash.
func (s *story) ID(label string) string {
	prefix, _, _ := strings.Cut(label, "/")
	sum := s.hash(label)
	return prefix + "_01" + crockford.EncodeToString(sum[:15])
}

// UUID returns a version 4 UUID.
func (s *story) UUID(label string) string {
	sum := s.hash(label)
	return uuid.Must(uuid.NewRandomFromReader(bytes.NewReader(sum[:]))).String()
}

// Hex returns 40 hex digits.
func (s *story) Hex(label string) string { return fmt.Sprintf("%.20x", s.hash(label)) }

// Number returns a numeric id that fits a 32-bit column. For one label, nearby seeds never share it.
func (s *story) Number(label string) string {
	const lowest, span = 1_000_000_000, 1_000_000_000
	sum := sha256.Sum256([]byte(label))
	return strconv.FormatUint(lowest+(binary.BigEndian.Uint64(sum[:])%span+s.Seed%span)%span, 10)
}
