package recovery

import (
	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

// HadChance returns the SQL condition that recovery is not about to give the letter l its source text and position.
// It holds at the latest 15 minutes after the letter was collected. With throughOutages, a letter also waits while
// Kafka is out of reach, which costs nothing if it is bound for the same brokers.
func HadChance(s *store.Store, throughOutages bool) starrocks.Raw {
	waiting := []deadletter.Recovery{deadletter.RecoveryPending, deadletter.RecoveryRequested, deadletter.RecoveryFailing, deadletter.RecoveryDone}
	if throughOutages {
		waiting = append(waiting, deadletter.RecoveryKafkaUnreachable)
	}
	return starrocks.SQL(`l.id NOT IN (SELECT d.id FROM ? d LEFT JOIN ? t ON t.task_id = d.task_id
  LEFT JOIN ? w ON w.job_id = t.job_id AND w.seq = t.window_seq LEFT JOIN ? r ON `+sameSpan+`
  WHERE d.outcome = ? AND d.window_seq IS NULL AND d.job_id > 0 AND d.collected_at > minutes_sub(utc_timestamp(), 15)
  AND coalesce(w.kind, '') <> ? AND coalesce(r.state, ?) IN (?))`,
		s.Table("dead_letters"), s.Table("load_tasks"), s.Table("job_windows"), s.Table("recoveries"),
		deadletter.OutcomeRejected, store.WindowEarlier, deadletter.RecoveryPending, waiting)
}
