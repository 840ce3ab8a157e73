package e2e

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weirhq/weir/internal/provider"
	"github.com/weirhq/weir/internal/relay"
	"github.com/weirhq/weir/internal/sample"
	"github.com/weirhq/weir/internal/store/storetest"
	"github.com/weirhq/weir/test/rig"
)

// An eventLine is a row of `weir events list`.
type eventLine struct {
	ID, Source, Type, Status string
	ProviderEventID          string `json:"provider_event_id"`
}

// awaitStatuses waits until the log holds exactly these counts of events by status.
func awaitStatuses(t *testing.T, r *rig.Relay, want map[string]int) {
	t.Helper()
	storetest.Eventually(t, fmt.Sprint("the log holds ", want), func() bool {
		got := map[string]int{}
		for _, event := range rig.JSON[eventLine](r, "events", "list", "--limit", "100000") {
			got[event.Status]++
		}
		return fmt.Sprint(got) == fmt.Sprint(want)
	})
}

// verifies reports whether a handler with this secret would accept a request when it got it.
func verifies(t *testing.T, providerName, secret string, got rig.Received) bool {
	t.Helper()
	settings := relay.SourceSettings{Provider: providerName, Secrets: []string{secret}, Tolerance: relay.Duration(5 * time.Second)}
	if row, _ := provider.Lookup(providerName); row.Tolerance() == 0 {
		settings.Tolerance = 0
	}
	endpoint, err := provider.NewEndpoint(settings, nil)
	storetest.Must(t, err)
	return endpoint.Receive(&got.Request, got.At).Event
}

func TestPublishedPayloadsArriveByteForByte(t *testing.T) {
	t.Parallel()
	samples := rig.Shared(t, "samples")
	storetest.OnBoth(t, func(t *testing.T, db storetest.Database) {
		handler := rig.NewHandler(t)
		config := "workspace: you\nsources:\n"
		names := []string{"paddle", "lemonsqueezy", "stripe", "github"}
		for _, name := range names {
			config += fmt.Sprintf("  %[1]s: {provider: %[1]s, secret: %s, destinations: {app: {url: %s, stale: flag}}}\n", name, rig.Secret, handler.URL)
		}
		r, sent := rig.Start(t, db, config), 0
		for _, name := range names {
			files, err := filepath.Glob(filepath.Join(samples, name, "*.json"))
			if err != nil || len(files) == 0 {
				t.Fatalf("no samples of %s: %v", name, err)
			}
			for _, file := range files {
				body, err := os.ReadFile(file)
				storetest.Must(t, err)
				request := relay.Request{Method: http.MethodPost, Header: sample.Header(name, "sample", uint64(sent), time.Now()), Body: body}
				r.MustSend(name, request)
				sent++
				if got := handler.Await(sent)[sent-1]; !bytes.Equal(got.Body, body) || !verifies(t, name, rig.Secret, got) {
					t.Errorf("%s arrived changed, or without a valid signature", file)
				}
			}
		}
	})
}

func TestRepeatsAreDeliveredOnce(t *testing.T) {
	t.Parallel()
	storetest.OnBoth(t, func(t *testing.T, db storetest.Database) {
		handler := rig.NewHandler(t)
		r := rig.Start(t, db, rig.Config("paddle", handler.URL))
		event := rig.Update("evt_1")
		var senders sync.WaitGroup
		for range 50 {
			senders.Go(func() { r.MustSend("paddle", event) })
		}
		senders.Wait()
		awaitStatuses(t, r, map[string]int{"delivered": 1})
		r.Kill()
		r.Start()
		underAnotherNotification := rig.Body(bytes.Replace(event.Body, []byte("{"), []byte(`{"notification_id":"ntf_2",`), 1))
		r.MustSend("paddle", event, underAnotherNotification)
		awaitStatuses(t, r, map[string]int{"delivered": 1})
		if n := len(handler.Received()); n != 1 {
			t.Errorf("the handler got %d requests, want 1", n)
		}
	})
}

