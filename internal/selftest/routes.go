package selftest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/starrocks/errorlog"
)

// awaitTask returns a task of the CSV job that one of the cluster's lists has, and that satisfies wanted.
func (t *Test) awaitTask(ctx context.Context, list func() ([]starrocks.Task, error), wanted func(starrocks.Task) bool) (task starrocks.Task, err error) {
	job, err := t.finished(ctx, csvFeed())
	if err != nil {
		return task, err
	}
	err = t.await(ctx, func() error {
		tasks, err := list()
		if err != nil {
			return err
		}
		tasks = slices.DeleteFunc(tasks, func(k starrocks.Task) bool { return k.Label.JobID != job.ID || k.Label.JobName != job.Name })
		i := slices.IndexFunc(tasks, wanted)
		if i < 0 {
			return notYet("it lists %d tasks of the job, and none such", len(tasks))
		}
		task = tasks[i]
		return nil
	})
	return task, err
}

func hasRejected(k starrocks.Task) bool { return k.Rejected != nil && *k.Rejected > 0 }

// probe skips a check whose query names what the release lacks, or the user may not read.
func (t *Test) probe(ctx context.Context, query string) error {
	_, err := starrocks.Select[struct{}](ctx, t.client, query)
	if starrocks.Unavailable(err) {
		return skip{err}
	}
	return err
}

func (t *Test) taskList(ctx context.Context) (_ string, err error) {
	list := func() ([]starrocks.Task, error) {
		tasks, err := t.client.Tasks(ctx, []string{t.name})
		if err == nil && strings.HasPrefix(t.version, "3.1.") && !slices.ContainsFunc(tasks, func(k starrocks.Task) bool { return k.Database == t.name }) {
			return nil, skipf("StarRocks 3.1 keeps no tasks unless enable_load_profile is on")
		}
		return tasks, err
	}
	if t.task, err = t.awaitTask(ctx, list, func(k starrocks.Task) bool { return hasRejected(k) && k.Log.File != "" }); err != nil {
		return "", err
	}
	return verdict(t.task.Log.TaskID() == t.task.Label.TaskID, "%s rejected %d rows into %s", t.task.Label, *t.task.Rejected, t.task.Log.File)
}

func (t *Test) logBySQL(ctx context.Context) (string, error) {
	if err := t.probe(ctx, "DESC information_schema.load_tracking_logs"); err != nil {
		return "", err
	}
	log, err := t.client.TrackedLog(ctx, t.task.LoadID)
	if err != nil {
		return "", err
	}
	entries, err := errorlog.Parse(log, errorlog.Options{Format: "csv"})
	if err != nil {
		return "", err
	}
	return verdict(int64(len(entries)) == *t.task.Rejected, "%d entries for %d rejected rows", len(entries), *t.task.Rejected)
}

func (t *Test) transactions(ctx context.Context) (string, error) {
	if err := t.probe(ctx, "SHOW PROC '/transactions'"); err != nil {
		return "", err
	}
	task, err := t.awaitTask(ctx, func() ([]starrocks.Task, error) { return t.client.Transactions(ctx, map[string]bool{t.name: true}) },
		func(k starrocks.Task) bool { return k.Fate == starrocks.Committed })
	return task.Label.String(), err
}

func (t *Test) taskFate(ctx context.Context) (string, error) {
	if t.client.KeepsPasswordOffHTTP() {
		return "", skip{errors.New("it would send the password without TLS: to allow that, set store.write_by to stream_load")}
	}
	job, err := t.finished(ctx, csvFeed())
	if err != nil {
		return "", err
	}
	var committed int64
	for _, log := range job.Logs {
		fate, err := t.client.TaskFate(ctx, t.name, starrocks.Label{JobName: job.Name, JobID: job.ID, TaskID: log.TaskID()}.String())
		if err != nil {
			return "", err
		}
		if fate == starrocks.Committed {
			committed++
		}
	}
	return verdict(committed > 0 && committed <= job.Counters.CommittedTasks,
		"%d of %d listed tasks committed, and the job counts %d", committed, len(job.Logs), job.Counters.CommittedTasks)
}

func (t *Test) history(ctx context.Context) (string, error) {
	if err := t.probe(ctx, "SELECT 1 FROM _statistics_.loads_history LIMIT 1"); err != nil {
		return "", err
	}
	now := t.client.Now()
	task, err := t.awaitTask(ctx, func() ([]starrocks.Task, error) {
		return t.client.TaskHistory(ctx, now.Add(-time.Hour), now.Add(time.Hour))
	}, hasRejected)
	return task.Label.String(), err
}

func (t *Test) keepsRecords(ctx context.Context) error {
	return t.probe(ctx, "SELECT 1 FROM _statistics_.rejected_records LIMIT 1")
}

// recordDelay is twice the time between two shipments of a BE's rejected records.
const recordDelay = time.Minute

func (t *Test) rejectedRecords(ctx context.Context) (seen string, err error) {
	if err := t.keepsRecords(ctx); err != nil {
		return "", err
	}
	err = t.await(ctx, func() error {
		var codes []deadletter.Code
		err := errors.Join(t.client.SyncClock(ctx), t.client.RejectedRecords(ctx, t.task.Label.String(), t.task.EndedAt.Add(-time.Hour), 100, func(r starrocks.RejectedRecord) error {
			if codes = append(codes, errorlog.Record(r.Message, r.Raw).Code); slices.Contains(codes, deadletter.Unknown) {
				return fmt.Errorf("an unknown wording: %s", r.Message)
			}
			return nil
		}))
		switch seen = fmt.Sprint(codes); {
		case err != nil || len(codes) > 0:
			return err
		case t.client.Now().Sub(t.task.EndedAt) > recordDelay:
			return skipf("no record has come, as when the BEs' enable_rejected_record_sync is off")
		}
		return notYet("no record has come")
	})
	return seen, err
}
