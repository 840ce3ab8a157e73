package provider_test

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weirhq/weir/internal/provider"
	"github.com/weirhq/weir/internal/relay"
)

func TestEveryRowIsComplete(t *testing.T) {
	// These borrow another's scheme, or have no signature to make a vector of.
	covered := []string{"clerk", "resend", "openai", "dodo-payments", "replicate", "revenuecat", "chargebee", "gumroad"}
	for _, v := range readVectors(t, "vectors.jsonl") {
		covered = append(covered, v.Provider)
	}
	for _, p := range provider.All() {
		if found, _ := provider.Lookup(" " + strings.ToUpper(p.Name)); found != p {
			t.Errorf("%s is not found by its name, or shares it", p.Name)
		}
		if !slices.Contains(covered, p.Name) || len(p.Setup) == 0 || slices.Contains([]string{p.Title, p.Secret, p.Checked, p.Live.Summary}, "") {
			t.Errorf("%s lacks vectors, a title, its secret, set-up steps, retries or how it was checked", p.Name)
		}
	}
}

func TestCurvesAgreeWithThePublishedFigures(t *testing.T) {
	for _, c := range []struct {
		provider string
		within   time.Duration
		attempts int
	}{
		{"paddle", time.Minute, 2}, {"paddle", time.Hour, 10}, {"paddle", 24 * time.Hour, 45}, {"paddle", 48 * time.Hour, 60},
		{"lemonsqueezy", 155 * time.Second, 4}, {"shopify", 4 * time.Hour, 9}, {"github", time.Hour, 1},
		{"polar", time.Hour, 10}, {"hubspot", 24 * time.Hour, 11}, {"paypal", 72 * time.Hour, 26}, {"fastspring", 8 * 24 * time.Hour, 13},
	} {
		p, _ := provider.Lookup(c.provider)
		attempts := 1
		for attempts <= len(p.Live.Gaps) && (provider.Curve{Gaps: p.Live.Gaps[:attempts]}).Span() <= c.within {
			attempts++
		}
		if attempts != c.attempts {
			t.Errorf("%s makes %d attempts within %s, want %d", c.provider, attempts, c.within, c.attempts)
		}
	}
}

func TestBadSettingsNameTheirFieldAndNeverTheSecret(t *testing.T) {
	const marker = "MARKER!"
	source := func(name string, secrets ...string) relay.SourceSettings {
		return relay.SourceSettings{Provider: name, Secrets: secrets}
	}
	for _, c := range []struct {
		settings       relay.SourceSettings
		field, problem string
	}{
		{source("", marker), "provider", "missing"},
		{source("Lemon Squeezy", marker), "provider", "did you mean lemonsqueezy"},
		{source("paddle"), "secret", "verify: false"},
		{source("paddle", " \r\n"), "secret", "empty"},
		{source("svix", oldSecret, marker), "secrets", "number 2 must be base64"},
		{source("svix", "whsk_"+marker), "secret", "private key"},
		{source("svix", "whpk_AAAA"), "secret", "Ed25519"},
		{source("gitlab", "whsec_"+marker), "secret", "base64"},
		{source("discord", "abcd"), "secret", "64 hex digits"},
		{source("sendgrid", marker), "secret", "public key"},
		{source("paddle-classic", "AAAA"), "secret", "RSA public key"},
		{source("adyen", marker), "secret", "hex"},
		{source("postmark", marker), "secret", "user:password"},
		{source("gumroad", marker), "secret", "16 or more"},
		{source("telegram", marker+"\nx"), "secret", "control character"},
		{source("custom", marker), "custom", "missing"},
		{relay.SourceSettings{Provider: "paddle", Secrets: []string{marker}, Custom: &relay.CustomProvider{}}, "custom", "only for"},
	} {
		_, err := provider.NewEndpoint(c.settings, nil)
		got, ok := errors.AsType[*relay.FieldError](err)
		if !ok || got.Field != c.field || !strings.Contains(got.Problem, c.problem) || strings.Contains(got.Problem, marker) {
			t.Errorf("%s: got %v, want %s: …%s…", c.settings.Provider, err, c.field, c.problem)
		}
	}
}

