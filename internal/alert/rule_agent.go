package alert

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/srdlq/srdlq/collector"
	"github.com/srdlq/srdlq/internal/config"
	"github.com/srdlq/srdlq/internal/status"
	"github.com/srdlq/srdlq/starrocks"
)

// aboutAgent leaves the error itself to the log, since StarRocks' words can quote a row.
func aboutAgent(format string, args ...any) []finding {
	return []finding{{summary: fmt.Sprintf(format, args...), next: []status.Step{{Text: "See the agent's log, and:", Commands: []string{"srdlq doctor"}}}}}
}

func starrocksUnreachable() rule {
	return rule{
		name: "starrocks_unreachable", title: "The agent cannot read StarRocks", needs: needsAgent,
		defaults: settings{Severity: config.Critical, For: 2 * time.Minute},
		find: func(_ context.Context, s *scope) ([]finding, error) {
			where := strings.Join(s.config.StarRocks.Addresses, ", ")
			switch err := s.report.PollErr; {
			case err == nil:
				return nil, nil
			case errors.Is(err, starrocks.ErrLogin):
				return aboutAgent("StarRocks at %s refuses the agent's login, so nothing is being collected.", where), nil
			case errors.Is(err, starrocks.ErrUnreachable):
				return aboutAgent("StarRocks at %s does not answer the agent, so nothing is being collected.", where), nil
			}
			return aboutAgent("StarRocks at %s answers, but some jobs or tasks cannot be read.", where), nil
		},
	}
}

// unreachable reports whether a cycle got no answer, and so says nothing of the store.
func unreachable(r *collector.Report) bool {
	return errors.Is(r.PollErr, starrocks.ErrUnreachable) || errors.Is(r.PollErr, starrocks.ErrLogin)
}

func reachedStore(r *collector.Report) bool { return r.StoreErr == nil && !unreachable(r) }

func storeUnwritable() rule {
	return rule{
		name: "store_unwritable", title: "The agent cannot write its store", needs: needsAgent,
		defaults: settings{Severity: config.Critical, For: 2 * time.Minute},
		find: func(_ context.Context, s *scope) ([]finding, error) {
			switch err := s.report.StoreErr; {
			case err == nil && unreachable(s.report):
				return nil, errUndecided
			case err == nil:
				return nil, nil
			case errors.Is(err, starrocks.ErrDenied):
				return aboutAgent("The agent lacks a grant on database %s. Its spool holds %s.", s.store.Database(), config.Size(s.report.SpoolBytes)), nil
			}
			return aboutAgent("The agent cannot write to database %s. Its spool holds %s.", s.store.Database(), config.Size(s.report.SpoolBytes)), nil
		},
	}
}

func spoolFull() rule {
	return rule{
		name: "spool_full", title: "The agent's spool is full", needs: needsAgent,
		defaults: settings{Severity: config.Critical, For: time.Minute},
		find: func(_ context.Context, s *scope) ([]finding, error) {
			if !s.report.SpoolFull {
				return nil, nil
			}
			return aboutAgent("The agent's spool is full or its disk takes no writes, so rejected rows can be lost. It holds %s; limits.spool_size is %s.",
				config.Size(s.report.SpoolBytes), s.config.Limits.SpoolSize), nil
		},
	}
}

// rulesFailing keeps a rule that cannot run, as for want of a grant on a view, from passing for one that finds nothing.
func rulesFailing() rule {
	return rule{
		name: "rules_failing", title: "Some alert rules cannot be evaluated", needs: needsAgent,
		defaults: settings{Severity: config.Warning, For: 10 * time.Minute},
		find: func(_ context.Context, s *scope) ([]finding, error) {
			switch {
			case s.report.Err() != nil: // which other rules report
				return nil, errUndecided
			case s.failed:
				return aboutAgent("The agent collects, but some of its alert rules fail, so their alerts neither fire nor resolve."), nil
			}
			return nil, nil
		},
	}
}
