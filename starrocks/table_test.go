package starrocks

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// createStatement is laid out as an FE's. A ~ stands for a backquote.
func createStatement(layout string, columns ...string) string {
	text := "CREATE TABLE ~t~ (\n  " + strings.Join(columns, ",\n  ") + "\n) ENGINE=OLAP \n" + layout +
		"\nDISTRIBUTED BY HASH(~id~) BUCKETS 1 \nPROPERTIES (\n\"replication_num\" = \"3\"\n);"
	return strings.ReplaceAll(text, "~", "`")
}

func TestColumnsAreReadFromTheCreateStatement(t *testing.T) {
	t.Parallel()
	statement := createStatement("PRIMARY KEY(~id~)",
		`~id~ bigint(20) NOT NULL AUTO_INCREMENT COMMENT ""`,
		`~a~ NULL AS b~ varchar(99) NULL DEFAULT "x\" AS y COMMENT \"" COMMENT "NULL AUTO_INCREMENT AS \"z\",`+"\n  "+`~u~ int"`,
		`~u~ varchar(36) NOT NULL DEFAULT (uuid()) COMMENT ""`,
		`~at~ datetime NULL DEFAULT CURRENT_TIMESTAMP COMMENT ""`,
		`~s~ struct<userId int(11)> NULL COMMENT ""`,
		`~g~ varchar(9) NULL AS if(~u~ IS NOT NULL , ' COMMENT "', CAST(~id~ AS VARCHAR)) COMMENT "why"`,
		`INDEX i (~u~) USING BITMAP COMMENT ''`)
	got := Table{Columns: []Column{{Name: "id"}, {Name: "a` NULL AS b"}, {Name: "u"}, {Name: "at"}, {Name: "s", Type: "struct<userid int(11)>"}, {Name: "g"}}}
	want := Table{Model: PrimaryKey, Columns: []Column{
		{Name: "id", AutoIncrement: true}, {Name: "a` NULL AS b"}, {Name: "u", DefaultIsCall: true}, {Name: "at", DefaultIsCall: true},
		{Name: "s", Type: "struct<userId int(11)>"}, {Name: "g", Generated: "if(`u` IS NOT NULL , ' COMMENT \"', CAST(`id` AS VARCHAR))"},
	}}
	if err := got.readStatement(statement); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("table (-want +got):\n%s", diff)
	}
}

const idColumn = `~id~ int(11) NULL COMMENT ""`

func TestKeyModelAndPartitioningAreReadFromTheCreateStatement(t *testing.T) {
	t.Parallel()
	for layout, want := range map[string]Table{
		"DUPLICATE KEY(~id~)\nCOMMENT \"a\nPARTITION BY \\\"b\\\"\"":                                          {Model: DuplicateKey},
		"UNIQUE KEY(~id~)\nCOMMENT \"OLAP\"\nPARTITION BY date_trunc('day', id)":                              {Model: UniqueKey, AutoPartition: true},
		"AGGREGATE KEY(~id~)\nPARTITION BY (~id~,~b~)":                                                        {Model: AggregateKey, AutoPartition: true},
		"PRIMARY KEY(~id~)\nPARTITION BY LIST(~id~,~b~)(\n  PARTITION p VALUES IN (('1', '2'))\n)":            {Model: PrimaryKey, PartitionBy: "`id`,`b`"},
		"DUPLICATE KEY(~id~)\nPARTITION BY RANGE(~id~)\n()":                                                   {Model: DuplicateKey, PartitionBy: "`id`"},
		"DUPLICATE KEY(~id~)\nPARTITION BY RANGE(from_unixtime(id))\n(PARTITION p VALUES [(\"1\"), (\"2\")))": {Model: DuplicateKey, PartitionBy: "from_unixtime(id)"},
	} {
		got := Table{Columns: []Column{{Name: "id"}}}
		want.Columns = []Column{{Name: "id"}}
		if err := got.readStatement(createStatement(layout, idColumn)); err != nil || !cmp.Equal(got, want) {
			t.Errorf("%s: got %+v, error %v", layout, got, err)
		}
	}
}

func TestColumnListsThatDisagreeAreRefusedUnlessAColumnIsHidden(t *testing.T) {
	t.Parallel()
	for name, refused := range map[string]bool{"added": true, hiddenPrefix + "0": false} {
		listed, unlisted := Table{Columns: []Column{{Name: "id"}, {Name: name}}}, Table{Columns: []Column{{Name: "id"}}}
		for _, err := range []error{
			listed.readStatement(createStatement("DUPLICATE KEY(~id~)", idColumn)),
			unlisted.readStatement(createStatement("DUPLICATE KEY(~id~)", idColumn, "~"+name+`~ int(11) NULL AS id + 1 COMMENT ""`)),
		} {
			if (err != nil) != refused {
				t.Errorf("with column %s in one list only, the error is %v", name, err)
			}
		}
	}
}