func TestSecretsAsPeopleSaveThem(t *testing.T) {
	for _, v := range readVectors(t, "vectors.jsonl") {
		spellings := []string{v.Secret + "\n", "\ufeff" + v.Secret + "\r\n"}
		if v.Provider == "paddle-classic" {
			for _, newline := range []string{"\r\n", " ", `\n`, ""} {
				spellings = append(spellings, strings.ReplaceAll(v.Secret, "\n", newline))
			}
		}
		if v.Provider == "svix" {
			spellings = append(spellings, strings.TrimRight(v.Secret, "="), strings.TrimPrefix(v.Secret, "whsec_"), "v1,"+v.Secret)
		}
		for _, v.Secret = range spellings {
			if got := verdict(v.endpoint(t), v.request(), v.time()); (got == "ok") != v.Valid {
				t.Errorf("%s/%s with %q: %s", v.Provider, v.Name, v.Secret, got)
			}
		}
	}
}

func TestKeysThatAreNotTheSecretsText(t *testing.T) {
	for _, c := range []struct{ provider, secret, signer, key string }{
		{"woocommerce", "a&amp;b&#039;&copy;", "woocommerce", "a&b'&copy;"},
		{"openai", "plain", "standard-webhooks", "whsec_cGxhaW4="},
		{"openai", "whsec_cGxhaW4=", "standard-webhooks", "whsec_cGxhaW4="},
	} {
		if got := verdict(endpoint(t, c.provider, c.secret), signed(t, endpoint(t, c.signer, c.key), post(`{}`)), now); got != "ok" {
			t.Errorf("%s with %q: %s", c.provider, c.secret, got)
		}
	}
	// GitLab's mode comes from the secret, so a signing token is no bearer token.
	if got := verdict(endpoint(t, "gitlab", oldSecret), post(`{}`, "X-Gitlab-Token: "+oldSecret), now); got != provider.CodeMissing {
		t.Errorf("gitlab: %s", got)
	}
}

func TestTolerance(t *testing.T) {
	for _, c := range []struct {
		provider       string
		tolerance, age time.Duration
		want           string
	}{
		{"paddle", 0, 300 * time.Second, ""},
		{"paddle", 0, 412 * time.Second, "clock off by 412 s"},
		{"stripe", 0, -301 * time.Second, "in the future"},
		{"paddle", time.Hour, time.Hour, ""},
		{"svix", 5 * time.Second, 6 * time.Second, "tolerance is 5 s"},
		{"twitch", 0, 600 * time.Second, ""},
		{"zoom", 0, time.Hour, ""},
		{"zoom", time.Minute, time.Hour, "clock off by 3600 s"},
		{"mailgun", 0, 9 * time.Hour, ""},
		{"mailgun", time.Hour, 9 * time.Hour, "clock off"},
	} {
		e := compile(t, relay.SourceSettings{Provider: c.provider, Secrets: []string{oldSecret}, Tolerance: relay.Duration(c.tolerance)})
		why := e.Receive(signed(t, e, post(`{}`)), now.Add(c.age)).Rejection
		if (why == nil) != (c.want == "") || why != nil && (!strings.Contains(why.Reason, c.want) || !why.WellFormed) {
			t.Errorf("%+v: got %+v", c, why)
		}
	}
}

func TestRejectionsTellJunkFromAWrongSecret(t *testing.T) {
	e, digest := endpoint(t, "paddle", oldSecret), strings.Repeat("ab", 32)
	for header, want := range map[string]string{
		"X-Other: 1":                           provider.CodeMissing,
		"Paddle-Signature: ":                   provider.CodeMalformed,
		"Paddle-Signature: h1=" + digest:       provider.CodeMalformed,
		"Paddle-Signature: ts=1;h1=abab":       provider.CodeMalformed,
		"Paddle-Signature: ts=1;h1=" + digest:  provider.CodeMismatch,
		"Paddle-Signature: ts=-;h1=" + digest:  provider.CodeMismatch,
		"Paddle-Signature: ts=1;h2=" + digest:  provider.CodeMalformed,
		"Paddle-Signature: ts=1;h1=0" + digest: provider.CodeMalformed,
	} {
		why := e.Receive(post(`{}`, header), now).Rejection
		if why == nil || why.Code != want || why.WellFormed != (want == provider.CodeMismatch) {
			t.Errorf("%s: got %+v, want %s", header, why, want)
		}
	}
}

