package warehouse

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/srdlq/srdlq/test/simcluster/schema"
)

// Write is one INSERT, UPDATE or DELETE on its way into a table.
type Write struct {
	Verb     string // INSERT, UPDATE or DELETE
	User     string
	Table    *Table
	Label    string // from WITH LABEL; the hook may fill it in
	TxnID    int64  // for the hook to fill in
	Status   string // VISIBLE; the hook may change it to COMMITTED
	Rows     int
	Filtered []FilteredRow
	// Err is not nil when the statement is bound to fail, as with filtered rows in strict mode. Apply is nil then:
	// the hook aborts the transaction, and returns either nil or an error to take Err's place.
	Err error
	// Apply makes the rows visible. Call it at most once, in commit order.
	Apply func() error
}

// FilteredRow is a row of an INSERT that the sink turned away.
type FilteredRow struct {
	Row    []schema.Value // one value per column of the table
	Reason string         // as in the error log
}

// change is what a statement would write, computed from the rows as they were when it ran. As in StarRocks,
// nothing checks at commit that they still are.
type change struct {
	batch
	verb, label string
	tolerance   float64      // the share of rows that the sink may turn away
	byPredicate func() error // applies a DELETE that has no rows
}

// write plans a change under the lock, which it takes, and commits it without.
func (a *analyzer) write(ctx context.Context, planChange func() change) (*Result, error) {
	var c change
	if err := a.withSystemTables(ctx, func() { c = planChange() }); err != nil {
		return nil, err
	}
	a.requireBackend()
	c.planned = a.now
	w := &Write{Verb: c.verb, User: a.user, Table: c.table, Label: c.label, Status: "VISIBLE"}
	total := len(c.rows)
	if c.deletes == nil {
		w.Filtered = c.sink()
	}
	w.Rows = len(c.rows)
	tooMany := float64(len(w.Filtered)) > c.tolerance*float64(total)
	switch w.Err = c.checkKeys(); {
	case tooMany:
		w.Err = a.filteredError(w.TxnID)
	case c.byPredicate != nil:
		w.Apply = c.byPredicate
	case w.Err == nil:
		w.Apply = func() error { return a.w.apply(&c.batch) }
	}
	var err error
	if hook := a.w.opts.OnWrite; hook != nil {
		err = hook(ctx, w)
	} else if w.Apply != nil {
		err = w.Apply()
	}
	if tooMany {
		w.Err = a.filteredError(w.TxnID)
	}
	if err = cmp.Or(err, w.Err); err != nil {
		return nil, err
	}
	info := fmt.Sprintf("{'label':'%s', 'status':'%s', 'txnId':'%d'}", w.Label, w.Status, w.TxnID)
	return &Result{Affected: int64(w.Rows), Warnings: len(w.Filtered), Info: info}, nil
}

func (a *analyzer) filteredError(txnID int64) error {
	if a.w.opts.Version >= schema.V35 {
		return coded(5610, "22000", "Insert has filtered data : txn_id = %d", txnID)
	}
	return failure("Insert has filtered data in strict mode, txn_id = %d", txnID)
}

// sink removes the rows that the table cannot store, and returns them.
func (b *batch) sink() (filtered []FilteredRow) {
	kept := b.rows[:0]
	for _, row := range b.rows {
		if reason := b.violation(row); reason != "" {
			filtered = append(filtered, FilteredRow{Row: row, Reason: reason})
		} else {
			kept = append(kept, row)
		}
	}
	b.rows = kept
	return filtered
}

func (b *batch) violation(row []schema.Value) string {
	const maxQuoted = 100
	for i, c := range b.table.Columns {
		switch v := row[i]; {
		case !v.Valid && !c.Nullable && (b.updated == nil || slices.Contains(b.updated, c.Name)):
			return fmt.Sprintf("NULL value in non-nullable column '%s'", c.Name)
		case schema.Fits(v, c.Type):
		case c.Type.Kind == schema.Decimal:
			return fmt.Sprintf("Decimal '%s' is out of range. The type of '%s' is %s", v.Text, c.Name, c.Type)
		default:
			quoted := v.Text
			if len(quoted) > maxQuoted {
				quoted = quoted[:maxQuoted] + "..."
			}
			return fmt.Sprintf("String '%s'(length=%d) is too long. The max length of '%s' is %d", quoted, len(v.Text), c.Name, c.Type.Length)
		}
	}
	if _, ok := b.table.PartitionOf(row); !ok {
		return "The row is out of partition ranges. Please add a new partition."
	}
	return ""
}
