package unstick

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/srdlq/srdlq/collector"
	"github.com/srdlq/srdlq/internal/clauses"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

var errEnded = errors.New("the job has ended")

// readJob reads the run's job again, and returns a later one of the same name, if there is one.
func (w *runner) readJob(ctx context.Context) (successor *starrocks.Job, err error) {
	jobs, err := w.namesakes(ctx)
	if err != nil {
		return nil, err
	}
	w.job.State = starrocks.Stopped // unless StarRocks still lists it
	for _, j := range jobs {
		switch {
		case j.ID > w.JobID:
			successor = &j
		case j.ID == w.JobID && j.State.Ended():
			w.job = j
		case j.ID == w.JobID:
			if w.job, err = clauses.Complete(ctx, w.client(), j); err != nil {
				return nil, err
			}
		}
	}
	return successor, nil
}

func (w *runner) control(ctx context.Context, verb, clause starrocks.Raw) error {
	if !w.held() {
		return errLeaseLost
	}
	if _, err := w.client().Exec(ctx, "? ROUTINE LOAD FOR ??", verb, starrocks.Name(w.Database, w.Job), clause); err != nil {
		return fmt.Errorf("%s job %s: %w", strings.ToLower(string(verb)), w.name(), err)
	}
	return nil
}

// stoppedByUs reports whether the job has ended in order to be created again.
func (w *runner) stoppedByUs() bool {
	return w.job.State == starrocks.Stopped && w.Method == Recreate && w.Moving
}

// hold pauses the job. Only then is its position final, and the moves are fitted to it.
func (w *runner) hold(ctx context.Context) error {
	if _, err := w.readJob(ctx); err != nil || w.stoppedByUs() {
		return err
	}
	if w.job.State != starrocks.Paused && !w.job.State.Ended() {
		if err := w.pause(ctx); err != nil {
			return err
		}
	}
	if w.job.State.Ended() {
		for _, m := range w.Moves {
			if m.Done > m.From {
				w.doubt(m, "srdlq has dealt with offsets %d to %d, so a new job must start at %d", m.From, m.Done-1, m.Done)
			}
		}
		return errEnded
	}
	if w.ourPause() {
		w.PausedAt = w.job.PausedAt
	} else if w.Method == Recreate && !w.Begun {
		return errors.New("someone or something else has paused the job, and a new one would start at once: see `srdlq status`")
	}
	if err := w.fit(ctx); err != nil {
		return err
	}
	return w.save(ctx)
}

// pause claims a pause only as it sends one, since a person may log in as the same user.
func (w *runner) pause(ctx context.Context) error {
	w.User, w.PausedAt, w.Resume = w.client().User(), time.Time{}, true
	if err := w.save(ctx); err != nil {
		return err
	}
	if err := w.control(ctx, "PAUSE", ""); err != nil {
		if ctx.Err() == nil && !errors.Is(err, starrocks.ErrUnreachable) { // refused, as when it is paused already
			w.User = ""
		}
		return err
	}
	_, err := w.readJob(ctx)
	return err
}

// ourPause reports whether the job was paused by the run or by a message, and by nobody since.
func (w *runner) ourPause() bool {
	same := w.PausedAt.Sub(w.job.PausedAt).Abs() <= time.Second
	switch {
	case w.job.State != starrocks.Paused:
		return false
	case w.job.Reason == "": // lost in a failover
		return same && !w.PausedAt.IsZero()
	case collector.Assess(store.Job{}, w.job, w.client().Now()).Health == store.PausedByBadMessage:
		return true
	}
	return w.User != "" && (same || w.PausedAt.IsZero()) &&
		regexp.MustCompile(`User '?`+regexp.QuoteMeta(w.User)+`['@ ]`).MatchString(w.job.Reason)
}

func (w *runner) doubt(m Move, format string, args ...any) {
	w.Doubts = append(w.Doubts, fmt.Sprintf("in partition %d ", m.Partition)+fmt.Sprintf(format, args...))
}

// pending returns the moves that the job has yet to make.
func (w *runner) pending() []Move {
	return slices.DeleteFunc(slices.Clone(w.Moves), func(m Move) bool { return m.From >= m.To })
}

