package browser

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/weirhq/weir/internal/store/storetest"
	"github.com/weirhq/weir/test/rig"
)

// call sets a scene through the API, as the operator.
func call[Out any](t *testing.T, r *rig.Relay, route, body string) (out Out) {
	t.Helper()
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(t.Context(), method, r.AdminURL("/api/v1"+path), strings.NewReader(body))
	storetest.Must(t, err)
	request.Header = http.Header{"Authorization": {"Bearer " + rig.Token}, "Content-Type": {"application/json"}}
	response, err := http.DefaultClient.Do(request)
	storetest.Must(t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		t.Fatalf("%s: %d %s %v", route, response.StatusCode, answer, err)
	}
	storetest.Must(t, json.Unmarshal(answer, &out))
	return out
}

type nothing struct{}

// addSource adds a source that the dashboard can edit, named after its provider, with the destination "app".
func addSource(t *testing.T, r *rig.Relay, provider, secret, handlerURL string) {
	t.Helper()
	call[nothing](t, r, "POST /sources", fmt.Sprintf(`{"name":%[1]q,"provider":%[1]q,"secret":%q}`, provider, secret))
	call[nothing](t, r, "POST /sources/"+provider+"/destinations", fmt.Sprintf(`{"name":"app","url":%q}`, handlerURL))
}

// newest waits for a list to have an item, and returns the id of its first.
func newest(t *testing.T, r *rig.Relay, list string) string {
	t.Helper()
	var items []struct{ ID json.RawMessage }
	storetest.Eventually(t, list+" has an item", func() bool {
		items = call[struct {
			Items []struct{ ID json.RawMessage }
		}](t, r, "GET "+list, "").Items
		return len(items) > 0
	})
	return strings.Trim(string(items[0].ID), `"`)
}
