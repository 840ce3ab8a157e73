package client

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/weirhq/weir/internal/control"
)

// PreviewReplay counts one stretch of what a replay would send.
func (c *Client) PreviewReplay(ctx context.Context, in control.PreviewRequest) (control.ReplayPreview, error) {
	return call[control.ReplayPreview](ctx, c, "POST /replays/preview", in)
}

// StartReplay starts a replay.
func (c *Client) StartReplay(ctx context.Context, in control.ReplayRequest) (control.Replay, error) {
	return call[control.Replay](ctx, c, "POST /replays", in)
}

// ListReplays returns a page of replays.
func (c *Client) ListReplays(ctx context.Context, in control.Paging) (control.Page[control.Replay], error) {
	return call[control.Page[control.Replay]](ctx, c, "GET /replays", in)
}

// GetReplay returns a replay as it stands.
func (c *Client) GetReplay(ctx context.Context, in control.ReplayRef) (control.Replay, error) {
	return call[control.Replay](ctx, c, "GET /replays/{id}", in)
}

// CancelReplay stops a replay.
func (c *Client) CancelReplay(ctx context.Context, in control.ReplayRef) (control.Replay, error) {
	return call[control.Replay](ctx, c, "POST /replays/{id}/cancel", in)
}

// RetryDeliveries ends the backoff of some waiting deliveries.
func (c *Client) RetryDeliveries(ctx context.Context, in control.AmendRequest) (control.Amended, error) {
	return call[control.Amended](ctx, c, "POST /deliveries/retry", in)
}

// CancelDeliveries gives up some waiting deliveries.
func (c *Client) CancelDeliveries(ctx context.Context, in control.AmendRequest) (control.Amended, error) {
	return call[control.Amended](ctx, c, "POST /deliveries/cancel", in)
}

// DismissDeliveries gives up some failed deliveries.
func (c *Client) DismissDeliveries(ctx context.Context, in control.AmendRequest) (control.Amended, error) {
	return call[control.Amended](ctx, c, "POST /deliveries/dismiss", in)
}

// EraseCustomer erases some of a customer's events.
func (c *Client) EraseCustomer(ctx context.Context, in control.EraseRequest) (control.Erased, error) {
	return call[control.Erased](ctx, c, "POST /events/erase", in)
}

// RotateKey puts the store under a new master key.
func (c *Client) RotateKey(ctx context.Context, in control.RotateKeyRequest) (control.KeyRotation, error) {
	return call[control.KeyRotation](ctx, c, "POST /key/rotate", in)
}

// ErrCutShort means that a download ended before all of it had come.
var ErrCutShort = errors.New("the download was cut short")

// ExportEvents passes on each whole line, which is a control.ExportedEvent. It returns nil only if all came.
func (c *Client) ExportEvents(ctx context.Context, in control.EventFilter, each func(line []byte) error) error {
	response, err := open(ctx, c, "GET /events/export", in)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	for reader, events := bufio.NewReader(response.Body), int64(0); ; events++ {
		line, err := reader.ReadBytes('\n')
		if err != nil {
			return cmp.Or(ctx.Err(), fmt.Errorf("%w after %d events", ErrCutShort, events))
		}
		if !bytes.HasPrefix(line, []byte(`{"end":`)) {
			if err := each(line); err != nil {
				return err
			}
			continue
		}
		var last control.ExportEnd
		switch err := json.Unmarshal(line, &last); {
		case err != nil || last.End.Events != events:
			return fmt.Errorf("%w: %d of %d events came", ErrCutShort, events, last.End.Events)
		case last.End.Error != nil:
			return fmt.Errorf("%w after %d events: %w", ErrCutShort, events, last.End.Error)
		}
		return nil
	}
}

// Backup writes a copy of the store. It returns nil only if that is whole.
func (c *Client) Backup(ctx context.Context, to io.Writer) error {
	response, err := open(ctx, c, "GET /backup", control.None{})
	if err != nil {
		return err
	}
	defer response.Body.Close()
	sum := sha256.New()
	if _, err := io.Copy(io.MultiWriter(to, sum), response.Body); errors.Is(err, io.ErrUnexpectedEOF) {
		return ErrCutShort
	} else if err != nil {
		return err
	}
	if response.Header.Get("Content-Digest") != "sha-256=:"+base64.StdEncoding.EncodeToString(sum.Sum(nil))+":" {
		return fmt.Errorf("%w or changed: its digest is not the one that Weir sent", ErrCutShort)
	}
	return nil
}
