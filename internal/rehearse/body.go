package rehearse

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
)

// A style is a way to write a JSON body.
type style func(body []byte) []byte

// plainStyles are what common serialisers write. A handler that parses a body
// and writes it out again before verifying accepts just one of them. Using that
// one tells this fault from a wrong secret, and lets the other checks go on.
var plainStyles = []style{
	compact, // JavaScript, Go, Ruby
	func(body []byte) []byte { return escapeSlashes(compact(body)) }, // PHP
	func(body []byte) []byte { // Python
		return []byte(spacedOut.Replace(string(indented(body, ""))))
	},
	func(body []byte) []byte { return indented(body, "  ") },
}

var spacedOut = strings.NewReplacer(",\n", ", ", "\n", "")

// compact has sorted keys, so it survives whether or not a parser keeps their order.
func compact(body []byte) []byte {
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.UseNumber()
	var value any
	if decoder.Decode(&value) != nil {
		return body
	}
	sorted, err := json.Marshal(value)
	if err != nil {
		return body
	}
	return sorted
}

func indented(body []byte, indent string) []byte {
	var out bytes.Buffer
	if json.Indent(&out, compact(body), "", indent) != nil {
		return body
	}
	return out.Bytes()
}

func escapeSlashes(body []byte) []byte { return bytes.ReplaceAll(body, []byte("/"), []byte(`\/`)) }

// awkward means the same as the body but for a name or title, in bytes that no serialiser would write.
func awkward(body []byte) []byte {
	body = escapeSlashes(indented(body, " \t"))
	body = bytes.Replace(body, []byte(`"Ex`), []byte(`"é 例 <&> \u0045x`), 1)
	body = bytes.Replace(body, []byte(`"Pro"`), []byte(`"\u0050ro é 例 <&>"`), 1)
	return slices.Concat(bytes.Replace(body, []byte("\n"), []byte("\r\n"), 1), []byte("\n"))
}
