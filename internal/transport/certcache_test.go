package transport

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func TestCertCache(t *testing.T) {
	var hits atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		hits.Add(1)
		switch r.URL.Path {
		case "/good":
			fmt.Fprint(w, strings.Repeat("c", 20<<10))
		case "/huge":
			fmt.Fprint(w, strings.Repeat("c", maxCertSize+1))
		default:
			http.NotFound(w, r)
		}
	}))
	defer server.Close()
	network := NewNetwork()
	network.AllowPrivate([]netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")})
	if _, err := NewCertCache(network).Get(server.URL + "/good"); err == nil || hits.Load() != 0 {
		t.Fatalf("fetched from a private address: %v", err)
	}

	cache := NewCertCache(network)
	cache.client.reach, cache.client.timeout = reachPrivate, time.Minute
	expect := func(path string, ok bool, fetches int32) {
		t.Helper()
		before := hits.Load()
		var group sync.WaitGroup
		for range 20 {
			group.Go(func() {
				if pem, err := cache.Get(server.URL + path); (err == nil) != ok || ok && len(pem) != 20<<10 {
					t.Errorf("%s: %d bytes, %v", path, len(pem), err)
				}
			})
		}
		group.Wait()
		if got := hits.Load() - before; got != fetches {
			t.Errorf("%s was fetched %d times, want %d", path, got, fetches)
		}
	}
	expect("/good", true, 1)
	expect("/huge", false, 1)
	cache.entries[server.URL+"/huge"].expires = time.Now()
	expect("/huge", false, 1)
	for i := range 2 * maxCerts {
		expect(fmt.Sprint("/junk", i), false, 1)
	}
	expect("/good", true, 0)
	if len(cache.entries) > maxCerts {
		t.Errorf("holds %d entries", len(cache.entries))
	}
}