func TestARepeatRequeuesWhatFailed(t *testing.T) {
	t.Parallel()
	storetest.OnBoth(t, func(t *testing.T, db storetest.Database) {
		handler := rig.NewHandler(t)
		handler.Answer(rig.Status(http.StatusNotFound))
		r := rig.Start(t, db, rig.Config("paddle", handler.URL, "retry: {initial: 20ms, max: 50ms, for: 100ms}"))
		event := rig.Update("evt_1")
		r.MustSend("paddle", event)
		awaitStatuses(t, r, map[string]int{"failed": 1})
		r.AwaitLog("delivery.failed")
		handler.Answer(nil)
		r.MustSend("paddle", event)
		awaitStatuses(t, r, map[string]int{"delivered": 1})
	})
}

func lemonSqueezy(eventType, object, id, status string, at time.Time) relay.Request {
	return rig.Body(fmt.Appendf(nil, `{"meta":{"event_name":%q},"data":{"type":%q,"id":%q,"attributes":{"status":%q,"updated_at":%q}}}`,
		eventType, object, id, status, at.UTC().Format("2006-01-02T15:04:05.000000Z")))
}

func TestDistinctEventsAreNotTakenForRepeats(t *testing.T) {
	t.Parallel()
	storetest.OnBoth(t, func(t *testing.T, db storetest.Database) {
		handler := rig.NewHandler(t)
		shopify := fmt.Sprintf("  shopify: {provider: shopify, secret: %s, destinations: {app: {url: %s}}}\n", rig.Secret, handler.URL)
		r := rig.Start(t, db, rig.Config("lemonsqueezy", handler.URL)+shopify)
		at := time.Now().Add(-time.Hour).Truncate(time.Second)
		r.MustSend("lemonsqueezy",
			lemonSqueezy("subscription_updated", "subscriptions", "7", "active", at),
			lemonSqueezy("subscription_updated", "subscriptions", "7", "paused", at.Add(time.Second)),
			lemonSqueezy("subscription_updated", "subscriptions", "7", "active", at.Add(2*time.Second)),
			lemonSqueezy("order_created", "orders", "7", "paid", at))
		// As floats these ids are equal, and the older would be withheld behind the newer.
		for i, id := range []string{"9007199254740992", "9007199254740993"} {
			body := fmt.Appendf(nil, `{"id":%s,"updated_at":%q}`, id, at.Add(-time.Duration(i)*time.Minute).Format(time.RFC3339))
			r.MustSend("shopify", relay.Request{Method: http.MethodPost, Header: sample.Header("shopify", "products/update", uint64(i), at), Body: body})
			handler.Await(5 + i)
		}
		awaitStatuses(t, r, map[string]int{"delivered": 6})
	})
}

func TestOddBytesSurviveRetryAndReplay(t *testing.T) {
	t.Parallel()
	storetest.OnBoth(t, func(t *testing.T, db storetest.Database) {
		bodies := map[string]string{
			`{"event_id":"a","url":"a\/b","k":1,"k":2,"n":1.10}`: "application/json",
			"{\r\n\"event_id\": \"b\"\r\n}\r\n":                  "application/json; charset=utf-8",
			"\uFEFF{\"event_id\":\"c\"}":                         "application/json",
			"{\"event_id\":\"d\",\"name\":\"Jos\xe9\"}":          "application/json; charset=iso-8859-1",
			"a=b+c&d=e%20f": "application/x-www-form-urlencoded",
			`{"event_id":"e","event_type":"a\u0000b","data":{"id":"x\r\n"}}`: "application/json",
			"\x00\xff not json": "application/octet-stream",
		}
		handler := rig.NewHandler(t)
		handler.Answer(func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Weir-Attempt") == "1" {
				http.Error(w, "\x00\x00", http.StatusInternalServerError)
			}
		})
		r := rig.Start(t, db, rig.Config("paddle", handler.URL, rig.QuickRetry))
		for body, contentType := range bodies {
			r.MustSend("paddle", relay.Request{Method: http.MethodPost, Body: []byte(body),
				Header: http.Header{"Content-Type": {contentType}, "X-Odd": {"\xff"}}})
		}
		awaitStatuses(t, r, map[string]int{"delivered": len(bodies)})
		r.CLI("replay", "--all", "--yes")
		for _, got := range handler.Await(3 * len(bodies)) {
			if want, known := bodies[string(got.Body)]; !known || got.Header.Get("Content-Type") != want || got.Header.Get("X-Odd") != "\xff" {
				t.Errorf("the handler got %q with headers %q", got.Body, got.Header)
			}
		}
	})
}

