package recovery

import (
	"cmp"
	"context"
	"slices"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

// neighbour is a window that may hold the row of a logged letter: one that is not recovered, or one that gave it another.
type neighbour struct {
	store.Window
	State deadletter.Recovery `json:"state"`
}

func (n neighbour) recovered() bool { return n.State == deadletter.RecoveryDone }

func (n neighbour) lost() bool { return n.State != "" && !n.recovered() && !isPassing(n.State) }

// settleUnmatched deals with the logged letters that found no row in their task's window. If every window that could hold
// the row is recovered, it has another letter. If only lost ones could, the task is of one of those.
func (r *Recoverer) settleUnmatched(ctx context.Context, jobIDs []int64) error {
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
	neighbours, err := starrocks.Select[neighbour](ctx, r.client, "SELECT ?, r.state FROM ? w LEFT JOIN ? r ON "+sameSpan+
		" WHERE w.job_id IN (?) AND w.seq > 0 AND w.rejected_rows > 0 AND w.ended_at >= ? AND (coalesce(r.state, '') <> ? OR r.new_letters > 0)",
		starrocks.Columns[store.Window]("w"), r.Store.Table("job_windows"), r.Store.Table("recoveries"), jobIDs, first.RejectedAt.Add(-nearby), deadletter.RecoveryDone)
	if err != nil {
		return err
	}
	var doubles []string
	considered := map[string]bool{}
	for _, stray := range strays {
		if err := r.holds(r.jobs[stray.JobID]); err != nil {
			return err
		}
		var near []neighbour
		for _, n := range neighbours {
			if stray.mayLieIn(n.Window) {
				near = append(near, n)
			}
		}
		switch task := *stray.TaskID; {
		case !slices.ContainsFunc(near, func(n neighbour) bool { return !n.recovered() }):
			doubles = append(doubles, stray.ID)
		case !considered[task] && !slices.ContainsFunc(near, func(n neighbour) bool { return !n.lost() }):
			considered[task] = true
			if err := r.moveTask(ctx, stray, near); err != nil {
				return err
			}
		}
	}
	return r.removeDoubles(ctx, doubles)
}

// moveTask puts a letter's task in the nearest of some windows, unless another of its letters has found its row.
func (r *Recoverer) moveTask(ctx context.Context, stray loggedRow, windows []neighbour) error {
	matched, err := r.Store.Count(ctx, "dead_letters", starrocks.SQL("task_id = ? AND window_seq IS NOT NULL", *stray.TaskID))
	if err != nil || matched > 0 {
		return err
	}
	away := func(n neighbour) int64 { return max(n.Seq-stray.Home, stray.Home-n.Seq) }
	home := slices.MinFunc(windows, func(a, b neighbour) int { return cmp.Compare(away(a), away(b)) })
	return r.putTask(ctx, *stray.TaskID, windowKey{home.JobID, home.Seq})
}

func (r *Recoverer) removeDoubles(ctx context.Context, ids []string) error {
	if len(ids) == 0 {
		return nil
	}
	if err := r.passOnTriage(ctx, ids); err != nil {
		return err
	}
	_, err := r.client.Exec(ctx, "DELETE FROM ? WHERE id IN (?) AND window_seq IS NULL", r.Store.Table("dead_letters"), ids)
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
