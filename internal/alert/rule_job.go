package alert

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/srdlq/srdlq/internal/config"
	"github.com/srdlq/srdlq/internal/display"
	"github.com/srdlq/srdlq/internal/status"
	"github.com/srdlq/srdlq/store"
)

func jobStalled() rule {
	return rule{
		name: "job_stalled", title: "A job is running but does not move",
		defaults: settings{Severity: config.Critical, For: 2 * time.Minute},
		find: func(_ context.Context, s *scope) (found []finding, _ error) {
			for _, j := range s.jobs {
				if j.Health != store.Stalled {
					continue
				}
				var places []string
				for _, p := range j.Stuck[:min(len(j.Stuck), 3)] {
					places = append(places, fmt.Sprintf("partition %d stands at offset %d after %s", p.Partition, p.Offset, count(p.AbortedTasks, "aborted task")))
				}
				if more := len(j.Stuck) - len(places); more > 0 {
					places = append(places, fmt.Sprintf("and %d more", more))
				}
				found = append(found, aboutHealth(j, "", "stalled: "+strings.Join(places, ", ")+"."))
			}
			return found, nil
		},
	}
}

// pauseCauses leaves out a pause by a person, which pages nobody.
var pauseCauses = map[store.Health]string{
	store.PausedByFilterRatio: "paused because a batch exceeded max_filter_ratio.",
	store.PausedByBadMessage:  "paused by a message that aborts its task.",
	store.PausedByErrorNumber: "paused because its rejected rows exceeded max_error_number.",
	store.PausedByOffset:      "paused because its offset is not in the topic.",
	store.PausedByOutage:      "paused by StarRocks, as after a failure of Kafka or a node.",
	store.PausedUnknown:       "paused, and an FE restart has lost the reason.",
}

func jobPaused() rule {
	return rule{
		name: "job_paused", title: "A job is paused", needs: needsCluster,
		defaults: settings{Severity: config.Critical, For: 2 * time.Minute},
		find: func(_ context.Context, s *scope) (found []finding, _ error) {
			for _, j := range s.jobs {
				// Only the store remembers whether a pause without a reason was a person's.
				if text, ok := pauseCauses[j.Health]; ok && (j.Health != store.PausedUnknown || s.storeErr == nil) {
					found = append(found, aboutHealth(j, string(j.Health), text))
				}
			}
			if s.storeErr != nil {
				return found, errUndecided
			}
			return found, nil
		},
	}
}

func jobCancelled() rule {
	return rule{
		name: "job_cancelled", title: "StarRocks has cancelled a job",
		defaults: settings{Severity: config.Critical, For: 2 * time.Minute, Period: 24 * time.Hour},
		find: func(_ context.Context, s *scope) (found []finding, _ error) {
			for _, j := range s.jobs {
				if j.Health != store.Cancelled || j.Since == nil || s.now.Sub(*j.Since) > s.settings(nameOf(j)).Period {
					continue
				}
				if !slices.ContainsFunc(s.jobs, func(o status.Job) bool { return o.ID > j.ID && nameOf(o) == nameOf(j) }) {
					found = append(found, aboutHealth(j, "", "cancelled by StarRocks, as when its table is dropped."))
				}
			}
			return found, nil
		},
	}
}

func aboutHealth(j status.Job, cause, summary string) finding {
	f := finding{job: nameOf(j), cause: cause, summary: summary, reason: string(j.Fault)}
	f.noReason = !slices.Contains([]store.Health{store.PausedByFilterRatio, store.PausedByErrorNumber, store.PausedByBadMessage}, j.Health)
	f.next = append(next("See how it stands now:", f.job, "status", ""), j.Next...)
	if j.Lag != nil && *j.Lag > 0 {
		f.summary += fmt.Sprintf(" Lag: %s.", display.Count(*j.Lag))
	}
	if j.Since != nil {
		f.since = *j.Since
	}
	return f
}

func jobUnwatched() rule {
	return rule{
		name: "job_unwatched", title: "A job's rejected rows are not being collected",
		defaults: settings{Severity: config.Warning, For: 5 * time.Minute, Period: time.Hour},
		find: func(ctx context.Context, s *scope) (found []finding, _ error) {
			unheld := map[int64]status.Job{}
			for _, j := range s.jobs {
				if j.Health == status.Hidden {
					found = append(found, finding{job: nameOf(j), cause: "missing_grant", summary: "a missing grant hides it.", next: j.Next})
				} else if j.Agent == nil && s.report == nil {
					unheld[j.ID] = j
				}
			}
			if len(unheld) == 0 {
				return found, nil
			}
			checkpoints, err := s.checkpoints(ctx)
			for _, c := range checkpoints {
				behind := unheld[c.JobID].Live.Counters.ErrorRows - c.Counters.ErrorRows
				if behind > 0 && s.now.Sub(c.EndedAt) > s.settings(c.jobName).Period {
					found = append(found, finding{
						job: c.jobName, cause: "no_agent",
						summary: fmt.Sprintf("no agent is running, and it has rejected %s since %s UTC.", count(behind, "row"), c.EndedAt.Format(time.DateTime)),
						next:    []status.Step{{Text: "Start the agent, or collect once:", Commands: []string{"srdlq collect"}}},
					})
				}
			}
			return found, err
		},
	}
}
