package retention

import (
	"slices"
	"time"

	"github.com/srdlq/srdlq/starrocks"
)

// partsLead is far longer than a payload's parts can be stored ahead of their letter.
const partsLead = time.Hour

// sharedRemovals returns those that are not by job, which any agent may make.
func (s *sweep) sharedRemovals(all []table) []removal {
	removals := []removal{
		// A decision outlives its letter, so that an erasure holds even against a write that was long on its way.
		{"triage", "id", starrocks.SQL("updated_at < ? AND ?", s.due.history, s.lacksLetter("triage", "id"))},
		{"payload_parts", "id", starrocks.SQL("saved_at < ? AND ?", s.now.Add(-partsLead), s.lacksLetter("payload_parts", "id"))},
		{"definitions", "id", starrocks.SQL("saved_at < ? AND ? AND ?", s.due.history,
			s.lacks("job_windows", "o.settings_id = ?", column("definitions", "id")),
			s.lacks("job_windows", "o.table_schema_id = ?", column("definitions", "id")))},
		// The newest row of a purpose stays, since the label of the next write is made from it.
		{"leases", "holder_id", starrocks.SQL("expires_at < ? AND ?", s.due.history, starrocks.SQL(
			"NOT EXISTS (SELECT 1 FROM (SELECT purpose, max(epoch) AS epoch FROM ? GROUP BY purpose) o WHERE o.purpose = ? AND o.epoch = ?)",
			s.store.Table("leases"), column("leases", "purpose"), column("leases", "epoch")))},
	}
	for _, t := range slices.Backward(all) { // rows go before those they belong to
		if where := s.condition(t, all); where != "" {
			removals = append(removals, removal{t.name, t.column, where})
		}
	}
	return removals
}

func (s *sweep) lacksLetter(table, name string) starrocks.Raw {
	return s.lacks("dead_letters", "o.id = ?", column(table, name))
}

// condition selects the rows of a table that are due by its rule. It is empty for a table that goes by none.
func (s *sweep) condition(t table, all []table) starrocks.Raw {
	own := column(t.name, t.column)
	parent := slices.IndexFunc(all, func(p table) bool { return p.name == t.parent })
	switch {
	case t.rule == ruleAge:
		where := s.aged(t)
		for _, child := range all {
			if child.parent == t.name {
				where += " AND " + s.lacks(child.name, "o.? = ?", starrocks.Name(child.column), column(t.name, child.parentColumn))
			}
		}
		return where
	case t.rule == ruleLetter:
		return starrocks.SQL("? IS NOT NULL AND ?", own, s.lacksLetter(t.name, t.column))
	case t.rule != ruleParent:
		return ""
	case t.parent == "job_windows":
		return starrocks.SQL("? IS NOT NULL AND ?", own, s.lacks(t.parent, "o.job_id = ? AND o.seq = ?", column(t.name, "job_id"), own))
	}
	return starrocks.SQL("? IN (SELECT ? FROM ? WHERE ?)", own, starrocks.Name(t.parentColumn), s.store.Table(t.parent), s.aged(all[parent]))
}

func (s *sweep) aged(t table) starrocks.Raw {
	where := starrocks.SQL("? < ?", starrocks.Name(t.column), s.due.history)
	if t.condition != "" {
		where += " AND (" + t.condition + ")"
	}
	return where
}
