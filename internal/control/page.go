package control

import "cmp"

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
