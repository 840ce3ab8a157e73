package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/weirhq/weir/internal/control"
	"github.com/weirhq/weir/internal/relay"
	"github.com/weirhq/weir/internal/store/storetest"
	"github.com/weirhq/weir/test/rig"
)

func operatorOf(t testing.TB, r *rig.Relay) caller {
	return caller{t: t, url: r.AdminURL(""), token: rig.Token}
}

// addTenant makes a workspace with the source "paddle", and returns its admin.
func addTenant(operator caller, name string) caller {
	operator.must(`POST /workspaces {"name":%q}`, name)
	admin := operator.in(name).as(control.RoleAdmin)
	admin.must(`POST /sources {"name":"paddle","provider":"paddle","secret":%q}`, rig.Secret)
	return admin
}

func sendTo(t testing.TB, r *rig.Relay, workspace string, event relay.Request) int {
	return rig.Do(rig.Sign(t, "paddle", rig.Secret, r.URL("/"+workspace+"/paddle"), event))
}

func TestOneWorkspaceDoesNotStallAnother(t *testing.T) {
	t.Parallel()
	storetest.OnBoth(t, func(t *testing.T, db storetest.Database) {
		const floodLimit, backlog, hanging, rounds = 50_000, 1000, 200, 20
		quiet, stuck := rig.NewHandler(t), rig.NewHandler(t)
		stuck.Answer(rig.Hang)
		r := rig.Start(t, db, rig.Config("paddle", quiet.URL))
		operator := operatorOf(t, r)
		noisy := addTenant(operator, "noisy")
		operator.in("noisy").must(`POST /sources/paddle/destinations {"name":"app","url":%q,"timeout":"300s","concurrency":%d}`, stuck.URL, hanging)

		var done atomic.Bool
		var sent, accepted, scans atomic.Int64
		var noise sync.WaitGroup
		defer noise.Wait()
		defer done.Store(true)
		for range 16 {
			noise.Go(func() {
				for n := sent.Add(1); n <= floodLimit && !done.Load(); n = sent.Add(1) {
					if sendTo(t, r, "noisy", rig.Update(fmt.Sprint("flood", n))) == http.StatusOK {
						accepted.Add(1)
					}
				}
			})
			noise.Go(func() {
				for !done.Load() && scans.Add(1) <= floodLimit {
					noisy.call("GET /events?search=nowhere&scan=true")
				}
			})
		}
		stuck.Await(hanging)
		storetest.Eventually(t, "the flood has built a backlog", func() bool { return accepted.Load() >= backlog })

		// None of the noise ends by itself in time, so a stall here is a failure and not a slow run.
		for i := range rounds {
			id := fmt.Sprint("quiet", i)
			r.MustSend("paddle", rig.Update(id))
			quiet.Await(i + 1)
			storetest.Eventually(t, "a scan finds "+id, func() bool {
				return operator.must("GET /events?search=%s&scan=true", id).Get("items.#").Int() == 1
			})
		}
		if sent.Load() > floodLimit || scans.Load() > floodLimit || len(stuck.Received()) != hanging {
			t.Errorf("the noise let up first: %d events, %d scans, %d requests to the handler", sent.Load(), scans.Load(), len(stuck.Received()))
		}
	})
}

