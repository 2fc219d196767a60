package unstick

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/srdlq/srdlq/internal/display"
	"github.com/srdlq/srdlq/starrocks"
)

// destination returns where every partition of the job is to stand.
func (w *runner) destination() starrocks.Offsets {
	at := starrocks.Offsets{}
	maps.Copy(at, w.job.Offsets)
	for _, m := range w.pending() {
		at[m.Partition] = m.To
	}
	return at
}

func (w *runner) recreate(ctx context.Context) error {
	if !w.stoppedByUs() {
		if err := w.openSource(ctx); err != nil {
			return err
		}
		if err := w.mayRecreate(ctx); err != nil {
			return err
		}
		if !w.ourPause() {
			return errors.New("someone else has paused the job since, and a new one would start at once: once they are done, let them resume it")
		}
		if err := w.intendMove(ctx); err != nil {
			return err
		}
		if err := w.control(ctx, "STOP", ""); err != nil {
			return err
		}
	}
	successor, err := w.readJob(ctx)
	if err == nil && w.job.ID != 0 {
		err = w.fit(ctx) // only now is its position final
	}
	at := w.destination()
	switch {
	case err != nil:
		return err
	case successor != nil:
		for _, m := range w.pending() {
			if next, placed := successor.Offsets[m.Partition]; !placed || next < m.To {
				w.doubt(m, "someone has created the job again, and not at offset %d: what it reads below that loads twice", m.To)
			}
		}
		return nil
	case w.job.ID == 0:
		return fmt.Errorf("StarRocks has forgotten the stopped job: create it again by hand, at the partition:offset pairs %v", w.Destination)
	case !w.held():
		return errLeaseLost
	}
	statement, hidden, err := w.restate(at)
	if err == nil {
		if _, err = w.client().Exec(ctx, string(statement)); err == nil {
			return nil
		}
	}
	reason := err.Error()
	for _, secret := range hidden {
		reason = display.HideSecret(reason, secret)
	}
	return fmt.Errorf("job %s is stopped, and is to be created again at the partition:offset pairs %v: %s", w.name(), at, reason)
}

// mayRecreate finds what would keep a job that is stopped from being created again as it was.
func (w *runner) mayRecreate(ctx context.Context) error {
	w.Destination = w.destination()
	if _, _, err := w.restate(w.Destination); err != nil {
		return err
	}
	create, _ := w.Config.Statements.Create(w.Database, w.job.Name)
	if err := create.Check(w.job, w.table); err != nil {
		return err
	}
	if !w.Resume {
		return errors.New("it is to stay paused, and a new job would start at once: resume it first")
	}
	held, err := w.topic.Offsets(ctx)
	for _, span := range held {
		if _, placed := w.job.Offsets[span.Partition]; !placed && !create.Pinned() {
			return fmt.Errorf("it has no position in partition %d yet", span.Partition)
		}
	}
	return err
}

func (w *runner) restate(at starrocks.Offsets) (statement starrocks.Raw, hidden []string, err error) {
	create, ok := w.Config.Statements.Create(w.Database, w.job.Name)
	if !ok {
		return "", nil, errors.New("the config lacks its CREATE ROUTINE LOAD: give that as it was typed, under statements.create or create_file")
	}
	secrets, err := w.Kafka.JobSecrets(w.job.Source)
	if err != nil {
		return "", nil, err
	}
	return create.Restate(w.job, at, secrets)
}
