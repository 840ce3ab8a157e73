package cli

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

func init() { register(groupRun, versionCommand) }

// release is set by `make dist`. Other builds take the module's version.
var release string

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return cmp.Or(release, info.Main.Version)
	}
	return release
}

func versionCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			build := struct {
				Version  string `json:"version"`
				Go       string `json:"go"`
				Platform string `json:"platform"`
			}{version(), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
			if asJSON {
				return printJSON(command.OutOrStdout(), build)
			}
			_, err := fmt.Fprintf(command.OutOrStdout(), "weir %s (%s, %s)\n", build.Version, build.Go, build.Platform)
			return err
		},
	}
	jsonFlag(command, &asJSON)
	return command
}