func TestOnlyTheOperatorReachesLoopback(t *testing.T) {
	t.Parallel()
	storetest.OnBoth(t, func(t *testing.T, db storetest.Database) {
		const closed, open = "workspace: you\n", "workspace: you\nallow_private: [127.0.0.1/32]\n"
		handler := rig.NewHandler(t)
		r := rig.Start(t, db, closed)
		operator := operatorOf(t, r).in("red")
		admin := addTenant(operatorOf(t, r), "red")
		operator.must(`POST /sources/paddle/destinations {"name":"own","url":%q,"types":["none"]}`, handler.URL)
		for _, url := range []string{handler.URL + "/admin", strings.Replace(handler.URL, "127.0.0.1", "localhost", 1)} {
			for _, request := range []string{
				`POST /sources/paddle/destinations {"name":"app","url":%q}`,
				`PATCH /sources/paddle/destinations/own {"url":%q}`,
				`POST /channels {"name":"ops","kind":"webhook","url":%q}`,
			} {
				if got := admin.call(fmt.Sprintf(request, url)); !strings.Contains(got.body, "address_refused") {
					t.Errorf("%s with %s: %v", request, url, got)
				}
			}
		}

		// Made while the range was allowed, these get past the check on saving, as a name that later resolves here would.
		r.Reload(open)
		admin.must(`POST /sources/paddle/destinations {"name":"app","url":%q,"retry":{"initial":"1h"}}`, handler.URL)
		admin.must(`POST /channels {"name":"ops","kind":"webhook","url":%q}`, handler.URL)
		r.Reload(closed)
		for _, request := range []string{"POST /sources/paddle/destinations/app/test", "POST /channels/ops/test"} {
			if got := admin.must("%s", request); !strings.Contains(got.Get("error").String(), "blocked") {
				t.Errorf("%s: %s", request, got.Raw)
			}
		}
		sendTo(t, r, "red", rig.Update("evt_1"))
		storetest.Eventually(t, "the delivery and its alert are blocked", func() bool {
			return strings.Contains(admin.must("GET /status").Raw, "blocked") &&
				strings.Contains(admin.must("GET /alerts").Get("items.0.sends").Raw, "blocked")
		})
		if got := handler.Received(); len(got) > 0 {
			t.Fatalf("the handler was reached: %s %s", got[0].URL, got[0].Body)
		}

		if got := admin.must("POST /sources/paddle/destinations/own/test"); !got.Get("ok").Bool() {
			t.Errorf("the operator's destination: %s", got.Raw)
		}
		r.Reload(open)
		if got := admin.must("POST /sources/paddle/destinations/app/test"); !got.Get("ok").Bool() {
			t.Errorf("within an allowed range: %s", got.Raw)
		}
	})
}

func TestAnAdminCannotNameAFileOrVariable(t *testing.T) {
	t.Parallel()
	storetest.OnBoth(t, func(t *testing.T, db storetest.Database) {
		const value, variable = "the-servers-own-value", "${SERVERS_OWN}"
		handler := rig.NewHandler(t)
		r := rig.New(t, db, "workspace: you\nallow_private: [127.0.0.1/32]\n")
		file := filepath.Join(r.Dir, "own")
		storetest.Must(t, os.WriteFile(file, []byte(value), 0o600))
		r.Env = append(r.Env, "SERVERS_OWN="+value)
		r.Start()
		admin := addTenant(operatorOf(t, r), "red")
		for _, request := range []string{
			`PATCH /sources/paddle {"secret_file":%q}`,
			`POST /sources/paddle/destinations {"name":"app","url":"` + handler.URL + `","ca_file":%q}`,
			`POST /sources/paddle/destinations {"name":"app","url":"` + handler.URL + `","ca":%q}`,
			`POST /sources/paddle/destinations {"name":"app","url":"file://%s"}`,
		} {
			if got := admin.call(fmt.Sprintf(request, file)); got.status != http.StatusBadRequest || strings.Contains(got.body, value) {
				t.Errorf("%s: %v", request, got)
			}
		}
		admin.must(`PATCH /sources/paddle {"secret":%q}`, variable)
		admin.must(`POST /sources/paddle/destinations {"name":"app","url":%q,"headers":{"X-Own":%q}}`, handler.URL, variable)
		for secret, want := range map[string]int{value: http.StatusUnauthorized, variable: http.StatusOK} {
			if got := rig.Do(rig.Sign(t, "paddle", secret, r.URL("/red/paddle"), rig.Update("evt_1"))); got != want {
				t.Errorf("signed with %s: %d, want %d", secret, got, want)
			}
		}
		if got := handler.Await(1)[0].Header.Get("X-Own"); got != variable {
			t.Errorf("the handler got the header %q", got)
		}
	})
}
