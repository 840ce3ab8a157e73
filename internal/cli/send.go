package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weirhq/weir/internal/provider"
	"github.com/weirhq/weir/internal/rehearse"
	"github.com/weirhq/weir/internal/relay"
	"github.com/weirhq/weir/internal/sample"
)

func init() { register(groupHandler, sendCommand) }

// playFlags are those of the commands that play a provider.
type playFlags struct {
	provider, secret, secretFile, customer string
	headers, custom                        []string
	timeout                                time.Duration
	asJSON                                 bool
}

func (f *playFlags) addTo(command *cobra.Command, timeoutUsage string) {
	flags := command.Flags()
	flags.StringVar(&f.provider, "provider", "", "the provider to play")
	flags.StringVar(&f.secret, "secret", "", "the secret that the handler verifies with (or WEIR_SECRET)")
	flags.StringVar(&f.secretFile, "secret-file", "", "a file that holds the secret")
	flags.StringArrayVarP(&f.headers, "header", "H", nil, "another header, as 'Name: value', or @FILE with one a line")
	flags.StringVar(&f.customer, "customer", "", "the customer's email address (default one at example.com)")
	flags.StringArrayVar(&f.custom, "custom", nil, "the checkout's custom data or metadata, as key=value")
	flags.DurationVar(&f.timeout, "timeout", 0, timeoutUsage)
	jsonFlag(command, &f.asJSON)
	command.MarkFlagsMutuallyExclusive("secret", "secret-file")
}

func (f *playFlags) target(url string) (target rehearse.Target, err error) {
	target = rehearse.Target{Provider: f.provider, URL: url, Timeout: f.timeout}
	if f.timeout < 0 {
		return target, usagef("--timeout cannot be negative")
	}
	if target.Secret, err = handlerSecret(f.secret, f.secretFile); err != nil {
		return target, err
	}
	target.Header, err = parseHeaders(f.headers)
	return target, err
}

func (f *playFlags) customData() (map[string]string, error) {
	custom := map[string]string{}
	for _, pair := range f.custom {
		key, value, ok := strings.Cut(pair, "=")
		if !ok || key == "" {
			return nil, usagef("--custom %q is not of the form key=value", pair)
		}
		custom[key] = value
	}
	return custom, nil
}

// blameFlag turns a complaint about an option into one about its flag.
func blameFlag(err error) error {
	wrong, ok := errors.AsType[*relay.FieldError](err)
	switch {
	case !ok:
		return err
	case wrong.Field == "url":
		return usagef("the URL %s", wrong.Problem)
	}
	return usagef("--%w", wrong)
}

func sendCommand() *cobra.Command {
	var (
		play      playFlags
		message   rehearse.Message
		bodyFile  string
		listTypes bool
	)
	command := &cobra.Command{
		Use:   "send --provider P --secret S [--type T | --lifecycle | --body FILE] URL",
		Short: "Send a correctly signed event to any URL",
		Long: `Send a correctly signed event, a subscription's lifecycle, or your own body to any URL.

With none of --type, --lifecycle and --body, it sends redirected standard input
if there is any, and otherwise a harmless test event. It exits 1 unless every
answer is a 2xx.`,
		Example: `  weir send --provider paddle --secret "$SECRET" --type subscription.created http://localhost:3000/api/paddle
  weir send --provider stripe --secret "$SECRET" --lifecycle --shuffle http://localhost:7480/you/stripe
  weir send --provider github --secret "$SECRET" --type push --body push.json http://localhost:3000/hook`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(c *cobra.Command, args []string) (err error) {
			if listTypes {
				return printSampleTypes(c.OutOrStdout(), play)
			}
			if len(args) == 0 {
				return usagef("give the URL to send to")
			}
			target, err := play.target(args[0])
			if err != nil {
				return err
			}
			sender, err := rehearse.NewSender(target)
			if err != nil {
				return blameFlag(err)
			}
			defer sender.Close()
			message.Customer = play.customer
			if message.Custom, err = play.customData(); err != nil {
				return err
			}
			if message.Body, err = ownBody(c.InOrStdin(), bodyFile, message); err != nil {
				return err
			}
			ok, err := sender.SendAll(c.Context(), message, func(result rehearse.Result) error {
				return printSent(c.OutOrStdout(), result, play.asJSON)
			})
			if err == nil && !ok {
				return errNegative
			}
			return blameFlag(err)
		},
	}
	play.addTo(command, "how long to wait for each answer (default 1m)")
	flags := command.Flags()
	flags.StringVar(&message.Type, "type", "", "the type of the sample to send or, with --body, of that body")
	flags.BoolVar(&listTypes, "list-types", false, "list the provider's sample types, and send nothing")
	flags.BoolVar(&message.Lifecycle, "lifecycle", false, "send a subscription's whole life, from checkout to ending")
	flags.StringSliceVar(&message.Stages, "stages", nil, fmt.Sprintf("send only these parts of a lifecycle, of %v", sample.AllStages()))
	flags.BoolVar(&message.Shuffle, "shuffle", false, "send the lifecycle out of order")
	flags.StringVar(&bodyFile, "body", "", "send this file's exact bytes; - is standard input")
	flags.Uint64Var(&message.Seed, "seed", 0, "use the same ids, and so the same subscription, as another run with this number")
	return command
}

// ownBody returns the body that the user gave, and nil if there is none.
func ownBody(stdin io.Reader, path string, message rehearse.Message) ([]byte, error) {
	source := stdin
	switch path {
	case "-":
	case "":
		if message.Type != "" || message.Lifecycle || len(message.Stages) > 0 || isDevice(stdin) {
			return nil, nil
		}
	default:
		file, err := os.Open(path) //nolint:gosec // the user named it
		if err != nil {
			return nil, usagef("--body: %w", err)
		}
		defer func() { _ = file.Close() }()
		source = file
	}
	body, err := io.ReadAll(io.LimitReader(source, int64(relay.MaxMaxBody)+1))
	switch {
	case err != nil:
		return nil, fmt.Errorf("read the body: %w", err)
	case len(body) > int(relay.MaxMaxBody):
		return nil, usagef("the body is over the limit of %s", relay.MaxMaxBody)
	case len(body) == 0 && path == "":
		return nil, nil
	}
	return body, nil
}

// isDevice is true of a terminal and of the null device.
func isDevice(stream io.Reader) bool {
	file, ok := stream.(*os.File)
	if !ok {
		return false
	}
	info, err := file.Stat()
	return err != nil || info.Mode()&os.ModeDevice != 0
}

func printSent(out io.Writer, result rehearse.Result, asJSON bool) error {
	if asJSON {
		return printJSON(out, result)
	}
	_, err := fmt.Fprintf(out, "%-34s %8s  %s\n", printable(result.Type), result.Took(), printable(result.Outcome()))
	return err
}

func printSampleTypes(out io.Writer, play playFlags) error {
	row, ok := provider.Lookup(play.provider)
	if !ok {
		return usagef("--provider: %w", provider.Unknown(play.provider))
	}
	for _, name := range append(sample.Types(row.Name), sample.TestType) {
		var err error
		if play.asJSON {
			err = printJSON(out, struct {
				Type string `json:"type"`
			}{name})
		} else {
			_, err = fmt.Fprintln(out, name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
