package cli

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/weirhq/weir/internal/control"
)

// gather follows a list's cursors for up to limit items, or all with 0. It reports whether more follow.
func gather[T any](limit int, list func(control.Paging) (control.Page[T], error)) (items []T, more bool, err error) {
	for paging := (control.Paging{}); ; {
		paging.Limit = pageSize(limit, len(items))
		page, err := list(paging)
		items, paging.Cursor = append(items, page.Items...), page.NextCursor
		if err != nil || paging.Cursor == "" || len(items) == limit {
			return items, paging.Cursor != "", err
		}
	}
}

func pageSize(limit, have int) int {
	if limit == 0 {
		return control.MaxLimit
	}
	return min(limit-have, control.MaxLimit)
}

func limitFlag(command *cobra.Command, limit *int) {
	*limit = control.DefaultLimit
	command.Flags().Func("limit", fmt.Sprintf("show at most `N`, or all with 0 (default %d)", *limit), func(text string) (err error) {
		if *limit, err = strconv.Atoi(text); err != nil || *limit < 0 {
			return errors.New("it is not a number of 0 or more")
		}
		return nil
	})
}

func (s *session) noteMore(more bool, shown int) {
	if more {
		s.note("Stopped at %s; there may be more. Raise --limit, or use --limit 0 for all.", count(shown))
	}
}
