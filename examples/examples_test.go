// Package examples_test builds and starts each example, and rehearses it.
package examples_test

import (
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/weirhq/weir/internal/rehearse"
	"github.com/weirhq/weir/internal/relay"
	"github.com/weirhq/weir/internal/sample"
	"github.com/weirhq/weir/internal/transport"
)

const secret = "example-secret"

func TestGo(t *testing.T) {
	t.Parallel()
	dir, port := t.TempDir(), freePort(t)
	binary := filepath.Join(dir, "handler.exe")
	build(t, command(t, "go", "go", "build", "-o", binary, "."))
	base := serve(t, command(t, "go", binary, "-listen", "127.0.0.1:"+port, "-database", filepath.Join(dir, "billing.db")), port)
	judge(t, base, "paddle", "canceled")
	judge(t, base, "stripe", "canceled")
}

func TestNextJS(t *testing.T) {
	t.Parallel()
	const next = "node_modules/next/dist/bin/next"
	if _, err := exec.LookPath("node"); err != nil {
		t.Skip("the Next.js example needs node, which is not installed")
	}
	if _, err := os.Stat(filepath.Join("nextjs", next)); err != nil {
		t.Skip("the Next.js example needs its node_modules: run npm ci in examples/nextjs")
	}
	build(t, command(t, "nextjs", "node", next, "build"))
	port := freePort(t)
	start := command(t, "nextjs", "node", next, "start", "--hostname", "127.0.0.1", "--port", port)
	start.Env = append(start.Env, "DATABASE_DIR="+t.TempDir())
	base := serve(t, start, port)
	judge(t, base, "paddle", "canceled")
	judge(t, base, "lemonsqueezy", "expired")
}

func judge(t *testing.T, base, provider, ended string) {
	t.Helper()
	target := rehearse.Target{Provider: provider, Secret: secret, URL: base + "/api/" + provider}
	// The deadline is not the provider's, because a loaded machine must not fail the test.
	report, err := rehearse.Run(t.Context(), rehearse.Options{
		Target: target, StateURL: base + "/api/state/{entity}", Settle: 10 * time.Millisecond, Deadline: time.Minute,
	})
	if err != nil || !report.Passed || report.Count(rehearse.Pass) != len(report.Checks) {
		t.Fatalf("%s: %+v, %v", provider, report, err)
	}

	sender, err := rehearse.NewSender(target)
	if err != nil {
		t.Fatal(err)
	}
	defer sender.Close()
	const seed = 1
	messages := []rehearse.Message{{Lifecycle: true, Shuffle: true, Seed: seed}, {}}
	// The providers' own parsers are in these handlers, so this also proves every sample.
	for _, eventType := range sample.Types(provider) {
		messages = append(messages, rehearse.Message{Type: eventType})
	}
	for _, message := range messages {
		if _, err := sender.SendAll(t.Context(), message, func(result rehearse.Result) error {
			if result.Code != http.StatusOK {
				t.Errorf("%s %s: %s", provider, result.Type, result.Outcome())
			}
			return nil
		}); err != nil {
			t.Fatal(err)
		}
	}
	events, err := sample.Lifecycle(provider, sample.Options{Seed: seed})
	if err != nil {
		t.Fatal(err)
	}
	if state := get(t, base+"/api/state/"+events[len(events)-1].Entity).Body; gjson.GetBytes(state, "status").Str != ended {
		t.Errorf("%s: a shuffled lifecycle left %s, want %s", provider, state, ended)
	}
}

func command(t *testing.T, dir, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), name, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = dir, t.Output(), t.Output(), time.Second
	cmd.Env = append(os.Environ(), "NEXT_TELEMETRY_DISABLED=1", "EXPOSE_STATE=1",
		"PADDLE_SECRET="+secret, "LEMONSQUEEZY_SECRET="+secret, "STRIPE_SECRET="+secret)
	return cmd
}

func build(t *testing.T, cmd *exec.Cmd) {
	t.Helper()
	if err := cmd.Run(); err != nil {
		t.Fatalf("%s: %v", cmd, err)
	}
}

// serve starts a server that ends with the test, and returns its URL once it answers.
func serve(t *testing.T, cmd *exec.Cmd, port string) string {
	t.Helper()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	base := "http://127.0.0.1:" + port
	for deadline := time.Now().Add(2 * time.Minute); !get(t, base+"/api/state/none").OK(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("%s did not come up", cmd)
		}
	}
	return base
}

func get(t *testing.T, url string) relay.Answer {
	t.Helper()
	client, err := transport.NewNetwork().Client(transport.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	return client.Do(t.Context(), relay.Request{Method: http.MethodGet, URL: url})
}

func freePort(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	return port
}
