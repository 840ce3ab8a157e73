package cli

import (
	"errors"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/weirhq/weir/internal/demo"
)

func init() { register(groupRun, demoCommand) }

func demoCommand() *cobra.Command {
	const longestStay = 12 * time.Hour
	var once bool
	options := demo.Options{Program: "weir"}
	command := &cobra.Command{
		Use:   "demo",
		Short: "See Weir at work, with no set-up",
		Long: `Run a relay between made-up providers and a slow, flaky app, and show what each
of them saw. Then keep events coming, so that the dashboard has something to show.

It uses free loopback ports and a temporary directory, ignores your settings and
WEIR_* variables, and leaves nothing behind. It exits 1 if Weir broke a promise.`,
		Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			if options.Stay <= 0 || options.Stay > longestStay {
				return usagef("--for must be more than 0 and at most %.0fh", longestStay.Hours())
			}
			if once {
				options.Stay = 0
			}
			// Under `go run` there is no weir on the path.
			if strings.Contains(os.Args[0], "go-build") {
				options.Program = "go run ./cmd/weir"
			}
			// A closed terminal or pipe must not leave the directory behind.
			ctx, stop := signal.NotifyContext(c.Context(), syscall.SIGHUP, syscall.SIGPIPE)
			defer stop()
			options.Out = c.OutOrStdout()
			err := demo.Run(ctx, options)
			if err != nil && ctx.Err() != nil {
				return errors.New("interrupted before the end")
			}
			return err
		},
	}
	command.Flags().BoolVar(&once, "once", false, "exit after the tour")
	command.Flags().DurationVar(&options.Stay, "for", time.Hour, "how long to keep running after the tour")
	command.MarkFlagsMutuallyExclusive("once", "for")
	return command
}
