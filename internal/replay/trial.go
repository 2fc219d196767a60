package replay

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/internal/display"
	"github.com/srdlq/srdlq/internal/runs"
	"github.com/srdlq/srdlq/internal/staging"
	"github.com/srdlq/srdlq/internal/triage"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

const (
	batchLetters = staging.MaxRows
	batchBytes   = 16 << 20
	trialLetters = 500_000 // their ids are held in memory
)

// scope is whose letters a replay is about.
type scope struct {
	Database string   `json:"db_name"`
	Job      string   `json:"job_name"`
	Table    string   `json:"table_name"`
	Origins  []origin `json:"origins"`
}

// origin tells apart letters that are read in different ways.
type origin struct {
	JobID  int64 `json:"job_id"`
	Staged bool  `json:"staged,omitempty"`
}

func originOf(l store.TriagedLetter) origin {
	return origin{l.JobID, l.Evidence == deadletter.EvidenceStaging}
}

func (s scope) name() string { return s.Database + "." + s.Job }

// survey counts what the options match, and returns the condition for the letters to replay.
func (r Replayer) survey(ctx context.Context, o Options, result *Result) (s scope, where starrocks.Raw, err error) {
	if err := o.Validate(); err != nil {
		return s, "", err
	}
	if err := triage.CheckIDs(ctx, r.Store, o.Filter); err != nil {
		return s, "", err
	}
	type tally struct {
		JobID    int64                  `json:"job_id"`
		Database string                 `json:"db_name"`
		Job      string                 `json:"job_name"`
		Table    string                 `json:"table_name"`
		Status   deadletter.Status      `json:"status"`
		Kind     deadletter.PayloadKind `json:"payload_kind"`
		Evidence deadletter.Evidence    `json:"evidence"`
		Letters  int64                  `json:"letters"`
	}
	const groups = "job_id, db_name, job_name, table_name, `status`, payload_kind, evidence"
	where = starrocks.SQL("(?) AND ?", r.Store.Condition(o.Filter), o.Edits.condition())
	tallies, err := starrocks.Select[tally](ctx, r.client(),
		"SELECT "+groups+", count(*) AS letters FROM ? WHERE ? GROUP BY "+groups+" ORDER BY "+groups, r.Store.Table("letters"), where)
	if err != nil {
		return s, "", fmt.Errorf("count the letters: %w", err)
	}
	var matched int64
	var jobIDs []int64
	for _, t := range tallies {
		from := origin{t.JobID, t.Evidence == deadletter.EvidenceStaging}
		switch matched += t.Letters; {
		case t.Status != deadletter.StatusOpen:
			result.NotOpen[t.Status] += t.Letters
		case !t.Kind.Replayable() && o.Edits == nil:
			result.NoSource += t.Letters
			result.noteNoSource(t.Kind, t.Database+"."+t.Job)
		case s.Job != "" && (t.Database != s.Database || t.Job != s.Job):
			return s, "", fmt.Errorf("the letters are of several jobs, such as %s and %s.%s: replay one at a time, with --job", s.name(), t.Database, t.Job)
		default:
			s.Database, s.Job, s.Table = t.Database, t.Job, t.Table
			if result.Selected += t.Letters; !slices.Contains(s.Origins, from) {
				s.Origins, jobIDs = append(s.Origins, from), append(jobIDs, t.JobID)
			}
		}
	}
	if o.Limit > 0 && o.Limit < result.Selected {
		result.note("--limit leaves %s more for another run.", display.Count(result.Selected-o.Limit))
		result.Selected = o.Limit
	}
	if o.Edits != nil && matched < int64(len(o.Edits.records)) {
		result.note("%d of the file's %d ids name no letter, or none that the filter selects.", int64(len(o.Edits.records))-matched, len(o.Edits.records))
	}
	result.noteNotOpen()
	if s.Job == "" {
		return s, "false", nil
	}
	where += starrocks.SQL(" AND `status` = ? AND job_id IN (?)", deadletter.StatusOpen, jobIDs)
	if o.Edits == nil {
		where += starrocks.SQL(" AND payload_kind IN (?)", []deadletter.PayloadKind{deadletter.PayloadMessage, deadletter.PayloadRow})
	}
	return s, where, nil
}

