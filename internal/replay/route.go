package replay

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/internal/clauses"
	"github.com/srdlq/srdlq/internal/config"
	"github.com/srdlq/srdlq/internal/loads"
	"github.com/srdlq/srdlq/internal/runs"
	"github.com/srdlq/srdlq/internal/trial"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

// route is the way that the letters of one origin take.
type route interface {
	// decide gives each item its fate, and changes nothing.
	decide(ctx context.Context, items []*item) error
	// batches divides items that load into those that can be sent together.
	batches(items []*item) [][]*item
	// send sends a batch once. It ends the items that it has left out, or for whose sake it has sent none.
	send(ctx context.Context, label string, items []*item) loads.Answer
	close(ctx context.Context) error
}

type routes map[origin]route

// openRoutes makes every check that can refuse a replay, before anything is loaded.
func (r Replayer) openRoutes(ctx context.Context, s scope, m Method, repair Repair, result *Result) (routes, error) {
	result.Job, result.Target, result.ToTopic = s.name(), m.Topic, m.Topic != ""
	if r.Store.Redacts(s.Database, s.Job) {
		return nil, fmt.Errorf("the config redacts the letters of %s in storage, so none of them can be replayed", s.name())
	}
	live, err := r.client().Jobs(ctx, s.Database)
	if err != nil {
		return nil, err
	}
	live = slices.DeleteFunc(live, func(j starrocks.Job) bool { return j.Name != s.Job })
	trials, opened := trial.New(r.Store, "replay "+rand.Text()[:8]+" of "+runs.LocalActor()), routes{}
	for _, from := range s.Origins {
		var next route
		if from.Staged {
			next, err = r.openStaged(ctx, s, m, repair, result)
		} else {
			next, err = r.openJob(ctx, s, from.JobID, live, m, repair, trials, result)
		}
		if err != nil {
			return nil, errors.Join(err, opened.close(ctx))
		}
		opened[from] = next
	}
	return opened, nil
}

func (r Replayer) openJob(ctx context.Context, s scope, id int64, live []starrocks.Job, m Method, repair Repair, trials *trial.Runner, result *Result) (route, error) {
	job, err := r.findJob(ctx, s, id, live, m.Settings, result)
	if err != nil {
		return nil, err
	}
	table, err := r.client().DescribeTable(ctx, job.Database, job.Table)
	if err != nil {
		return nil, err
	}
	reader, err := r.newReader(job, table, repair)
	switch {
	case err != nil:
		return nil, fmt.Errorf("job %s: %w", s.name(), err)
	case m.Topic != "":
		return r.openTopic(ctx, reader, m, trials, result)
	}
	target := job.Table
	if staged, ok := r.Config.Staging.Find(config.QualifiedName{Database: s.Database, Name: s.Job}); ok {
		target = staged.Target // where to look for the rows, which only pass through the staging table
		result.note("Rows that the staging job rejected go to its table, and reach %s.%s or become new letters with the next promotion.", s.Database, target)
	}
	if err := result.aimAt(s, target); err != nil {
		return nil, err
	}
	return r.openTable(ctx, reader, m, trials, result)
}

func (r *Result) aimAt(s scope, table string) error {
	name := s.Database + "." + table
	if r.Target != "" && r.Target != name {
		return fmt.Errorf("jobs named %s have loaded both %s and %s: replay them apart, with --since and --until", s.name(), r.Target, name)
	}
	r.Target = name
	return nil
}

// findJob returns the job whose settings are to read the letters of one job id.
func (r Replayer) findJob(ctx context.Context, s scope, id int64, live []starrocks.Job, choice Settings, result *Result) (job starrocks.Job, err error) {
	own := slices.IndexFunc(live, func(j starrocks.Job) bool { return j.ID == id })
	var newest starrocks.Job
	for _, j := range live {
		if j.ID > max(id, newest.ID) {
			newest = j
		}
	}
	switch {
	case newest.ID != 0 && choice == NewSettings:
		job = newest
	case own >= 0:
		job = live[own]
	default:
		if job, err = r.rememberedJob(ctx, s, id); err != nil {
			return job, err
		}
	}
	if slices.Contains(job.Unread, "JobProperties") {
		return job, fmt.Errorf("the settings of job %s cannot be read, so its rows cannot be loaded as it would load them", s.name())
	}
	if job, err = clauses.Complete(ctx, r.client(), job); err != nil {
		return job, err
	}
	switch {
	case newest.ID != 0 && choice == "":
		compared := "Its settings differ"
		if newest, err := clauses.Complete(ctx, r.client(), newest); err == nil && newest.Table == job.Table && reflect.DeepEqual(newest.Settings, job.Settings) {
			compared = "Its settings are the same"
		}
		return job, fmt.Errorf("%w (%s had id %d, and now has %d). If the new job has read their offsets again, discard the letters, "+
			"or their rows would load twice. If not, say whose settings to use with --settings old or --settings new. %s",
			ErrNeedsSettings, s.name(), id, newest.ID, compared)
	case newest.ID == 0 && (own < 0 || job.State.Ended()):
		result.note("Job %s has ended, so its last settings are used. If another job has read the same offsets, these rows may be loaded already.", s.name())
	}
	return job, nil
}

// rememberedJob returns a job that StarRocks has forgotten, as the agent last saw it.
func (r Replayer) rememberedJob(ctx context.Context, s scope, id int64) (starrocks.Job, error) {
	windows, err := r.Store.Checkpoints(ctx, []int64{id})
	if err != nil {
		return starrocks.Job{}, err
	}
	if len(windows) == 0 || windows[0].SettingsID == "" {
		return starrocks.Job{}, fmt.Errorf("neither StarRocks nor the store has the settings of job %s (id %d). "+
			"If a job of that name exists, --settings new uses its settings; otherwise `srdlq export --format payloads` writes the rows to a file", s.name(), id)
	}
	d, err := store.ReadDefinition[store.JobDefinition](ctx, r.Store, windows[0].SettingsID)
	return starrocks.Job{
		ID: id, Database: s.Database, Name: s.Job, Table: windows[0].Table, State: starrocks.Stopped, Source: d.Source, Settings: d.Settings,
	}, err
}

// decide calls each with the open letters of every origin in turn, once they have their fates.
func (all routes) decide(ctx context.Context, letters []store.TriagedLetter, each func(route, []*item) error) error {
	var order []origin
	items := map[origin][]*item{}
	for _, l := range letters {
		if from := originOf(l); l.Status == deadletter.StatusOpen && all[from] != nil {
			if items[from] == nil {
				order = append(order, from)
			}
			items[from] = append(items[from], &item{TriagedLetter: l, fate: Loads})
		}
	}
	for _, from := range order {
		if err := all[from].decide(ctx, items[from]); err != nil {
			return err
		}
		if err := each(all[from], items[from]); err != nil {
			return err
		}
	}
	return nil
}

func (all routes) close(ctx context.Context) (err error) {
	for _, r := range all {
		err = errors.Join(err, r.close(ctx))
	}
	return err
}
