package client

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"strings"

	"github.com/weirhq/weir/internal/control"
)

// Status returns how the workspace stands.
func (c *Client) Status(ctx context.Context, in control.None) (control.Status, error) {
	return call[control.Status](ctx, c, "GET /status", in)
}

// Stats returns counts over time.
func (c *Client) Stats(ctx context.Context, in control.StatsQuery) (control.Stats, error) {
	return call[control.Stats](ctx, c, "GET /stats", in)
}

// ListEvents returns a page of events. Only a missing cursor ends the list.
func (c *Client) ListEvents(ctx context.Context, in control.EventQuery) (control.EventPage, error) {
	return call[control.EventPage](ctx, c, "GET /events", in)
}

// ListTypes returns a page of the event types that have arrived.
func (c *Client) ListTypes(ctx context.Context, in control.TypeQuery) (control.Page[string], error) {
	return call[control.Page[string]](ctx, c, "GET /event-types", in)
}

// GetEvent returns an event's story.
func (c *Client) GetEvent(ctx context.Context, in control.EventRef) (control.Story, error) {
	return call[control.Story](ctx, c, "GET /events/{id}", in)
}

// TryFilter runs types and a jq filter on a stored event.
func (c *Client) TryFilter(ctx context.Context, in control.FilterTrial) (control.FilterVerdict, error) {
	return call[control.FilterVerdict](ctx, c, "POST /events/{id}/try-filter", in)
}

// ListRejected returns a page of rejected requests.
func (c *Client) ListRejected(ctx context.Context, in control.RejectedQuery) (control.Page[control.Rejected], error) {
	return call[control.Page[control.Rejected]](ctx, c, "GET /rejected", in)
}

// GetRejected returns a rejected request.
func (c *Client) GetRejected(ctx context.Context, in control.EventRef) (control.RejectedStory, error) {
	return call[control.RejectedStory](ctx, c, "GET /rejected/{id}", in)
}

// RecoverRejected accepts some of the rejected requests that now verify.
func (c *Client) RecoverRejected(ctx context.Context, in control.Recovery) (control.Recovered, error) {
	return call[control.Recovered](ctx, c, "POST /rejected/recover", in)
}

// EventBody returns an event's exact bytes.
func (c *Client) EventBody(ctx context.Context, in control.EventRef) (control.Body, error) {
	response, err := open(ctx, c, "GET /events/{id}/body", in)
	if err != nil {
		return control.Body{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return control.Body{ContentType: response.Header.Get("Weir-Content-Type"), Bytes: body}, err
}

// StreamEvents calls each for every batch, until that fails or the stream ends.
// A connection that drops gives an error of control.KindUnavailable.
func (c *Client) StreamEvents(ctx context.Context, in control.StreamQuery, each func(control.Batch) error) error {
	response, err := open(ctx, c, "GET /events/stream", in)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	var batch control.Batch
	var name string
	for lines := bufio.NewScanner(response.Body); err == nil && lines.Scan() && lines.Err() == nil; {
		var event control.Event
		switch field, value, _ := strings.Cut(lines.Text(), ": "); {
		case field == "event":
			name = value
		case field == "id":
			batch.Cursor = value
			err, batch = each(batch), control.Batch{}
		case field != "data":
		case name == "error":
			refusal := new(control.Error)
			if err = json.Unmarshal([]byte(value), refusal); err == nil {
				err = refusal
			}
		case name == "update":
			err = json.Unmarshal([]byte(value), &event)
			batch.Updates = append(batch.Updates, event)
		default:
			err = json.Unmarshal([]byte(value), &event)
			batch.Events = append(batch.Events, event)
		}
	}
	if err != nil {
		return err
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return &control.Error{Kind: control.KindUnavailable, Code: "stream_ended", Message: "the connection to Weir was lost"}
}
