package simcluster_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/srdlq/srdlq/test/simcluster"
	"github.com/srdlq/srdlq/test/simcluster/ingest"
	"github.com/srdlq/srdlq/test/simcluster/schema"
)

const (
	asAvro     = `"format" = "avro", ` + tolerant
	strictMode = `, "strict_mode" = "true"`
)

type record = map[string]any

// avroJob creates app.j on a table, and returns a function that encodes records with some fields.
func (f *fixture) avroJob(table, clauses, properties, fields string) func(record) string {
	f.t.Helper()
	f.exec(f.jobSQL(table, clauses, asAvro+properties, `, "confluent.schema.registry.url" = "`+f.RegistryURL()+`"`))
	f.Round()
	return f.encoder(fields)
}

func (f *fixture) encoder(fields string) func(record) string {
	id, err := f.RegisterSchema("orders-value", `{"type":"record","name":"order","fields":[`+fields+`]}`)
	must(f.t, err)
	return func(r record) string {
		message, err := f.EncodeAvro(id, r)
		must(f.t, err)
		return message
	}
}

const orderFields = `{"name":"id","type":["null","long"]},{"name":"name","type":"string"}`

func TestAvroRowsLoadAndTheSinkRejects(t *testing.T) {
	eachVersion(t, simcluster.Options{}, func(t *testing.T, f *fixture) {
		encode := f.avroJob("orders", "", "", orderFields)
		f.AcceptValue("name", "much too long", "cut")
		bad := encode(record{"id": int64(1) << 40, "name": "big"})
		task := f.load(encode(record{"id": int64(1), "name": "ann"})+"trailing", "", bad,
			encode(record{"id": int64(3), "name": "far too long"}), encode(record{"id": int64(4), "name": "much too long"}))
		equal(t, "rows", f.orders(), "1,ann 3,NULL 4,cut")
		equal(t, "log", f.get(task.LogURL), "Error: NULL value in non-nullable column 'id'. Row: [NULL, 'big', 0]\n")
		equal(t, "origin", task.Rejected[0].Origin, ingest.Origin{Topic: "orders", Offset: 2, Source: bad})
		contains(t, "properties", f.job()["JobProperties"], `"format":"avro"`)
	})
}

func TestAvroTypes(t *testing.T) {
	eachVersion(t, simcluster.Options{}, func(t *testing.T, f *fixture) {
		f.exec(`CREATE TABLE app.typed (id INT, ok BOOLEAN, price VARCHAR(20), amount DECIMAL(6,2), day DATE, size CHAR(1), tags ARRAY<INT>, nested STRING)
			DUPLICATE KEY (id) DISTRIBUTED BY HASH (id)`)
		encode := f.avroJob("typed", "", strictMode, `{"name":"id","type":"string"},{"name":"ok","type":"boolean"},{"name":"price","type":"double"},
			{"name":"amount","type":"float"},{"name":"day","type":"string"},{"name":"size","type":{"type":"enum","name":"size","symbols":["S","XL"]}},
			{"name":"tags","type":{"type":"array","items":"int"}},{"name":"nested","type":{"type":"map","values":["null","string"]}}`)
		row := func(day, size string) string {
			return encode(record{
				"id": "1.9", "ok": true, "price": 0.1234567, "amount": float32(2.5), "day": day, "size": size, "tags": []int{1, 2}, "nested": record{"k": "é"},
			})
		}
		task := f.load(row("2024-01-01", "S"), row("someday", "S"), row("2024-01-01", "XL"))
		nested := `{"k":"é"}`
		if f.Version() < schema.V35 {
			nested = `{"k": {"string": "\u00E9"}}`
		}
		equal(t, "rows", f.table("SELECT * FROM app.typed"), "1,1,0.123457,2.50,2024-01-01,S,[1,2],"+nested)
		log := f.get(task.LogURL)
		contains(t, "log", log, "Error: Value ''someday'' is out of range. The type of 'day' is DATE. Row: [1, 1, '0.123457', '2.500000', 'someday'")
		contains(t, "log", log, "Error: String 'XL'(length=2) is too long.")
	})
}

func TestAvroPaths(t *testing.T) {
	eachVersion(t, simcluster.Options{}, func(t *testing.T, f *fixture) {
		encode := f.avroJob("orders", "COLUMNS (id, name)", `, "jsonpaths" = "[\"$.key.*.id\", \"$.names[1]\"]"`,
			`{"name":"key","type":["null",{"type":"record","name":"k","fields":[{"name":"id","type":"int"}]}]},
			{"name":"names","type":["null",{"type":"array","items":"string"}]}`)
		row := func(id int, names any) string {
			return encode(record{"key": record{"k": record{"id": id}}, "names": names})
		}
		equal(t, "rejected", len(f.load(row(1, nil), encode(record{"key": nil, "names": nil})).Rejected), 1)
		f.load(row(2, record{"array": []string{"a", "b"}}))
		if f.Version() == schema.V31 {
			equal(t, "rows", f.orders(), "1,NULL")
		} else {
			equal(t, "rows", f.orders(), "1,NULL 2,b")
		}
		equal(t, "reason", f.load(row(3, record{"array": []string{"a"}})).Reason, "array idx greater than the avro array max size")
	})
}

