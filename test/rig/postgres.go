package rig

import (
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/weirhq/weir/internal/store/storetest"
)

// Query returns the one column that a query on a PostgreSQL database gives.
func Query[T any](t testing.TB, url, query string) []T {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	storetest.Must(t, err)
	defer func() { _ = conn.Close(t.Context()) }()
	rows, _ := conn.Query(t.Context(), query) // the rows carry the error
	column, err := pgx.CollectRows(rows, pgx.RowTo[T])
	storetest.Must(t, err)
	return column
}
