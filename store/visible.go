package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/srdlq/srdlq/starrocks"
)

// ErrNotVisible means that StarRocks has committed a write, and will show it, but has not yet.
var ErrNotVisible = errors.New("StarRocks has committed the write but does not show it yet")

const visibleWithin = time.Minute

// Count returns the number of rows of one of the store's tables or views that meet a condition.
func (s *Store) Count(ctx context.Context, table string, where starrocks.Raw) (int64, error) {
	type row struct {
		N int64 `json:"n"`
	}
	rows, err := starrocks.Select[row](ctx, s.client, "SELECT count(*) AS n FROM ? WHERE ?", s.Table(table), where)
	if err != nil {
		return 0, fmt.Errorf("count rows of %s: %w", table, err)
	}
	return rows[0].N, nil
}

// AwaitRows waits until a table shows some row that meets a condition. A write can return before it is visible, but
// shows all at once, and after those to the same table that were committed before it.
func (s *Store) AwaitRows(ctx context.Context, table string, where starrocks.Raw) error {
	return s.await(ctx, table, where, true)
}

// AwaitNoRows is [Store.AwaitRows] for a write after which no row meets the condition.
func (s *Store) AwaitNoRows(ctx context.Context, table string, where starrocks.Raw) error {
	return s.await(ctx, table, where, false)
}

func (s *Store) await(ctx context.Context, table string, where starrocks.Raw, some bool) error {
	deadline := time.Now().Add(visibleWithin)
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, 2*time.Second) {
		n, err := s.Count(ctx, table, where)
		switch {
		case err != nil || (n > 0) == some:
			return err
		case time.Now().After(deadline):
			return fmt.Errorf("write to %s: %w", table, ErrNotVisible)
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
