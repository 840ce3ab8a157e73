package official_test

import (
	"bufio"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"testing"
	"time"

	"github.com/stripe/stripe-go/v85/webhook"

	"github.com/weirhq/weir/internal/sample"
	"github.com/weirhq/weir/internal/store/storetest"
	"github.com/weirhq/weir/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// tolerance is that of Paddle's SDKs. Stripe's handler is given the same, in place of its five minutes.
const tolerance = 5 * time.Second

func paddleHandler(t *testing.T) http.Handler {
	node := nodeCommand(t, "paddle-handler.ts")
	node.Env = append(os.Environ(), "PADDLE_SECRET="+rig.Secret)
	out, err := node.StdoutPipe()
	storetest.Must(t, errors.Join(err, node.Start()))
	t.Cleanup(func() { _ = node.Wait() }) // the test's context has ended it by then
	lines := bufio.NewScanner(out)
	if !lines.Scan() {
		t.Fatal("paddle-handler.ts did not start")
	}
	address, err := url.Parse(lines.Text())
	storetest.Must(t, err)
	return httputil.NewSingleHostReverseProxy(address)
}

func stripeHandler(*testing.T) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		event, err := webhook.ConstructEventWithOptions(body, r.Header.Get("Stripe-Signature"), rig.Secret,
			webhook.ConstructEventOptions{Tolerance: tolerance, IgnoreAPIVersionMismatch: true})
		if err != nil {
			http.Error(w, err.Error(), http.StatusUnauthorized)
			return
		}
		_, _ = io.WriteString(w, event.ID)
	})
}

func TestSDKsAcceptALateDeliveryAndARetry(t *testing.T) {
	for name, test := range map[string]struct {
		eventType string
		start     func(*testing.T) http.Handler
	}{
		"paddle": {"subscription.created", paddleHandler},
		"stripe": {"customer.subscription.created", stripeHandler},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			sdk, front := test.start(t), rig.NewHandler(t)
			verdicts := make(chan *httptest.ResponseRecorder, 8)
			front.Answer(func(w http.ResponseWriter, r *http.Request) {
				verdict := httptest.NewRecorder()
				sdk.ServeHTTP(verdict, r)
				verdicts <- verdict
				if r.Header.Get("Weir-Attempt") == "1" {
					w.WriteHeader(http.StatusInternalServerError)
				}
			})
			// Even with jitter, the retry comes too late for the first attempt's signature.
			r := rig.Start(t, storetest.NewSQLite(t), rig.Config(name, front.URL, "retry: {initial: 8s}"))
			event, err := sample.One(name, test.eventType, sample.Options{Start: time.Now()})
			storetest.Must(t, err)

			r.CLI("pause", name+"/app")
			original := rig.Sign(t, name, rig.Secret, r.URL("/you/"+name), event.Request)
			if status := rig.Do(original); status != http.StatusOK {
				t.Fatalf("the relay answered %d", status)
			}
			time.Sleep(tolerance + time.Second)
			r.CLI("resume", name+"/app")
			front.Await(2)
			id := rig.JSON[struct {
				ID string `json:"provider_event_id"`
			}](r, "events", "list")[0].ID
			for _, attempt := range []string{"the late delivery", "the retry"} {
				if verdict := <-verdicts; verdict.Code != http.StatusOK || verdict.Body.String() != id {
					t.Errorf("%s: the SDK said %d %s, want %s", attempt, verdict.Code, verdict.Body, id)
				}
			}

			original.URL = front.URL
			rig.Do(original)
			if verdict := <-verdicts; verdict.Code != http.StatusUnauthorized {
				t.Errorf("the SDK answered %d to the provider's own old signature, so it proves nothing", verdict.Code)
			}
		})
	}
}