func TestAnswers(t *testing.T) {
	for _, c := range []struct {
		provider, method, body string
		status                 int
		answer                 string
		event                  bool
	}{
		{"paddle", "POST", `{}`, 200, "", true},
		{"paddle", "GET", "", 405, "", false},
		{"meta", "GET", "", 405, "", false},
		{"intercom", "HEAD", "", 200, "", false},
		{"zendesk", "DELETE", "", 200, "", true},
		{"twilio", "POST", "a=1", 200, "<Response/>", true},
		{"discord", "POST", `{"type":2}`, 200, `{"type":5}`, true},
		{"discord", "POST", `{"type":3}`, 200, `{"type":6}`, true},
		{"discord", "POST", `{"type":4}`, 200, `{"type":8,"data":{"choices":[]}}`, true},
		{"discord", "POST", `{"type":1,"event":{}}`, 204, "", true},
		{"slack", "POST", `{"type":"url_verification","challenge":"a\"b"}`, 200, `{"challenge":"a\"b"}`, false},
		{"slack", "POST", "command=%2Fx&text=ssl_check%3D1", 200, "", true},
		{"woocommerce", "POST", "webhook_id=7&more=1", 200, "", true},
		{"zoom", "POST", `{"event":"endpoint.url_validation"}`, 401, "", false},
	} {
		req := post(c.body)
		req.Method = c.method
		got := endpoint(t, c.provider).Receive(req, now)
		if got.Reply.Status != c.status || string(got.Reply.Body) != c.answer || got.Event != c.event || (c.status == 405) != (got.Reply.Header.Get("Allow") == "POST") {
			t.Errorf("%s %s %s: got %+v", c.provider, c.method, c.body, got)
		}
	}
}

func TestHandshakesGiveAStrangerNothing(t *testing.T) {
	lax := compile(t, relay.SourceSettings{Provider: "zoom", Secrets: []string{oldSecret}, Unverified: true})
	if got := lax.Receive(post(`{"event":"endpoint.url_validation","payload":{"plainToken":"v0:1:{}"}}`), now); len(got.Reply.Body) > 0 {
		t.Errorf("Zoom: got %s", got.Reply.Body)
	}
	svix := endpoint(t, "svix", oldSecret)
	if got := svix.Receive(post(`{}`, "Webhook-Challenge: c"), now); got.Rejection == nil || got.Reply.Header != nil {
		t.Errorf("an unsigned challenge: got %+v", got)
	}
	subscribe := &relay.Request{Method: http.MethodGet, URL: inboundURL + "?hub.mode=subscribe&hub.verify_token=&hub.challenge=1"}
	if got := endpoint(t, "meta", oldSecret).Receive(subscribe, now); got.Reply.Status != http.StatusForbidden {
		t.Errorf("Meta without a verify token: got %+v", got)
	}
	for want, secrets := range map[string][]string{provider.CodeNoSecret: nil, provider.CodeMismatch: {oldSecret}} {
		notion := compile(t, relay.SourceSettings{Provider: "notion", Secrets: secrets})
		captured := notion.Receive(post(`{"verification_token":"`+newSecret+`"}`), now).Captured
		if got := verdict(notion, signed(t, endpoint(t, "notion", newSecret), post(`{}`)), now); !captured || got != want {
			t.Errorf("Notion: captured %t, then %s", captured, got)
		}
	}
}

