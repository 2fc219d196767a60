package agent

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/srdlq/srdlq/collector"
	"github.com/srdlq/srdlq/internal/resume"
	"github.com/srdlq/srdlq/internal/runs"
	"github.com/srdlq/srdlq/internal/unstick"
	"github.com/srdlq/srdlq/store"
)

// repairer unsticks and resumes the jobs that have opted in, up to their hourly caps.
type repairer struct {
	Parts
	attempts map[int64]attempt // the last for each job, while the next must wait
}

type attempt struct {
	at  time.Time
	err error
}

func newRepairer(p Parts) (Worker, error) {
	if r := p.Config.Repair; len(r.Unstick.Jobs)+len(r.Resume.Jobs) == 0 {
		return nil, nil
	}
	return AfterEachCycle(p.Log, "repair", (&repairer{p, map[int64]attempt{}}).work), nil
}

func (r *repairer) work(ctx context.Context, report collector.Report) error {
	if report.StoreErr != nil {
		return nil //nolint:nilerr // the agent reports it
	}
	open, err := runs.Unsticking(ctx, r.Store)
	if err != nil {
		return err
	}
	cfg, now := r.Config.Repair, r.Store.Client().Now()
	maps.DeleteFunc(r.attempts, func(_ int64, a attempt) bool { return now.Sub(a.at) >= cfg.After.Std() })
	for _, j := range report.Jobs {
		job, health := j.Job, j.Status.Health
		if last, waiting := r.attempts[job.ID]; waiting {
			err = errors.Join(err, last.err)
			continue
		}
		_, held := slices.BinarySearch(report.Held, job.ID)
		due := held && now.Sub(j.Status.Since) >= cfg.After.Std()
		var failure error
		switch i := slices.IndexFunc(open, func(run runs.Run) bool { return run.JobID == job.ID }); {
		case i >= 0 && (open[i].Actor != runs.Agent || !cfg.Unstick.Covers(job.Database, job.Name)): // a person's to finish
			continue
		case i >= 0:
			failure = r.unstick(ctx, j, max(open[i].Skipped, 1))
		case due && cfg.Unstick.Covers(job.Database, job.Name) && (health == store.PausedByBadMessage || health == store.Stalled && j.Status.Fault != ""):
			failure = r.withinCap(ctx, j, runs.Unstick, cfg.Unstick.PerHour, r.unstick)
		case due && cfg.Resume.Covers(job.Database, job.Name) && (health == store.PausedByOutage || health == store.PausedByErrorNumber):
			failure = r.withinCap(ctx, j, runs.Resume, cfg.Resume.PerHour, r.resume)
		default:
			continue
		}
		r.attempts[job.ID], err = attempt{r.Store.Client().Now(), failure}, errors.Join(err, failure)
	}
	return err
}

// withinCap leaves a job that has used up its cap to the alert repair_capped.
func (r *repairer) withinCap(ctx context.Context, j collector.JobStatus, kind runs.Kind, perHour int64, repair func(context.Context, collector.JobStatus, int64) error) error {
	used, err := runs.Repairs(ctx, r.Store, kind)
	if left := perHour - used[j.Job.FullName()]; err == nil && left > 0 {
		return repair(ctx, j, left)
	}
	return err
}

func (r *repairer) unstick(ctx context.Context, j collector.JobStatus, limit int64) error {
	pool := r.Config.OpenKafka()
	defer pool.Close()
	result, err := unstick.Unsticker{Config: r.Config, Store: r.Store, Kafka: pool}.Execute(ctx,
		unstick.Options{Database: j.Job.Database, Job: j.Job.Name, Limit: int(limit), Actor: runs.Agent})
	if err == nil && result.Run != nil {
		r.Log.Info().Str("job", result.Job).Str("run", result.Run.ID).Int64("skipped", result.Skipped).Int64("loaded", result.Loaded).Msg("unstuck a job")
	}
	return err
}

func (r *repairer) resume(ctx context.Context, j collector.JobStatus, _ int64) error {
	p, err := resume.Job(ctx, r.Store, j.Job, true, runs.Agent)
	if p.Resumed {
		r.Log.Info().Str("job", j.Job.FullName()).Str("health", string(p.Health)).Msg("resumed a job")
	}
	return err
}
