package republish

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

const table = "republished"

// receipt is a row of republished. A letter is owed until it has one, whenever it became visible.
type receipt struct {
	ID        string    `json:"id"`
	Outcome   string    `json:"outcome"`
	Topic     string    `json:"kafka_topic"`
	Partition *int32    `json:"kafka_partition"`
	Offset    *int64    `json:"kafka_offset"`
	SentAt    time.Time `json:"sent_at"`
}

const (
	sentWhole = "sent"
	tooLarge  = "too_large"
)

// eligible is the condition, on the view letters as l, for what is republished at all.
func (t Target) eligible() starrocks.Raw {
	condition := starrocks.SQL("l.`status` NOT IN (?)", []deadletter.Status{deadletter.StatusBlocking, deadletter.StatusCleared, deadletter.StatusErased})
	if t.needsKafkaSource() {
		condition += " AND l.kafka_topic IS NOT NULL"
	}
	return condition
}

// Backlog is the letters of one job that are still to be republished, those that wait for recovery included.
type Backlog struct {
	JobID    int64     `json:"job_id"`
	Database string    `json:"db_name"`
	Job      string    `json:"job_name"`
	Table    string    `json:"table_name"`
	Letters  int64     `json:"letters"`
	Oldest   time.Time `json:"oldest"` // when it was collected
}

// Backlogs returns each backlog of the jobs that a filter selects, the oldest first.
func Backlogs(ctx context.Context, st *store.Store, t Target, jobs starrocks.JobFilter) ([]Backlog, error) {
	backlogs, err := starrocks.Select[Backlog](ctx, st.Client(),
		"SELECT l.job_id, max(l.db_name) AS db_name, max(l.job_name) AS job_name, max(l.table_name) AS table_name,"+
			" count(*) AS letters, min(l.collected_at) AS oldest FROM ? l LEFT JOIN ? r ON r.id = l.id"+
			" WHERE r.id IS NULL AND ? AND ? GROUP BY l.job_id ORDER BY oldest, job_id",
		st.Table("letters"), st.Table(table), t.eligible(), jobs.Condition())
	if err != nil {
		return nil, fmt.Errorf("count the letters to republish: %w", err)
	}
	return backlogs, nil
}

// Oversized is how many of a job's letters did not fit their topic.
type Oversized struct {
	Database string `json:"db_name"`
	Job      string `json:"job_name"`
	Letters  int64  `json:"letters"`
}

// CountOversized covers the letters of some jobs that the store still holds.
func CountOversized(ctx context.Context, st *store.Store, jobs starrocks.JobFilter) ([]Oversized, error) {
	return starrocks.Select[Oversized](ctx, st.Client(),
		"SELECT db_name, job_name, count(*) AS letters FROM ? l JOIN ? r ON r.id = l.id WHERE r.outcome = ? AND ? GROUP BY db_name, job_name",
		st.Table("dead_letters"), st.Table(table), tooLarge, jobs.Condition())
}

// owed is a letter without a receipt.
type owed struct {
	ID    string `json:"id"`
	JobID int64  `json:"job_id"`
	Bytes int64  `json:"payload_bytes"`
}

// The query for a round joins every letter to its receipt, so it is made seldom and reads narrow rows.
const (
	roundLetters = 100_000
	roundJobs    = starrocks.MaxListItems
	pageLetters  = starrocks.MaxListItems
	pageBytes    = 8 << 20
)

func (p *Publisher) readOwed(ctx context.Context, jobIDs []int64) ([]owed, error) {
	return starrocks.Select[owed](ctx, p.Store.Client(),
		"SELECT l.id, l.job_id, l.payload_bytes FROM ? l LEFT JOIN ? r ON r.id = l.id WHERE r.id IS NULL AND l.job_id IN (?) AND ? AND (?)"+
			" ORDER BY l.collected_at, l.kafka_partition, l.kafka_offset, l.row_index, l.id LIMIT ?",
		p.Store.Table("letters"), p.Store.Table(table), jobIDs, p.Target.eligible(), p.Ready, roundLetters)
}

var errPageFull = errors.New("the page is full")

// readPage returns those of the first n letters that may still be sent: one may have been erased since the round began.
func (p *Publisher) readPage(ctx context.Context, queue []owed) (rows []store.LetterRow, n int, err error) {
	var ids []string
	for size := int64(0); len(ids) < min(len(queue), pageLetters) && size < pageBytes; {
		size += queue[len(ids)].Bytes
		ids = append(ids, queue[len(ids)].ID)
	}
	for ; ; ids = ids[:len(ids)/2] { // keys, headers and messages can be far larger than the payloads
		found, size := map[string]store.LetterRow{}, int64(0)
		query := starrocks.SQL("SELECT ? FROM ? l WHERE l.id IN (?) AND ? AND (?)",
			starrocks.Columns[store.LetterRow](), p.Store.Table("letters"), ids, p.Target.eligible(), p.Ready)
		err := starrocks.Scan(ctx, p.Store.Client(), query, func(row store.LetterRow) error {
			if size += (store.TriagedLetter{LetterRow: row}).Size(); size > 4*pageBytes && len(ids) > 1 {
				return errPageFull
			}
			found[row.ID] = row
			return nil
		})
		if errors.Is(err, errPageFull) {
			continue
		}
		for _, id := range ids {
			if row, ok := found[id]; ok {
				rows = append(rows, row)
			}
		}
		return rows, len(ids), err
	}
}