func (w *runner) displaced() bool {
	return slices.ContainsFunc(w.pending(), func(m Move) bool { at, ok := w.job.Offsets[m.Partition]; return !ok || at != m.From })
}

// fit follows what the job, or a person, has done to its position since the moves were found.
func (w *runner) fit(ctx context.Context) error {
	if !w.displaced() {
		return nil
	}
	if !w.Begun {
		if err := w.openSource(ctx); err != nil {
			return err
		}
		return w.search(ctx)
	}
	current := slices.IndexFunc(w.Moves, func(m Move) bool { return m.Done < m.To }) // letters are stored ahead of Done
	for i, was := range w.Moves {
		m := &w.Moves[i]
		at, placed := w.job.Offsets[m.Partition]
		switch {
		case m.From >= m.To || placed && at == m.From:
			continue
		case !placed || at < m.From:
			w.doubt(was, "the job was moved back or to an end of the topic, and is left there. If it reads offsets %d to %d, those below %d load twice", m.From, m.To-1, m.Done)
			m.To, m.Done, m.Followed = m.From, m.From, false
			continue
		case w.Moving && at >= m.To:
			m.From = m.To
			continue
		}
		if m.Done > m.From {
			w.doubt(was, "the job went from offset %d to %d by itself or by hand. If it read offsets %d to %d, their rows are in the table twice", m.From, at, m.From, min(at, m.Done)-1)
		}
		if at > m.Done && i == current {
			w.doubt(was, "a row that the job has rejected at offsets %d to %d may have a letter of this run as well: replay only one", m.Done, at-1)
		}
		if at > m.Done && slices.ContainsFunc(m.Poisons, func(p Poison) bool { return p.Offset >= was.From && p.Offset < at }) {
			w.doubt(was, "the job is past offsets %d to %d, which srdlq has not loaded. If it was moved by hand, they are only in Kafka", m.Done, at-1)
		}
		m.From, m.Done = min(at, m.To), min(max(at, m.Done), m.To)
	}
	return nil
}

// check comes before each change, since a person may intervene at any time.
func (w *runner) check(ctx context.Context) error {
	if _, err := w.readJob(ctx); err != nil {
		return err
	}
	if w.job.State != starrocks.Paused || w.displaced() {
		return fmt.Errorf("someone has resumed, moved or stopped job %s, which is now %s", w.name(), w.job.State)
	}
	return nil
}

func (w *runner) move(ctx context.Context) error {
	moves := w.pending()
	if len(moves) == 0 {
		return nil
	}
	if w.Method == Recreate {
		return w.recreate(ctx)
	}
	var skips []store.Skip
	var partitions, offsets []string
	for _, m := range moves {
		skips = append(skips, store.Skip{JobID: w.JobID, Partition: m.Partition, From: m.From, To: m.To, At: w.client().Now()})
		partitions, offsets = append(partitions, fmt.Sprint(m.Partition)), append(offsets, fmt.Sprint(m.To))
	}
	if err := w.Store.SaveSkips(ctx, skips); err != nil {
		return err
	}
	if err := w.intendMove(ctx); err != nil {
		return err
	}
	if risks := clauses.AlterRisks(w.job); len(risks) > 0 {
		w.Method, w.Moving = Recreate, false
		return fmt.Errorf("the job has been changed so that an ALTER could damage it: %s", risks[0])
	}
	return w.control(ctx, "ALTER", starrocks.SQL(` FROM KAFKA ("kafka_partitions" = ?, "kafka_offsets" = ?)`, strings.Join(partitions, ","), strings.Join(offsets, ",")))
}

func (w *runner) intendMove(ctx context.Context) error {
	w.Moving = true
	if err := w.save(ctx); err != nil {
		return err
	}
	return w.check(ctx)
}

// release resumes the job, unless someone else wants it paused.
func (w *runner) release(ctx context.Context) error {
	if _, err := w.readJob(ctx); err != nil || w.job.State != starrocks.Paused {
		return err
	}
	if w.Resume = w.Resume && w.ourPause(); !w.Resume {
		return nil
	}
	return w.control(ctx, "RESUME", "")
}
