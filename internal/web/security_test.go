package web_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/weirhq/weir/internal/store/storetest"
	"github.com/weirhq/weir/test/rig"
)

func TestSessionCookie(t *testing.T) {
	s := newSite(t, storetest.NewSQLite(t))
	for name, test := range map[string]struct {
		headers []string
		secure  bool
	}{
		"plain HTTP":             {},
		"a proxy that says so":   {[]string{"X-Forwarded-Proto", "https"}, true},
		"a proxy that is silent": {[]string{"Origin", "https://weir.example.com", "Sec-Fetch-Site", "same-origin"}, true},
	} {
		cookie, err := http.ParseSetCookie(s.stranger().do(http.MethodPost, "/sign-in", "token="+rig.Token, test.headers...).header.Get("Set-Cookie"))
		storetest.Must(t, err)
		if !cookie.HttpOnly || cookie.SameSite != http.SameSiteLaxMode || cookie.Secure != test.secure ||
			strings.HasPrefix(cookie.Name, "__Host-") != test.secure || strings.Contains(cookie.Value, rig.Token) {
			t.Errorf("%s: %s", name, cookie)
		}
		sent := []string{"Cookie", cookie.Name + "=" + cookie.Value}
		if a := s.stranger().do(http.MethodGet, "/", "", sent...); a.status != http.StatusOK {
			t.Errorf("%s: the cookie got %d", name, a.status)
		}
		planted := []string{"Cookie", strings.TrimPrefix(sent[1], "__Host-"), "X-Forwarded-Proto", "https"}
		if !s.stranger().do(http.MethodGet, "/", "", planted...).toSignIn() {
			t.Errorf("%s: a cookie without the prefix works over HTTPS", name)
		}
		s.stranger().do(http.MethodPost, "/sign-out", "", sent...)
		if !s.stranger().do(http.MethodGet, "/", "", sent...).toSignIn() {
			t.Errorf("%s: the cookie works after signing out", name)
		}
	}
}

func TestFormsFromOtherSitesDoNothing(t *testing.T) {
	s := newSite(t, storetest.NewSQLite(t))
	for _, headers := range [][]string{{"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"}, {"Origin", "http://localhost:3000"}} {
		for _, path := range []string{"/w/acme/sources/paddle/destinations/app/pause", "/sign-out"} {
			if a := s.operator.do(http.MethodPost, path, "", headers...); a.status != http.StatusForbidden {
				t.Errorf("%s with %v answered %d", path, headers, a.status)
			}
		}
	}
	if !strings.Contains(s.operator.get("/w/acme/").body, "Healthy") {
		t.Error("the destination was paused, or the session ended")
	}
}

func TestALinkFromAnotherSiteWaitsForAClick(t *testing.T) {
	s := newSite(t, storetest.NewSQLite(t))
	for site, atOnce := range map[string]bool{"none": true, "same-origin": true, "same-site": false, "cross-site": false} {
		a := s.operator.do(http.MethodGet, "/enter/CODE", "", "Sec-Fetch-Site", site)
		if a.status != http.StatusOK || strings.Contains(a.body, "data-at-once") != atOnce {
			t.Errorf("%s: %d, %s", site, a.status, a.body)
		}
	}
}

func TestHeaders(t *testing.T) {
	s := newSite(t, storetest.NewSQLite(t))
	page := rig.Body([]byte("<script>alert(1)</script>\xff"))
	page.Header.Set("Content-Type", "text/html")
	download := "/w/acme/events/" + s.send(page) + "/body"
	for _, path := range []string{"/", "/sign-in", "/nowhere", download} {
		h := s.operator.get(path).header
		if policy := h.Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") ||
			!strings.Contains(policy, "frame-ancestors 'none'") || h.Get("Cache-Control") != "no-store" || h.Get("X-Content-Type-Options") != "nosniff" {
			t.Errorf("%s: %v", path, h)
		}
	}
	if a := s.operator.get(download); a.body != string(page.Body) || a.header.Get("Content-Type") != "application/octet-stream" ||
		!strings.HasPrefix(a.header.Get("Content-Disposition"), "attachment") {
		t.Errorf("the download is %q, with %v", a.body, a.header)
	}
	script := s.stranger().get(s.operator.get("/").find(`<script defer src="([^"]+)"`))
	if !strings.Contains(script.header.Get("Cache-Control"), "immutable") || !strings.HasPrefix(script.header.Get("Content-Type"), "text/javascript") {
		t.Errorf("a script: %d %v", script.status, script.header)
	}
}

func TestSigningInLeadsOnlyToThisHost(t *testing.T) {
	s := newSite(t, storetest.NewSQLite(t))
	for next, want := range map[string]string{
		"/events?status=failed": "/events?status=failed",
		"https://example.com":   "/", "//example.com": "/", `/\example.com`: "/", "/\t/example.com": "/", "/a/../\\example.com": "/",
	} {
		if got := s.stranger().must("/sign-in?next="+url.QueryEscape(next), "token="+rig.Token).header.Get("Location"); got != want {
			t.Errorf("next=%q led to %q", next, got)
		}
	}
	if got := s.stranger().get("/events?status=failed").header.Get("Location"); got != "/sign-in?next=%2Fevents%3Fstatus%3Dfailed" {
		t.Errorf("a stranger was sent to %q", got)
	}
}

func TestSigningInIsThrottled(t *testing.T) {
	u := newSite(t, storetest.NewSQLite(t)).stranger()
	for range 100 {
		a := u.do(http.MethodPost, "/sign-in", "token=a-wrong-guess")
		if strings.Contains(a.body, "a-wrong-guess") || a.text("field-token-problem") == "" {
			t.Fatalf("the page repeats the guess, or does not say what is wrong: %s", a.body)
		}
		if a.status == http.StatusTooManyRequests {
			return
		}
	}
	t.Error("100 wrong tokens were all tried")
}

func TestPasswords(t *testing.T) {
	s := newSite(t, storetest.NewSQLite(t))
	invite := func(workspace string) string {
		return strings.TrimPrefix(s.operator.must("/w/"+workspace+"/settings/people", "email=a@example.com&role=member").secret(), s.AdminURL())
	}
	person, link := s.stranger(), invite("acme")
	if a := person.do(http.MethodPost, link, "password=short"); a.text("field-password-problem") == "" {
		t.Errorf("a short password got %d, and no problem", a.status)
	}
	person.must(link, "password=the+first+password")
	// Someone who is signed in joins a second workspace without a password.
	person.must(invite("home"), "")
	if switcher := person.get("/").text("switcher"); !strings.Contains(switcher, "acme") || !strings.Contains(switcher, "home") {
		t.Errorf("the switcher has %q", switcher)
	}
	person.must("/password", "current=the+first+password&password=the+second+password")
	if s.stranger().do(http.MethodPost, "/sign-in?with=password", "email=a@example.com&password=the+first+password").worked() {
		t.Error("the old password still works")
	}
	s.stranger().must("/sign-in?with=password", "email=A@example.com&password=the+second+password")
}