func (r *Result) noteNoSource(kind deadletter.PayloadKind, job string) {
	if kind == deadletter.PayloadRedacted {
		r.note("Letters that were redacted in storage cannot be replayed.")
		return
	}
	r.note("A letter without source text gets it once its message is read again from Kafka: `srdlq recover --job %s`.", display.ShellWord(job))
}

func (r *Result) noteNotOpen() {
	advice := map[deadletter.Status]string{
		deadletter.StatusParked:    "Parked letters have used up their attempts: `srdlq reopen` gives them new ones.",
		deadletter.StatusReplaying: "Letters that are replaying belong to another run: see `srdlq runs --kind replay`.",
		deadletter.StatusBlocking:  "Blocking letters are still in Kafka, ahead of their job: `srdlq status` says how to get past them.",
	}
	for _, status := range slices.Sorted(maps.Keys(r.NotOpen)) {
		if advice[status] != "" {
			r.note("%s", advice[status])
		}
	}
}

func newResult() Result {
	return Result{Reasons: []Reason{}, NotOpen: map[deadletter.Status]int64{}, Notes: []string{}}
}

// Trial finds what [Replayer.Execute] would do now. It writes only to scratch tables in the store's database.
func (r Replayer) Trial(ctx context.Context, o Options) (result Result, err error) {
	result = newResult()
	s, where, err := r.survey(ctx, o, &result)
	if err != nil || result.Selected == 0 {
		return result, err
	}
	routes, err := r.openRoutes(ctx, s, o.Method, o.Repair, &result)
	if err != nil {
		return result, err
	}
	defer func() { err = errors.Join(err, routes.close(ctx)) }()

	type entry struct {
		ID    string `json:"id"`
		Bytes int64  `json:"payload_bytes"`
	}
	entries, err := starrocks.Select[entry](ctx, r.client(), "SELECT `id`, payload_bytes FROM ? WHERE ? ORDER BY "+runs.Order+" LIMIT ?",
		r.Store.Table("letters"), where, min(result.Selected, trialLetters))
	if err != nil {
		return result, fmt.Errorf("select the letters: %w", err)
	}
	result.Untried = result.Selected - int64(len(entries))
	for done := 0; ; {
		if o.Progress != nil {
			o.Progress(Progress{Done: int64(done), Total: int64(len(entries)), Counts: result.Counts})
		}
		var ids []string
		for size := int64(0); done < len(entries) && len(ids) < batchLetters && size < batchBytes; done++ {
			ids, size = append(ids, entries[done].ID), size+entries[done].Bytes
		}
		if len(ids) == 0 {
			return result, nil
		}
		if err := r.tryPage(ctx, routes, ids, &result); err != nil {
			return result, err
		}
	}
}

func (r Replayer) tryPage(ctx context.Context, routes routes, ids []string, result *Result) error {
	letters, err := starrocks.Select[store.TriagedLetter](ctx, r.client(), "SELECT ? FROM ? WHERE `id` IN (?) ORDER BY "+runs.Order,
		starrocks.Columns[store.TriagedLetter](), r.Store.Table("letters"), ids)
	if err != nil {
		return fmt.Errorf("read the letters: %w", err)
	}
	for i := range letters {
		if err := r.Store.CompletePayload(ctx, &letters[i].LetterRow); err != nil {
			return err
		}
	}
	return routes.decide(ctx, letters, func(_ route, items []*item) error {
		result.Loaded += int64(len(with(items, Loads)))
		result.countLeft(items)
		result.explain(items)
		return nil
	})
}
