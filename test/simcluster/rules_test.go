package simcluster_test

import (
	"strings"
	"testing"

	"github.com/srdlq/srdlq/test/simcluster"
)

func TestRulesChangeConversionsForBothKindsOfLoad(t *testing.T) {
	eachVersion(t, simcluster.Options{}, func(t *testing.T, f *fixture) {
		f.AcceptValue("id", "seven", "7")
		f.RejectValue("id", "13")
		f.AcceptValue("day", "xmas", "2024-12-25")
		f.RejectValue("day", "2024-02-29")
		for format, rows := range map[string][]string{
			"csv":  {"seven\txmas", "13\t2024-01-01", "2\t2024-02-29", "3\t2024-01-03"},
			"json": {`{"id":"seven","day":"xmas"}`, `{"id":13}`, `{"id":2,"day":"2024-02-29"}`, `{"id":3,"day":"2024-01-03"}`},
		} {
			for strict, want := range map[string]string{"true": "3,2024-01-03 7,2024-12-25", "false": "2,NULL 3,2024-01-03 7,2024-12-25"} {
				f.exec(`CREATE TABLE app.days (id INT NOT NULL, day DATE NULL) DUPLICATE KEY (id) DISTRIBUTED BY HASH (id)`,
					f.jobSQL("days", "", tolerant+`, "format" = "`+format+`", "strict_mode" = "`+strict+`"`, ""))
				f.Round()
				f.load(rows...)
				equal(t, format+" by Routine Load", f.table("SELECT * FROM app.days ORDER BY id"), want)

				f.exec("STOP ROUTINE LOAD FOR app.j", "TRUNCATE TABLE app.days")
				_, err := f.tryStreamLoad("days", strings.Join(rows, "\n"), "format", format, "strict_mode", strict, "max_filter_ratio", "1")
				must(t, err)
				equal(t, format+" by Stream Load", f.table("SELECT * FROM app.days ORDER BY id"), want)
				f.exec("DROP TABLE app.days")
			}
		}
	})
}
