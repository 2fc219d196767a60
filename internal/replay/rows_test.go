package replay_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/srdlq/srdlq/internal/kafka"
	"github.com/srdlq/srdlq/internal/replay"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/test/simcluster/schema"
)

func TestOnlyTheRejectedRowsOfAMessageAreLoaded(t *testing.T) {
	s := newShop(t, schema.V33, plainTable, "", strictJSON+`, "strip_outer_array" = "true", "json_root" = "$.data"`)
	s.feed(`{"data":[{"id":1,"note":"ok"},{"id":2,"note":"too long"},{"id":3}]}`, `{"data":[{"id":4,"note":"also long"}]}`)
	s.must(s.Exec(widen))
	s.execute(by(replay.Method{Topic: "orders"}), replay.Counts{NoSource: 1, Loaded: 1}) // a bare row would stall the job
	s.Drain()
	s.execute(replay.Options{}, replay.Counts{Loaded: 1})
	s.expect("id, note", "shop.orders", "1 ok", "2 too long", "3 NULL", "4 also long")
	s.expectStatuses("replayed 1", "sent 1")
}

func TestABadValueDoesNotBecomeNullUnaskedAndIsParkedInTheEnd(t *testing.T) {
	s := newShop(t, schema.V31, "(id BIGINT NOT NULL, amount INT NULL, note VARCHAR(4) NOT NULL) DUPLICATE KEY (id)", "", `"format" = "json"`)
	s.feed(`{"id":1,"amount":"ten"}`, `{"id":2,"amount":2}`, `{"id":0,"note":"ok"}`)
	s.must(s.Exec(widen))
	s.execute(replay.Options{}, replay.Counts{Loaded: 1, Failed: 1})
	s.execute(replay.Options{}, replay.Counts{Failed: 1})
	s.execute(replay.Options{}, replay.Counts{Failed: 1, Parked: 1})
	s.execute(replay.Options{}, replay.Counts{})
	s.expectStatuses("parked 1", "replayed 1")
	s.srdlq("reopen", "--status", "parked", "--job", "shop.orders")
	s.execute(by(replay.Method{AllowNulls: true}), replay.Counts{Loaded: 1})
	s.expect("id, amount", "shop.orders", "0 NULL", "1 NULL", "2 2")
}

func TestAnExpressionThatLostItsParenthesesNeedsTheConfig(t *testing.T) {
	s := newShop(t, schema.V35, plainTable, `COLUMNS TERMINATED BY ",", COLUMNS (id, a, b, note, amount = (a + b) * 100), WHERE id > 0`, `"strict_mode" = "true"`)
	s.feed("1,2,3,ok", "2,2,3,too long", "-1,2,3,x,y")
	s.must(s.Exec(widen))
	s.refused(replay.Options{}, "parentheses")
	s.configure(`statements: [{job: shop.orders, columns: "amount = (a + b) * 100"}]`)
	s.srdlq("recover", "--job", "shop.orders", "--execute")
	s.execute(jq("del(._extra)"), replay.Counts{Loaded: 1, Filtered: 1})
	s.expect("id, amount", "shop.orders", "1 500", "2 500")
}

func TestJQRepairsCSVByName(t *testing.T) {
	s := newShop(t, schema.V33, "(id BIGINT NOT NULL, amount INT NULL, note VARCHAR(64) NULL) DUPLICATE KEY (id)",
		`COLUMNS TERMINATED BY ","`, `"strict_mode" = "true", "enclose" = "'", "escape" = "\\"`)
	s.feed(`1,$5,'a,b'`, `2,7,x,it''s`, `3,$9`, `4,four,x`, `5,$1,c\\d`)
	s.execute(jq(`select(.id != "4") | .amount |= ltrimstr("$") | if ._extra then .note += ",'" else .note //= null end | del(._extra)`),
		replay.Counts{Loaded: 4, Filtered: 1})
	s.expect("id, amount, note", "shop.orders", "1 5 a,b", "2 7 x,'", "3 9 NULL", `5 1 c\d`)
	for _, bad := range []string{".amont = 1", ".amount = (1, 2)"} {
		if r := s.execute(jq(bad), replay.Counts{Failed: 1}); !strings.HasPrefix(r.Reasons[0].Message, "--jq: ") {
			t.Errorf("%s: %+v", bad, r.Reasons)
		}
	}
	s.expect("payload", "dlq.letters WHERE kafka_offset = 0 OR payload LIKE '1,%'", `1,$5,'a,b'`)
}

func TestAMalformedPayloadLoadsOnlyOnceRepaired(t *testing.T) {
	s := newShop(t, schema.V35, plainTable, "", strictJSON)
	s.feed(`{"id":1,"note":"cut"`, `{"id":9007199254740993,"amount":"x"}`, `{"id":3,"note":"too long"}`)
	s.must(s.Exec(widen))
	s.execute(replay.Options{}, replay.Counts{Loaded: 1, Failed: 2})
	s.execute(jq(`if type == "string" then . + "}" else .amount = 2 end`), replay.Counts{Loaded: 2})
	s.expect("id, amount, note", "shop.orders", "1 NULL cut", "9007199254740993 2 NULL", "3 NULL too long")
}

