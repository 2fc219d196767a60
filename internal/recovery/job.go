package recovery

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/internal/clauses"
	"github.com/srdlq/srdlq/internal/judge"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

// job is what is remembered of a job while its lease lasts. None of it is needed after a restart.
type job struct {
	id, term int64
	outage   string            // its name in Recoverer.outages
	failing  map[int64]*outage // by window

	retention time.Duration // of its topic
	askedAt   time.Time     // for the retention
	columns   map[string]string
	lastTable *starrocks.Table // the schema that last added up

	explained  int // the mismatches in a row that hid no dropped message
	quietUntil time.Time
	search     *search
}

// maxCached bounds each cache of definitions.
const maxCached = 4096

func cached[T store.JobDefinition | starrocks.Table](ctx context.Context, s *store.Store, cache map[string]T, id string) (T, error) {
	if v, ok := cache[id]; ok {
		return v, nil
	}
	v, err := store.ReadDefinition[T](ctx, s, id)
	if err == nil {
		if len(cache) >= maxCached {
			clear(cache)
		}
		cache[id] = v
	}
	return v, err
}

// definition returns the settings that a job had during a window.
func (r *Recoverer) definition(ctx context.Context, w *window) (store.JobDefinition, error) {
	if w.SettingsID == "" {
		return store.JobDefinition{}, obstaclef(deadletter.RecoveryUnsupported, "the job's settings were not recorded")
	}
	def, err := cached(ctx, r.Store, r.definitions, w.SettingsID)
	if err != nil {
		return def, err
	}
	job := starrocks.Job{ID: w.JobID, Database: w.Database, Name: w.JobName, Table: w.Table, Settings: def.Settings}
	def.Settings, err = r.completeSettings(ctx, w.job, job)
	return def, err
}

// completeSettings gets readable COLUMNS where SHOW ROUTINE LOAD prints none, once for each text it does print.
func (r *Recoverer) completeSettings(ctx context.Context, j *job, live starrocks.Job) (starrocks.Settings, error) {
	settings := live.Settings
	if columns, ok := j.columns[settings.Columns]; ok {
		settings.Columns = columns
		return settings, nil
	}
	completed, err := clauses.Complete(ctx, r.client, live)
	switch {
	case errors.Is(err, starrocks.ErrUnreachable), ctx.Err() != nil:
		return settings, err
	case err != nil:
		return settings, obstacle{deadletter.RecoveryUnsupported, err}
	}
	j.columns = map[string]string{settings.Columns: completed.Settings.Columns}
	return completed.Settings, nil
}

// schemas yields the table's schema as it may have been during a window, likeliest first. What a window recorded can be
// newer than its rows, when someone fixed the table before the poll, or older, when the collector had no time to look.
func (r *Recoverer) schemas(ctx context.Context, w *window) []func() (*starrocks.Table, error) {
	recorded := func(id string) (*starrocks.Table, error) {
		if id == "" {
			return nil, nil
		}
		table, err := cached(ctx, r.Store, r.tables, id)
		return &table, err
	}
	return []func() (*starrocks.Table, error){
		func() (*starrocks.Table, error) { return recorded(w.TableSchemaID) },
		func() (*starrocks.Table, error) { return w.job.lastTable, nil },
		func() (*starrocks.Table, error) {
			before, err := starrocks.Select[store.Window](ctx, r.client, "SELECT ? FROM ? WHERE job_id = ? AND seq = ?",
				starrocks.Columns[store.Window](), r.Store.Table("job_windows"), w.JobID, w.Seq-1)
			if len(before) == 0 {
				return nil, err
			}
			return recorded(before[0].TableSchemaID)
		},
		func() (*starrocks.Table, error) {
			table, err := r.client.DescribeTable(ctx, w.Database, w.Table)
			if starrocks.Unavailable(err) {
				return nil, nil
			}
			return &table, err
		},
	}
}

func (r *Recoverer) newJudge(def store.JobDefinition, table starrocks.Table) (*judge.Judge, error) {
	opts := judge.Options{Settings: def.Settings, Table: table}
	if def.Settings.Format == "avro" {
		registry := r.Kafka.Registry(def.Source)
		if r.registries[registry.URL] == nil {
			client, err := registry.Client()
			if err != nil {
				return nil, obstacle{deadletter.RecoveryRegistryUnreachable, err}
			}
			r.registries[registry.URL] = judge.NewRegistry(client)
		}
		opts.Schemas = r.registries[registry.URL]
	}
	j, err := judge.New(opts)
	if err != nil {
		return nil, obstacle{deadletter.RecoveryUnsupported, err}
	}
	return j, nil
}

// defaultRetention is Kafka's own, assumed when the broker does not tell.
const defaultRetention = 7 * 24 * time.Hour

// expiry returns about when Kafka deletes the first messages of a window.
func (r *Recoverer) expiry(ctx context.Context, w *window) time.Time {
	j := w.job
	if time.Since(j.askedAt) > time.Hour && w.err == nil && r.resting(j, w.def.Source) == nil {
		topic, err := r.Kafka.Topic(w.def.Source)
		if err == nil {
			policy, policyErr := topic.Policy(ctx)
			j.retention, err = policy.Retention, policyErr
		}
		if stateOf(err) == deadletter.RecoveryKafkaUnreachable {
			r.noteAttempt(j, w.def.Source, fmt.Errorf("job %s: %w", w.name(), err))
		} else {
			j.askedAt = time.Now()
		}
	}
	if j.retention <= 0 {
		return w.StartedAt.Add(defaultRetention)
	}
	return w.StartedAt.Add(j.retention)
}

func isPassing(state deadletter.Recovery) bool { return slices.Contains(passing, state) }
