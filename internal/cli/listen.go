package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/user"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/weirhq/weir/internal/control"
	"github.com/weirhq/weir/internal/rehearse"
	"github.com/weirhq/weir/internal/relay"
	"github.com/weirhq/weir/internal/tunnel"
)

func init() { register(groupHandler, listenCommand) }

type listenFlags struct {
	to, name, secret, secretFile string
	forget                       bool
}

func listenCommand() *cobra.Command {
	var f listenFlags
	command := &cobra.Command{
		Use:   "listen SOURCE --to URL",
		Short: "Get a source's events on this machine",
		Long: `Make this machine a destination of a source, over an outbound connection to the
Weir at WEIR_URL. It needs the admin role.

Events come in the same order, with the same retries and log, as at any other
destination, and those that arrive while you are away come when you are back.
The other destinations never notice.`,
		Example: `  weir listen paddle --to http://localhost:3000/api/paddle
  weir listen stripe --to localhost:3000/hook --secret whsec_local
  weir listen paddle --forget`,
		Args: cobra.ExactArgs(1),
	}
	flags := command.Flags()
	flags.StringVar(&f.to, "to", "", "the handler's URL")
	flags.StringVar(&f.name, "name", "", "the destination's name (default USER-HOST, remembered from the first time)")
	flags.StringVar(&f.secret, "secret", "", "sign with this secret, and not the source's (or WEIR_SECRET)")
	flags.StringVar(&f.secretFile, "secret-file", "", "a file that holds that secret")
	flags.BoolVar(&f.forget, "forget", false, "remove the destination, and give up what waits for it")
	command.PreRunE = func(*cobra.Command, []string) error {
		if !f.forget && !flags.Changed("to") {
			return usagef("give the handler's URL, as in --to http://localhost:3000/hook")
		}
		return nil
	}
	command.MarkFlagsMutuallyExclusive("to", "forget")
	command.MarkFlagsMutuallyExclusive("secret", "secret-file")
	return remote(command, func(ctx context.Context, s *session, args []string) error {
		secret, err := handlerSecret(f.secret, f.secretFile)
		if err != nil {
			return err
		}
		// An unset variable must not quietly mean production's secret.
		if secret == "" && (flags.Changed("secret") || flags.Changed("secret-file")) {
			return usagef("--secret is empty")
		}
		return f.run(ctx, s, args[0], secret)
	})
}

func (f *listenFlags) run(ctx context.Context, s *session, source, secret string) error {
	if strings.Contains(source, "/") {
		return usagef("give only the source, and the destination's name with --name")
	}
	if f.name == "" {
		f.name = machineName()
	}
	ref := control.DestinationRef{Source: source, Destination: f.name}
	if f.forget {
		if _, err := s.RemoveTunnel(ctx, ref); err != nil {
			return err
		}
		return report(s, ref, "Removed %s. Nothing waits for it any more.", ref)
	}
	listener := tunnel.Listener{Client: s.Client, Tunnel: ref, To: f.to, Secret: secret, Now: time.Now, Watcher: &listenLog{session: s, ownSecret: secret != ""}}
	err := listener.Run(ctx)
	if err == nil {
		s.note("Stopped. Events now wait for %s; `weir listen %s --name %s --forget` removes it.", ref, source, f.name)
	} else if errors.Is(err, context.DeadlineExceeded) {
		return errors.New("there was no answer from WEIR_URL in time")
	}
	return blameFlag(err)
}

