package collector

import (
	"context"
	"slices"
	"time"

	"github.com/srdlq/srdlq/store"
)

// describeTables reads the schemas of the tables whose jobs have just rejected rows, then of busy ones never read. Each
// takes two or three queries, so a cycle reads only so many, longest unread first; the rest keep the schema last read.
func (c *Collector) describeTables(ctx context.Context, held []*job) {
	var rejecting, unread []*job
	for _, j := range held {
		switch {
		case !j.listed || j.isLoad() || j.live.State.Ended():
		case j.ledger.head == nil && j.live.Counters.ErrorRows > 0,
			j.ledger.head != nil && j.live.Counters.ErrorRows > j.ledger.head.Counters.ErrorRows:
			rejecting = append(rejecting, j)
		case j.schema.ID == "" && j.describedAt.IsZero() && (j.ledger.head == nil || j.live.Counters != j.ledger.head.Counters):
			unread = append(unread, j)
		}
	}
	slices.SortStableFunc(rejecting, func(a, b *job) int { return a.describedAt.Compare(b.describedAt) })
	began := time.Now()
	for i, j := range append(rejecting, unread...) {
		if i >= 4+c.databases/2 || time.Since(began) > time.Second {
			return
		}
		j.describedAt = time.Now()
		table, err := c.client.DescribeTable(ctx, j.Database, j.Table)
		if err == nil {
			j.schema, err = store.NewDefinition(table)
		}
		if err != nil {
			c.log.Debug().Err(err).Str("job", j.live.FullName()).Msg("cannot record the table's schema")
		}
	}
}
