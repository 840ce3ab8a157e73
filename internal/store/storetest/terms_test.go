package storetest_test

import (
	"testing"

	"github.com/weirhq/weir/internal/relay"
	"github.com/weirhq/weir/internal/store/storetest"
)

func TestPostgresMergesSearchTermsBeforeACommitMust(t *testing.T) {
	const events = 3000
	db := storetest.NewPostgres(t)
	history := storetest.NewHistory(t, db.Open(t), "you", "app")
	storetest.Exec(t, db.URL, `CREATE EXTENSION pgstattuple; ALTER TABLE events SET (autovacuum_enabled = off)`)
	history.Add(events, "paid", relay.StatusDelivered)
	storetest.Eventually(t, "most terms have left the pending list", func() bool {
		return storetest.Count(t, db.URL, `SELECT pending_tuples FROM pgstatginindex('events_terms')`) < events/2
	})
}
