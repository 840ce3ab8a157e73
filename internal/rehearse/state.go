package rehearse

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"runtime"
	"strings"
	"time"

	"github.com/weirhq/weir/internal/clock"
	"github.com/weirhq/weir/internal/relay"
	"github.com/weirhq/weir/internal/transport"
)

const (
	entityMark   = "{entity}"
	stateTimeout = 30 * time.Second
	// maxState is as much as is kept of any answer. A state that is cut off could hide a change.
	maxState = relay.MaxAnswer
)

var errStateTooLarge = fmt.Errorf("the state is %d KiB or more: narrow it to one %s, or return counts", maxState>>10, entityMark)

// A stateReader returns what the handler holds about an entity, and "" if that is nothing.
type stateReader func(ctx context.Context, entity string) (string, error)

func stateFromURL(client *transport.Client, address string) stateReader {
	return func(ctx context.Context, entity string) (string, error) {
		answer := client.Do(ctx, relay.Request{
			Method: http.MethodGet,
			URL:    strings.ReplaceAll(address, entityMark, entity),
			Header: http.Header{"Cache-Control": {"no-cache"}},
		})
		switch {
		case answer.Code == http.StatusNotFound:
			return "", nil
		case !answer.OK():
			return "", fmt.Errorf("cannot read the state URL: %s", resultOf(answer).Outcome())
		case len(answer.Body) >= maxState:
			return "", errStateTooLarge
		}
		return strings.TrimSpace(string(answer.Body)), nil
	}
}

// stateFromCommand runs the user's own shell command. Entities are made-up ids
// of letters, digits and underscores, so they need no quoting.
func stateFromCommand(line string) stateReader {
	return func(ctx context.Context, entity string) (string, error) {
		ctx, cancel := context.WithTimeout(ctx, stateTimeout)
		defer cancel()
		shell, flag := "sh", "-c"
		if runtime.GOOS == "windows" {
			shell, flag = "cmd", "/C"
		}
		command := exec.CommandContext(ctx, shell, flag, strings.ReplaceAll(line, entityMark, entity)) //nolint:gosec // running it is what was asked for
		var stdout, stderr cappedBuffer
		command.Stdout, command.Stderr, command.WaitDelay = &stdout, &stderr, time.Second
		err := command.Run()
		exit, exited := errors.AsType[*exec.ExitError](err)
		// A silent 1 is how grep and its kind say "no match".
		noMatch := exited && exit.ExitCode() == 1 && len(stderr) == 0
		switch {
		case len(stdout) >= maxState:
			return "", errStateTooLarge
		case errors.Is(ctx.Err(), context.DeadlineExceeded):
			return "", fmt.Errorf("the state command did not end within %s", stateTimeout)
		case err != nil && !noMatch:
			return "", fmt.Errorf("the state command failed (%w): %s", err, excerpt(string(stderr)))
		}
		return string(bytes.TrimSpace(stdout)), nil
	}
}

type cappedBuffer []byte

func (b *cappedBuffer) Write(p []byte) (int, error) {
	if len(*b) >= maxState {
		return 0, errStateTooLarge
	}
	*b = append(*b, p...)
	return len(p), nil
}

const (
	// DefaultSettle is the least time that a handler is given to finish its work after it has answered.
	DefaultSettle = 250 * time.Millisecond
	// changeWaits is how many times that a change is waited for, and stillWaits an end to changes.
	changeWaits, stillWaits = 20, 10
)

// A watcher reads the state once the handler's background work is over.
type watcher struct {
	read   stateReader
	settle time.Duration
	// lag is how long the handler's work has been seen to trail its answers.
	lag time.Duration
}

// settled returns the state once two reads in a row agree.
func (w *watcher) settled(ctx context.Context, entity string) (string, error) {
	if err := clock.Sleep(ctx, w.lag); err != nil {
		return "", err
	}
	last, err := w.read(ctx, entity)
	for waits := 0; err == nil; waits++ {
		var now string
		if now, err = w.next(ctx, entity); err != nil || now == last {
			return now, err
		}
		if waits == stillWaits {
			return "", fmt.Errorf("the state changes while nothing is sent (%s): leave clocks and request counts out of it", contrast(last, now))
		}
		last = now
	}
	return "", err
}

// changed is settled for a state that should now differ from before. It learns the handler's lag.
func (w *watcher) changed(ctx context.Context, entity, before string) (string, error) {
	now, err := w.read(ctx, entity)
	for waits := 1; err == nil && now == before && waits <= changeWaits; waits++ {
		if now, err = w.next(ctx, entity); now != before {
			w.lag = max(w.lag, time.Duration(waits)*w.settle)
		}
	}
	if err != nil {
		return "", err
	}
	return w.settled(ctx, entity)
}

func (w *watcher) next(ctx context.Context, entity string) (string, error) {
	if err := clock.Sleep(ctx, w.settle); err != nil {
		return "", err
	}
	return w.read(ctx, entity)
}

const maxExcerpt = 160

// excerpt shortens a handler's text to one line.
func excerpt(text string) string {
	text = strings.Join(strings.Fields(text), " ")
	if text == "" {
		return "(nothing)"
	}
	if runes := []rune(text); len(runes) > maxExcerpt {
		return string(runes[:maxExcerpt]) + "…"
	}
	return text
}

// contrast shows two states from a little before the place where they part.
func contrast(before, after string) string {
	a, b := []rune(before), []rune(after)
	same := 0
	for same < min(len(a), len(b)) && a[same] == b[same] {
		same++
	}
	if skip := same - maxExcerpt/2; skip > 0 {
		before, after = "…"+string(a[skip:]), "…"+string(b[skip:])
	}
	return "from " + excerpt(before) + " to " + excerpt(after)
}
