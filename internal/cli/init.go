package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/weirhq/weir/internal/config"
)

func init() { register(groupRun, initCommand) }

func initCommand() *cobra.Command {
	var path string
	var starter config.Starter
	command := &cobra.Command{
		Use:     "init",
		Short:   "Write a commented config file",
		Example: "  weir init\n  weir init --provider stripe --url http://localhost:3000/api/stripe",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			content, variable, err := starter.Render()
			if err != nil {
				return usagef("--%w", err)
			}
			if err := createConfig(path, content); err != nil {
				return err
			}
			next := "Uncomment its source"
			if variable != "" {
				next = "Set " + variable + " to the provider's signing secret"
			}
			_, err = fmt.Fprintf(command.OutOrStdout(), "Wrote %s. %s, then run `weir check` and `weir serve`.\n", printable(path), next)
			return err
		},
	}
	configFileFlag(command, &path)
	command.Flags().StringVar(&starter.Provider, "provider", "", "set up a source for this provider")
	command.Flags().StringVar(&starter.URL, "url", "", "your handler's URL")
	command.Flags().StringVar(&starter.Workspace, "workspace", "", "the first part of inbound URLs")
	return command
}

// createConfig keeps the file private, since secrets may be typed into it.
func createConfig(path string, content []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600) //nolint:gosec // the user names the file
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s already exists and was left as it is; name another file with --config", path)
	} else if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err = errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}
