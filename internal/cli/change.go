package cli

import (
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weirhq/weir/internal/control"
)

// These flags leave their field nil unless they are given, which is how a change keeps a setting.
type changeFlags struct{ *cobra.Command }

func (c changeFlags) text(field **string, name, usage string) {
	c.Flags().Func(name, usage, func(text string) error {
		*field = &text
		return nil
	})
}

func (c changeFlags) number(field **int, name, usage string) {
	c.Flags().Func(name, usage, func(text string) error {
		n, err := strconv.Atoi(text)
		if *field = &n; err != nil {
			return errors.New("it is not a whole number")
		}
		return nil
	})
}

// list takes items apart at commas, and adds to them when it is repeated.
func (c changeFlags) list(field **[]string, name, usage string) {
	c.Flags().Func(name, usage, func(text string) error {
		if *field == nil {
			*field = &[]string{}
		}
		**field = append(**field, strings.FieldsFunc(text, func(r rune) bool { return r == ',' })...)
		return nil
	})
}

// file reads a file of this machine, not the server's, or with - the standard input.
func (c changeFlags) file(field **string, name, usage string) {
	c.Flags().Func(name, usage, func(path string) error {
		text, err := readSetting(c.InOrStdin(), path)
		*field = &text
		return err
	})
}

// secret adds --NAME, and --NAME-file, which keeps the secret out of the shell's history.
func (c changeFlags) secret(field **string, name, usage string) {
	c.text(field, name, usage)
	c.file(field, name+"-file", "read --"+name+" from a `file`, or with - from the standard input")
	c.MarkFlagsMutuallyExclusive(name, name+"-file")
}

func readSetting(in io.Reader, path string) (text string, err error) {
	if path == "-" {
		text, err = readText(in)
	} else {
		text, err = readTextFile(path)
	}
	if err == nil && text == "" {
		err = errors.New("it is empty")
	}
	return text, err
}

// needsChange refuses an edit that names no setting.
func needsChange(command *cobra.Command, _ []string) error {
	given := command.Flags().NFlag()
	for _, name := range []string{"json", "workspace"} {
		if command.Flags().Changed(name) {
			given--
		}
	}
	if given == 0 {
		return errors.New("name a setting to change")
	}
	return nil
}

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

// noteSecret shows a secret that was just made. With --json it is in the result.
func (s *session) noteSecret(what, secret string) {
	if secret != "" && !s.asJSON {
		_, _ = fmt.Fprintf(s.out, "%s: %s\n", what, printable(secret))
	}
}
