package ingest

import (
	"context"
	"errors"
	"io"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/weirhq/weir/internal/relay"
)

// Bodies are read in three steps, and a sender reaches the next only by really
// sending the one before. The first is bounded by the limit on connections and
// the others each by a budget, so large bodies cannot crowd out ordinary ones.
const (
	ordinaryBody = 64 << 10
	mediumBody   = 1 << 20

	// One workspace gets at most its share of a budget, which leaves the others some.
	mediumShare, mediumBudget = 80 << 20, 96 << 20
	largeShare, largeBudget   = int64(relay.MaxMaxBody) + 1, 128 << 20
	budgetWait                = 2500 * time.Millisecond

	// firstBuffer is all that a declared length gets before any of it has come.
	firstBuffer = 8 << 10
	// ReadTimeout is the time for a request's headers and first megabyte, and for each megabyte after.
	ReadTimeout = 10 * time.Second
)

var (
	errTooLarge = errors.New("the body is too large")
	errBusy     = errors.New("too many large bodies are arriving at once")
)

type bodyBudget struct{ medium, large *budget }

func newBodyBudget() bodyBudget {
	return bodyBudget{
		&budget{total: semaphore.NewWeighted(mediumBudget), share: mediumShare},
		&budget{total: semaphore.NewWeighted(largeBudget), share: largeShare},
	}
}

type budget struct {
	total  *semaphore.Weighted
	share  int64
	shares sync.Map // relay.WorkspaceID to *semaphore.Weighted
}

// A reservation is what one request holds of a budget.
type reservation struct {
	share, total *semaphore.Weighted
	size         int64
	waited       time.Duration
}

// grow moves to a larger budget, and reports false if that had no room in time.
func (r *reservation) grow(ctx context.Context, b *budget, workspace relay.WorkspaceID, size int64) bool {
	began := time.Now()
	ctx, cancel := context.WithTimeout(ctx, budgetWait-r.waited)
	defer cancel()
	stored, _ := b.shares.LoadOrStore(workspace, semaphore.NewWeighted(b.share))
	share := stored.(*semaphore.Weighted)
	if share.Acquire(ctx, size) != nil {
		return false
	}
	if b.total.Acquire(ctx, size) != nil {
		share.Release(size)
		return false
	}
	r.release()
	*r = reservation{share, b.total, size, r.waited + time.Since(began)}
	return true
}

func (r *reservation) release() {
	if r.total != nil {
		r.total.Release(r.size)
		r.share.Release(r.size)
	}
}

// read returns the whole body. The caller releases held, even after an error.
func (b bodyBudget) read(w http.ResponseWriter, request *http.Request, source *relay.Source, held *reservation) (body []byte, err error) {
	limit := int64(source.MaxBody)
	// Without a length, one byte past the limit tells that there is too much.
	most := request.ContentLength
	if most > limit {
		return nil, errTooLarge
	} else if most < 0 {
		most = limit + 1
	}
	for _, step := range []struct {
		upTo   int64
		budget *budget
	}{{firstBuffer, nil}, {ordinaryBody, nil}, {mediumBody, b.medium}, {most, b.large}} {
		size := min(step.upTo, most)
		if step.budget != nil && !held.grow(request.Context(), step.budget, source.Workspace.ID, size) {
			return nil, errBusy
		}
		body = append(make([]byte, 0, size), body...)
		if body, err = fill(w, request.Body, body); errors.Is(err, io.EOF) {
			err = nil
			break
		} else if err != nil || size == most {
			break
		}
	}
	if int64(len(body)) > limit {
		return nil, errTooLarge
	}
	return body, err
}

// fill reads until the buffer is full. It returns io.EOF only at the proper end of the body.
func fill(w http.ResponseWriter, from io.Reader, buffer []byte) ([]byte, error) {
	for renewAt := mediumBody; len(buffer) < cap(buffer); {
		if len(buffer) >= renewAt {
			renewAt = len(buffer) + mediumBody
			_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(ReadTimeout))
		}
		n, err := from.Read(buffer[len(buffer):cap(buffer)])
		if buffer = buffer[:len(buffer)+n]; err != nil {
			return buffer, err
		}
	}
	return buffer, nil
}
