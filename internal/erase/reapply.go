package erase

import (
	"context"
	"fmt"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/internal/config"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

// Reapply removes whatever data letters with a tombstone have, and returns how many letters had any.
//
// [store.Store.SaveLetters] already refuses them data, but a write that began before the tombstone was visible can land
// after it, and an UPDATE puts back the whole row that it read. So the agent calls Reapply after each cycle. It costs
// one small query while nothing is erased, and writes only when there is something to remove.
func Reapply(ctx context.Context, s *store.Store, cfg *config.Config) (letters int64, err error) {
	tombstone := starrocks.SQL("`status` = ?", deadletter.StatusErased)
	if n, err := s.Count(ctx, "triage", tombstone); err != nil || n == 0 {
		return 0, err
	}
	erased := starrocks.SQL("SELECT `id` FROM ? WHERE ?", s.Table("triage"), tombstone)
	// The letter goes first: without its parts it could not be read.
	letters, err = purge(ctx, s, "dead_letters", starrocks.SQL("payload_kind <> ? AND `id` IN (?)", deadletter.PayloadErased, erased),
		starrocks.SQL("UPDATE ? SET error_message = '', payload = '', payload_encoding = ?, payload_bytes = 0, payload_parts = 0, payload_kind = ?,"+
			" kafka_key = NULL, kafka_key_encoding = NULL, kafka_headers = NULL", s.Table("dead_letters"), deadletter.UTF8, deadletter.PayloadErased))
	for _, t := range tables(cfg) {
		if t.rule == withLetter && err == nil {
			_, err = purge(ctx, s, t.name, starrocks.SQL("? IN (?)", starrocks.Name(t.columns[0]), erased), starrocks.SQL("DELETE FROM ?", s.Table(t.name)))
		}
	}
	return letters, err
}

// purge runs a statement on the rows that meet a condition until none does. It may take more than once, as other
// erasures and the agent write meanwhile.
func purge(ctx context.Context, s *store.Store, table string, where, statement starrocks.Raw) (int64, error) {
	const tries = 3
	found, err := s.Count(ctx, table, where)
	for left, try := found, 1; left > 0 && err == nil; try++ {
		if _, err = s.Client().Exec(ctx, "? WHERE ?", statement, where); err != nil {
			return found, fmt.Errorf("erase from %s: %w", table, err)
		}
		if try == tries {
			return found, s.AwaitNoRows(ctx, table, where)
		}
		left, err = s.Count(ctx, table, where)
	}
	return found, err
}
