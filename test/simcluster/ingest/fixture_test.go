package ingest

import (
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/srdlq/srdlq/test/simcluster/schema"
)

func of(kind schema.Kind) schema.Type { return schema.Type{Kind: kind} }

func varchar(n int) schema.Type { return schema.Type{Kind: schema.Varchar, Length: n} }

func decimal(precision, scale int) schema.Type {
	return schema.Type{Kind: schema.Decimal, Precision: precision, Scale: scale}
}

func arrayOf(elem schema.Type) schema.Type { return schema.Type{Kind: schema.Array, Elem: &elem} }

// job plans a strict Routine Load task into (id INT NOT NULL, v t NULL).
func job(version schema.Version, format Format, t schema.Type) Plan {
	return Plan{
		Version: version, Routine: true, Format: format, Strict: true, CSV: CSVOptions{Separator: ","},
		Table: []schema.Column{{Name: "id", Type: of(schema.Int), Key: true}, {Name: "v", Type: t, Nullable: true}},
	}
}

// consume runs the plan on messages of partition 2, from offset 10.
func consume(plan Plan, values ...string) Result {
	messages := make([]Message, len(values))
	for i, v := range values {
		messages[i] = Message{Topic: "orders", Partition: 2, Offset: int64(10 + i), Value: []byte(v)}
	}
	return Run(plan, messages)
}

// loaded prints each row as its values joined by |.
func loaded(result Result) []string {
	var rows []string
	for _, r := range result.Rows {
		var items []string
		for _, v := range r.Values {
			if !v.Valid {
				v.Text = "NULL"
			}
			items = append(items, v.Text)
		}
		if r.Delete {
			items = append(items, "deleted")
		}
		rows = append(rows, strings.Join(items, "|"))
	}
	return rows
}

var contextLines = regexp.MustCompile(`(?s)\nbe/src/.*`)

// verdict sums up a load of one row into job's table: the value of v, or why there is none.
func verdict(result Result) string {
	switch {
	case result.Abort != nil:
		return "abort: " + result.Abort.Reason
	case len(result.Truth.Rejected) > 0:
		r := result.Truth.Rejected[0]
		return string(r.Kind) + ": " + contextLines.ReplaceAllString(r.Message, "")
	default:
		_, v, _ := strings.Cut(strings.Join(loaded(result), "\n"), "|")
		return v
	}
}

// first is an expression that returns the column it refers to.
func first(name string) *Expr {
	return &Expr{Refs: []string{name}, Eval: func(args []Arg) (schema.Value, error) { return args[0].Value, nil }}
}

func eachVersion(t *testing.T, test func(t *testing.T, version schema.Version)) {
	t.Parallel()
	for _, version := range schema.Versions() {
		t.Run(version.String(), func(t *testing.T) { test(t, version) })
	}
}

// since returns newer from a release on, and older before it.
func since[T any](release, version schema.Version, newer, older T) T {
	if version >= release {
		return newer
	}
	return older
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}
