package control

import "context"

// audit records something that the actor has done in the workspace they chose.
// The action is noun.verb. Neither subject nor detail may hold a secret or a payload.
func (c *Control) audit(ctx context.Context, actor Actor, action, subject, detail string) {
	c.log.InfoContext(ctx, "audit", "actor", actor.Name, "action", action, "subject", subject, "detail", detail)
}
