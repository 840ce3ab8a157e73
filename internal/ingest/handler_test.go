package ingest_test

import (
	"bytes"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weirhq/weir/internal/endpoints"
	"github.com/weirhq/weir/internal/ingest"
	"github.com/weirhq/weir/internal/relay"
	"github.com/weirhq/weir/internal/store"
	"github.com/weirhq/weir/internal/store/storetest"
)

func TestRefusalsBeforeTheSignature(t *testing.T) {
	s := storetest.NewSQLite(t).Open(t)
	source := storetest.AddSource(t, s, "you", "github", nil)
	settings := source.SourceSettings
	settings.AllowFrom = []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")}
	storetest.Must(t, s.Edit(t.Context(), func(e *store.Editor) error {
		_, err := e.PutSource(t.Context(), source.Workspace.ID, source.Name, relay.OriginAPI, settings)
		return err
	}))
	var log bytes.Buffer
	cache := endpoints.New(nil)
	receiver := ingest.New(ingest.Options{Store: s, Endpoints: cache, Log: slog.New(slog.NewTextHandler(&log, nil))})
	post := func(body string, header http.Header) int {
		request, answer := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/you/github", strings.NewReader(body)), httptest.NewRecorder()
		request.Header = header.Clone()
		receiver.ServeHTTP(answer, request)
		return answer.Code
	}
	endpoint, err := cache.For(source)
	storetest.Must(t, err)
	signed := relay.Request{Body: []byte("{}")}
	storetest.Must(t, endpoint.Sign(&signed, time.Now()))

	t.Run("only the provider's own request from outside allow_from is a lost event", func(t *testing.T) {
		for body, genuine := range map[string]bool{"{}": true, "forged": false} {
			if code := post(body, signed.Header); code != http.StatusUnauthorized {
				t.Errorf("%s: answered %d", body, code)
			}
			storetest.Eventually(t, body+" to be kept by its worth", func() bool {
				kept, err := s.LastRefusals(t.Context(), source.ID, genuine)
				return err == nil && len(kept) == 1 && strings.Contains(kept[0].Reason, "allow_from")
			})
		}
	})
	t.Run("too many headers are logged", func(t *testing.T) {
		header := http.Header{}
		for i := range 201 {
			header.Set("X-"+strconv.Itoa(i), "1")
		}
		if code := post("{}", header); code != http.StatusRequestHeaderFieldsTooLarge || !strings.Contains(log.String(), "over 200 headers") {
			t.Errorf("answered %d, and logged %s", code, &log)
		}
	})
}
