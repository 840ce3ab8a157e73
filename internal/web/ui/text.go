package ui

import (
	"fmt"
	"hash/crc32"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/a-h/templ"
	"github.com/dustin/go-humanize"

	"github.com/weirhq/weir/internal/relay"
)

// Number writes a count with its thousands parted.
func Number[N int | int64](n N) string { return humanize.Comma(int64(n)) }

// Count writes a number of things whose plural ends in s.
func Count[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Number(n) + " " + noun
}

// Bytes writes a size.
func Bytes[N int | int64](n N) string { return humanize.IBytes(uint64(max(n, 0))) }

// Took writes a measured duration to the precision that matters at its size.
func Took(d time.Duration) string {
	switch {
	case d < time.Millisecond:
		return "<1 ms"
	case d < time.Second:
		return fmt.Sprintf("%d ms", d.Milliseconds())
	case d < time.Minute:
		return humanize.FtoaWithDigits(d.Seconds(), 2) + " s"
	}
	return relay.Duration(d.Round(time.Second)).String()
}

// Capital begins text with a capital letter.
func Capital(text string) string {
	first := Initial(text)
	return strings.ToUpper(first) + text[len(first):]
}

// Sentence makes a sentence of a clause.
func Sentence(clause string) string {
	if clause == "" {
		return ""
	}
	return Capital(strings.TrimSuffix(clause, ".")) + "."
}

// Initial is the first letter of a name.
func Initial(name string) string {
	_, size := utf8.DecodeRuneInString(name)
	return name[:size]
}

// Visible spells out what would be unseen in others' text, or would reorder the text around it.
func Visible(text string) string {
	var out strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		unseen := unicode.IsControl(r) && r != '\n' && r != '\t' && !strings.HasPrefix(text, "\r\n")
		if unseen || unicode.Is(unicode.Bidi_Control, r) || r == '\uFEFF' || r == utf8.RuneError && size == 1 {
			out.WriteString(strings.Trim(strconv.QuoteToASCII(text[:size]), `"`))
		} else {
			out.WriteString(text[:size])
		}
		text = text[size:]
	}
	return out.String()
}

// plain is text with none of the spaces that templ puts after an expression.
func plain(text string) templ.Component { return templ.Raw(templ.EscapeString(text)) }

func toneOf(name string) Tone {
	tones := []Tone{Info, Guard, Good, Warn}
	return tones[int(crc32.ChecksumIEEE([]byte(name))>>8)%len(tones)]
}
