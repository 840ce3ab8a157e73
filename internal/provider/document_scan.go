package provider

import (
	"encoding/binary"
	"encoding/json"
	"math/bits"
	"strings"
)

// These functions accept exactly what json.Valid does. Each takes the offset at
// which something starts, and returns the offset after it, or invalidJSON.

const (
	invalidJSON = -1
	jsonSpace   = " \t\r\n"
	// maxDepth bounds the stack that an unverified body can take.
	maxDepth = 32
)

// scanValue indexes an object's members under the node, unless that is absent.
func (d *document) scanValue(text string, i, depth, node int) int {
	switch byteAt(text, i) {
	case '"':
		return scanString(text, i)
	case '{':
		return d.scanObject(text, i, depth+1, node)
	case '[':
		return d.scanArray(text, i, depth+1)
	case 't':
		return scanWord(text, i, "true")
	case 'f':
		return scanWord(text, i, "false")
	case 'n':
		return scanWord(text, i, "null")
	}
	return scanNumber(text, i)
}

func (d *document) scanObject(text string, i, depth, node int) int {
	if depth > maxDepth {
		if node != absent {
			d.nodes[node].large = true
		}
		return d.skipDeep(text, i)
	}
	if i = skipSpace(text, i+1); byteAt(text, i) == '}' {
		return i + 1
	}
	for byteAt(text, i) == '"' {
		keyEnd := scanString(text, i)
		if keyEnd == invalidJSON {
			break
		}
		colon := skipSpace(text, keyEnd)
		if byteAt(text, colon) != ':' {
			break
		}
		member := absent
		if node != absent {
			if member = d.addMember(node, text[i:keyEnd]); member == absent {
				node = absent
			}
		}
		start := skipSpace(text, colon+1)
		if i = d.scanValue(text, start, depth, member); i == invalidJSON {
			break
		}
		if member != absent {
			d.nodes[member].raw = text[start:i]
		}
		if i = skipSpace(text, i); byteAt(text, i) != ',' {
			return scanWord(text, i, "}")
		}
		i = skipSpace(text, i+1)
	}
	return invalidJSON
}

func (d *document) scanArray(text string, i, depth int) int {
	if depth > maxDepth {
		return d.skipDeep(text, i)
	}
	if i = skipSpace(text, i+1); byteAt(text, i) == ']' {
		return i + 1
	}
	for {
		if i = d.scanValue(text, i, depth, absent); i == invalidJSON {
			return invalidJSON
		}
		if i = skipSpace(text, i); byteAt(text, i) != ',' {
			return scanWord(text, i, "]")
		}
		i = skipSpace(text, i+1)
	}
}

// skipDeep passes an object or array without recursion. Once the whole text is known to be valid, brackets suffice.
func (d *document) skipDeep(text string, i int) int {
	if d.valid = d.valid || json.Valid(asBytes(text)); !d.valid {
		return invalidJSON
	}
	for open := 0; ; i++ {
		switch text[i] {
		case '"':
			i = scanString(text, i) - 1
		case '{', '[':
			open++
		case '}', ']':
			if open--; open == 0 {
				return i + 1
			}
		}
	}
}

func scanString(text string, i int) int {
	body := asBytes(text)
	for i++; i < len(body); {
		if len(body)-i >= 8 {
			found := specialBytes(binary.LittleEndian.Uint64(body[i:]))
			if found == 0 {
				i += 8
				continue
			}
			i += bits.TrailingZeros64(found) / 8
		}
		switch c := body[i]; {
		case c == '"':
			return i + 1
		case c == '\\':
			if i = scanEscape(text, i); i == invalidJSON {
				return invalidJSON
			}
		case c < ' ':
			return invalidJSON
		default:
			i++
		}
	}
	return invalidJSON
}

// specialBytes looks at eight bytes at once. The lowest bit of its result is in
// the first that is a quote, a backslash or a control character.
func specialBytes(word uint64) uint64 {
	const each = 0x0101010101010101
	// Subtracting sets the top bit of a byte that was too small. Those that had it already are not ASCII.
	return (((word ^ each*'"') - each) | ((word ^ each*'\\') - each) | (word - each*' ')) &^ word & (each * 0x80)
}

func scanEscape(text string, i int) int {
	switch byteAt(text, i+1) {
	case '"', '\\', '/', 'b', 'f', 'n', 'r', 't':
		return i + 2
	case 'u':
		if end := i + len(`\u0000`); end <= len(text) && strings.TrimLeft(text[i+2:end], "0123456789abcdefABCDEF") == "" {
			return end
		}
	}
	return invalidJSON
}

func scanNumber(text string, i int) int {
	if byteAt(text, i) == '-' {
		i++
	}
	if byteAt(text, i) == '0' {
		i++
	} else {
		i = scanDigits(text, i)
	}
	if byteAt(text, i) == '.' {
		i = scanDigits(text, i+1)
	}
	if c := byteAt(text, i); c != 'e' && c != 'E' {
		return i
	}
	if c := byteAt(text, i+1); c == '+' || c == '-' {
		i++
	}
	return scanDigits(text, i+1)
}

func scanDigits(text string, start int) int {
	i := start
	for byteAt(text, i)-'0' <= 9 {
		i++
	}
	if i == start {
		return invalidJSON
	}
	return i
}

func scanWord(text string, i int, word string) int {
	if !strings.HasPrefix(text[i:], word) {
		return invalidJSON
	}
	return i + len(word)
}

func skipSpace(text string, i int) int {
	for i < len(text) && text[i] <= ' ' && (text[i] == ' ' || text[i] == '\n' || text[i] == '\t' || text[i] == '\r') {
		i++
	}
	return i
}

// byteAt is zero outside the text, and so at invalidJSON.
func byteAt(text string, i int) byte {
	if i < 0 || i >= len(text) {
		return 0
	}
	return text[i]
}
