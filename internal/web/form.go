package web

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/weirhq/weir/internal/control"
	"github.com/weirhq/weir/internal/relay"
	"github.com/weirhq/weir/internal/web/ui"
)

// given is a field's value if the form has the field, so that a change leaves the others alone.
func given(form *ui.Form, name string) *string {
	return either(form.Values.Has(name), new(form.Get(name)), nil)
}

// typed is for a field that is never shown filled in: left empty, it keeps its value.
func typed(form *ui.Form, name string) *string {
	return either(form.Get(name) != "", given(form, name), nil)
}

// wholeNumber reads a count as people type it. An empty field is zero.
func wholeNumber(form *ui.Form, name string) (int64, error) {
	n, err := strconv.ParseInt(cmp.Or(strings.NewReplacer(",", "", " ", "", "_", "").Replace(form.Get(name)), "0"), 10, 64)
	if err != nil {
		return 0, control.Invalid(name, "must be a whole number")
	}
	return n, nil
}

// readDuration leaves the duration alone if the field is empty.
func readDuration(form *ui.Form, name string, d *relay.Duration) error {
	if form.Get(name) == "" {
		return nil
	}
	if err := d.UnmarshalText([]byte(form.Get(name))); err != nil {
		return control.Invalid(name, "%.200s", err.Error())
	}
	return nil
}
