package selftest

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/rs/zerolog"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/internal/agent"
	"github.com/srdlq/srdlq/internal/config"
	"github.com/srdlq/srdlq/internal/replay"
	"github.com/srdlq/srdlq/internal/trial"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

// awaitCollected does what `srdlq collect` does, and then looks, until look has no more to wait for.
func (t *Test) awaitCollected(ctx context.Context, look func() error) error {
	return t.await(ctx, func() error {
		a, err := agent.Open(t.config, t.store, zerolog.Nop(), nil)
		if err != nil {
			return err
		}
		if _, err := a.Collect(ctx); err != nil {
			return err
		}
		return look()
	})
}

func (t *Test) firstSight(ctx context.Context) (string, error) {
	jobs, err := t.client.Jobs(ctx, t.name)
	if err != nil {
		return "", err
	}
	var ids []int64
	for _, job := range jobs {
		ids = append(ids, job.ID)
	}
	return fmt.Sprintf("%d stored", len(ids)), t.awaitCollected(ctx, func() error {
		windows, err := t.store.Checkpoints(ctx, ids)
		if err == nil && len(windows) != len(ids) {
			return notYet("%d of %d jobs have one", len(windows), len(ids))
		}
		return err
	})
}

// awaitCoverage collects until each job's account has the rows that StarRocks counted, and satisfies done.
func (t *Test) awaitCoverage(ctx context.Context, done func(feed, store.Coverage) bool) (seen string, err error) {
	rejected := map[string]int64{}
	for _, f := range mixedFeeds() {
		job, err := t.finished(ctx, f)
		if err != nil {
			return "", err
		}
		rejected[f.name] = job.Counters.ErrorRows
	}
	err = t.awaitCollected(ctx, func() error {
		accounts, err := t.store.Coverage(ctx, store.Period{})
		if err != nil {
			return err
		}
		gaps, err := t.store.Gaps(ctx, store.Period{}, 0)
		if err != nil {
			return err
		}
		var lines []string
		ready := true
		for _, f := range mixedFeeds() {
			var c store.Coverage
			if i := slices.IndexFunc(accounts, func(c store.Coverage) bool { return c.JobName == f.name }); i >= 0 {
				c = accounts[i]
			}
			parts := []string{fmt.Sprintf("%s captured %d of %d", f.name, c.Captured, rejected[f.name])}
			for _, gap := range gaps[c.JobID] {
				parts = append(parts, strings.TrimSpace(fmt.Sprintf("%d %s %s", gap.Missing, gap.Cause, gap.Recovery)))
				ready = ready && gap.Cause == deadletter.GapLogCapped
			}
			lines, ready = append(lines, strings.Join(parts, ", ")), ready && c.Rejected == rejected[f.name] && done(f, c)
		}
		if seen = strings.Join(lines, "; "); !ready {
			return notYet("%s", seen)
		}
		return nil
	})
	return seen, err
}

func (t *Test) collectLogs(ctx context.Context) (string, error) {
	return t.awaitCoverage(ctx, func(f feed, c store.Coverage) bool { return c.Missing == 0 || f.name == burstFeed().name })
}

func (t *Test) jobFilter(job string) (store.Filter, error) {
	pattern, err := starrocks.ParseJobPattern(t.name + "." + job)
	return store.Filter{Jobs: []starrocks.JobPattern{pattern}}, err
}

func (t *Test) letters(ctx context.Context, job string) (letters []deadletter.Letter, err error) {
	filter, err := t.jobFilter(job)
	if err != nil {
		return nil, err
	}
	err = t.store.EachLetter(ctx, filter, 10*burstRows, func(row store.TriagedLetter) error {
		l, err := row.Letter()
		letters = append(letters, l)
		return err
	})
	return letters, err
}

// holds reports whether a letter has a message's offset and bytes.
func holds(l deadletter.Letter, offset int, m message) bool {
	return l.Origin.Offset != nil && *l.Origin.Offset == int64(offset) && string(l.Payload) == m.value
}

func (t *Test) recovery(ctx context.Context) (string, error) {
	t.config.Kafka.Recover = true
	seen, err := t.awaitCoverage(ctx, func(_ feed, c store.Coverage) bool { return c.Replayable == c.Rejected })
	if err != nil {
		return "", err
	}
	for _, f := range mixedFeeds() {
		letters, err := t.letters(ctx, f.name)
		if err != nil {
			return "", err
		}
		if len(letters) != len(f.bad()) {
			return "", fmt.Errorf("%s has %d letters for %d bad rows", f.name, len(letters), len(f.bad()))
		}
		for offset, m := range f.messages {
			// A row whose source text was logged is not looked up in Kafka for its own sake.
			logged := func(l deadletter.Letter) bool { return l.Origin.Offset == nil && string(l.Payload) == m.value }
			if m.code != "" && !slices.ContainsFunc(letters, func(l deadletter.Letter) bool { return holds(l, offset, m) || logged(l) }) {
				return "", fmt.Errorf("%s has no letter for %q at offset %d", f.name, m.value, offset)
			}
		}
	}
	return seen, nil
}

