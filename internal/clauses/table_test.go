package clauses

import (
	"fmt"
	"strings"
	"testing"

	"github.com/srdlq/srdlq/starrocks"
)

func intRange(from, to any) starrocks.Partition {
	return starrocks.Partition{Name: fmt.Sprint("p", from), Range: fmt.Sprintf("[types: [INT]; keys: [%v]; ..types: [INT]; keys: [%v]; )", from, to)}
}

func TestInPartition(t *testing.T) {
	t.Parallel()
	columns := []starrocks.Column{{Name: "n", Type: "int"}, {Name: "the city", Type: "varchar(9)"}}
	var thousands []starrocks.Partition
	for i := range 5000 {
		thousands = append(thousands, intRange(i, i+1))
	}
	list := func(values string) []starrocks.Partition { return []starrocks.Partition{{Name: "p", List: values}} }
	const key = "coalesce(CAST(abs(n) AS INT), CAST('-2147483648' AS INT))"
	for _, c := range []struct {
		by         string
		partitions []starrocks.Partition
		want       string
	}{
		{"", nil, ""},
		{"`n`", nil, "coalesce(false, false)"},
		{"abs(n)", thousands, "coalesce(NOT (" + key + " < CAST('0' AS INT)) AND (" + key + " < CAST('5000' AS INT)), false)"},
		{"`the city`", list(`[["a'b"],["NULL"]]`), "coalesce(((`the city` = 'NULL' OR `the city` IS NULL)) OR (`the city` IN ('a\\'b')), false)"},
		{"`n`,`the city`", list("(('1', 'a'))"), "coalesce(`n` = CAST('1' AS int) AND `the city` = 'a', false)"},
		{"`n`,`the city`", list("(('1', 'a', 'b'))"), "error: cannot read the values of partition p"},
		{"`n`", list("1, 2"), "error: cannot read the values of partition p"},
		{"`n`", []starrocks.Partition{intRange("1, 2", 3)}, "error: cannot read the range"},
		{"f(n", nil, "error: read PARTITION BY"},
	} {
		got, err := InPartition(starrocks.Table{Columns: columns, PartitionBy: c.by, Partitions: c.partitions}, nil)
		if err != nil && !strings.HasPrefix("error: "+err.Error(), c.want) || err == nil && string(got) != c.want || err != nil && c.want == "" {
			t.Errorf("PARTITION BY %s: got %s, error %v; want %s", c.by, got, err, c.want)
		}
	}
	if _, err := InPartition(starrocks.Table{AutoPartition: true}, []string{"p20240101"}); err == nil {
		t.Error("a job that is confined to an automatic partition is taken to load into any")
	}
}

func TestWritesNull(t *testing.T) {
	t.Parallel()
	for expression, want := range map[string]bool{
		"NULLIF(a, '')": true, "if(a = '', NULL, a)": true, "NULL": true,
		"if(a IS NULL, 0, a)": false, "a IS NOT NULL": false, "concat('null', `null`)": false, "": false,
	} {
		if got := (Item{Expr: expression}).WritesNull(); got != want {
			t.Errorf("%s: got %t", expression, got)
		}
	}
}

func TestAvroIsNotLoadedWithAnOpThatItsJobIgnores(t *testing.T) {
	t.Parallel()
	for columns, want := range map[string]string{"": "`__op`=0", "id": "`id`,`__op`=0", "id,__op": "`id`,`__op`"} {
		c, _ := Parse(columns, "")
		if h, err := TargetHeaders(starrocks.Settings{Format: "avro"}, c); err != nil || h["columns"] != want {
			t.Errorf("COLUMNS (%s): the header is %s, error %v; want %s", columns, h["columns"], err, want)
		}
	}
}
