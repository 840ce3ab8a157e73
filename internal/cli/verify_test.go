package cli

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weirhq/weir/internal/provider"
)

// runOffline runs a command that needs no relay, and returns its output and exit code.
func runOffline(stdin string, args ...string) (string, int) {
	var out strings.Builder
	root, started := rootCommand(), false
	markStart(root, &started)
	root.SetArgs(args)
	root.SetIn(strings.NewReader(stdin))
	root.SetOut(&out)
	switch err := root.Execute(); {
	case err == nil:
		return out.String(), 0
	case !started || errors.As(err, new(usageError)):
		return err.Error(), exitUsage
	default:
		return out.String() + err.Error(), exitFailure
	}
}

// inUTF16 is a line of ASCII as Windows PowerShell redirects it to a file.
func inUTF16(line string) string {
	return "\xff\xfe" + strings.Join(strings.Split(line+"\r\n", ""), "\x00") + "\x00"
}

func TestVerify(t *testing.T) {
	// GitHub's published example.
	const (
		secret = "It's a Secret to Everybody"
		body   = "Hello, World!"
		header = "X-Hub-Signature-256: sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
	)
	dir := t.TempDir()
	file := func(name, content string) string {
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	configFile := file("weir.yaml", "sources:\n  own:\n    provider: custom\n    secret: \""+secret+"\"\n    custom: {header: X-Hub-Signature-256, prefix: sha256=}\n")
	github := func(more ...string) []string { return append([]string{"verify", "--provider", "GitHub"}, more...) }
	for name, c := range map[string]struct {
		body string
		args []string
		exit int
		want string
	}{
		"valid":            {body, github("--secret", secret, "-H", header, "-H", "x-github-event:ping\x1b"), 0, `ping\x1b`},
		"json":             {body, github("--secret", "old", "--secret", secret, "-H", header, "--json"), 0, `"valid":true`},
		"saved files":      {body, github("--secret-file", file("s", secret+"\r\n"), "-H", "@"+file("h", "\ufeffPOST /x HTTP/1.1\r\n"+header+"\r\n\r\n")), 0, "Valid"},
		"UTF-16 files":     {body, github("--secret-file", file("s16", inUTF16(secret)), "-H", "@"+file("h16", inUTF16(header))), 0, "Valid"},
		"no secret file":   {body, github("--secret-file", filepath.Join(dir, "none"), "-H", header), 2, "--secret-file"},
		"no header file":   {body, github("--secret", secret, "-H", "@"+filepath.Join(dir, "none")), 2, "--header"},
		"custom source":    {body, []string{"verify", "--source", "own", "--config", configFile, "-H", header}, 0, "Valid custom"},
		"wrong secret":     {body, github("--secret", "other", "-H", header), 1, "wrong secret"},
		"stray space":      {body, github("--secret", secret+" ", "-H", header), 1, "whitespace"},
		"added newline":    {body + "\n", github("--secret", secret, "-H", header), 1, "trailing newline"},
		"other provider":   {body, []string{"verify", "--provider", "stripe", "--secret", secret, "-H", header}, 1, "provider: github"},
		"unusable secret":  {body, []string{"verify", "--provider", "svix", "--secret", secret}, 1, "must be base64"},
		"unsigned probe":   {"webhook_id=7", []string{"verify", "--provider", "woocommerce", "--secret", secret}, 1, "unsigned handshake"},
		"unknown provider": {body, []string{"verify", "--provider", "lemon-squeezy", "--secret", secret}, 2, "did you mean lemonsqueezy"},
		"unknown source":   {body, []string{"verify", "--source", "other", "--config", configFile}, 2, "default/own"},
		"no secret":        {body, github("-H", header), 2, "--secret"},
		"no URL":           {body, []string{"verify", "--provider", "square", "--secret", secret}, 2, "--url"},
		"bad header":       {body, github("--secret", secret, "-H", "sha256=abc"), 2, "Name: value"},
		"milliseconds":     {body, github("--secret", secret, "--at", "1790000000000"), 2, "Unix seconds"},
	} {
		t.Run(name, func(t *testing.T) {
			out, exit := runOffline(c.body, c.args...)
			if exit != c.exit || !strings.Contains(out, c.want) || strings.Contains(out, secret) || strings.Contains(out, "757107ea") {
				t.Errorf("got exit %d and %q, want exit %d and %q", exit, out, c.exit, c.want)
			}
		})
	}
}

func TestProviders(t *testing.T) {
	out, exit := runOffline("", "providers", "--json")
	lines := strings.Split(strings.TrimSpace(out), "\n")
	if exit != 0 || len(lines) != len(provider.All()) {
		t.Fatalf("got exit %d and %d lines", exit, len(lines))
	}
	for i, line := range lines {
		var profile provider.Profile
		if err := json.Unmarshal([]byte(line), &profile); err != nil || profile.Name != provider.All()[i].Name {
			t.Errorf("line %d is %q: %v", i, line, err)
		}
	}
	if out, exit := runOffline("", "providers", "Paddle"); exit != 0 || !strings.Contains(out, "Paddle-Signature: ts=<timestamp>;h1=<hex>") {
		t.Errorf("got exit %d and %q", exit, out)
	}
	if out, exit := runOffline("", "providers", "custom"); exit != exitUsage || !strings.Contains(out, "custom-providers.md") {
		t.Errorf("got exit %d and %q", exit, out)
	}
	if out, exit := runOffline("", "providers", "strype"); exit != exitUsage || !strings.Contains(out, "not a known provider") {
		t.Errorf("got exit %d and %q", exit, out)
	}
}
