package api

import "github.com/weirhq/weir/internal/control"

func init() {
	register("Workspaces", func(r *router) {
		route(r, "GET /workspaces", "List workspaces", (*control.Control).ListWorkspaces)
		route(r, "POST /workspaces", "Make a workspace", (*control.Control).CreateWorkspace)
		route(r, "PATCH /workspaces/{name}", "Change a workspace's retention or plan", (*control.Control).UpdateWorkspace)
		route(r, "GET /audit", "Read the audit log, newest first", (*control.Control).ListAudit)
	})
	register("Plans", func(r *router) {
		route(r, "GET /plans", "List plans", (*control.Control).ListPlans)
		route(r, "PUT /plans/{name}", "Make a plan, or replace its limits", (*control.Control).PutPlan)
		route(r, "DELETE /plans/{name}", "Delete a plan that no workspace has", (*control.Control).DeletePlan)
		route(r, "GET /usage", "Report a month's usage", (*control.Control).Usage)
	})
}
