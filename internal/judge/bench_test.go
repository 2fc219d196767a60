package judge_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/srdlq/srdlq/internal/judge"
	"github.com/srdlq/srdlq/starrocks"
)

var orderColumns = []string{
	"id bigint!", "user_id int!", "at datetime!", "country varchar(2)!", "status varchar(16)", "amount decimal(10,2)!",
	"quantity smallint", "weight double", "gift boolean", "sku varchar(32)!", "email varchar(64)", "note varchar(128)",
}

const (
	orderJSON = `{"id":%d,"user_id":%s,"at":"2026-03-%02d 10:15:00","country":"DE","status":"paid","amount":%d.95,` +
		`"quantity":3,"weight":1.25,"gift":false,"sku":"SKU-%06[1]d","email":"user%[2]s@example.com","note":"leave it with the man next door"}`
	orderCSV    = `%d,%s,2026-03-%02d 10:15:00,DE,paid,%d.95,3,1.25,false,SKU-%06[1]d,user%[2]s@example.com,leave it with the man next door`
	orderQuoted = `%d,%s,"2026-03-%02d 10:15:00","DE","paid",%d.95,3,1.25,false,"SKU-%06[1]d","user%[2]s@example.com","say ""hi"", ok"`
	orderPaths  = `["$.o.id","$.o.user_id","$.o.at","$.o.country","$.o.status","$.o.amount","$.o.quantity","$.o.weight","$.o.gift","$.o.sku","$.o.email","$.o.note"]`
)

// orders returns a thousand messages of twelve fields, the last of them bad. As JSON each has about 240 bytes.
func orders(template string) [][]byte {
	messages := make([][]byte, 1000)
	for i := range messages {
		user := fmt.Sprint(100000 + i*7919%900000)
		if i == len(messages)-1 {
			user = "99999999999"
		}
		messages[i] = fmt.Appendf(nil, template, 1000000+i, user, 1+i%28, i*37%5000)
	}
	return messages
}

type workload struct {
	name     string
	settings starrocks.Settings
	template string
}

// In strict mode every field is converted, which is the most work.
var workloads = []workload{
	{"json", starrocks.Settings{Format: "json", Strict: true}, orderJSON},
	{"json lenient", starrocks.Settings{Format: "json"}, orderJSON},
	{"jsonpaths", starrocks.Settings{Format: "json", Strict: true, JSONPaths: orderPaths}, `{"o":` + orderJSON + `}`},
	{"json_root", starrocks.Settings{Format: "json", Strict: true, JSONRoot: "$.o"}, `{"o":` + orderJSON + `}`},
	{"json array", starrocks.Settings{Format: "json", Strict: true, StripOuterArray: true}, `[` + orderJSON + `]`},
	{"debezium", starrocks.Settings{Format: "json", Strict: true, Envelope: "debezium"}, `{"before":null,"after":` + orderJSON + `,"op":"c"}`},
	{"csv", starrocks.Settings{Format: "csv", Strict: true, ColumnSeparator: ","}, orderCSV},
	{"csv enclosed", starrocks.Settings{Format: "csv", Strict: true, ColumnSeparator: ",", Enclose: '"'}, orderQuoted},
}

// tally judges messages, and counts the rows of each verdict.
func tally(ctx context.Context, j *judge.Judge, messages [][]byte) (counts [3]int, err error) {
	for _, m := range messages {
		if _, err := j.Rows(ctx, m, func(r judge.Row) { counts[r.Verdict]++ }); err != nil {
			return counts, err
		}
	}
	return counts, nil
}

func TestAGoodRowAllocatesNothing(t *testing.T) {
	for _, w := range workloads {
		j, good := newJudge(t, w.settings, orderColumns...), orders(w.template)[:100]
		allocations := testing.AllocsPerRun(3, func() {
			if counts, err := tally(t.Context(), j, good); err != nil || counts[judge.Loads] != len(good) {
				t.Errorf("%s: verdicts are %v, error is %v", w.name, counts, err)
			}
		})
		if allocations != 0 {
			t.Errorf("%s: %v allocations for %d rows", w.name, allocations, len(good))
		}
	}
}

// BenchmarkRows reports the judge's rate, and its ratio to two ways of reading the JSON messages. The three take turns
// in short rounds, of which the median counts, so that a busy machine slows none more than the others.
func BenchmarkRows(b *testing.B) {
	const round = 50
	references := orders(orderJSON)
	var source bytes.Buffer
	decoder := jsontext.NewDecoder(&source)
	tokenise := func(from int) {
		for _, m := range references[from : from+round] {
			source = *bytes.NewBuffer(m)
			decoder.Reset(&source, jsontext.AllowDuplicateNames(true))
			var err error
			for err == nil {
				_, err = decoder.ReadToken()
			}
			if !errors.Is(err, io.EOF) {
				b.Fatal(err)
			}
		}
	}
	intoMap := func(from int) {
		for _, m := range references[from : from+round] {
			var fields map[string]any
			if err := json.Unmarshal(m, &fields); err != nil {
				b.Fatal(err)
			}
		}
	}
	for _, w := range workloads {
		b.Run(w.name, func(b *testing.B) {
			j, messages := newJudge(b, w.settings, orderColumns...), orders(w.template)
			judgeAll := func(from int) {
				if counts, err := tally(b.Context(), j, messages[from:from+round]); err != nil || counts[judge.Loads] < round-1 || counts[judge.Unsure] > 0 {
					b.Fatalf("verdicts are %v, error is %v", counts, err)
				}
			}
			var times [3][]time.Duration
			for from := 0; b.Loop(); from = (from + round) % len(messages) {
				for i, read := range []func(int){judgeAll, tokenise, intoMap} {
					start := time.Now()
					read(from)
					times[i] = append(times[i], time.Since(start))
				}
			}
			median := func(i int) float64 { return float64(slices.Sorted(slices.Values(times[i]))[len(times[i])/2]) }
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(0)/round, "ns/message")
			b.ReportMetric(median(1)/median(0), "x-tokenising")
			b.ReportMetric(median(2)/median(0), "x-map")
		})
	}
}

// BenchmarkRejectedRow is the cost of a rejected row with its keys.
func BenchmarkRejectedRow(b *testing.B) {
	j, bad := newJudge(b, starrocks.Settings{Format: "json"}, orderColumns...), orders(orderJSON)[999]
	b.ReportAllocs()
	for b.Loop() {
		_, err := j.Rows(b.Context(), bad, func(r judge.Row) {
			if r.Verdict != judge.Rejected || len(j.RowKeys(r, 0, 0)) == 0 {
				b.Fatal(r)
			}
		})
		must(b, err)
	}
}
