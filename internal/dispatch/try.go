package dispatch

import (
	"context"
	"time"

	"github.com/weirhq/weir/internal/provider"
	"github.com/weirhq/weir/internal/relay"
	"github.com/weirhq/weir/internal/transport"
)

// Try sends an event to a destination once, as a delivery would, outside its queue. Nothing is recorded.
func Try(ctx context.Context, network *transport.Network, endpoint *provider.Endpoint, destination *relay.Destination, event *relay.Event) (relay.Attempt, error) {
	signer, err := provider.NewWeirSigner(destination.SigningSecret)
	if err != nil {
		return relay.Attempt{}, err
	}
	sender, err := OverHTTP(network)(destination)
	if err != nil {
		return relay.Attempt{}, err
	}
	defer sender.Close()
	t := &turn{event: event, destination: destination, route: &route{signer: signer}}
	attempt := relay.Attempt{Number: 1, Cause: relay.CauseLive, At: time.Now()}
	attempt.Answer = sender.Do(ctx, t.request(endpoint, &attempt))
	attempt.Duration = time.Since(attempt.At)
	return attempt, nil
}
