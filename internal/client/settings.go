package client

import (
	"context"

	"github.com/weirhq/weir/internal/control"
)

const destinationPath = "/sources/{source}/destinations/{destination}"

// ListSources returns a page of sources.
func (c *Client) ListSources(ctx context.Context, in control.SettingsQuery) (control.Page[control.Source], error) {
	return call[control.Page[control.Source]](ctx, c, "GET /sources", in)
}

// CreateSource adds a source.
func (c *Client) CreateSource(ctx context.Context, in control.NewSource) (control.Source, error) {
	return call[control.Source](ctx, c, "POST /sources", in)
}

// GetSource returns one source.
func (c *Client) GetSource(ctx context.Context, in control.SourceRef) (control.Source, error) {
	return call[control.Source](ctx, c, "GET /sources/{source}", in)
}

// EditSource changes a source.
func (c *Client) EditSource(ctx context.Context, in control.SourceEdit) (control.Source, error) {
	return call[control.Source](ctx, c, "PATCH /sources/{source}", in)
}

// RemoveSource stops a source from receiving.
func (c *Client) RemoveSource(ctx context.Context, in control.SourceRef) (control.None, error) {
	return call[control.None](ctx, c, "DELETE /sources/{source}", in)
}

// RotateSourceSecret adds a secret beside the live ones.
func (c *Client) RotateSourceSecret(ctx context.Context, in control.SecretRotation) (control.Source, error) {
	return call[control.Source](ctx, c, "POST /sources/{source}/secrets", in)
}

// RetireSourceSecrets keeps only the newest secret.
func (c *Client) RetireSourceSecrets(ctx context.Context, in control.SourceRef) (control.Source, error) {
	return call[control.Source](ctx, c, "POST /sources/{source}/secrets/retire", in)
}

// TestSource sends a source a harmless event.
func (c *Client) TestSource(ctx context.Context, in control.SourceRef) (control.TestEvent, error) {
	return call[control.TestEvent](ctx, c, "POST /sources/{source}/test", in)
}

// ListDestinations returns a page of destinations.
func (c *Client) ListDestinations(ctx context.Context, in control.SettingsQuery) (control.Page[control.Destination], error) {
	return call[control.Page[control.Destination]](ctx, c, "GET /destinations", in)
}

// CreateDestination adds a destination.
func (c *Client) CreateDestination(ctx context.Context, in control.NewDestination) (control.Destination, error) {
	return call[control.Destination](ctx, c, "POST /sources/{source}/destinations", in)
}

// GetDestination returns one destination.
func (c *Client) GetDestination(ctx context.Context, in control.DestinationRef) (control.Destination, error) {
	return call[control.Destination](ctx, c, "GET "+destinationPath, in)
}

// EditDestination changes a destination.
func (c *Client) EditDestination(ctx context.Context, in control.DestinationEdit) (control.Destination, error) {
	return call[control.Destination](ctx, c, "PATCH "+destinationPath, in)
}

// RemoveDestination gives a destination no more events.
func (c *Client) RemoveDestination(ctx context.Context, in control.DestinationRef) (control.None, error) {
	return call[control.None](ctx, c, "DELETE "+destinationPath, in)
}

// DestinationSecret returns a destination's signing secret.
func (c *Client) DestinationSecret(ctx context.Context, in control.DestinationRef) (control.Secret, error) {
	return call[control.Secret](ctx, c, "GET "+destinationPath+"/secret", in)
}

// Pause holds a destination's deliveries.
func (c *Client) Pause(ctx context.Context, in control.DestinationRef) (control.DestinationStatus, error) {
	return call[control.DestinationStatus](ctx, c, "POST "+destinationPath+"/pause", in)
}

// Resume ends a pause.
func (c *Client) Resume(ctx context.Context, in control.DestinationRef) (control.DestinationStatus, error) {
	return call[control.DestinationStatus](ctx, c, "POST "+destinationPath+"/resume", in)
}

// TestDestination sends a handler a harmless event.
func (c *Client) TestDestination(ctx context.Context, in control.DestinationRef) (control.DestinationTest, error) {
	return call[control.DestinationTest](ctx, c, "POST "+destinationPath+"/test", in)
}

// ListAlerts returns a page of past alerts.
func (c *Client) ListAlerts(ctx context.Context, in control.Paging) (control.Page[control.PastAlert], error) {
	return call[control.Page[control.PastAlert]](ctx, c, "GET /alerts", in)
}

// ListChannels returns a page of alert channels.
func (c *Client) ListChannels(ctx context.Context, in control.Paging) (control.Page[control.Channel], error) {
	return call[control.Page[control.Channel]](ctx, c, "GET /channels", in)
}

// CreateChannel adds an alert channel.
func (c *Client) CreateChannel(ctx context.Context, in control.NewChannel) (control.Channel, error) {
	return call[control.Channel](ctx, c, "POST /channels", in)
}

// EditChannel changes an alert channel.
func (c *Client) EditChannel(ctx context.Context, in control.ChannelEdit) (control.Channel, error) {
	return call[control.Channel](ctx, c, "PATCH /channels/{channel}", in)
}

// RemoveChannel stops alerts from going to a channel.
func (c *Client) RemoveChannel(ctx context.Context, in control.ChannelRef) (control.None, error) {
	return call[control.None](ctx, c, "DELETE /channels/{channel}", in)
}

// ChannelSecret returns a webhook channel's signing secret.
func (c *Client) ChannelSecret(ctx context.Context, in control.ChannelRef) (control.Secret, error) {
	return call[control.Secret](ctx, c, "GET /channels/{channel}/secret", in)
}

// TestChannel sends a test alert.
func (c *Client) TestChannel(ctx context.Context, in control.ChannelRef) (control.ChannelTest, error) {
	return call[control.ChannelTest](ctx, c, "POST /channels/{channel}/test", in)
}