// awaitFirstMessage collects until a feed's only letter is that of its first message, and returns its outcome.
func (t *Test) awaitFirstMessage(ctx context.Context, f feed) (outcome deadletter.Outcome, err error) {
	err = t.awaitCollected(ctx, func() error {
		letters, err := t.letters(ctx, f.name)
		if err != nil {
			return err
		}
		if len(letters) != 1 || !holds(letters[0], 0, f.messages[0]) {
			return notYet("the job has %d letters, in place of one with the message and its offset", len(letters))
		}
		outcome = letters[0].Outcome
		return nil
	})
	return outcome, err
}

func (t *Test) truncatedJSON(ctx context.Context) (string, error) {
	if _, err := t.finished(ctx, truncatedFeed()); err != nil {
		return "", err
	}
	outcome, err := t.awaitFirstMessage(ctx, truncatedFeed())
	if err != nil {
		return "", err
	}
	return verdict(outcome == deadletter.OutcomeDropped || outcome == deadletter.OutcomeRejected, "its outcome is %s", outcome)
}

func (t *Test) blockingLetter(ctx context.Context) (string, error) {
	outcome, err := t.awaitFirstMessage(ctx, stalledFeed())
	if err != nil {
		return "", err
	}
	return verdict(outcome == deadletter.OutcomeBlocking, "its outcome is %s", outcome)
}

func (t *Test) trial(ctx context.Context) (string, error) {
	if err := t.client.MayStreamLoad(); err != nil {
		return "", skip{err}
	}
	rows := 0
	for _, f := range []feed{csvFeed(), jsonFeed()} {
		results, err := t.try(ctx, f)
		if err != nil {
			return "", err
		}
		for i, r := range results {
			if m := f.messages[i]; r.Code != m.code || r.Verdict != map[bool]trial.Verdict{true: trial.Loaded, false: trial.Rejected}[m.code == ""] {
				return "", fmt.Errorf("%q is %s %s %s", m.value, r.Verdict, r.Code, r.Message)
			}
		}
		rows += len(results)
	}
	return fmt.Sprintf("%d verdicts agree", rows), nil
}

// try leaves its scratch tables to the cleanup if it cannot drop them.
func (t *Test) try(ctx context.Context, f feed) ([]trial.Result, error) {
	job, err := t.finished(ctx, f)
	if err != nil {
		return nil, err
	}
	table, err := t.client.DescribeTable(ctx, t.name, f.name)
	if err != nil {
		return nil, err
	}
	session, err := trial.New(t.store, t.name).Open(ctx, trial.Options{Settings: job.Settings, Table: table})
	if err != nil {
		return nil, err
	}
	defer session.Close(ctx)
	var rows []trial.Row
	for _, m := range f.messages {
		rows = append(rows, trial.Row{Text: []byte(m.value)})
	}
	return session.Try(ctx, rows)
}

func (t *Test) replay(ctx context.Context) (string, error) {
	if err := t.client.MayStreamLoad(); err != nil {
		return "", skip{err}
	}
	f := burstFeed()
	filter, err := t.jobFilter(f.name)
	if err != nil {
		return "", err
	}
	replayer := replay.Replayer{Config: t.config, Store: t.store, Kafka: t.kafka}
	for _, want := range []int64{burstRows, 0} {
		r, err := replayer.Execute(ctx, replay.Options{Filter: filter, Repair: replay.Repair{JQ: `.amount |= ltrimstr("$")`}})
		if err != nil {
			return "", err
		}
		if r.Loaded != want {
			return "", fmt.Errorf("a replay loaded %d rows in place of %d: %+v", r.Loaded, want, r.Reasons)
		}
	}
	const query = "SELECT concat(CAST(count(*) AS STRING), ' rows with ', CAST(count(DISTINCT id) AS STRING), ' ids') AS v FROM ? WHERE amount = 5"
	return t.awaitTexts(ctx, starrocks.SQL(query, t.table(f.name)), fmt.Sprintf("%d rows with %[1]d ids", burstRows))
}

func (t *Test) staging(ctx context.Context) (string, error) {
	f := stagedFeed()
	if _, err := t.finished(ctx, f); err != nil {
		return "", err
	}
	t.config.Staging.Jobs = []config.StagedJob{t.staged}
	err := t.awaitCollected(ctx, func() error {
		letters, err := t.letters(ctx, t.staged.Job.Name)
		if err != nil {
			return err
		}
		if len(letters) == 0 {
			return notYet("there is no letter")
		}
		if l, m := letters[0], f.bad()[0]; len(letters) > 1 || l.Outcome != deadletter.OutcomeWithheld || l.Code != m.code || l.Column != m.column {
			return fmt.Errorf("the first of %d letters is %s for %s: %s", len(letters), l.Outcome, reason(l.Code, l.Column), l.Message)
		}
		return nil
	})
	if err != nil {
		return "", err
	}
	return t.awaitTexts(ctx, starrocks.SQL("SELECT note AS v FROM ?", t.table(f.name)), "ok")
}