// sendChunked sends a signed body without a length, in chunks of the given size.
func sendChunked(t *testing.T, r *rig.Relay, body []byte, chunk int) int {
	t.Helper()
	signed := rig.Sign(t, "paddle", rig.Secret, r.URL("/you/paddle"), rig.Body(body))
	reader, writer := io.Pipe()
	go func() {
		for rest := body; len(rest) > 0; rest = rest[min(chunk, len(rest)):] {
			_, _ = writer.Write(rest[:min(chunk, len(rest))])
		}
		_ = writer.Close()
	}()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, signed.URL, reader)
	storetest.Must(t, err)
	request.Header = signed.Header
	response, err := http.DefaultClient.Do(request)
	storetest.Must(t, err)
	defer response.Body.Close()
	return response.StatusCode
}

func TestBodyLimit(t *testing.T) {
	t.Parallel()
	storetest.OnBoth(t, func(t *testing.T, db storetest.Database) {
		handler := rig.NewHandler(t)
		r := rig.Start(t, db, rig.Config("paddle", handler.URL))
		over := make([]byte, relay.DefaultMaxBody+1)
		_, _ = rand.Read(over[:1<<20])
		splitCharacters := []byte(`{"event_id":"é€😀"}`)

		r.MustSend("paddle", rig.Body(over[1:]))
		handler.Await(1)
		statuses := []int{sendChunked(t, r, over[:len(over)-1], 1<<20)}
		handler.Await(2)
		statuses = append(statuses, sendChunked(t, r, splitCharacters, 1), sendChunked(t, r, over, 1<<20),
			rawStatus(t, r, fmt.Sprintf("POST /you/paddle HTTP/1.1\r\nHost: weir\r\nContent-Length: %d\r\n\r\n", len(over))))
		if fmt.Sprint(statuses) != "[200 200 413 413]" {
			t.Errorf("answers %v", statuses)
		}
		for i, want := range [][]byte{over[1:], over[:len(over)-1], splitCharacters} {
			if !bytes.Equal(handler.Await(3)[i].Body, want) {
				t.Errorf("body %d arrived changed", i)
			}
		}
		if recorded := strings.Count(r.CLI("rejected", "list", "--json"), "too_large"); recorded != 2 {
			t.Errorf("%d oversized requests were recorded, want 2", recorded)
		}
	})
}

