package recovery_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/srdlq/srdlq/test/simcluster/schema"
)

func TestJobShapes(t *testing.T) {
	t.Parallel()
	const object = `{"id":$id, "amount":$amount, "note":"n"}`
	const array = `[{"id":0, "amount":1, "note":"n"},` + object + `]`
	const paths = `, "jsonpaths" = "[\"$.a.id\",\"$.a.amount\",\"$.a.note\"]"`
	for name, shape := range map[string]struct {
		spec
		message    string
		primaryKey bool
		version    schema.Version
	}{
		"jsonpaths":         {spec{clauses: "COLUMNS (id, amount, note)", properties: paths}, `{"a":` + object + `}`, false, schema.V31},
		"json_root":         {spec{properties: `, "json_root" = "$.a"`}, `{"a":` + object + `}`, false, schema.V42},
		"strip_outer_array": {spec{properties: `, "strip_outer_array" = "true"`}, array, false, schema.V31},
		"array under root":  {spec{properties: `, "json_root" = "$.a", "strip_outer_array" = "true"`}, `{"a":` + array + `}`, false, schema.V42},
		"enclose":           {spec{format: "csv", properties: `, "enclose" = "\"", "trim_space" = "true"`}, "$id, $amount ,\"a,\nb\"", false, schema.V31},
		"primary key":       {spec{}, object, true, schema.V31},
		"debezium":          {spec{properties: `, "envelope" = "debezium"`}, `{"payload":{"op":"c","before":null,"after":` + object + `}}`, true, schema.V42},
	} {
		for _, expired := range []bool{false, true} {
			t.Run(fmt.Sprint(name, "/expired=", expired), func(t *testing.T) {
				t.Parallel()
				s := shape.spec
				s.cluster.Version = shape.version
				f := newShapedFixture(t, s, shape.primaryKey)
				for id, amount := range slices.Repeat([]string{"1", "null", `"x"`}, 35) {
					f.send(0, strings.NewReplacer("$id", fmt.Sprint(id), "$amount", amount).Replace(shape.message))
				}
				if f.Round(); expired {
					f.ExpireLogs()
				}
				f.collect()
				logged := f.column("SELECT id FROM dlq.dead_letters")
				f.recover()
				var places []string
				for _, r := range f.Job("shop", "orders").Rejected() {
					places = append(places, fmt.Sprintf("%d.%d", r.Offset, r.Index))
				}
				f.want("SELECT concat(kafka_offset, '.', row_index) FROM dlq.dead_letters", places...)
				f.want("SELECT concat_ws(' ', sum(rejected), sum(replayable)) FROM dlq.coverage", "70 70")
				f.want("SELECT id FROM dlq.dead_letters WHERE evidence = 'log'", logged...)
			})
		}
	}
}

func newShapedFixture(t *testing.T, s spec, primaryKey bool) *fixture {
	t.Helper()
	if !primaryKey {
		return newFixture(t, s)
	}
	f := newFixture(t, spec{cluster: s.cluster})
	f.must(f.Exec("STOP ROUTINE LOAD FOR shop.orders", "DROP TABLE shop.orders",
		`CREATE TABLE shop.orders (id BIGINT NOT NULL, amount INT NOT NULL, note VARCHAR(8) NULL)
		PRIMARY KEY (id) DISTRIBUTED BY HASH (id) PROPERTIES ("replication_num" = "1")`))
	f.createJob(s)
	f.Round()
	f.collect()
	return f
}

func TestALoadedRowThatLooksLikeTheLoggedOneIsNoLetter(t *testing.T) {
	t.Parallel()
	f := newFixture(t, spec{columns: ", made DATETIME NULL, share INT NOT NULL", clauses: "COLUMNS (id, amount, note, made, qty, share = nullif(qty, 0))"})
	f.send(0, `{"id":1,"amount":5,"note":"a","made":"2024-01-01 10:00:00","qty":0}`,
		`{"id":1,"amount":5,"note":"a","made":"2024-01-02 11:00","qty":3}`) // the judge is unsure of this date
	f.Round()
	f.recover()
	f.wantAll(1)
}

func TestARowInAMessageThatIsTooLargeKeepsItsText(t *testing.T) {
	t.Parallel()
	f := newFixture(t, spec{properties: `, "json_root" = "$.a"`})
	f.opts.MaxEntryBytes = 200
	f.send(0, `{"schema":"`+strings.Repeat("s", 300)+`","a":`+f.row(1, "many")+`}`)
	f.Round()
	f.recover()
	f.want("SELECT concat_ws(' ', kafka_offset, payload_kind, payload) FROM dlq.dead_letters", "0 row "+f.row(1, "many"))
}
