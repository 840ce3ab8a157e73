package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"
	"unicode/utf8"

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

// A runningTable is printList for items that come in batches. Its columns only ever widen.
type runningTable[T any] struct {
	session  *session
	headings string
	cells    func(T) []string
	widths   []int
}

func (t *runningTable[T]) print(items []T) error {
	if len(items) == 0 {
		return nil
	}
	if t.session.asJSON {
		return printList(t.session, items, "", nil)
	}
	var rows [][]string
	if t.widths == nil {
		rows = append(rows, strings.Split(t.headings, "|"))
		t.widths = make([]int, len(rows[0]))
	}
	for _, item := range items {
		rows = append(rows, t.cells(item))
	}
	for _, row := range rows {
		for i, cell := range row {
			row[i] = cmp.Or(printable(cell), "-")
			t.widths[i] = max(t.widths[i], utf8.RuneCountInString(row[i]))
		}
	}
	var text strings.Builder
	for _, row := range rows {
		for i, cell := range row[:len(row)-1] {
			fmt.Fprintf(&text, "%-*s  ", t.widths[i], cell)
		}
		text.WriteString(row[len(row)-1] + "\n")
	}
	_, err := io.WriteString(t.session.out, text.String())
	return err
}

// printIndented prints anyone's text, if there is any, as a block.
func printIndented(w io.Writer, indent, text string) {
	for line := range strings.Lines(printableLines(strings.TrimSpace(text))) {
		_, _ = fmt.Fprintln(w, indent+strings.TrimSuffix(line, "\n"))
	}
}
