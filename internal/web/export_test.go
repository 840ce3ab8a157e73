package web

import (
	"maps"
	"slices"
)

// Patterns lists every route but the static files'.
func Patterns() []string {
	return slices.AppendSeq(slices.Collect(maps.Keys(openRoutes)), maps.Keys(workspaceRoutes))
}
