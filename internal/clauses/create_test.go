package clauses

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/srdlq/srdlq/starrocks"
)

const typedCreate = "-- totals; FROM KAFKA\nCREATE ROUTINE LOAD shop.`order` ON totals\n" + `COLUMNS TERMINATED BY "\\x01", COLUMNS (a, b, t = (a + b) * 100), WHERE a IN (1, 2)
PROPERTIES ("strict_mode" = "true")
FROM KAFKA ("kafka_broker_list" = "k1:9092, k2:9092", "kafka_topic" = "totals", "kafka_partitions" = "0", "kafka_offsets" = "5", "property.sasl.password" = "******");
`

func totalsJob() starrocks.Job {
	return starrocks.Job{
		Database: "shop", Name: "order", Table: "totals", Source: starrocks.Source{Topic: "totals", Brokers: []string{"k2:9092", "k1:9092"}},
		Settings: starrocks.Settings{Format: "csv", ColumnSeparator: `\x01`, Columns: "a,b,t=a + b * 100", Where: "a IN (1, 2)", Strict: true, TimeZone: "Asia/Tokyo"},
	}
}

func TestAStatementIsRestatedAtOtherOffsetsHoweverItIsSaved(t *testing.T) {
	t.Parallel()
	lower := strings.NewReplacer("CREATE ROUTINE LOAD", "create  routine\tload", "FROM KAFKA", "from kafka", "PROPERTIES", "properties")
	for _, text := range []string{typedCreate, "\uFEFF" + strings.ReplaceAll(typedCreate, "\n", "\r\n"), lower.Replace(typedCreate)} {
		c, err := ParseCreate(text)
		if err := errors.Join(err, c.Check(totalsJob(), starrocks.Table{})); err != nil {
			t.Fatal(err)
		}
		if _, _, err := c.Restate(totalsJob(), nil, nil); err == nil {
			t.Error("a mask was taken for a password")
		}
		sql, hidden, err := c.Restate(totalsJob(), starrocks.Offsets{1: 9, 0: 7}, map[string]string{"property.sasl.password": "s3"})
		for _, want := range []string{"`shop`.`order` ON totals", `"\\x01"`, "(a + b) * 100", "'kafka_offsets' = '7,9', 'kafka_partitions' = '0,1'", "'Asia/Tokyo')", "'s3'"} {
			if err != nil || !strings.Contains(string(sql), want) || !slices.Contains(hidden, "s3") {
				t.Errorf("want %s in %s: %v", want, sql, err)
			}
		}
	}
}

func TestAStatementThatWouldMakeAnotherJobIsRefused(t *testing.T) {
	t.Parallel()
	for _, change := range [][2]string{
		{"ON totals", "ON other"}, {`= "totals"`, `= "other"`}, {"k2", "k3"}, {`\\x01`, ","}, {"(a, b,", "(b, a,"}, {"* 100", "* 10"},
		{", WHERE a IN (1, 2)", ""}, {`"true"`, `"false"`}, {"\nPROPERTIES", ", PARTITION (p1) PROPERTIES"},
	} {
		c, err := ParseCreate(strings.Replace(typedCreate, change[0], change[1], 1))
		if err != nil || !errors.Is(c.Check(totalsJob(), starrocks.Table{}), ErrMismatch) {
			t.Errorf("%q is not a mismatch: %v", change, err)
		}
	}
	for end := range len(typedCreate) - len(";\n") {
		if _, err := ParseCreate(typedCreate[:end]); err == nil {
			t.Errorf("%q was accepted", typedCreate[:end])
		}
	}
	if _, err := ParseCreate(typedCreate + "DROP TABLE t"); err == nil {
		t.Error("two statements were accepted")
	}
}
