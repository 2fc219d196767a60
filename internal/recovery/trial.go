package recovery

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/internal/clauses"
	"github.com/srdlq/srdlq/internal/judge"
	"github.com/srdlq/srdlq/internal/kafka"
	"github.com/srdlq/srdlq/internal/trial"
	"github.com/srdlq/srdlq/starrocks"
)

// askStarRocks settles by trial what the logs do not bear out. Where no trial can be had, the judge is believed if its
// verdicts add up.
func (d *decision) askStarRocks(ctx context.Context) error {
	judged, addsUp := slices.Clone(d.findings), d.count(accused|confirmed) == d.RejectedRows && d.explainsSample()
	t := hearing{decision: d}
	err := t.run(ctx)
	if err == nil || stateOf(err) != deadletter.RecoveryNeedsTrial || !addsUp || t.overruled {
		return err
	}
	d.findings, d.tooMany = judged, d.tooMany || t.rescanned
	d.confirm(accused)
	return nil
}

// hearing is the trial of one window.
type hearing struct {
	*decision
	session *trial.Session

	queue      []trial.Row
	queueBytes int
	onResult   []func(trial.Result)

	worded, fetched int // the doubtful rows sent, and the rejections got, with a call for StarRocks' words

	overruled bool // StarRocks took a row that the judge had accused
	rescanned bool
}

// A trial's batch ends at either of these.
const (
	trialRows  = 50_000
	trialBytes = 8 << 20
)

// StarRocks' own words cost a load for every 50 rows. They are fetched for all the rows of a window that rejected at most
// fewRejected, and of another for the first maxWorded that have no likely reason.
const (
	fewRejected = 1000
	maxWorded   = 5000
)

func (t *hearing) run(ctx context.Context) (err error) {
	if err := t.open(ctx); err != nil {
		return err
	}
	defer func() {
		t.record.TrialBytes += t.session.Bytes()
		if closeErr := t.session.Close(ctx); closeErr != nil {
			t.scratch = backoff{}
			t.Log.Warn().Err(closeErr).Msg("cannot drop a scratch table yet")
		}
	}()
	if t.count(confirmed) < t.RejectedRows && t.suspects() >= t.RejectedRows && t.explainsSample() {
		if err := t.trySuspects(ctx); err != nil || !t.overruled && t.count(confirmed) == t.RejectedRows {
			return err
		}
	}
	return t.tryAll(ctx)
}

func (t *hearing) open(ctx context.Context) error {
	if t.Store.Redacts(t.Database, t.JobName) {
		return obstaclef(deadletter.RecoveryNeedsTrial, "a trial would store rows of a job that is redacted in storage")
	}
	resolved, err := clauses.Resolve(t.def.Settings, t.table, t.Clauses(t.Database, t.JobName))
	if err != nil {
		return obstacle{deadletter.RecoveryNeedsTrial, err}
	}
	t.session, err = t.Trials.Open(ctx, trial.Options{Settings: t.def.Settings, Table: t.table, Clauses: resolved})
	return trialError(err)
}

func trialError(err error) error {
	if errors.Is(err, trial.ErrUnsupported) || errors.Is(err, starrocks.ErrDenied) {
		return obstacle{deadletter.RecoveryNeedsTrial, err}
	}
	return err
}

// trySuspects puts the findings that nothing has confirmed to the test.
func (t *hearing) trySuspects(ctx context.Context) error {
	err := t.revisit(ctx, func(i int, row judge.Row, _ *kafka.Record) error {
		if t.findings[i].is(confirmed | dropped) {
			return nil
		}
		return t.enqueue(ctx, row, func(result trial.Result) { t.findings[i] = t.sentence(t.findings[i], result) })
	})
	if err != nil {
		return err
	}
	return t.flush(ctx)
}

