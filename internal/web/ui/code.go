package ui

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"regexp"
	"strings"

	"github.com/a-h/templ"
)

// maxDepth bounds indentation, which makes deep JSON grow with the square of its size.
const maxDepth = 40

// IndentJSON lays JSON out without reading its values, so that long numbers,
// repeated keys and escapes stay as they came. It fails on anything else.
func IndentJSON(body []byte) (string, bool) {
	body = bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\uFEFF")))
	depth := 0
	for _, b := range jsonString.ReplaceAll(body, nil) {
		switch b {
		case '{', '[':
			if depth++; depth > maxDepth {
				return "", false
			}
		case '}', ']':
			depth--
		}
	}
	var out bytes.Buffer
	err := json.Indent(&out, body, "", "  ")
	return out.String(), err == nil
}

var (
	jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)
	jsonToken  = regexp.MustCompile(jsonString.String() + `|[-\w.+]+`)
)

// maxTokens is how much JSON is coloured. A browser is slow with many more elements.
const maxTokens = 10_000

// ColourJSON shows what IndentJSON made, with its keys and values in colour.
func ColourJSON(text string) templ.Component {
	return templ.ComponentFunc(func(_ context.Context, w io.Writer) error {
		var out strings.Builder
		escape := func(part string) string { return templ.EscapeString(Visible(part)) }
		done := 0
		for _, at := range jsonToken.FindAllStringIndex(text, maxTokens) {
			class := "literal"
			if strings.HasPrefix(text[at[1]:], ":") {
				class = "key"
			} else if text[at[0]] == '"' {
				class = "string"
			}
			out.WriteString(escape(text[done:at[0]]) + `<span class="` + class + `">` + escape(text[at[0]:at[1]]) + "</span>")
			done = at[1]
		}
		_, err := io.WriteString(w, out.String()+escape(text[done:]))
		return err
	})
}
