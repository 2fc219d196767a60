package trial

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/srdlq/srdlq/internal/clauses"
	"github.com/srdlq/srdlq/starrocks"
)

// The simulator has neither sketches nor hidden columns, so this pins the SQL for them.
func TestSketchesAndHiddenColumns(t *testing.T) {
	t.Parallel()
	l, err := newLayout(Options{
		Settings: starrocks.Settings{Format: "csv"},
		Table: starrocks.Table{Model: starrocks.AggregateKey, AutoPartition: true, Columns: []starrocks.Column{
			{Name: "at", Type: "datetime", Nullable: true},
			{Name: "users", Type: "bitmap", Extra: "BITMAP_UNION"},
			{Name: "seen", Type: "hll", Extra: "HLL_UNION"},
			{Name: hiddenPrefix + "0", Type: "int", Nullable: true, Generated: "year(at)"},
		}},
		Clauses: clauses.Clauses{Columns: []clauses.Item{{Name: "at"}, {Name: "u"}, {Name: "users", Expr: "to_bitmap(u)"}, {Name: "seen", Expr: "hll_hash(u)"}}},
	})
	if err != nil {
		t.Fatal(err)
	}
	want := []starrocks.Raw{"`at` datetime NULL", "`users` bitmap NULL", "`seen` hll NULL", "`srdlq___generated_partition_column_0` int NULL AS year(at)"}
	if diff := cmp.Diff(want, l.definitions(false)); diff != "" {
		t.Errorf("columns (-want +got):\n%s", diff)
	}
	const tests = "WHEN bitmap_contains(`users`, 0) IS NULL THEN 1 WHEN hll_cardinality(`seen`) IS NULL THEN 2"
	if got := string(selectList(l.checks(false))); !strings.Contains(got, tests) {
		t.Errorf("the query selects %s", got)
	}
}
