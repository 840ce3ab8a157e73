// Package assistant drives `weir mcp` for tests. It is apart from the rig, whose users in other modules do without the SDK.
package assistant

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/weirhq/weir/internal/mcp"
	"github.com/weirhq/weir/internal/store/storetest"
	"github.com/weirhq/weir/test/rig"
)

// An Assistant is the SDK's own client, talking to `weir mcp`.
type Assistant struct {
	*sdk.ClientSession
	t testing.TB
}

// New starts `weir mcp` with a token of a role in the workspace "you".
func New(t testing.TB, r *rig.Relay, role string) Assistant {
	token := rig.JSON[struct{ Token string }](r, "tokens", "create", "--workspace=you", "--role="+role)[0].Token
	env := []string{"WEIR_URL=" + r.AdminURL(""), "WEIR_TOKEN=" + token, "WEIR_SECRET=" + rig.Secret}
	command := rig.Command(t.Context(), t, r.Dir, env, "mcp")
	session, err := sdk.NewClient(&sdk.Implementation{Name: "test"}, nil).Connect(t.Context(), &sdk.CommandTransport{Command: command}, nil)
	storetest.Must(t, err)
	t.Cleanup(func() { _ = session.Close() })
	return Assistant{session, t}
}

func (a Assistant) try(tool, arguments string) (text string, refused bool) {
	a.t.Helper()
	result, err := a.CallTool(a.t.Context(), &sdk.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)})
	storetest.Must(a.t, err)
	if text = result.Content[0].(*sdk.TextContent).Text; len(text) > mcp.MaxResult {
		a.t.Errorf("%s returned %d bytes", tool, len(text))
	}
	return text, result.IsError
}

// Call returns the result of a tool that must succeed. The format makes its arguments, as JSON.
func (a Assistant) Call(tool, format string, args ...any) gjson.Result {
	a.t.Helper()
	text, refused := a.try(tool, fmt.Sprintf(format, args...))
	if refused {
		a.t.Fatalf("%s: %s", tool, text)
	}
	return gjson.Parse(text)
}

// IsRefused fails the test unless a tool refuses, and says why.
func (a Assistant) IsRefused(tool, arguments, why string) {
	a.t.Helper()
	if text, refused := a.try(tool, arguments); !refused || !strings.Contains(text, why) {
		a.t.Errorf("%s %s: got %s, want a refusal that says %q", tool, arguments, text, why)
	}
}

// In returns the same session for a subtest, which its failures then end.
func (a Assistant) In(t testing.TB) Assistant { return Assistant{a.ClientSession, t} }
