package collector

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

const (
	// historyDelay is how long a task can take to reach _statistics_.loads_history.
	historyDelay = 5 * time.Minute
	searchEvery  = 30 * time.Second
	// searchShare is how many times longer than a search took the next one waits, which bounds its load on the cluster.
	searchShare = 20
)

// search looks for the tasks behind rows that no task explains, and reports whether there is more to do at once.
func (c *Collector) search(ctx context.Context) bool {
	more := c.askFates(ctx)
	more = c.searchNative(ctx) || more
	now := c.client.Now()
	s := sweep{Collector: c, windows: map[int64][]*window{}, databases: map[string]bool{}}
	for _, j := range c.jobs {
		if j.ledger == nil || j.isLoad() {
			continue
		}
		for _, w := range j.ledger.open {
			switch {
			case w.room <= 0:
			case w.cycle == c.cycle: // the next task list usually explains it
				more = true
			case w.searchedAt.IsZero() || w.searchedAt.Before(w.EndedAt.Add(historyDelay)) && now.Sub(w.searchedAt) >= searchEvery:
				s.add(j, w)
			}
		}
	}
	if len(s.windows) == 0 || !c.searchPace.ready() {
		return more
	}
	defer c.searchPace.rest(time.Now(), searchShare)
	found, err := s.run(ctx)
	if err != nil {
		c.log.Warn().Err(err).Msg("cannot search for lost tasks")
		return more || found
	}
	for id, windows := range s.windows {
		c.rankWindows(c.jobs[id]) // before an audit forgets the tasks
		for _, w := range windows {
			w.searchedAt = now
		}
	}
	return more || found
}

func (t *task) worthAsking() bool {
	return t.Outcome == store.TaskUnknown && t.Fate == starrocks.FateUnknown && !t.asked
}

// askFates looks up by label the tasks that the counters do not decide, or that have no log to be decided by. It reports
// whether there were any, since they wait for it.
func (c *Collector) askFates(ctx context.Context) (asked bool) {
	began, reachable := time.Now(), c.fatePace.ready()
	for _, t := range c.queue {
		waits := t.worthAsking() && (t.GapCause == deadletter.GapFateUnknown || t.hopeless)
		if !waits || reachable && time.Since(began) > fetchBudget {
			continue
		}
		if t.asked, asked = true, true; !reachable {
			continue
		}
		var err error
		if t.Fate, err = c.client.TaskFate(ctx, t.Database, t.Label); err != nil {
			c.log.Debug().Err(err).Msg("cannot ask for the fate of a task")
			c.fatePace.rest(began, searchShare)
			reachable = false
		}
	}
	return asked
}

// sweep is one search, for all the windows that are due.
type sweep struct {
	*Collector
	windows   map[int64][]*window // by job
	databases map[string]bool     // those whose transactions are worth listing
	from, to  time.Time
}

func (s *sweep) add(j *job, w *window) {
	s.windows[j.ID] = append(s.windows[j.ID], w)
	if s.from.IsZero() || w.StartedAt.Before(s.from) {
		s.from = w.StartedAt
	}
	if w.EndedAt.After(s.to) {
		s.to = w.EndedAt
	}
	// Transactions are listed as soon as they end, so once is enough.
	s.databases[j.Database] = s.databases[j.Database] || w.searchedAt.IsZero()
}

func (s *sweep) run(ctx context.Context) (found bool, err error) {
	from := s.from
	if horizon := s.horizon(); from.Before(horizon) {
		from = horizon
	}
	tasks, err := s.client.TaskHistory(ctx, from.Add(-clockSlack), s.to.Add(time.Minute))
	for _, wanted := range s.databases {
		if wanted {
			transactions, listErr := s.client.Transactions(ctx, s.databases)
			tasks, err = append(tasks, transactions...), errors.Join(err, listErr)
			break
		}
	}
	for _, listed := range tasks {
		if s.within(listed) {
			t := s.jobs[listed.Label.JobID].listedTask(listed, s.client.Now())
			t.suspected = true
			found = s.sight(t) || found
		}
	}
	return found, err
}

func (s *sweep) within(t starrocks.Task) bool {
	return slices.ContainsFunc(s.windows[t.Label.JobID], func(w *window) bool {
		// The history gives the time at which a commit was published, which can be a while after it was counted.
		return w.distance(t.EndedAt) == 0 || t.Rejected != nil && w.distance(t.EndedAt) < time.Minute
	})
}
