package judge_test

import (
	"strings"
	"testing"

	"github.com/srdlq/srdlq/internal/judge"
	"github.com/srdlq/srdlq/starrocks"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// tableOf reads columns such as "id int!", where the mark means NOT NULL.
func tableOf(columns ...string) starrocks.Table {
	var table starrocks.Table
	for _, c := range columns {
		name, typ, _ := strings.Cut(c, " ")
		typ, required := strings.CutSuffix(typ, "!")
		table.Columns = append(table.Columns, starrocks.Column{Name: name, Type: typ, Nullable: !required})
	}
	return table
}

func newJudge(t testing.TB, s starrocks.Settings, columns ...string) *judge.Judge {
	t.Helper()
	j, err := judge.New(judge.Options{Settings: s, Table: tableOf(columns...)})
	must(t, err)
	return j
}

func rowsOf(t testing.TB, j *judge.Judge, message string) (judge.Result, []judge.Row) {
	t.Helper()
	var rows []judge.Row
	result, err := j.Rows(t.Context(), []byte(message), func(r judge.Row) { rows = append(rows, r) })
	must(t, err)
	if result.Rows != len(rows) {
		t.Errorf("%q has %d rows, but the result says %d", message, len(rows), result.Rows)
	}
	return result, rows
}

func rowOf(t testing.TB, j *judge.Judge, message string) judge.Row {
	t.Helper()
	result, rows := rowsOf(t, j, message)
	if len(rows) != 1 {
		t.Fatalf("%q is %+v, want one row", message, result)
	}
	return rows[0]
}

// outcome is loads, unsure, or a rejection's code and column.
func outcome(r judge.Row) string {
	if r.Verdict == judge.Rejected {
		return strings.TrimSpace(string(r.Code) + " " + r.Column)
	}
	return r.Verdict.String()
}
