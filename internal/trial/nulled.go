package trial

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/internal/clauses"
	"github.com/srdlq/srdlq/starrocks"
)

// watchNulls finds the suspects: the columns in which even strict mode lets a bad value become NULL. Those are the
// results of expressions, and the fields that an expression also reads. Whether their fields were NULL to begin with
// is asked of a table of its own, where no column's type decides how they are read.
func (s *Session) watchNulls(l *layout) error {
	var isNull, wasGiven []starrocks.Raw
	for _, c := range l.columns {
		fields := c.item.Refs()
		if c.item.Expr == "" && c.item.Name != "" && !c.direct {
			fields = []string{c.item.Name}
		}
		if !c.Nullable || c.Generated != "" || len(fields) == 0 || c.item.WritesNull() {
			continue
		}
		given := make([]starrocks.Raw, len(fields))
		for i, field := range fields {
			given[i] = starrocks.Name(field) + " IS NOT NULL"
		}
		s.suspects = append(s.suspects, c)
		isNull = append(isNull, "if("+l.isNull(c)+", '1', '0')")
		wasGiven = append(wasGiven, "if("+starrocks.Join(given, " AND ")+", '1', '0')")
	}
	if len(s.suspects) == 0 {
		return nil
	}
	s.exact.list += starrocks.SQL(", concat(?) AS `flags`", isNull)

	flags := l.prefix + "given"
	items := slices.DeleteFunc(slices.Clone(l.items), func(it clauses.Item) bool { return it.Expr != "" })
	headers, err := s.framing.headers(append(items, clauses.Item{Name: flags, Expr: string(starrocks.SQL("concat(?)", wasGiven))}), "")
	s.sources = &scratch{
		columns: []starrocks.Raw{starrocks.Name(flags) + " STRING NULL"}, headers: headers, list: starrocks.Name(flags) + " AS `flags`",
	}
	return err
}

// findNulled rejects those of the loaded rows in which a suspect is NULL although its fields are not.
func (s *Session) findNulled(ctx context.Context, rows []*attempt) error {
	rows = slices.DeleteFunc(rows, func(row *attempt) bool { return row.result.Verdict != Loaded || !strings.Contains(row.nulls, "1") })
	refused, err := s.sift(ctx, s.sources, rows, func(row *attempt, a arrival) {
		for i, c := range s.suspects[:min(len(a.Flags), len(s.suspects))] {
			if row.nulls[i] == '1' && a.Flags[i] == '1' {
				message := fmt.Sprintf("A value that is not NULL would become NULL in column '%s', whose type is %s", c.Name, c.Type)
				*row.result = Result{Verdict: Rejected, Code: deadletter.TypeMismatch, Column: c.Name, Message: message, Nulled: true}
				return
			}
		}
	})
	settle(refused, unknown(unsteady))
	return err
}