func TestURLSecret(t *testing.T) {
	const secret = "0123456789abcdef"
	e := endpoint(t, "gumroad", secret)
	for suffix, want := range map[string]string{
		"/" + secret: "ok", "/" + secret + "/?a=1": "ok", "?token=" + secret: "ok",
		"": provider.CodeMissing, "/": provider.CodeMissing, "?token=": provider.CodeMissing, "?a=/" + secret: provider.CodeMissing,
		"/" + secret[1:]: provider.CodeMismatch, "?token=" + secret + "0": provider.CodeMismatch,
	} {
		req := post("a=1")
		if req.URL += suffix; verdict(e, req, now) != want {
			t.Errorf("%q: got %s, want %s", suffix, verdict(e, req, now), want)
		}
	}
}

func TestNothingRidesOnASignatureOfFields(t *testing.T) {
	for _, v := range readVectors(t, "vectors.jsonl") {
		additions := map[string][][2]string{
			"paddle-classic": {{"&", "&alert_name=other&"}, {"&", "&a=%zz&"}, {"&", "&a;b=1&"}},
			"twilio":         {{"&", "&a=%zz&"}, {"&", "&a;b=1&"}},
			"adyen":          {{`"success":"true"`, `"success":"true","success":"false"`}, {`"success":"true"`, `"success":"true","originalReference":["x"]`}},
			"midtrans":       {{`"currency"`, `"gross_amount":"1.00","currency"`}},
		}[v.Provider]
		for _, addition := range additions {
			req := v.request()
			req.Body = []byte(strings.Replace(string(v.Body), addition[0], addition[1], 1))
			if len(req.Body) != len(v.Body) && verdict(v.endpoint(t), req, v.time()) == "ok" {
				t.Errorf("%s/%s passes with %s", v.Provider, v.Name, addition[1])
			}
		}
	}
}

func TestFormsOfABody(t *testing.T) {
	gitea := endpoint(t, "gitea", oldSecret)
	req := signed(t, gitea, post(`{"a":"b c"}`))
	for body, want := range map[string]string{"payload=%7B%22a%22%3A%22b+c%22%7D": "ok", "payload=%7B%22a%22%3A%22b+c%22%7D&payload=1": provider.CodeMismatch} {
		if req.Body = []byte(body); verdict(gitea, req, now) != want {
			t.Errorf("gitea %s: got %s", body, verdict(gitea, req, now))
		}
	}
	mailgun := endpoint(t, "mailgun", oldSecret)
	parts := "--b\r\nContent-Disposition: form-data; name=\"token\"; filename=\"a\"\r\n\r\nan attachment\r\n"
	for pair := range strings.SplitSeq(string(signed(t, mailgun, post("a=1")).Body), "&") {
		name, value, _ := strings.Cut(pair, "=")
		parts += fmt.Sprintf("--b\r\nContent-Disposition: form-data; name=%q\r\n\r\n%s\r\n", name, value)
	}
	if got := verdict(mailgun, post(parts+"--b--\r\n", "Content-Type: multipart/form-data; boundary=b"), now); got != "ok" {
		t.Errorf("mailgun multipart: %s", got)
	}
}

func TestHugeAndDeepBodiesAreStillEvents(t *testing.T) {
	const size = 1 << 20
	wide := `{"meta":{"event_name":"x"},"data":{` + strings.Repeat(`"a":1,`, size/12) + `"type":"orders","id":"last"}}`
	bodies := []string{
		strings.Repeat("[", 16*size), strings.Repeat(`{"data":`, size/8) + "1" + strings.Repeat("}", size/8),
		`{"data":{"type":"t","id":"1","attributes":` + strings.Repeat("[", 9000) + strings.Repeat("]", 9000) + `}}`,
		"[" + strings.Repeat(`{},`, size/3) + "{}]", strings.Repeat("a=1&", size/4), wide,
	}
	for _, name := range []string{"paddle", "lemonsqueezy", "gumroad", "sendgrid", "telegram", "mailgun"} {
		for i, body := range bodies {
			if got := endpoint(t, name).Receive(post(body), now); !got.Event || got.Facts.DedupeKey == "" {
				t.Errorf("%s, body %d: got %.200v", name, i, got)
			}
		}
	}
	if got := endpoint(t, "lemonsqueezy").Facts(post(wide)).Entity; got != "orders/last" {
		t.Errorf("a wide object's entity is %q", got)
	}
}
