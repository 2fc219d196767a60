package recovery_test

import (
	"testing"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/test/simcluster/ingest"
)

func TestBlockingLetterGetsItsMessageAndOffset(t *testing.T) {
	everywhere(t, []string{"json", "avro"}, func(t *testing.T, s spec) {
		const poison = "not a message at all, and longer than the sixty-four bytes that a log would quote of it"
		for name, before := range map[string]int{"first in its task": 0, "after good ones": 2} {
			t.Run(name, func(t *testing.T) {
				f := newFixture(t, s)
				f.send(0, append(f.rows("1", "2")[:before], poison, f.row(9, "1"))...)
				f.send(1, append(f.rows("1", "2")[:before], poison)...)
				for range 3 {
					f.Round()
					_, err := f.work(t.Context())
					f.must(err)
				}
				f.wantRows(deadletter.OutcomeBlocking, []ingest.Origin{
					{Partition: 0, Offset: int64(before), Source: poison}, {Partition: 1, Offset: int64(before), Source: poison},
				})
				f.seek(before + 1)
				f.Round()
				f.recover()
				f.wantRows(deadletter.OutcomeBlocking, []ingest.Origin{{Partition: 1, Offset: int64(before), Source: poison}})
			})
		}
	})
}
