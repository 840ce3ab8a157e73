package cli

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/weirhq/weir/internal/provider"
)

func init() { register(groupHandler, providersCommand) }

func providersCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "providers [NAME]",
		Short: "List the providers, or show how one signs, retries and is set up",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			out, rows := command.OutOrStdout(), provider.All()
			if len(args) > 0 {
				if strings.EqualFold(args[0], provider.CustomName) {
					return usagef("custom has no entry: a source describes its own row, as docs/custom-providers.md shows")
				}
				p, ok := provider.Lookup(args[0])
				if !ok {
					return usagef("%v", provider.Unknown(args[0]))
				}
				rows = []*provider.Provider{p}
			}
			switch {
			case asJSON:
				for _, p := range rows {
					if err := printJSON(out, p.Profile()); err != nil {
						return err
					}
				}
				return nil
			case len(args) > 0:
				return printProfile(out, rows[0].Profile())
			}
			return printCatalogue(out, rows)
		},
	}
	for _, p := range provider.All() {
		command.ValidArgs = append(command.ValidArgs, p.Name)
	}
	jsonFlag(command, &asJSON)
	return command
}

func printCatalogue(out io.Writer, rows []*provider.Provider) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NAME\tPROOF\tDEADLINE\tRETRIES")
	for _, p := range rows {
		profile := p.Profile()
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", p.Name, profile.Algorithm, profile.Deadline, profile.Retries)
	}
	return table.Flush()
}

func printProfile(out io.Writer, profile provider.Profile) error {
	fmt.Fprintf(out, "%s (provider: %s)\n\n", profile.Title, profile.Name)
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, section := range profile.Sections() {
		label := section.Label
		for _, line := range section.Lines {
			fmt.Fprintf(table, "%s\t%s\n", label, strings.ReplaceAll(line, "`", ""))
			label = ""
		}
	}
	return table.Flush()
}
