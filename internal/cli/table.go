package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
)

// A table lines up cells that may hold anyone's text.
type table struct{ *tabwriter.Writer }

func newTable(w io.Writer) table { return table{tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)} }

func (t table) row(cells ...string) {
	safe := make([]string, len(cells))
	for i, cell := range cells {
		safe[i] = cmp.Or(printable(cell), "-")
	}
	_, _ = fmt.Fprintln(t, strings.Join(safe, "\t"))
}

// field is a row for a name and its value, if it has one.
func (t table) field(name, value string) {
	if value != "" {
		t.row(name, value)
	}
}

// printList prints items as JSON lines, or as a table under headings such as "ID|SOURCE".
func printList[T any](s *session, items []T, headings string, cells func(T) []string) error {
	if s.asJSON {
		for _, item := range items {
			if err := printJSON(s.out, item); err != nil {
				return err
			}
		}
		return nil
	}
	if len(items) == 0 {
		s.note("There are none.")
		return nil
	}
	t := newTable(s.out)
	t.row(strings.Split(headings, "|")...)
	for _, item := range items {
		t.row(cells(item)...)
	}
	return t.Flush()
}

// localTime is a time for a table, in a form that --since takes.
func localTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Local().Format(time.DateTime)
}

// ago is a time as "3 minutes ago".
func ago(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return humanize.Time(t)
}

// count is a number with its thousands apart.
func count[N ~int | ~int64](n N) string { return humanize.Comma(int64(n)) }
