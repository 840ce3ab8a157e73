package official_test

import (
	"bufio"
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/weirhq/weir/internal/relay"
)

// nodeCommand returns a command that runs a script until the test ends, or skips the test.
func nodeCommand(t *testing.T, script string) *exec.Cmd {
	t.Helper()
	if _, err := exec.LookPath("node"); err != nil {
		t.Skip("node is not installed")
	}
	if _, err := os.Stat("node_modules"); err != nil {
		t.Skip("node_modules is absent: run npm ci in test/official")
	}
	node := exec.CommandContext(t.Context(), "node", "--import", "tsx", script)
	node.Stderr = os.Stderr
	return node
}

// startNode runs verify.ts, and returns a way to reach each of its verifiers.
func startNode(t *testing.T) func(name string) verifier {
	t.Helper()
	node := nodeCommand(t, "verify.ts")
	in, inErr := node.StdinPipe()
	out, outErr := node.StdoutPipe()
	if err := errors.Join(inErr, outErr, node.Start()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = node.Wait() }) // the test's context has ended it by then
	lines := bufio.NewScanner(out)
	if !lines.Scan() || lines.Text() != "ready" {
		t.Fatalf("verify.ts did not start: %q", lines.Text())
	}
	return func(name string) verifier {
		return func(secret string, req relay.Request) error {
			headers := map[string]string{}
			for header := range req.Header {
				headers[strings.ToLower(header)] = req.Header.Get(header)
			}
			err := json.NewEncoder(in).Encode(struct {
				Verifier string            `json:"verifier"`
				Secret   string            `json:"secret"`
				Method   string            `json:"method"`
				URL      string            `json:"url"`
				Headers  map[string]string `json:"headers"`
				Body     string            `json:"body"`
			}{name, secret, req.Method, req.URL, headers, string(req.Body)})
			if err != nil || !lines.Scan() {
				return errors.Join(errors.New("verify.ts has stopped"), err)
			}
			if lines.Text() != "accepted" {
				return errors.New(lines.Text())
			}
			return nil
		}
	}
}

func TestNodeLibrariesAcceptDeliveries(t *testing.T) {
	library := startNode(t)
	for _, name := range []string{"paddle", "stripe", "github", "shopify", "standard-webhooks", "svix", "slack", "twilio", "square", "hubspot"} {
		t.Run(name, func(t *testing.T) { checkDeliveries(t, name, library(name)) })
	}
	t.Run("challenge", func(t *testing.T) {
		e, req := endpoint(t, "standard-webhooks", nextSecret), relay.Request{Header: http.Header{"Webhook-Challenge": {"abc"}}}
		if err := e.Sign(&req, time.Now()); err != nil {
			t.Fatal(err)
		}
		receipt := e.Receive(&req, time.Now())
		req.Body = []byte(receipt.Reply.Header.Get("Webhook-Challenge-Response"))
		if err := library("challenge")(nextSecret, req); err != nil || receipt.Event {
			t.Errorf("got %+v: %v", receipt, err)
		}
	})
}
