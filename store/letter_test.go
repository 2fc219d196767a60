package store_test

import (
	"bytes"
	"strings"
	"sync/atomic"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
	"github.com/srdlq/srdlq/test/simcluster"
)

const payloadColumn = 1 << 20

func (b *bench) save(l deadletter.Letter) error {
	l.RejectedAt, l.CollectedAt = time.Unix(1, 0), time.Unix(2, 0)
	return b.store.SaveLetters(b.t.Context(), []deadletter.Letter{l})
}

func (b *bench) read(id string) deadletter.Letter {
	b.t.Helper()
	row, err := b.store.FindLetter(b.t.Context(), id)
	b.must(err)
	letter, err := row.Letter()
	b.must(err)
	return letter
}

func TestAPayloadOfAnySizeComesBackByteForByte(t *testing.T) {
	t.Parallel()
	for _, method := range []starrocks.WriteMethod{starrocks.WriteStreamLoad, starrocks.WriteInsert} {
		t.Run(string(method), func(t *testing.T) {
			t.Parallel()
			b := newBench(t, simcluster.Options{}, method)
			b.migrate()
			for id, test := range map[string]struct {
				payload string
				parts   int
			}{
				"empty":                  {"", 0},
				"full":                   {strings.Repeat("'", payloadColumn), 0},
				"a character on the cut": {strings.Repeat("x", payloadColumn-1) + "订" + strings.Repeat("y", payloadColumn), 2},
				"not UTF-8":              {strings.Repeat("\xff\x00\\", payloadColumn/4+1), 1},
			} {
				b.must(b.save(deadletter.Letter{ID: id, Payload: []byte(test.payload)}))
				parts := b.rows("SELECT part FROM dlq.payload_parts WHERE id = '" + id + "'")
				if got := b.read(id).Payload; string(got) != test.payload || len(parts) != test.parts {
					t.Errorf("%s: %d bytes came back as %d, from %d parts", id, len(test.payload), len(got), len(parts))
				}
			}
		})
	}
}

func TestALetterIsNeverReadWithoutAllItsParts(t *testing.T) {
	t.Parallel()
	b := newBench(t, simcluster.Options{}, starrocks.WriteStreamLoad)
	b.migrate()
	large := deadletter.Letter{ID: "large", Payload: bytes.Repeat([]byte("x"), 2*payloadColumn+1)}
	b.LoseReplies("dlq", 1)
	if err := b.save(large); err == nil || len(b.rows("SELECT id FROM dlq.dead_letters")) > 0 {
		t.Errorf("a write that stopped after its first load gave %v, or left a letter", err)
	}
	large.Payload = large.Payload[:payloadColumn+1] // the part that it no longer has stays behind
	b.must(b.save(large))
	if got := b.read("large").Payload; !bytes.Equal(got, large.Payload) {
		t.Errorf("%d bytes came back as %d", len(large.Payload), len(got))
	}
	b.must(b.Exec("DELETE FROM dlq.payload_parts WHERE part = 1"))
	if _, err := b.store.FindLetter(t.Context(), "large"); err == nil || !strings.Contains(err.Error(), "0 of its 1 parts") {
		t.Errorf("without its part, got %v", err)
	}
}

func TestNothingInOneLetterCanFailTheLoadOfAll(t *testing.T) {
	t.Parallel()
	b := newBench(t, simcluster.Options{}, starrocks.WriteStreamLoad)
	b.migrate()
	long := "\xff" + strings.Repeat("订", 30_000)
	origin := deadletter.Origin{
		Topic: "t", Partition: new(int32(0)), Offset: new(int64(0)), RowIndex: new(int32(0)), Timestamp: time.Unix(5, 0), Key: []byte("\xff"),
		Headers: []deadletter.Header{{Key: "k", Value: []byte("\x00\xfe")}},
	}
	b.must(b.save(deadletter.Letter{ID: "long", Message: long, Column: long, Origin: origin}))
	got := b.read("long")
	if !utf8.ValidString(got.Message) || !strings.HasSuffix(got.Message, "订…") || !strings.HasSuffix(got.Column, "订…") {
		t.Errorf("the message has %d bytes and the column %d", len(got.Message), len(got.Column))
	}
	if diff := cmp.Diff(origin, got.Origin); diff != "" {
		t.Errorf("(-saved +read):\n%s", diff)
	}

	origin.Key = bytes.Repeat([]byte{0xff}, payloadColumn)
	origin.Headers = []deadletter.Header{{Key: "k", Value: origin.Key}}
	b.must(b.save(deadletter.Letter{ID: "heavy", Payload: []byte("row"), Origin: origin}))
	if got := b.read("heavy"); string(got.Payload) != "row" || got.Origin.Key != nil || got.Origin.Headers != nil {
		t.Errorf("got a key of %d bytes and %d headers, want them unknown", len(got.Origin.Key), len(got.Origin.Headers))
	}
	if _, err := store.NewDefinition(starrocks.Table{Columns: make([]starrocks.Column, 50_000)}); err == nil {
		t.Error("a definition larger than its column was accepted")
	}
}

func TestALetterIsWrittenWithEveryColumn(t *testing.T) {
	t.Parallel()
	b := newBench(t, simcluster.Options{}, starrocks.WriteInsert)
	b.migrate()
	var insert atomic.Value
	b.SetHook(func(e simcluster.Event) {
		if isLoad(e) {
			insert.Store(e.SQL)
		}
	})
	now := time.Now()
	b.must(b.store.SaveLetters(t.Context(), []deadletter.Letter{{ID: "a", RejectedAt: now, CollectedAt: now}}))
	for _, column := range b.rows("DESCRIBE dlq.dead_letters") {
		if !strings.Contains(insert.Load().(string), "`"+column["Field"]+"`") {
			t.Errorf("the INSERT leaves out %s, which makes it a partial update from 3.3 on", column["Field"])
		}
	}
}
