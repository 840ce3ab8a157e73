package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/mattn/go-isatty"
	"github.com/spf13/cobra"
)

func isTerminal[Stream any](stream Stream) bool {
	file, ok := any(stream).(*os.File)
	return ok && isatty.IsTerminal(file.Fd())
}

func yesFlag(command *cobra.Command, yes *bool) {
	command.Flags().BoolVarP(yes, "yes", "y", false, "do not ask first")
}

// confirm returns nil once the user has agreed, by --yes or at the terminal.
func (s *session) confirm(ctx context.Context, yes bool, format string, args ...any) error {
	question := printable(fmt.Sprintf(format, args...))
	if yes {
		return nil
	}
	if !isTerminal(s.in) {
		return usagef("%s There is no terminal to ask at, so add --yes.", question)
	}
	_, _ = fmt.Fprintf(s.notes, "%s [y/N] ", question)
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(s.in).ReadString('\n')
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case answer := <-answers:
		if answer == "y" || answer == "yes" {
			return nil
		}
		return errors.New("nothing was changed")
	}
}

// A progress shows how long work is going: in place on a terminal, and elsewhere as an occasional line.
type progress struct {
	session *session
	last    time.Time
	shown   bool
}

func (s *session) progress() *progress { return &progress{session: s, last: time.Now()} }

const clearLine = "\r\x1b[K"

func (p *progress) update(format string, args ...any) {
	switch terminal := isTerminal(p.session.notes); {
	case terminal && time.Since(p.last) > 200*time.Millisecond:
		_, _ = fmt.Fprint(p.session.notes, clearLine, printable(fmt.Sprintf(format, args...)))
		p.last, p.shown = time.Now(), true
	case time.Since(p.last) > 2*time.Second:
		p.session.note(format, args...)
		p.last = time.Now()
	}
}

// clear makes way for other output.
func (p *progress) clear() {
	if p.shown {
		_, _ = fmt.Fprint(p.session.notes, clearLine)
		p.shown = false
	}
}
