package retention

import (
	"context"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

// removeLetters leaves their triage and parts for later: a letter without its triage row would be open again.
func (s *sweep) removeLetters(ctx context.Context, jobs []job) error {
	// It reads the tables and not the view letters, whose status hides that an erased letter still blocks its job,
	// or that a cleared one is being replayed. A letter whose task has no finished row would be collected again.
	due := starrocks.SQL(`SELECT d.id FROM ? d LEFT JOIN ? t ON t.id = d.id LEFT JOIN ? k ON k.task_id = d.task_id
WHERE d.job_id IN (?) AND d.outcome <> ? AND coalesce(t.status, '') <> ? AND (?)
AND d.collected_at < ? AND coalesce(d.cleared_at, d.collected_at) < ?
AND (d.task_id IS NULL OR k.fetch_state <> ? OR d.collected_at < ?)`,
		s.store.Table("dead_letters"), s.store.Table("triage"), s.store.Table("load_tasks"),
		ids(jobs), deadletter.OutcomeBlocking, deadletter.StatusReplaying, s.letterIsDue(),
		s.due.evidence, s.due.evidence, store.FetchPending, s.due.history)
	return s.remove(ctx, removal{"dead_letters", "id", starrocks.SQL("`id` IN (?)", due)})
}

func (s *sweep) letterIsDue() starrocks.Raw {
	const unchangedSince = "coalesce(t.updated_at, d.collected_at) < ? AND coalesce(d.cleared_at, d.collected_at) < ?"
	settled := []deadletter.Status{deadletter.StatusReplayed, deadletter.StatusSent, deadletter.StatusDiscarded, deadletter.StatusErased}
	due := starrocks.SQL("(d.outcome = ? OR t.status IN (?)) AND "+unchangedSince, deadletter.OutcomeCleared, settled, s.due.settled, s.due.settled)
	if !s.due.open.IsZero() {
		open := []deadletter.Status{deadletter.StatusOpen, deadletter.StatusParked}
		due += starrocks.SQL(" OR d.outcome <> ? AND coalesce(t.status, ?) IN (?) AND "+unchangedSince,
			deadletter.OutcomeCleared, deadletter.StatusOpen, open, s.due.open, s.due.open)
	}
	return due
}
