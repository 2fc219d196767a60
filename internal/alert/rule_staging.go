package alert

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/srdlq/srdlq/internal/config"
	"github.com/srdlq/srdlq/internal/staging"
	"github.com/srdlq/srdlq/internal/status"
	"github.com/srdlq/srdlq/starrocks"
)

func stagingBacklog() rule {
	return rule{
		name: "staging_backlog", title: "Staged rows are not being promoted",
		defaults: settings{Severity: config.Warning, Period: 15 * time.Minute},
		find: eachBacklog(func(s *scope, job jobName, b *staging.Backlog) *finding {
			f := &finding{next: next("See what stops promotion:", job, "doctor", "")}
			switch {
			case b == nil:
				f.summary = "The staging table is gone, or a grant on it is."
			case b.Age(s.now) >= s.settings(job).Period && b.Stuck == nil:
				f.summary = fmt.Sprintf("%s still to be promoted, the oldest since %s UTC.", count(b.Rows, "row"), b.Oldest.Format(time.DateTime))
			default:
				return nil
			}
			return f
		}),
	}
}

func stagingStuck() rule {
	return rule{
		name: "staging_stuck", title: "Promotion has stopped",
		defaults: settings{Severity: config.Critical},
		find: eachBacklog(func(_ *scope, _ jobName, b *staging.Backlog) *finding {
			if b == nil || b.Stuck == nil {
				return nil
			}
			return &finding{
				summary: fmt.Sprintf("Batch %s may or may not be in %s. %s waiting.", b.Stuck.Batch, b.Stuck.Target, count(b.Rows, "row")),
				next:    status.StuckSteps(b.Stuck), since: b.Stuck.Since,
			}
		}),
	}
}

// eachBacklog gives look nil for a staging table that cannot be read, however often that is tried.
func eachBacklog(look func(*scope, jobName, *staging.Backlog) *finding) func(context.Context, *scope) ([]finding, error) {
	return func(ctx context.Context, s *scope) (found []finding, errs error) {
		for _, staged := range s.config.Staging.Jobs {
			read, err := staging.ReadBacklog(ctx, s.store, staged)
			backlog, job := &read, jobName{staged.Job.Database, staged.Job.Name}
			if starrocks.Unavailable(err) {
				backlog = nil
			} else if err != nil {
				errs = errors.Join(errs, err)
				continue
			}
			if f := look(s, job, backlog); f != nil {
				f.job, f.noReason = job, true
				found = append(found, *f)
			}
		}
		return found, errs
	}
}
