package client

import (
	"context"

	"github.com/weirhq/weir/internal/control"
)

// ListWorkspaces lists workspaces.
func (c *Client) ListWorkspaces(ctx context.Context) (control.Page[control.Workspace], error) {
	return call[control.Page[control.Workspace]](ctx, c, "GET /workspaces", control.None{})
}

// CreateWorkspace makes a workspace.
func (c *Client) CreateWorkspace(ctx context.Context, in control.CreateWorkspaceInput) (control.Workspace, error) {
	return call[control.Workspace](ctx, c, "POST /workspaces", in)
}

// UpdateWorkspace changes a workspace's retention or plan.
func (c *Client) UpdateWorkspace(ctx context.Context, in control.UpdateWorkspaceInput) (control.Workspace, error) {
	return call[control.Workspace](ctx, c, "PATCH /workspaces/{name}", in)
}

// ListAudit reads a page of the audit log.
func (c *Client) ListAudit(ctx context.Context, in control.Paging) (control.Page[control.AuditEntry], error) {
	return call[control.Page[control.AuditEntry]](ctx, c, "GET /audit", in)
}

// ListPlans lists plans.
func (c *Client) ListPlans(ctx context.Context) (control.Page[control.NamedPlan], error) {
	return call[control.Page[control.NamedPlan]](ctx, c, "GET /plans", control.None{})
}

// PutPlan makes a plan, or replaces its limits.
func (c *Client) PutPlan(ctx context.Context, in control.PutPlanInput) (control.NamedPlan, error) {
	return call[control.NamedPlan](ctx, c, "PUT /plans/{name}", in)
}

// DeletePlan deletes a plan.
func (c *Client) DeletePlan(ctx context.Context, in control.PlanRef) (control.None, error) {
	return call[control.None](ctx, c, "DELETE /plans/{name}", in)
}

// Usage reports a month's usage.
func (c *Client) Usage(ctx context.Context, in control.UsageQuery) (control.Page[control.Usage], error) {
	return call[control.Page[control.Usage]](ctx, c, "GET /usage", in)
}
