package examples_test

import (
	"database/sql"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib"
	_ "modernc.org/sqlite"

	"github.com/weirhq/weir/internal/store/storetest"
)

func TestDocumentedSQL(t *testing.T) {
	t.Run("sqlite", func(t *testing.T) { runDocumentedSQL(t, "sqlite", filepath.Join(t.TempDir(), "app.db")) })
	t.Run("postgres", func(t *testing.T) { runDocumentedSQL(t, "pgx", storetest.NewPostgres(t).URL) })
}

func runDocumentedSQL(t *testing.T, driver, address string) {
	page, err := os.ReadFile("../docs/guarantees.md")
	if err != nil {
		t.Fatal(err)
	}
	blocks := regexp.MustCompile("(?s)```sql(.*?)```").FindAllStringSubmatch(string(page), -1)
	if len(blocks) != 3 {
		t.Fatalf("the page has %d blocks of SQL, want the schema, the claim and the guard", len(blocks))
	}
	schema, claim, guard := blocks[0][1], blocks[1][1], blocks[2][1]
	db, err := sql.Open(driver, address)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = db.Close() }()
	changed := func(result sql.Result, err error) bool {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		rows, _ := result.RowsAffected()
		return rows > 0
	}

	changed(db.ExecContext(t.Context(), schema))
	for i, want := range []bool{true, false} {
		if changed(db.ExecContext(t.Context(), claim, "evt_1")) != want {
			t.Errorf("claim %d: want %t", i+1, want)
		}
	}
	const at = 1_800_000_000_000_000
	for _, event := range []struct {
		status  string
		at      int64
		step    int
		applied bool
	}{
		{"active", at, 1, true}, {"incomplete", at, 0, false}, {"past_due", at, 1, true},
		{"canceled", at + 2, 2, true}, {"active", at + 2, 1, false}, {"active", at + 1, 1, false},
	} {
		if changed(db.ExecContext(t.Context(), guard, "sub_1", event.status, event.at, event.step)) != event.applied {
			t.Errorf("the guard misjudged %+v", event)
		}
	}
}
