package provider

import (
	"encoding/json"
	"fmt"
	"runtime/debug"
	"strings"
	"testing"
)

const everyToken = ` {"a":[1,-0.5,2e10,3E-2,10.25e+1,true,false,null,{},[]], "é\u00e9\n\"\\\/" : {"b":"a text of several words"},"":"x"}` + "\r\n\t"

func checkValidity(t *testing.T, text string) {
	t.Helper()
	if got, want := validJSON(text), json.Valid([]byte(text)); got != want {
		t.Fatalf("valid is %t of %.200q, and %t to encoding/json", got, text, want)
	}
}

func TestValidityOfEveryOneByteChange(t *testing.T) {
	for i := range len(everyToken) {
		checkValidity(t, everyToken[:i])
		checkValidity(t, everyToken[:i]+everyToken[i+1:])
		for c := range 256 {
			changed := everyToken[:i] + string([]byte{byte(c)})
			checkValidity(t, changed+everyToken[i:])
			checkValidity(t, changed+everyToken[i+1:])
		}
	}
}

func TestValidityOfDeepNesting(t *testing.T) {
	for _, depth := range []int{maxDepth, maxDepth + 1, 10_000, 10_001} {
		checkValidity(t, strings.Repeat("[", depth)+`"]\"}",{}`+strings.Repeat("]", depth))
		checkValidity(t, strings.Repeat("[", depth)+"1,"+strings.Repeat("]", depth))
		checkValidity(t, strings.Repeat("[", depth)+strings.Repeat("]", depth))
		checkValidity(t, strings.Repeat(`{"a":`, depth)+"1"+strings.Repeat("}", depth))
	}
}

func TestDeepNestingIsReadOnASmallStack(t *testing.T) {
	// Going past it ends the process.
	defer debug.SetMaxStack(debug.SetMaxStack(128 << 10))
	const depth = 9000
	var d document
	d.add(`{"a":` + strings.Repeat(`{"b":1,"a":`, depth) + `"}"` + strings.Repeat("}", depth) + `,"id":"after"}`)
	for path, want := range map[string]string{"id": "after", strings.Repeat("a.", 2*maxDepth) + "b": "1"} {
		if got := scalar(d.get(path)); got != want {
			t.Errorf("%s is %q, want %q", path, got, want)
		}
	}
}

func FuzzValidJSON(f *testing.F) {
	f.Add(everyToken)
	f.Fuzz(checkValidity)
}

func TestLookUpsAroundTheIndexLimit(t *testing.T) {
	for count := maxNodes - 8; count < maxNodes+2; count++ {
		var many strings.Builder
		for i := range count {
			fmt.Fprintf(&many, `"k%d":%d,`, i, i)
		}
		var d document
		d.add(`{"id":"old","first":{"id":1},"wide":{` + many.String() + `"in":{"id":2}},"list":[0,{"id":3}],"last":{"id":4},"id":"new"}`)
		for path, want := range map[string]string{
			"id": "new", "first.id": "1", "wide.k7": "7", "wide.in.id": "2", "list.1.id": "3", "last.id": "4", "wide.id": "", "list.2": "", "id.id": "",
		} {
			if got := scalar(d.get(path)); got != want {
				t.Errorf("with %d members, %s is %q, want %q", count, path, got, want)
			}
		}
	}
}
