package control

import (
	"cmp"
	"slices"
	"strings"
)

// The sizes of a page.
const (
	DefaultLimit = 50
	MaxLimit     = 1000
)

// Paging asks for one page of a list.
type Paging struct {
	Cursor string `json:"cursor,omitempty" query:"cursor" doc:"The next_cursor of the page before"`
	Limit  int    `json:"limit,omitempty" query:"limit" doc:"At most this many items: 50 by default, 1000 at most"`
}

// size is the checked limit.
func (p Paging) size() (int, error) {
	if p.Limit < 0 || p.Limit > MaxLimit {
		return 0, Invalid("limit", "must be from 1 to %d", MaxLimit)
	}
	return cmp.Or(p.Limit, DefaultLimit), nil
}

func badCursor() *Error {
	return Invalid("cursor", "is not one that this list gave out").withHint("pass next_cursor as it came, or none to start again")
}

// A Page is part of a list.
type Page[Item any] struct {
	Items      []Item `json:"items"`
	NextCursor string `json:"next_cursor,omitempty" doc:"Absent only when the list has ended"`
}

// pageByName pages through things that are sorted by a name.
func pageByName[T any](all []T, paging Paging, name func(T) string) (Page[T], error) {
	const mark = "after."
	size, err := paging.size()
	if err != nil {
		return Page[T]{}, err
	}
	after, ok := strings.CutPrefix(paging.Cursor, mark)
	if !ok && paging.Cursor != "" {
		return Page[T]{}, badCursor()
	}
	all = slices.DeleteFunc(all, func(item T) bool { return name(item) <= after })
	slices.SortFunc(all, func(a, b T) int { return strings.Compare(name(a), name(b)) })
	if len(all) > size {
		return Page[T]{Items: all[:size], NextCursor: mark + name(all[size-1])}, nil
	}
	return Page[T]{Items: all}, nil
}
