package control

import (
	"context"
	"strings"

	"github.com/weirhq/weir/internal/metrics"
	"github.com/weirhq/weir/internal/relay"
)

// MetricsScope says whose series a bearer token may scrape. metricsToken, if not
// empty, reads those of the whole installation and opens nothing else.
func (c *Control) MetricsScope(ctx context.Context, bearer, metricsToken string) (relay.WorkspaceID, error) {
	if metricsToken = strings.TrimSpace(metricsToken); metricsToken != "" && sameSecret(strings.TrimSpace(bearer), metricsToken) {
		return metrics.Everything, nil
	}
	actor, err := c.Authenticate(ctx, bearer)
	if err != nil || actor.Is(RoleMetrics) && actor.Workspace == 0 {
		return metrics.Everything, err
	}
	s, err := c.authorize(actor, RoleMetrics)
	if err != nil {
		return 0, err
	}
	return s.workspace.ID, nil
}
