package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/weirhq/weir/internal/client"
	"github.com/weirhq/weir/internal/control"
)

// completeWith completes with names from the running Weir, and with none if it does not answer at once.
func completeWith[T any](list func(context.Context, *client.Client) ([]T, error), name func(T) string) cobra.CompletionFunc {
	return func(command *cobra.Command, _ []string, _ string) (names []string, _ cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(command.Context(), 2*time.Second)
		defer cancel()
		if c, err := connect(command); err == nil {
			items, _ := list(ctx, c)
			for _, item := range items {
				// An event's type is the sender's text, and must not reach a shell with controls in it.
				if text := name(item); text != "" && printable(text) == text {
					names = append(names, text)
				}
			}
		}
		return names, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
	}
}

var (
	widestPage = control.Paging{Limit: control.MaxLimit}

	completeSource = completeWith(func(ctx context.Context, c *client.Client) ([]control.Source, error) {
		page, err := c.ListSources(ctx, control.SettingsQuery{Paging: widestPage})
		return page.Items, err
	}, func(source control.Source) string { return source.Name })

	completeDestination = completeWith(func(ctx context.Context, c *client.Client) ([]control.Destination, error) {
		page, err := c.ListDestinations(ctx, control.SettingsQuery{Paging: widestPage})
		return page.Items, err
	}, control.Destination.FullName)

	completeChannel = completeWith(func(ctx context.Context, c *client.Client) ([]control.Channel, error) {
		page, err := c.ListChannels(ctx, widestPage)
		return page.Items, err
	}, func(channel control.Channel) string { return channel.Name })

	completeType = completeWith(func(ctx context.Context, c *client.Client) ([]string, error) {
		page, err := c.ListTypes(ctx, control.TypeQuery{Paging: widestPage})
		return page.Items, err
	}, func(name string) string { return name })

	completeEvent = completeWith(func(ctx context.Context, c *client.Client) ([]control.Event, error) {
		page, err := c.ListEvents(ctx, control.EventQuery{})
		return page.Items, err
	}, func(event control.Event) string { return event.ID.String() })
)

// completeFlag is for a flag that the command is known to have.
func completeFlag(command *cobra.Command, name string, complete cobra.CompletionFunc) {
	cobra.CheckErr(command.RegisterFlagCompletionFunc(name, complete))
}

func oneOf(choices ...string) cobra.CompletionFunc {
	return cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)
}

// about starts a command whose one argument names something.
func about(use, short string, complete cobra.CompletionFunc) *cobra.Command {
	return &cobra.Command{Use: use, Short: short, Args: cobra.ExactArgs(1), ValidArgsFunction: complete}
}
