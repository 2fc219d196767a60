package trial

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/srdlq/srdlq/internal/poll"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/starrocks/errorlog"
)

const (
	tableBytes = 256 << 20   // loaded into one scratch table before it is replaced
	visibleIn  = time.Minute // how long committed rows may take to be readable
)

// scratch is a kind of scratch table, with the way to load it and to read it. The table is made on first use.
type scratch struct {
	columns []starrocks.Raw
	headers map[string]string
	checks  []check
	list    starrocks.Raw // selects the fields of an arrival, but for its number

	table   string
	created time.Time
	bytes   int
}

// arrival is a row that a scratch table took.
type arrival struct {
	Number int64  `json:"n"`
	Failed int    `json:"failed" db:"optional"` // see selectList
	Detail string `json:"detail" db:"optional"`
	Flags  string `json:"flags"  db:"optional"` // a 0 or 1 for each of the session's suspects
	Values Values `json:"texts"  db:"optional"`
}

func (t *scratch) result(a arrival) Result {
	if a.Failed == 0 {
		return Result{Verdict: Loaded, Values: a.Values}
	}
	return t.checks[a.Failed-1].result(a.Detail)
}

// ready makes sure that t has a table which no Sweep takes for abandoned.
func (s *Session) ready(ctx context.Context, t *scratch) error {
	now := s.runner.client.Now()
	if t.table != "" && now.Sub(t.created) < useFor && t.bytes < tableBytes {
		return nil
	}
	if err := s.release(ctx, t); err != nil {
		return err
	}
	t.table, t.bytes, t.created = s.runner.newName(), 0, time.Time{} // if the reply is lost, the table is still dropped
	if err := s.runner.create(ctx, t.table, s.framing.key, t.columns); err != nil {
		return err
	}
	t.created = now
	return nil
}

func (s *Session) release(ctx context.Context, t *scratch) error {
	if t == nil || t.table == "" {
		return nil
	}
	table := t.table
	t.table = ""
	return s.runner.drop(context.WithoutCancel(ctx), table)
}

// sent is a load that StarRocks has answered.
type sent struct {
	starrocks.LoadResult
	first int64 // the number of its first row
}

// errMiscounted means that StarRocks did not read a body as the rows that were put into it.
var errMiscounted = errors.New("StarRocks does not read the text as one row: it has an open bracket, or would abort a load")

// quotedText is where StarRocks' reason for failing a load may hold row data, which must not reach a log.
var quotedText = regexp.MustCompile(`(?s)['"].*['"]`)

// load sends rows under numbers that the session has not used before.
func (s *Session) load(ctx context.Context, t *scratch, headers map[string]string, rows []*attempt) (sent, error) {
	if err := s.ready(ctx, t); err != nil {
		return sent{}, err
	}
	l := sent{first: s.next}
	body := s.framing.body(rows, l.first)
	s.next += int64(len(rows))
	s.bytes, t.bytes = s.bytes+int64(len(body)), t.bytes+len(body)
	var err error
	l.LoadResult, err = s.runner.client.StreamLoad(ctx, starrocks.Load{
		Database: s.runner.store.Database(), Table: t.table, Label: starrocks.LabelPrefix + "trial_" + rand.Text(), Headers: headers, Body: body,
	})
	if _, fatal := errorlog.Reason(l.Message); err == nil && !l.Committed() && fatal {
		return l, errMiscounted
	}
	if err == nil && !l.Committed() && !starrocks.LoadedNothing(l.Message) {
		err = errors.New(quotedText.ReplaceAllString(l.Message, "..."))
	}
	if err != nil {
		t.created = time.Time{} // the table may be the trouble, or gone
		return l, s.runner.explain(err, "load", t.table, "INSERT ON ALL TABLES IN DATABASE")
	}
	if l.TotalRows != int64(len(rows)) {
		return l, errMiscounted
	}
	return l, nil
}

// read returns the rows that a load put into its table. One that is not there yet must not pass for rejected.
func (s *Session) read(ctx context.Context, t *scratch, l sent, count int) ([]arrival, error) {
	if l.LoadedRows == 0 {
		return nil, nil
	}
	key := starrocks.Name(s.framing.key)
	for waited := range poll.Tries(ctx) {
		rows, err := starrocks.Select[arrival](ctx, s.runner.client, "SELECT ? ? AS n, ? FROM ? WHERE ? BETWEEN ? AND ?",
			s.zoneHint, key, t.list, s.runner.store.Table(t.table), key, l.first, l.first+int64(count)-1)
		if err == nil && int64(len(rows)) != l.LoadedRows && waited > visibleIn {
			err = fmt.Errorf("it took %d rows, and after %s shows %d: StarRocks is behind with publishing", l.LoadedRows, visibleIn, len(rows))
		}
		if err != nil || int64(len(rows)) == l.LoadedRows {
			return rows, s.runner.explain(err, "read", t.table, "SELECT ON ALL TABLES IN DATABASE")
		}
	}
	return nil, fmt.Errorf("wait for the rows of a trial to be readable: %w", ctx.Err())
}

// sift loads rows, calls arrived for each that the table took, and returns those that it refused. A row that keeps
// StarRocks from counting the others is found by halving, and is neither: its verdict is Unknown.
func (s *Session) sift(ctx context.Context, t *scratch, rows []*attempt, arrived func(*attempt, arrival)) (refused []*attempt, err error) {
	if len(rows) == 0 {
		return nil, nil
	}
	l, err := s.load(ctx, t, t.headers, rows)
	switch miscounted := errors.Is(err, errMiscounted); {
	case miscounted && len(rows) == 1:
		settle(rows, unknown(err.Error()))
		return nil, nil
	case miscounted && s.halvings == 0:
		settle(rows, unknown("too many rows of its batch are not read by StarRocks as one row each"))
		return nil, nil
	case miscounted:
		s.halvings--
		if refused, err = s.sift(ctx, t, rows[:len(rows)/2], arrived); err != nil {
			return nil, err
		}
		more, err := s.sift(ctx, t, rows[len(rows)/2:], arrived)
		return append(refused, more...), err
	case err != nil:
		return nil, err
	}
	arrivals, err := s.read(ctx, t, l, len(rows))
	if err != nil {
		return nil, err
	}
	taken := make([]bool, len(rows))
	for _, a := range arrivals {
		taken[a.Number-l.first] = true
		arrived(rows[a.Number-l.first], a)
	}
	for i, row := range rows {
		if !taken[i] {
			refused = append(refused, row)
		}
	}
	return refused, nil
}