func TestAvroGoesInAsJSON(t *testing.T) {
	s := newShop(t, schema.V33, "(id BIGINT NOT NULL, amount INT NOT NULL, note VARCHAR(64) NULL) DUPLICATE KEY (id)", "", `"format" = "avro"`)
	id, err := s.RegisterSchema("orders-value", `{"type":"record","name":"o","fields":[{"name":"id","type":"long"},{"name":"amount","type":["null","int"]},{"name":"note","type":"string"}]}`)
	s.must(err)
	message, err := s.EncodeAvro(id, map[string]any{"id": int64(7), "amount": nil, "note": "né"})
	s.must(err)
	s.feed(message)
	s.execute(jq(".amount = 3"), replay.Counts{Loaded: 1})
	s.expect("id, amount, note", "shop.orders", "7 3 né")
}

func TestAnEditedExportLoadsTheSameHoweverItWasSaved(t *testing.T) {
	s := newShop(t, schema.V31, plainTable, `COLUMNS TERMINATED BY ","`, `"strict_mode" = "true"`)
	s.feed("1,one,a", "2,two,b", "3,three,c")
	rows, err := s.Query("SELECT id FROM dlq.letters ORDER BY payload")
	s.must(err)
	edits := func(text string) replay.Options {
		e, err := replay.ReadEdits(strings.NewReader(text))
		s.must(err)
		return replay.Options{Repair: replay.Repair{Edits: e}}
	}
	s.execute(edits("\uFEFFPayload;payload_encoding;ID\r\n\r\n1,1,a;utf8;"+rows[0]["id"]+"\r\n;;\r\n"), replay.Counts{Loaded: 1})
	s.execute(edits("id,payload,payload_encoding\n"+rows[1]["id"]+",\"2,2,b\n9,9,z\",utf8\n"), replay.Counts{Failed: 1})
	r := s.execute(edits("id,payload,payload_encoding\n"+rows[1]["id"]+",\"2,2,b\",utf8\n"+strings.Repeat("a", len(rows[1]["id"]))+",x,utf8\n"), replay.Counts{Loaded: 1})
	if !slices.ContainsFunc(r.Notes, func(note string) bool { return strings.HasPrefix(note, "1 of the file's 2 ids") }) {
		t.Errorf("notes: %q", r.Notes)
	}
	s.expect("id, amount", "shop.orders", "1 1", "2 2")
	s.expect("payload, status", "dlq.letters", "1,one,a replayed", "2,two,b replayed", "3,three,c open")
	for kind, cause := range map[string]string{"redacted": "line 2: the payload is redacted", "row.": "line 2: payload_kind"} {
		_, err := replay.ReadEdits(strings.NewReader("id,payload,payload_encoding,payload_kind\n" + rows[2]["id"] + ",***,utf8," + kind))
		if err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v", kind, err)
		}
	}
}

func TestLettersFromStagingMeetTodaysContracts(t *testing.T) {
	s := newShop(t, schema.V33, plainTable, "", strictJSON)
	s.srdlq("staging", "plan", "--job", "shop.orders", "--execute")
	s.configure(`staging: {jobs: [{job: shop.orders_staging, target: orders, contracts: [{name: positive, check: "amount > 0"}]}]}`)
	s.feed(`{"id":1,"amount":"ten"}`, `{"id":2,"amount":-1}`, `{"id":3,"amount":3}`)
	r := s.execute(jq(`if .amount == "ten" then .amount = 10 end`), replay.Counts{Loaded: 1, Failed: 1})
	if r.Reasons[0].Code != "CONTRACT_VIOLATION" {
		t.Errorf("%+v", r.Reasons)
	}
	s.expect("id, amount", "shop.orders", "1 10", "3 3")
}

func TestARowThatKeepsComingBackFromATopicIsParked(t *testing.T) {
	s := newShop(t, schema.V35, plainTable, "", strictJSON)
	for _, trips := range []string{"2", "3"} {
		s.must(s.ProduceRecords(&kgo.Record{
			Topic: "orders", Key: []byte("k" + trips), Value: []byte(`{"id":1,"note":"too long"}`),
			Headers: []kgo.RecordHeader{{Key: "srdlq.replay.attempts", Value: []byte(trips)}},
		}))
	}
	s.feed(`{"id":2}`)
	s.must(s.CreateTopic("retry", 1))
	s.execute(by(replay.Method{Topic: "retry"}), replay.Counts{Loaded: 1, Failed: 1, Parked: 1})
	s.expectStatuses("sent 1", "parked 1")
	topic, err := s.replayer().Kafka.Topic(starrocks.Source{Type: "KAFKA", Topic: "retry", Brokers: []string{s.KafkaAddr()}})
	s.must(err)
	var got []string
	_, err = topic.Read(t.Context(), []kafka.Range{{To: 1}}, func(r *kafka.Record) error {
		last := r.Headers[len(r.Headers)-1]
		got = []string{string(r.Key), string(r.Value), last.Key, string(last.Value)}
		return nil
	})
	if s.must(err); !slices.Equal(got, []string{"k2", `{"id":1,"note":"too long"}`, "srdlq.replay.attempts", "3"}) {
		t.Errorf("the topic has %q", got)
	}
}
