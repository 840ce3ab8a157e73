package provider_test

import (
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"strings"
	"testing"
	"time"

	"github.com/weirhq/weir/internal/relay"
)

func TestDiagnose(t *testing.T) {
	body := func(text string) func(*relay.Request) { return func(req *relay.Request) { req.Body = []byte(text) } }
	rewrite := func(header string, change func(string) string) func(*relay.Request) {
		return func(req *relay.Request) { req.Header.Set(header, change(req.Header.Get(header))) }
	}
	for _, c := range []struct {
		sender, receiver, secret, sent string
		change                         func(*relay.Request)
		age                            time.Duration
		want                           string
	}{
		{sender: "paddle", secret: " " + oldSecret + "\u00a0", want: "whitespace around"},
		{sender: "paddle", secret: oldSecret + " ", age: time.Hour, want: "whitespace around"},
		{sender: "paddle", secret: `"` + oldSecret + `"`, want: "quotation marks"},
		{sender: "stripe", secret: strings.TrimPrefix(oldSecret, "whsec_"), want: "prefix is part of it"},
		{sender: "stripe", secret: "sk_live_123", want: "may be an API key"},
		{sender: "stripe", secret: newSecret, want: "test and live"},
		{sender: "stripe", age: time.Hour, want: "clock"},
		{sender: "github", change: body("{}\n"), want: "without its trailing newline"},
		{sender: "github", sent: "{}\n", change: body("{}"), want: "with a trailing newline"},
		{sender: "github", sent: "{\n}", change: body("{\r\n}"), want: "LF line endings"},
		{sender: "github", change: body("{ }"), want: "JSON formatting"},
		{sender: "github", change: body("\ufeff{}"), want: "byte order mark"},
		{sender: "square", change: func(req *relay.Request) { req.URL = strings.Replace(req.URL, "https", "http", 1) }, want: "URL with https"},
		{sender: "twilio", sent: "a=1", change: func(req *relay.Request) { req.URL += "/" }, want: "without its trailing slash"},
		{sender: "github", change: rewrite("X-Hub-Signature-256", func(v string) string { return v[len("sha256="):] }), want: "its prefix"},
		{sender: "lemonsqueezy", want: "written in base64 where hex", change: rewrite("X-Signature", func(v string) string {
			sum, _ := hex.DecodeString(v)
			return base64.StdEncoding.EncodeToString(sum)
		})},
		{sender: "polar", receiver: "standard-webhooks", want: "keyed by the secret as it is written"},
		{sender: "stripe", receiver: "paddle", want: "verifies with this secret as provider: stripe"},
		{sender: "stripe", receiver: "paddle", secret: newSecret, want: "Stripe-Signature, which belongs to stripe"},
		{sender: "gumroad", receiver: "paddle", want: "has a secret set"},
		{sender: "paddle"},
	} {
		req := signed(t, endpoint(t, c.sender, oldSecret), post(cmp.Or(c.sent, "{}")))
		if c.change != nil {
			c.change(req)
		}
		hints := strings.Join(endpoint(t, cmp.Or(c.receiver, c.sender), cmp.Or(c.secret, oldSecret)).Diagnose(req, now.Add(c.age)), "\n")
		if !strings.Contains(hints, c.want) || (hints == "") != (c.want == "") || strings.Contains(hints, oldSecret[len("whsec_"):]) {
			t.Errorf("%s: got %q, want %q", c.sender, hints, c.want)
		}
	}
}