// tryAll lets StarRocks decide on every row of the window.
func (t *hearing) tryAll(ctx context.Context) error {
	if t.ReceivedBytes > t.left.TrialBytes-t.record.TrialBytes-t.session.Bytes() {
		return obstaclef(deadletter.RecoveryOverBudget, "trying %d bytes would exceed kafka.budget.trial", t.ReceivedBytes)
	}
	// What is left of an unfinished message cannot be tried, so it stays as it was found.
	unfinished := map[place]finding{}
	if t.truncated+t.runOn > 0 {
		for _, f := range t.findings {
			if f.is(dropped | confirmed) {
				unfinished[f.place] = f
			}
		}
	}
	t.forget()
	t.rescanned, t.tooMany = true, true
	var unselected int64
	err := t.read(ctx, func(m *kafka.Record) (failed error) {
		_, err := t.rows(ctx, m, func(row judge.Row, fate judge.Fate) {
			f := finding{place: place{m.Offset, m.Partition, int32(row.Index)}}
			if row.Verdict == judge.Rejected {
				f.marks = accused
			}
			if before, ok := unfinished[f.place]; ok && fate != judge.Read {
				t.findings = append(t.findings, before)
			} else if failed == nil && fate == judge.Read {
				failed = t.enqueue(ctx, row, func(result trial.Result) {
					if f = t.sentence(f, result); f.is(confirmed) {
						t.findings = append(t.findings, f)
					} else if result.Verdict == trial.Unselected {
						unselected++
					}
				})
			}
		})
		return errors.Join(failed, err)
	})
	if err == nil {
		err = t.flush(ctx)
	}
	slices.SortFunc(t.findings, func(a, b finding) int { return a.compare(b.place) })
	if rejected := t.count(confirmed); err == nil && (rejected != t.RejectedRows || unselected != t.UnselectedRows) {
		state := deadletter.RecoveryUnexplained
		if t.runOn > 0 {
			state = deadletter.RecoveryRowsMerged
		}
		return obstaclef(state, "a trial rejects %d rows and drops %d by WHERE, but the job counted %d and %d",
			rejected, unselected, t.RejectedRows, t.UnselectedRows)
	}
	return err
}

// sentence applies a trial's result to a finding.
func (t *hearing) sentence(f finding, result trial.Result) finding {
	switch result.Verdict {
	case trial.Rejected:
		if f.marks |= confirmed | tried; result.Code != "" {
			f.reason = t.intern(reason{result.Code, result.Column, result.Message})
		}
	case trial.Loaded, trial.Unselected:
		t.overruled = t.overruled || f.is(accused)
	}
	return f
}

func (t *hearing) enqueue(ctx context.Context, row judge.Row, onResult func(trial.Result)) error {
	text := row.Text
	if t.def.Settings.Format == "avro" {
		var faithful bool
		var err error
		if text, faithful, err = t.judge.Transcode(ctx, text); err != nil {
			return obstacle{deadletter.RecoveryRegistryUnreachable, err}
		}
		if !faithful {
			return obstaclef(deadletter.RecoveryNeedsTrial, "Stream Load takes no Avro, and these records' types do not survive as JSON")
		}
	}
	explained := row.Verdict == judge.Rejected || t.RejectedRows > fewRejected && (row.Code != "" || max(t.worded, t.fetched) >= maxWorded)
	if !explained && row.Verdict == judge.Unsure {
		t.worded++
	}
	t.queue, t.onResult = append(t.queue, trial.Row{Text: bytes.Clone(text), Explained: explained}), append(t.onResult, onResult)
	if t.queueBytes += len(text); len(t.queue) < trialRows && t.queueBytes < trialBytes {
		return nil
	}
	return t.flush(ctx)
}

func (t *hearing) flush(ctx context.Context) error {
	if len(t.queue) == 0 {
		return nil
	}
	if int64(t.queueBytes) > t.left.TrialBytes-t.record.TrialBytes-t.session.Bytes() {
		return obstaclef(deadletter.RecoveryOverBudget, "trying more rows would exceed kafka.budget.trial")
	}
	results, err := t.session.Try(ctx, t.queue)
	for i, result := range results {
		if t.onResult[i](result); result.Verdict == trial.Rejected && !t.queue[i].Explained {
			t.fetched++
		}
	}
	t.queue, t.onResult, t.queueBytes = t.queue[:0], t.onResult[:0], 0
	return trialError(err)
}
