package trial

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/srdlq/srdlq/starrocks"
)

const (
	// The most that one load holds, unless a single row is larger.
	batchRows  = 50_000
	batchBytes = 16 << 20
	// maxHalvings bounds the loads that a batch spends on finding the texts which are not one row.
	maxHalvings = 64
)

// Session tries any number of batches against one job and table. It is not safe for concurrent use.
type Session struct {
	runner   *Runner
	framing  framing
	zoneHint starrocks.Raw

	// exact has the table's types, and decides whether a row can be read and stored. wide is asked only about the rows
	// that exact refused, and sources only for Options.Strict. Either is nil if it could tell nothing.
	exact, wide, sources *scratch
	withWhere            map[string]string // exact's headers with the job's WHERE, if it has one
	suspects             []column

	next     int64 // the first row number not used yet
	bytes    int64
	halvings int // left for this batch
}

// attempt is a row on its way to a result.
type attempt struct {
	Row
	result *Result
	nulls  string // its flags in exact
}

func settle(rows []*attempt, r Result) {
	for _, row := range rows {
		*row.result = r
	}
}

// Open starts a session, which must be closed. Its errors include [ErrUnsupported] and a [*GrantError].
func (r *Runner) Open(ctx context.Context, o Options) (*Session, error) {
	s, err := r.newSession(o)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnsupported, err)
	}
	if err := r.client.MayStreamLoad(); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnsupported, err)
	}
	if err := r.client.SyncClock(ctx); err != nil {
		return nil, fmt.Errorf("start a trial: %w", err)
	}
	if err := r.checkGrants(ctx); err != nil {
		return nil, err
	}
	if err := s.ready(ctx, s.exact); err != nil {
		_ = s.Close(ctx) // Sweep gets what this leaves
		return nil, err
	}
	return s, nil
}

func (r *Runner) newSession(o Options) (*Session, error) {
	if len(o.Table.Columns) == 0 {
		return nil, errors.New("the table's columns are not known")
	}
	l, err := newLayout(o)
	if err != nil {
		return nil, err
	}
	s := &Session{runner: r, next: 1}
	if s.framing, err = newFraming(o, l); err != nil {
		return nil, err
	}
	if zone := o.Settings.TimeZone; zone != "" {
		s.zoneHint = starrocks.SQL("/*+ SET_VAR(time_zone = ?) */", zone)
	}
	headers, err := s.framing.headers(l.items, "")
	if err != nil {
		return nil, err
	}
	if l.where != "" {
		if s.withWhere, err = s.framing.headers(l.items, l.where); err != nil {
			return nil, err
		}
	}
	newScratch := func(wide bool) *scratch {
		checks := l.checks(wide)
		return &scratch{columns: l.definitions(wide), headers: headers, checks: checks, list: selectList(checks)}
	}
	s.exact = newScratch(false)
	if slices.ContainsFunc(l.columns, func(c column) bool { return c.wide != "" && !c.lossy }) {
		s.wide = newScratch(true)
	}
	if o.Strict {
		err = s.watchNulls(l)
	}
	if err == nil && len(o.Read) > 0 {
		err = s.readValues(l, o.Read)
	}
	return s, err
}

// Bytes returns how much the session has sent to StarRocks in loads.
func (s *Session) Bytes() int64 { return s.bytes }

// Close drops the session's scratch tables, even if ctx has ended.
func (s *Session) Close(ctx context.Context) error {
	return errors.Join(s.release(ctx, s.exact), s.release(ctx, s.wide), s.release(ctx, s.sources))
}

// Try returns a result for each row, in order. An outage is an error, never a verdict; the batch can be tried again.
// It sends up to 50,000 rows or 16 MiB at a time, and keeps none of them.
func (s *Session) Try(ctx context.Context, rows []Row) ([]Result, error) {
	results := make([]Result, len(rows))
	for next := 0; next < len(rows); {
		// Broken JSON can spoil the rows after it, so it goes apart from the sound.
		var sound, broken []*attempt
		for size := 0; next < len(rows) && len(sound)+len(broken) < batchRows && size < batchBytes; next++ {
			row := &attempt{Row: rows[next], result: &results[next]}
			size += len(row.Text)
			switch why := s.framing.untriable(row.Text); {
			case why != "":
				*row.result = unknown(why)
			case s.framing.csv || utf8.Valid(row.Text) && json.Valid(row.Text):
				sound = append(sound, row)
			default:
				broken = append(broken, row)
			}
		}
		s.halvings = maxHalvings
		for _, batch := range [][]*attempt{sound, broken} {
			if err := s.try(ctx, batch); err != nil {
				return nil, err
			}
		}
	}
	return results, nil
}

func (s *Session) try(ctx context.Context, rows []*attempt) error {
	refused, err := s.sift(ctx, s.exact, rows, func(row *attempt, a arrival) { *row.result, row.nulls = s.exact.result(a), a.Flags })
	if err != nil {
		return err
	}
	if refused, err = s.afterWhere(ctx, refused); err != nil {
		return err
	}
	if err := s.explain(ctx, refused); err != nil {
		return err
	}
	return s.findNulled(ctx, rows)
}

// afterWhere settles the rows that exact refused. StarRocks checks sizes only after WHERE, so it may have dropped some
// of them first. It returns the rejected rows that still need a reason.
func (s *Session) afterWhere(ctx context.Context, refused []*attempt) ([]*attempt, error) {
	settle(refused, Result{Verdict: Rejected})
	var unselected int64
	if s.withWhere != nil && len(refused) > 0 {
		l, err := s.load(ctx, s.exact, s.withWhere, refused)
		if errors.Is(err, errMiscounted) || err == nil && l.LoadedRows > 0 {
			settle(refused, unknown(unsteady))
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		unselected = l.UnselectedRows
	}
	if unselected == 0 {
		refused = slices.DeleteFunc(refused, explained)
	}
	if s.wide != nil {
		var err error
		refused, err = s.sift(ctx, s.wide, refused, func(row *attempt, a arrival) {
			switch *row.result = s.wide.result(a); row.result.Verdict {
			case Unselected:
				unselected--
			case Loaded:
				*row.result = unknown(unsteady)
			}
		})
		if err != nil {
			return nil, err
		}
	}
	if unselected != 0 {
		settle(refused, unknown("WHERE drops some of the rows that the table refuses, and nothing shows which"))
		return nil, nil
	}
	return slices.DeleteFunc(refused, explained), nil
}

const unsteady = "StarRocks did not treat the row's batch alike in two loads"

func explained(row *attempt) bool { return row.Explained }
