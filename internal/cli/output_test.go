package cli

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestPrintableShowsWhatATerminalWouldObey(t *testing.T) {
	for _, c := range []struct{ text, line, lines string }{
		{`café "日本" \ �`, `café "日本" \ �`, `café "日本" \ �`},
		{"\x1b[2J\u009b1m\x00\xff\u202e", `\x1b[2J\u009b1m\x00\xff\u202e`, `\x1b[2J\u009b1m\x00\xff\u202e`},
		{"a\tb\r\nc\rd", `a\tb\r\nc\rd`, "a\tb\n" + `c\rd`},
	} {
		if got := printable(c.text); got != c.line {
			t.Errorf("printable(%q) = %q, want %q", c.text, got, c.line)
		}
		if got := printableLines(c.text); got != c.lines {
			t.Errorf("printableLines(%q) = %q, want %q", c.text, got, c.lines)
		}
	}
}

func TestPrintJSONKeepsTheValueAndHidesItsControls(t *testing.T) {
	const text = "<é>\n\x1b\x7f\u009b\U000e0041"
	var out strings.Builder
	if err := printJSON(&out, text); err != nil {
		t.Fatal(err)
	}
	if want := `"<é>\n\u001b\u007f\u009b\udb40\udc41"` + "\n"; out.String() != want {
		t.Errorf("printed %q, want %q", out.String(), want)
	}
	var back string
	if err := json.Unmarshal([]byte(out.String()), &back); err != nil || back != text {
		t.Errorf("read back %q, %v", back, err)
	}
}
