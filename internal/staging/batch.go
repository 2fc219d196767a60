package staging

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

var errIdle = errors.New("no rows wait")

// stage takes one job's batches through their steps. What it remembers only saves statements.
type stage struct {
	session
	store     *store.Store
	batchRows int

	unseen  string // the nonce of the step before the one that it last wrote
	unsent  string // the nonce of a step in which it has sent no load yet
	cleared string // the batch that it last deleted
	last    string // the batch that was not full, and so ends this promotion
}

// tally is a batch as the staging table shows it.
type tally struct {
	Counts
	claim, checks string   // by which its valid rows were last judged
	faults        []string // the verdicts of the withheld rows
}

func (s *stage) tallies(ctx context.Context) (map[string]tally, error) {
	type group struct {
		Batch    string `json:"srdlq_batch"`
		Claim    string `json:"srdlq_claim"`
		Checks   string `json:"srdlq_checks"`
		Verdict  string `json:"srdlq_verdict"`
		Warnings string `json:"warnings"`
		Rows     int64  `json:"n"`
	}
	tallies := map[string]tally{}
	const columns = "srdlq_batch, srdlq_claim, srdlq_checks, srdlq_verdict"
	query := starrocks.SQL("SELECT ? "+columns+", warnings, count(*) AS n FROM (SELECT "+columns+
		", if(srdlq_verdict = ?, srdlq_reason, '') AS warnings FROM ? WHERE srdlq_batch IS NOT NULL) AS claimed GROUP BY "+columns+", warnings",
		s.hint(), verdictPass, s.stageTable())
	err := starrocks.Scan(ctx, s.client, query, func(g group) error {
		t := tallies[g.Batch]
		switch g.Verdict {
		case verdictPass:
			t.Promoted, t.claim, t.checks = t.Promoted+g.Rows, g.Claim, g.Checks
			for name := range strings.Lines(g.Warnings) {
				t.Counts = t.plus(Counts{Warnings: map[string]int64{strings.TrimSuffix(name, "\n"): g.Rows}})
			}
		case verdictFiltered:
			t.Filtered += g.Rows
		default:
			t.Withheld, t.faults = t.Withheld+g.Rows, append(t.faults, g.Verdict)
		}
		tallies[g.Batch] = t
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("count the batch: %w", err)
	}
	return tallies, nil
}

// advance does the one thing that is due. If that finishes a batch, it returns the batch's counts.
// It acts only on a step that it has read, so a step that is committed but not yet visible has been acted on by nobody.
func (s *stage) advance(ctx context.Context) (*Counts, error) {
	at, err := readStep(ctx, s.store, s.job.Job)
	switch {
	case err != nil:
		return nil, err
	case at.Step == 0:
		return nil, s.take(ctx, at.first(s.client.Now()))
	case at.Nonce == s.unseen:
		return nil, waiting("a write to " + stepsTable + " is not yet visible")
	case at.State == stateStuck:
		return nil, at.stuck(s.job)
	}
	tallies, err := s.tallies(ctx)
	if err != nil {
		return nil, err
	}
	if loaded, ok := tallies[at.Loaded]; ok {
		if err := s.clear(ctx, at, loaded); err != nil {
			return nil, err
		}
		return &loaded.Counts, nil
	}
	if at.State == stateLoading {
		return nil, s.land(ctx, at, tallies[at.Batch])
	}
	return nil, s.prepare(ctx, at, tallies)
}

func (s *stage) take(ctx context.Context, next step) error {
	before := next.Nonce
	if err := take(ctx, s.store, &next); err != nil {
		return err
	}
	s.unseen, s.unsent = before, next.Nonce
	return prune(ctx, s.store, next)
}

// prepare gets a batch claimed, and then on its way.
func (s *stage) prepare(ctx context.Context, at step, tallies map[string]tally) error {
	t := tallies[at.Batch]
	if t.Rows() == 0 {
		if s.last != "" && s.last != at.Batch {
			return errIdle
		}
		n, err := s.count(ctx, starrocks.SQL("SELECT 1 AS n FROM ? LIMIT 1", s.stageTable()))
		if err != nil {
			return fmt.Errorf("look for staged rows: %w", err)
		}
		if n == 0 {
			return errIdle
		}
	}
	switch {
	case t.Rows() > 0 && t.Promoted == 0:
		return s.loaded(ctx, at, t)
	case t.claim != at.ClaimLabel:
		return s.claim(ctx, at, tallies)
	}
	if err := s.giveWay(ctx); err != nil { // or the replay's next batch would wait for the next promotion
		return err
	}
	return s.take(ctx, at.in(stateLoading))
}

func (s *stage) claim(ctx context.Context, at step, tallies map[string]tally) error {
	p, err := s.compile(ctx)
	if err != nil {
		return err
	}
	t, where := tallies[at.Batch], passing(at.Batch) // a row that is withheld stays so: an earlier load may yet land without it
	if t.Rows() == 0 {
		where = p.oldest(s.batchRows, slices.Sorted(maps.Keys(tallies)))
	}
	rows, err := s.write(ctx, func(hint raw) raw { return p.claim(hint, at, where) })
	switch {
	case errors.Is(err, starrocks.ErrLabelUsed):
		loads, err := s.loads(ctx, at.ClaimLabel)
		if err != nil {
			return err
		}
		if t.Rows() > 0 || !slices.ContainsFunc(loads, func(l load) bool { return l.State == loadFinished && l.Rows == "0" }) {
			return waiting("the claim of batch " + at.Batch + " is still running, or not yet visible")
		}
	case err != nil:
		return fmt.Errorf("claim batch %s: %w", at.Batch, err)
	case rows > 0:
		if t.Rows() == 0 && rows < int64(s.batchRows) {
			s.last = at.Batch
		}
		return nil
	}
	return s.take(ctx, at.next()) // the rows that a lagging FE showed are gone
}

// loaded records that a batch's valid rows are in the target, and opens the next.
func (s *stage) loaded(ctx context.Context, at step, t tally) error {
	jobs, err := s.client.Jobs(ctx, at.Database)
	if err != nil {
		return err
	}
	next := at.afterLoad(t.Counts)
	for _, job := range jobs { // StarRocks forgets a stopped job, whose table may still hold rows
		if job.Name == at.Job && job.ID > next.JobID {
			next.JobID, next.Topic = job.ID, job.Source.Topic
		}
	}
	return s.take(ctx, next)
}

func (s step) afterLoad(counts Counts) step {
	s.Loaded, s.LoadedSince, s.Counts = s.Batch, s.At, s.plus(counts)
	return s.next()
}
