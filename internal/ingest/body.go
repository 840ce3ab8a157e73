package ingest

import (
	"context"
	"errors"
	"io"
	"net/http"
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

	mediumBudget = 96 << 20
	largeBudget  = int64(relay.MaxMaxBody) + 1
	budgetWait   = 3 * time.Second

	// firstBuffer is all that a declared length gets before any of it has come.
	firstBuffer = 8 << 10
	// ReadTimeout is the time for a request's headers and first megabyte, and for each megabyte after.
	ReadTimeout = 10 * time.Second
)

var (
	errTooLarge = errors.New("the body is too large")
	errBusy     = errors.New("too many large bodies are arriving at once")
)

type bodyBudget struct{ medium, large *semaphore.Weighted }

func newBodyBudget() bodyBudget {
	return bodyBudget{semaphore.NewWeighted(mediumBudget), semaphore.NewWeighted(largeBudget)}
}

// read returns the whole body. release frees its share of the budget, and must be called even after an error.
func (b bodyBudget) read(w http.ResponseWriter, request *http.Request, limit int64) (body []byte, release func(), err error) {
	release = func() {}
	// Without a length, one byte past the limit tells that there is too much.
	most := request.ContentLength
	if most > limit {
		return nil, release, errTooLarge
	} else if most < 0 {
		most = limit + 1
	}
	for _, step := range []struct {
		upTo   int64
		budget *semaphore.Weighted
	}{{firstBuffer, nil}, {ordinaryBody, nil}, {mediumBody, b.medium}, {most, b.large}} {
		size := min(step.upTo, most)
		if step.budget != nil {
			if !acquire(request.Context(), step.budget, size) {
				return nil, release, errBusy
			}
			release()
			release = func() { step.budget.Release(size) }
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
		return nil, release, errTooLarge
	}
	return body, release, err
}

func acquire(ctx context.Context, budget *semaphore.Weighted, size int64) bool {
	ctx, cancel := context.WithTimeout(ctx, budgetWait)
	defer cancel()
	return budget.Acquire(ctx, size) == nil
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