// rawSend writes bytes to the inbound listener, and leaves the connection open.
func rawSend(t *testing.T, r *rig.Relay, text string) net.Conn {
	t.Helper()
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", strings.TrimPrefix(r.URL(""), "http://"))
	storetest.Must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	storetest.Must(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	_, err = io.WriteString(conn, text)
	storetest.Must(t, err)
	return conn
}

func rawStatus(t *testing.T, r *rig.Relay, text string) int {
	t.Helper()
	response, err := http.ReadResponse(bufio.NewReader(rawSend(t, r, text)), nil)
	storetest.Must(t, err)
	defer response.Body.Close()
	return response.StatusCode
}

func TestRefusals(t *testing.T) {
	t.Parallel()
	handler := rig.NewHandler(t)
	r := rig.Start(t, storetest.NewSQLite(t), rig.Config("paddle", handler.URL))
	good := rig.Sign(t, "paddle", rig.Secret, r.URL("/you/paddle"), rig.Update("evt_1"))
	signature := good.Header.Get("Paddle-Signature")
	for _, bad := range []string{"", "junk", "ts=;h1=", signature[:len(signature)-9], strings.Replace(signature, "ts=1", "ts=2", 1)} {
		for range 20 {
			request := good
			request.Header = http.Header{"Paddle-Signature": {bad}}
			if status := rig.Do(request); status != http.StatusUnauthorized {
				t.Fatalf("signature %q: answered %d, want 401", bad, status)
			}
		}
	}
	if lines := strings.Count(r.Log(), "request rejected"); lines < 2 || lines > 20 {
		t.Errorf("100 rejections logged %d lines", lines)
	}
	for path, want := range map[string]int{"/you/paddle/": 200, "/You/Paddle": 200, "/you/paddle/x": 404, "/you/other": 404, "/": 404} {
		good.URL = r.URL(path)
		if status := rig.Do(good); status != want {
			t.Errorf("%s answered %d, want %d", path, status, want)
		}
	}
	if status := rawStatus(t, r, "POST /you/paddle HTTP/1.1\r\nHost: weir\r\nX-Big: "+strings.Repeat("a", 80<<10)+"\r\n\r\n"); status != 431 {
		t.Errorf("oversized headers answered %d, want 431", status)
	}
	awaitStatuses(t, r, map[string]int{"delivered": 1})
}

func TestSlowLargeSendersTimeOutAndStarveNobody(t *testing.T) {
	t.Parallel()
	handler := rig.NewHandler(t)
	r := rig.Start(t, storetest.NewSQLite(t), rig.Config("paddle", handler.URL))
	start := fmt.Sprintf("POST /you/paddle HTTP/1.1\r\nHost: weir\r\nContent-Length: %d\r\n\r\n", relay.DefaultMaxBody)
	var stalled []net.Conn
	for range 120 {
		stalled = append(stalled, rawSend(t, r, start+strings.Repeat("x", 66<<10)))
	}
	stalled = append(stalled, rawSend(t, r, "POST /you/paddle HTTP/1.1\r\nHo"))
	r.MustSend("paddle", rig.Update("evt_1"))
	handler.Await(1)
	for _, conn := range stalled {
		if _, err := io.Copy(io.Discard, conn); os.IsTimeout(err) {
			t.Fatal("a stalled sender was never cut off")
		}
	}
}

func TestOnlyATrustedProxyNamesTheSender(t *testing.T) {
	t.Parallel()
	handler := rig.NewHandler(t)
	config := strings.Replace(rig.Config("paddle", handler.URL), "    destinations:", "    allow_from: [192.0.2.0/24]\n    destinations:", 1)
	r := rig.New(t, storetest.NewSQLite(t), config)
	r.Args = []string{"--public-url", "https://example.com/hooks/"}
	r.Start()
	send := func(path, forwardedFor string) int {
		request := rig.Sign(t, "paddle", rig.Secret, r.URL(path), rig.Update(rand.Text()))
		request.Header.Set("X-Forwarded-For", forwardedFor)
		return rig.Do(request)
	}
	statuses := []int{send("/you/paddle", "192.0.2.1")}
	r.Reload(config + "trusted_proxies: [127.0.0.1]\n")
	statuses = append(statuses, send("/you/paddle", "192.0.2.1, 198.51.100.1"), send("/you/paddle", "192.0.2.1"), send("/hooks/you/paddle", "192.0.2.1"))
	if fmt.Sprint(statuses) != "[401 401 200 200]" {
		t.Errorf("answers %v", statuses)
	}
	if got := handler.Await(2)[0].Header.Get("X-Forwarded-For"); got != "" {
		t.Errorf("the handler was told X-Forwarded-For: %s", got)
	}
	if !strings.Contains(r.CLI("status", "--json"), "https://example.com/hooks/you/paddle") {
		t.Error("the status does not show the public URL")
	}
}