// machineName is remembered, because a laptop's host name can change with its network.
func machineName() string {
	const longest = 64
	config, noConfig := os.UserConfigDir()
	path := filepath.Join(config, "weir", "listen-name")
	if known, _ := os.ReadFile(path); noConfig == nil && len(known) > 0 {
		return strings.TrimSpace(string(known))
	}
	host, _ := os.Hostname()
	name, _, _ := strings.Cut(host, ".")
	if me, err := user.Current(); err == nil {
		name = me.Username + "-" + name
	}
	name = strings.Trim(regexp.MustCompile(`[^a-z0-9]+`).ReplaceAllString(strings.ToLower(name), "-"), "-")
	name = cmp.Or(name[:min(len(name), longest)], "laptop")
	if noConfig == nil && os.MkdirAll(filepath.Dir(path), 0o700) == nil {
		_ = os.WriteFile(path, []byte(name+"\n"), 0o600) // unremembered, it is worked out again
	}
	return name
}

// A listenLog prints a line an attempt. It implements tunnel.Watcher.
type listenLog struct {
	*session
	ownSecret bool

	mu     sync.Mutex
	tunnel control.Tunnel
	// hinted holds the advice that was given, which is given once.
	hinted map[string]bool
}

func (l *listenLog) Opened(opened control.Tunnel) {
	l.tunnel, l.hinted = opened, map[string]bool{}
	if opened.TookOver {
		l.note("Took over %s from another listener. To run both, give each its own --name.", opened.FullName())
	}
}

func (l *listenLog) Connected(hello tunnel.Hello) {
	l.mu.Lock()
	defer l.mu.Unlock()
	standing := "Waiting for events."
	if hello.Paused {
		standing = "It is paused: weir resume " + l.tunnel.FullName()
	} else if hello.Waiting > 0 {
		standing = "Catching up on " + english.Plural(int(hello.Waiting), "event", "") + "."
	}
	l.note("Connected: %s → %s. %s", l.tunnel.FullName(), l.tunnel.URL, standing)
	if time.Since(hello.Now) > tunnel.MaxAhead && !l.ownSecret {
		l.hint("This machine's clock is far ahead of Weir's, so signatures will look old to the handler. Set it right, or use --secret.")
	}
}

func (l *listenLog) Lost(cause error, wait time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	why := cause.Error()
	if refusal, ok := errors.AsType[*control.Error](cause); ok {
		why = refusal.Message
	}
	l.note("Not connected: %s. Events wait; trying again in %s.", why, wait.Round(100*time.Millisecond))
}

func (l *listenLog) Attempted(a tunnel.Attempt) {
	l.mu.Lock()
	defer l.mu.Unlock()
	line := struct {
		ID      relay.EventID `json:"id"`
		At      time.Time     `json:"at"`
		Attempt int           `json:"attempt"`
		Cause   relay.Cause   `json:"cause"`
		rehearse.Result
	}{a.Event, a.At.UTC(), a.Number, a.Cause, rehearse.Result{
		Type: a.Type, OK: a.OK(), Code: a.Code, DurationMS: float64(a.Took.Microseconds()) / 1000,
		Error: a.Error, Location: a.Location, Answer: string(a.Body),
	}}
	var again string
	if a.Cause != relay.CauseLive {
		again = fmt.Sprintf(" (%s)", a.Cause)
	} else if a.Number > 1 {
		again = fmt.Sprintf(" (attempt %d)", a.Number)
	}
	// The answer counts whether or not anyone reads this.
	_ = report(l.session, line, "%s  %s  %-32s %7s  %s%s", a.At.Format(time.TimeOnly), a.Event, cmp.Or(a.Type, "-"), line.Took(), line.Outcome(), again)
	switch refused := a.Code == http.StatusBadRequest || a.Code == http.StatusUnauthorized || a.Code == http.StatusForbidden; {
	case refused && l.ownSecret:
		l.hint("If the handler refused the signature, --secret is not the secret that it verifies with.")
	case refused:
		l.hint("If the handler verifies with a secret other than the source's, give that with --secret.")
	case a.Code == 0:
		l.hint("Is the handler running at " + l.tunnel.URL + "? Weir tries again by itself, and at once when you restart this command.")
	}
}

func (l *listenLog) hint(text string) {
	if !l.hinted[text] {
		l.hinted[text] = true
		l.note("%s", text)
	}
}