func TestLaterAvroSchemasOfATaskAreReadByPosition(t *testing.T) {
	t.Parallel()
	f := setup(t, simcluster.Options{})
	first := f.avroJob("orders", "", "", orderFields)
	swapped := f.encoder(`{"name":"name","type":"string"},{"name":"id","type":"long"}`)
	f.load(first(record{"id": int64(1), "name": "a"}), swapped(record{"name": "7", "id": int64(2)}))
	f.load(swapped(record{"name": "c", "id": int64(3)}))
	equal(t, "rows", f.orders(), "1,a 3,c 7,2")
}

func TestABadAvroMessageStallsTheJob(t *testing.T) {
	eachVersion(t, simcluster.Options{}, func(t *testing.T, f *fixture) {
		const serdes = "serdes deserialize avro failed: "
		encode := f.encoder(orderFields)
		good := encode(record{"id": int64(1), "name": "ann"})
		for message, want := range map[string]string{
			"{}":                     serdes + "Payload is smaller (2) than framing (5)",
			`{"id":1}`:               serdes + "Invalid CP1 magic byte 123, expected 0",
			"\x00\x00\x00\x00\x09ab": serdes + `REST request failed (code 404): {"error_code":40403,"message":"Schema 9 not found"}`,
			good[:len(good)-1]:       serdes + "Failed to read avro value: ",
			good[:5] + "\x08":        serdes + "Failed to read avro value: ",
			encode(record{"id": int64(1) << 40, "name": "big"}): "Invalid argument: Value is overflow. column=id, value=1099511627776\nbe/src/formats/avro/",
		} {
			f.avroJob("orders", "", strictMode, orderFields)
			task := f.load(good, message)
			log := f.get(task.LogURL)
			if !strings.HasPrefix(log, "Error: "+want) || !strings.HasSuffix(log, ". Row: \n") {
				t.Errorf("the log is %q, want one that starts with %q and has no row", log, want)
			}
			equal(t, "message at fault", task.Fatal.Source, message)
			f.Round()
			job := f.Job("app", "j")
			equal(t, "tasks, rows and state", fmt.Sprint(len(job.Tasks), job.Counts.Total, " ", job.State), "2 0 RUNNING")
			f.exec("STOP ROUTINE LOAD FOR app.j")
		}
	})
}

func TestAnAvroJobWaitsForItsRegistry(t *testing.T) {
	t.Parallel()
	f := setup(t, simcluster.Options{RegistryAuth: "key:secret"})
	fails(t, f.try(f.jobSQL("orders", "", asAvro, "")), "confluent.schema.registry.url is a required property")
	encode := f.avroJob("orders", "", "", orderFields)
	contains(t, "message", f.load(encode(record{"id": int64(1), "name": "a"})).Fatal.Message, "(code 401)")
	f.exec("PAUSE ROUTINE LOAD FOR app.j", `ALTER ROUTINE LOAD FOR app.j FROM KAFKA ("confluent.schema.registry.url" = "https://key:secret@registry:8081")`,
		"RESUME ROUTINE LOAD FOR app.j")
	contains(t, "source", f.job()["DataSourceProperties"], `"confluent.schema.registry.url":"https://registry:8081"`)
	f.StopRegistry()
	contains(t, "message", f.load(encode(record{"id": int64(2), "name": "b"})).Fatal.Message, "Couldn't connect to server")
	f.Heal()
	f.Drain()
	equal(t, "rows", f.orders(), "1,a 2,b")
}

func TestTheRegistryAnswersAConfluentClient(t *testing.T) {
	t.Parallel()
	f := setup(t, simcluster.Options{RegistryAuth: "key:secret"})
	connect := func(password string) *sr.Client {
		client, err := sr.NewClient(sr.URLs(f.RegistryURL()), sr.BasicAuth("key", password))
		must(t, err)
		return client
	}
	status := func(_ any, err error) int {
		if refusal, ok := errors.AsType[*sr.ResponseError](err); ok {
			return refusal.ErrorCode
		}
		return 0
	}
	client, ctx := connect("secret"), t.Context()
	for i, text := range []string{`"string"`, `"long"`} {
		created, err := client.CreateSchema(ctx, "orders-value", sr.Schema{Schema: text})
		must(t, err)
		equal(t, "id and version", [2]int{created.ID, created.Version}, [2]int{i + 1, i + 1})
		read, err := client.SchemaByID(ctx, created.ID)
		must(t, err)
		equal(t, "schema", read.Schema, text)
	}
	subjects, err := client.Subjects(ctx)
	must(t, err)
	equal(t, "subjects", subjects, []string{"orders-value"})
	equal(t, "unknown id", status(client.SchemaByID(ctx, 3)), 40403)
	equal(t, "bad schema", status(client.CreateSchema(ctx, "orders-value", sr.Schema{Schema: "{"})), 42201)
	equal(t, "wrong password", status(connect("guess").SchemaByID(ctx, 1)), 401)
	f.StopRegistry()
	if _, err := client.SchemaByID(ctx, 1); err == nil {
		t.Error("a registry that is down answers")
	}
}

func TestADebeziumJobUpsertsAndDeletes(t *testing.T) {
	t.Parallel()
	f := setup(t, simcluster.Options{Version: schema.V42})
	f.createJob("", asJSON+`, "envelope" = "debezium"`)
	f.Round()
	f.load(`{"payload":{"op":"c","after":{"id":1,"name":"a"}}}`, `{"op":"c","after":{"id":2,"name":"b"}}`, `{"op":"d","before":{"id":1},"after":null}`)
	equal(t, "rows", f.orders(), "2,b")
}
