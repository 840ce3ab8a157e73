package auth

import (
	"context"
	"errors"
	"net/netip"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestHash(t *testing.T) {
	hash := func(password, salt string) string {
		text, err := NewHasher().Hash(t.Context(), password, []byte(salt))
		if err != nil {
			t.Fatal(err)
		}
		return text
	}
	composed := hash("caf\u00e9 au lait", "sixteen byte one")
	if !strings.HasPrefix(composed, "$argon2id$v=19$m=19456,t=2,p=1$") {
		t.Errorf("the hash is %s", composed)
	}
	if hash("cafe\u0301 au lait", "sixteen byte one") != composed {
		t.Error("an accent typed apart gives another hash")
	}
	if hash("cafe au lait", "sixteen byte one") == composed || hash("caf\u00e9 au lait", "sixteen byte two") == composed {
		t.Error("another password or salt gives the same hash")
	}
}

func TestHashersQueueIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := NewHasher()
		for range cap(h.hashing) {
			h.admitted <- struct{}{}
			h.hashing <- struct{}{}
		}
		ctx, cancel := context.WithCancel(t.Context())
		for range maxWaiting {
			go func() { _, _ = h.Hash(ctx, "", nil) }()
		}
		synctest.Wait()
		if _, err := h.Hash(ctx, "", nil); !errors.Is(err, ErrBusy) {
			t.Errorf("one too many got %v", err)
		}
		cancel()
		synctest.Wait()
		if left := len(h.admitted) - cap(h.hashing); left != 0 {
			t.Errorf("%d who gave up still hold a place", left)
		}
	})
}

func TestThrottle(t *testing.T) {
	throttle, start := NewThrottle(3, time.Minute), time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	for i, step := range []struct {
		at, wait time.Duration
		refund   bool
	}{
		{}, {}, {refund: true}, {refund: true}, {},
		{wait: time.Minute},
		{at: 45 * time.Second, wait: 15 * time.Second},
		{at: time.Minute},
		{at: time.Minute, wait: time.Minute},
		// The clock is set back a day.
		{at: -24 * time.Hour, wait: time.Minute},
		{at: -24*time.Hour + time.Minute},
		{at: time.Hour}, {at: time.Hour}, {at: time.Hour},
		{at: time.Hour, wait: time.Minute},
	} {
		if wait := throttle.Take("key", start.Add(step.at)); wait != step.wait {
			t.Fatalf("step %d waits %s, want %s", i, wait, step.wait)
		}
		if step.refund {
			throttle.Refund("key")
		}
	}
	for i := range 10 * throttleSlots {
		throttle.Take(strconv.Itoa(i), start.Add(time.Hour))
	}
	if throttle.Take("key", start.Add(time.Hour)) == 0 {
		t.Error("a flood of other keys bought a fresh try")
	}
}

func TestAddressKey(t *testing.T) {
	for _, c := range []struct {
		a, b string
		same bool
	}{
		{"192.0.2.1", "::ffff:192.0.2.1", true},
		{"192.0.2.1", "192.0.2.2", false},
		{"2001:db8::1", "2001:db8::ffff:2", true},
		{"2001:db8::1", "2001:db8:0:1::1", false},
	} {
		if same := AddressKey(netip.MustParseAddr(c.a)) == AddressKey(netip.MustParseAddr(c.b)); same != c.same {
			t.Errorf("%s and %s share a key: %t", c.a, c.b, same)
		}
	}
}
