package recovery

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

// sweepStrays mends what follows when the collector has put a task in a neighbour of its window, or when a write landed
// late. That happens around a window's recovery, so sweeps start right after one and then grow rare.
func (r *Recoverer) sweepStrays(ctx context.Context, jobIDs []int64) error {
	if !r.strays.due() {
		return nil
	}
	if err := r.countMoved(ctx, jobIDs); err != nil {
		return fmt.Errorf("count letters found in other windows: %w", err)
	}
	if err := r.returnBorrowed(ctx, jobIDs); err != nil {
		return fmt.Errorf("return borrowed rows: %w", err)
	}
	if err := r.removeDoubles(ctx, jobIDs); err != nil {
		return fmt.Errorf("remove logged letters that repeat recovered ones: %w", err)
	}
	r.strays.rest(250*time.Millisecond, 30*time.Minute)
	return nil
}

// countMoved keeps a window that is not recovered from counting the letters that proved to be of another.
func (r *Recoverer) countMoved(ctx context.Context, jobIDs []int64) error {
	type count struct {
		JobID int64 `json:"job_id"`
		Seq   int64 `json:"seq"`
		Moved int64 `json:"moved"`
	}
	counts, err := starrocks.Select[count](ctx, r.client, `SELECT m.job_id, m.seq, m.moved FROM (
  SELECT t.job_id, t.window_seq AS seq, count(*) AS moved FROM ? d JOIN ? t ON t.task_id = d.task_id
  WHERE d.job_id IN (?) AND d.window_seq <> t.window_seq GROUP BY t.job_id, t.window_seq
) m LEFT JOIN ? r ON r.job_id = m.job_id AND r.seq = m.seq
WHERE m.moved > coalesce(r.moved_rows, 0) AND coalesce(r.state, '') <> ? LIMIT ?`,
		r.Store.Table("dead_letters"), r.Store.Table("load_tasks"), jobIDs, r.Store.Table("recoveries"), deadletter.RecoveryDone, maxDue)
	if len(counts) == 0 {
		return err
	}
	var keys []windowKey
	moved := map[windowKey]int64{}
	for _, c := range counts {
		keys, moved[windowKey{c.JobID, c.Seq}] = append(keys, windowKey{c.JobID, c.Seq}), c.Moved
	}
	_, err = r.amend(ctx, keys, func(w *window) { w.record.MovedRows = moved[w.key()] })
	return err
}

// amend changes the records of some windows, and returns those windows.
func (r *Recoverer) amend(ctx context.Context, keys []windowKey, change func(*window)) ([]*window, error) {
	windows, err := openWindows(ctx, r.Store, keys)
	if err != nil {
		return nil, err
	}
	for _, w := range windows {
		change(w)
	}
	return windows, r.save(ctx, windows)
}

// openWindows reads some windows with their records.
func openWindows(ctx context.Context, s *store.Store, keys []windowKey) ([]*window, error) {
	rows, err := readWindows(ctx, s, keys)
	if err != nil {
		return nil, err
	}
	windows := make([]*window, len(rows))
	for i, row := range rows {
		windows[i] = &window{dueRow: row}
	}
	return windows, readRecords(ctx, s, windows)
}

// removeDoubles removes the logged letters that found no row although every window that could hold it is recovered.
// Each such row has another letter.
func (r *Recoverer) removeDoubles(ctx context.Context, jobIDs []int64) error {
	var strays []loggedRow
	recovered := starrocks.SQL("d.job_id IN (?) AND d.payload_kind <> ? AND concat(CAST(t.job_id AS VARCHAR), '/', CAST(t.window_seq AS VARCHAR)) IN"+
		" (SELECT concat(CAST(w.job_id AS VARCHAR), '/', CAST(w.seq AS VARCHAR)) FROM ? w JOIN ? r ON "+sameSpan+" WHERE r.state = ? AND w.job_id IN (?))",
		jobIDs, deadletter.PayloadErased, r.Store.Table("job_windows"), r.Store.Table("recoveries"), deadletter.RecoveryDone, jobIDs)
	err := r.eachLogged(ctx, recovered, starrocks.MaxListItems, func(row loggedRow) error {
		row.Payload, row.Message = "", ""
		strays = append(strays, row)
		return nil
	})
	if len(strays) == 0 || err != nil {
		return err
	}
	first := slices.MinFunc(strays, func(a, b loggedRow) int { return a.RejectedAt.Compare(b.RejectedAt) })
	open, err := starrocks.Select[store.Window](ctx, r.client, "SELECT ? FROM ? w LEFT JOIN ? r ON "+sameSpan+
		" WHERE w.job_id IN (?) AND w.seq > 0 AND w.rejected_rows > 0 AND w.ended_at >= ? AND coalesce(r.state, '') <> ?",
		starrocks.Columns[store.Window]("w"), r.Store.Table("job_windows"), r.Store.Table("recoveries"), jobIDs, first.RejectedAt.Add(-nearby), deadletter.RecoveryDone)
	if err != nil {
		return err
	}
	var ids []string
	for _, stray := range strays {
		if err := r.holds(r.jobs[stray.JobID]); err != nil {
			return err
		}
		if !slices.ContainsFunc(open, stray.mayLieIn) {
			ids = append(ids, stray.ID)
		}
	}
	if len(ids) == 0 {
		return nil
	}
	if err := r.passOnTriage(ctx, ids); err != nil {
		return err
	}
	_, err = r.client.Exec(ctx, "DELETE FROM ? WHERE id IN (?) AND window_seq IS NULL", r.Store.Table("dead_letters"), ids)
	return err
}

// passOnTriage gives what was decided about each of some letters to an undecided recovered letter with the same text,
// so that a row which has been replayed is not replayed again.
func (r *Recoverer) passOnTriage(ctx context.Context, ids []string) error {
	type pair struct {
		Stray string `json:"stray"`
		Twin  string `json:"twin"`
	}
	letters, triage := r.Store.Table("dead_letters"), r.Store.Table("triage")
	pairs, err := starrocks.Select[pair](ctx, r.client, `SELECT s.id AS stray, d.id AS twin
FROM ? s JOIN ? st ON st.id = s.id JOIN ? d ON d.job_id = s.job_id AND trim(d.payload) = trim(s.payload)
LEFT JOIN ? dt ON dt.id = d.id
WHERE s.id IN (?) AND s.payload <> '' AND d.window_seq IS NOT NULL AND d.task_id IS NULL AND dt.id IS NULL
ORDER BY abs(seconds_diff(d.rejected_at, s.rejected_at)), d.id LIMIT ?`, letters, triage, letters, triage, ids, starrocks.MaxListItems)
	used := map[string]bool{}
	for _, p := range pairs {
		if err != nil || used[p.Stray] || used[p.Twin] {
			continue
		}
		used[p.Stray], used[p.Twin] = true, true
		const decision = "`status`, `owner`, `note`, `attempts`, `updated_at`, `run_id`"
		_, err = r.client.Exec(ctx, "INSERT INTO ? (`id`, "+decision+") SELECT ?, "+decision+" FROM ? WHERE `id` = ?"+
			" AND NOT EXISTS (SELECT 1 FROM ? WHERE `id` = ?)", triage, p.Twin, triage, p.Stray, triage, p.Twin)
	}
	return err
}
