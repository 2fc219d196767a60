package selftest

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/starrocks/errorlog"
)

// awaitJob returns a feed's job once it satisfies done. A job that has paused or ended never will.
func (t *Test) awaitJob(ctx context.Context, f feed, done func(starrocks.Job) bool) (job starrocks.Job, err error) {
	err = t.await(ctx, func() error {
		jobs, err := t.client.Jobs(ctx, t.name)
		if err != nil {
			return err
		}
		i := slices.IndexFunc(jobs, func(j starrocks.Job) bool { return strings.TrimSuffix(j.Name, "_staging") == f.name })
		if i < 0 {
			return notYet("job %s is not listed", f.name)
		}
		if job = jobs[i]; done(job) {
			return nil
		}
		err = fmt.Errorf("job %s is %s at offset %d of %d, with %+v %s %s", job.Name, job.State, job.Offsets[0], len(f.messages), job.Counters, job.Reason, job.Note)
		if job.State == starrocks.Paused || job.State.Ended() {
			return err
		}
		return early{err}
	})
	return job, err
}

// finished returns a feed's job once it has read every message.
func (t *Test) finished(ctx context.Context, f feed) (starrocks.Job, error) {
	return t.awaitJob(ctx, f, func(j starrocks.Job) bool { return j.Offsets[0] == int64(len(f.messages)) })
}

// eachFinished joins what a look at each feed's job has seen, and fails unless all were as expected.
func (t *Test) eachFinished(ctx context.Context, feeds []feed, look func(feed, starrocks.Job) (seen string, ok bool)) (string, error) {
	var all []string
	expected := true
	for _, f := range feeds {
		job, err := t.finished(ctx, f)
		if err != nil {
			return "", err
		}
		seen, ok := look(f, job)
		all, expected = append(all, f.name+" "+seen), expected && ok
	}
	return verdict(expected, "%s", strings.Join(all, "; "))
}

// mixedFeeds have good rows beside the bad.
func mixedFeeds() []feed { return []feed{csvFeed(), jsonFeed(), burstFeed()} }

func (t *Test) consume(ctx context.Context) (string, error) {
	return t.eachFinished(ctx, mixedFeeds(), func(_ feed, j starrocks.Job) (string, bool) {
		return fmt.Sprintf("%s at offset %d", j.State, j.Offsets[0]), j.State != starrocks.Paused
	})
}

func counted(f feed, j starrocks.Job) (string, bool) {
	c, all, bad := j.Counters, int64(len(f.messages)), int64(len(f.bad()))
	return fmt.Sprintf("rejected %d of %d bad, loaded %d of %d good, %d in all", c.ErrorRows, bad, c.LoadedRows, all-bad, c.TotalRows),
		c.ErrorRows == bad && c.LoadedRows == all-bad && c.TotalRows == all
}

func (t *Test) counters(ctx context.Context) (string, error) {
	return t.eachFinished(ctx, mixedFeeds(), counted)
}

func (t *Test) allBad(ctx context.Context) (string, error) {
	return t.eachFinished(ctx, []feed{allBadFeed()}, counted)
}

func (t *Test) receivedBytes(ctx context.Context) (string, error) {
	return t.eachFinished(ctx, mixedFeeds(), func(f feed, j starrocks.Job) (string, bool) {
		var sum int64
		for _, m := range f.messages {
			sum += int64(len(m.value))
		}
		return fmt.Sprintf("%d of %d", j.Counters.ReceivedBytes, sum), j.Counters.ReceivedBytes == sum
	})
}

// logs returns the entries of each log that a feed's job lists.
func (t *Test) logs(ctx context.Context, f feed) (logs [][]errorlog.Entry, err error) {
	job, err := t.finished(ctx, f)
	if err != nil {
		return nil, err
	}
	for _, url := range job.Logs {
		log, err := t.client.FetchLog(ctx, url)
		if err != nil {
			return nil, err
		}
		entries, err := errorlog.Parse(log, errorlog.Options{Format: f.format})
		if err != nil {
			return nil, fmt.Errorf("%w: %.400q", err, log)
		}
		logs = append(logs, entries)
	}
	return logs, nil
}

func (t *Test) logURL(ctx context.Context) (string, error) {
	logs, err := t.logs(ctx, csvFeed())
	if err != nil {
		return "", err
	}
	return verdict(len(logs) > 0, "%d read, with %d entries", len(logs), len(slices.Concat(logs...)))
}

func (t *Test) wording(f feed, m message) func(context.Context) (string, error) {
	return func(ctx context.Context) (string, error) {
		logs, err := t.logs(ctx, f)
		if err != nil {
			return "", err
		}
		var others []string
		for _, e := range slices.Concat(logs...) {
			if e.Code == m.code && e.Column == m.column {
				exact := !e.PayloadKind.Replayable() || string(e.Payload) == m.value
				return verdict(exact && !e.Fatal, "%s; %s %#q", e.Message, e.PayloadKind, e.Payload)
			}
			if !slices.ContainsFunc(f.messages, func(m message) bool { return e.Code == m.code && e.Column == m.column }) {
				others = append(others, fmt.Sprintf("%s: %s", reason(e.Code, e.Column), e.Message))
			}
		}
		return "", fmt.Errorf("no such entry; those that fit no message are %q", others)
	}
}

func (t *Test) logCap(ctx context.Context) (string, error) {
	logs, err := t.logs(ctx, burstFeed())
	if err != nil {
		return "", err
	}
	most := 0
	for _, entries := range logs {
		most = max(most, len(entries))
	}
	return verdict(most == 50 || most == 51, "%d entries", most)
}

// malformedJSON goes by the job's own message, since older releases write no log for it.
func (t *Test) malformedJSON(ctx context.Context) (string, error) {
	job, err := t.awaitJob(ctx, stalledFeed(), func(j starrocks.Job) bool {
		code, fatal := errorlog.Reason(j.Note)
		return fatal && code == deadletter.MalformedJSON || j.Offsets[0] > 0
	})
	if err != nil {
		return "", err
	}
	c := job.Counters
	return verdict(job.Offsets[0] == 0 && c.ErrorRows == 0 && c.AbortedTasks > 0 && job.State != starrocks.Paused,
		"%s at offset %d, with %d rows rejected and %d tasks aborted: %s", job.State, job.Offsets[0], c.ErrorRows, c.AbortedTasks, job.Note)
}

func (t *Test) moveOffset(ctx context.Context) (string, error) {
	f := stalledFeed()
	for _, statement := range []string{
		"PAUSE ROUTINE LOAD FOR ?", `ALTER ROUTINE LOAD FOR ? FROM KAFKA ("kafka_partitions" = "0", "kafka_offsets" = "1")`, "RESUME ROUTINE LOAD FOR ?",
	} {
		if _, err := t.client.Exec(ctx, statement, t.table(f.name)); err != nil {
			return "", err
		}
	}
	job, err := t.finished(ctx, f)
	if err != nil {
		return "", err
	}
	return verdict(job.Counters.LoadedRows == 1, "it loaded %d of the 1 behind it", job.Counters.LoadedRows)
}
