package relay_test

import (
	"testing"

	"github.com/weirhq/weir/internal/relay"
)

func TestMatchTypePatterns(t *testing.T) {
	for _, c := range []struct {
		pattern, eventType string
		want               bool
	}{
		{"Push Hook", "push hook", true}, {"push", "pushed", false}, {"*", "", true},
		{"subscription.*", "Subscription.updated", true}, {"subscription.*", "customer.subscription.updated", false},
		{"*.paid", "invoice.paid", true}, {"a*b*c", "a-c-b-c", true}, {"a*b*c", "a-c-b", false}, {"ab*ba", "aba", false},
	} {
		if got := relay.MatchType(c.pattern, c.eventType); got != c.want {
			t.Errorf("MatchType(%q, %q) = %t", c.pattern, c.eventType, got)
		}
	}
}
