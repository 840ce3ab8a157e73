package provider

import (
	"strings"

	"github.com/tidwall/gjson"
)

const (
	// root is the node of the whole document, and absent that of a value which is not in it.
	root, absent = 0, -1
	// maxNodes bounds the index. An object that does not fit is scanned for each look-up.
	maxNodes = 2048
)

// A document is JSON with an index of its objects' members. The pass that
// validates the text also builds the index, so that many look-ups cost one pass.
// What is inside an array is indexed only when it is asked for.
type document struct {
	nodes []node
	// valid says that encoding/json has accepted the text being added.
	valid bool
}

// A node is a JSON value. Its text is the body's own memory.
type node struct {
	key, raw string
	// last is an object's last member, and previous the member before this one. Zero is none.
	last, previous int
	// large says that an object's members are not in the index.
	large bool
}

func (d *document) empty() bool { return len(d.nodes) == 0 }

// add indexes a value and returns its node, or absent if the text is not JSON.
func (d *document) add(text string) int {
	at := len(d.nodes)
	d.nodes, d.valid = append(d.nodes, node{raw: text}), false
	if end := d.scanValue(text, 0, 0, at); end == invalidJSON || skipSpace(text, end) < len(text) {
		d.dropFrom(at)
		return absent
	}
	return at
}

func (d *document) dropFrom(at int) {
	clear(d.nodes[at:])
	d.nodes = d.nodes[:at]
}

// addMember gives an object a member, whose value is still to be read. If the
// index is full it drops the object's members instead, and returns absent.
func (d *document) addMember(object int, quotedKey string) int {
	at := len(d.nodes)
	if at >= maxNodes {
		d.dropFrom(object + 1)
		d.nodes[object].last, d.nodes[object].large = 0, true
		return absent
	}
	key := quotedKey[1 : len(quotedKey)-1]
	if strings.IndexByte(key, '\\') >= 0 {
		key = gjson.Parse(quotedKey).Str
	}
	d.nodes = append(d.nodes, node{key: key, previous: d.nodes[object].last})
	d.nodes[object].last = at
	return at
}

// get returns the value at a dotted path. The empty path is the whole document.
func (d *document) get(path string) gjson.Result {
	if d.empty() {
		return gjson.Result{}
	}
	at := root
	for path != "" {
		var key string
		key, path, _ = strings.Cut(path, ".")
		if at = d.member(at, key); at == absent {
			return gjson.Result{}
		}
	}
	return gjson.Parse(d.nodes[at].raw)
}

// member returns the node of an object's member or an array's element.
// Of repeated keys the last counts, as it does in handlers' parsers.
func (d *document) member(of int, key string) int {
	parent := &d.nodes[of]
	switch {
	case parent.raw[0] == '[':
		if key == "" || strings.Trim(key, "0123456789") != "" {
			return absent
		}
		return d.add(gjson.Get(parent.raw, key).Raw)
	case parent.large:
		var found string
		for name, value := range gjson.Parse(parent.raw).All() {
			if name.Str == key {
				found = value.Raw
			}
		}
		return d.add(found)
	}
	for at := parent.last; at != 0; at = d.nodes[at].previous {
		if d.nodes[at].key == key {
			return at
		}
	}
	return absent
}

func validJSON(text string) bool {
	return new(document).add(strings.TrimLeft(text, jsonSpace)) != absent
}
