package client

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strconv"

	"github.com/coder/websocket"

	"github.com/weirhq/weir/internal/control"
	"github.com/weirhq/weir/internal/transport"
)

// OpenTunnel makes or takes over a destination for `weir listen`.
func (c *Client) OpenTunnel(ctx context.Context, in control.TunnelRequest) (control.Tunnel, error) {
	return call[control.Tunnel](ctx, c, "PUT /sources/{source}/tunnels/{destination}", in)
}

// RemoveTunnel removes one.
func (c *Client) RemoveTunnel(ctx context.Context, in control.DestinationRef) (control.None, error) {
	return call[control.None](ctx, c, "DELETE /sources/{source}/tunnels/{destination}", in)
}

// ConnectTunnel dials a tunnel's WebSocket. ctx bounds only the dialling.
func (c *Client) ConnectTunnel(ctx context.Context, in control.TunnelRun) (*websocket.Conn, error) {
	query := url.Values{"run": {strconv.FormatInt(in.Run, 10)}}
	if c.Workspace != "" {
		query.Set("workspace", c.Workspace)
	}
	address := fmt.Sprintf("%s/api/v1/sources/%s/tunnels/%s/socket?%s", c.URL, url.PathEscape(in.Source), url.PathEscape(in.Destination), query.Encode())
	conn, response, err := websocket.Dial(ctx, address, &websocket.DialOptions{ //nolint:bodyclose // Dial closes it
		HTTPClient: c.HTTP, HTTPHeader: http.Header{"Authorization": {"Bearer " + c.Token}},
	})
	switch {
	case err == nil:
		return conn, nil
	case response != nil:
		return nil, c.refusal(response)
	}
	return nil, &control.Error{
		Kind: control.KindUnavailable, Code: "unreachable", Message: "cannot reach " + transport.RedactURL(c.URL) + ": " + transport.Explain(err),
	}
}
