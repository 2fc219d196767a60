package replay

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/internal/config"
	"github.com/srdlq/srdlq/internal/loads"
	"github.com/srdlq/srdlq/internal/staging"
	"github.com/srdlq/srdlq/starrocks"
)

// stagedRoute puts letters from staging through today's checks and contracts, and loads them as promotion does.
type stagedRoute struct {
	client   *starrocks.Client
	settings config.Staging
	job      config.StagedJob
	edits    *Edits
	jq       *program
}

func (r Replayer) openStaged(ctx context.Context, s scope, m Method, repair Repair, result *Result) (route, error) {
	job, ok := r.Config.Staging.Find(config.QualifiedName{Database: s.Database, Name: s.Job})
	switch {
	case !ok:
		return nil, fmt.Errorf("the config has no entry for %s under staging.jobs, so its checks are not known", s.name())
	case m.Topic != "":
		return nil, errors.New("letters from staging hold staged fields and not messages, so they cannot be sent to a topic")
	}
	if err := r.checkStagedPolicy(ctx, job, m.Policy, result); err != nil {
		return nil, err
	}
	if err := result.aimAt(s, job.Target); err != nil {
		return nil, err
	}
	jq, err := compileJQ(repair.JQ)
	return &stagedRoute{r.client(), r.Config.Staging, job, repair.Edits, jq}, err
}

// checkStagedPolicy has the user state what promotion does in a keyed target, since it can do nothing else.
func (r Replayer) checkStagedPolicy(ctx context.Context, job config.StagedJob, p Policy, result *Result) error {
	name := job.Job.Database + "." + job.Target
	table, err := r.client().DescribeTable(ctx, job.Job.Database, job.Target)
	switch {
	case err != nil:
		return err
	case !keyed(table):
		return p.check(name, table, result)
	case job.OrderBy == "" && !p.Overwrite:
		return fmt.Errorf("staging has no order_by for %s, so %w: accept that with --overwrite", name, ErrNeedsPolicy)
	case job.OrderBy == "":
		return p.check(name, table, result)
	case !p.IfAbsent || !strings.EqualFold(p.IfNewer, job.OrderBy):
		return fmt.Errorf("in %s %w. Staging ranks rows by %s and adds the keys that are missing: accept that with --if-newer %[3]s --if-absent",
			name, ErrNeedsPolicy, job.OrderBy)
	}
	result.note("As in promotion, a row gives way to one with a higher %s, and then counts as loaded. A key that was deleted comes back.", job.OrderBy)
	return nil
}

func (s *stagedRoute) decide(ctx context.Context, items []*item) error {
	for _, it := range items {
		s.read(ctx, it)
	}
	for _, batch := range s.batches(with(items, Loads)) {
		verdicts, err := staging.Check(ctx, s.client, s.settings, s.job.Job, payloads(batch))
		if err != nil {
			return err
		}
		endWithheld(batch, verdicts)
	}
	return ctx.Err()
}

func (s *stagedRoute) read(ctx context.Context, it *item) {
	payload, _ := s.edits.payload(it)
	if it.fate == Loads && s.jq != nil {
		var ok bool
		if isObject(payload) && (s.job.Line == nil || s.job.Line.Format == "json") {
			payload, ok = s.jq.onObject(ctx, it, payload)
		} else {
			payload, ok = s.jq.onText(ctx, it, payload)
		}
		if !ok && it.fate == Loads {
			it.end(Filtered, "", "", droppedByJQ)
		}
	}
	if it.rows = []row{{text: payload}}; it.fate == Loads && len(payload) > staging.MaxBytes {
		it.end(Fails, deadletter.TooLong, "", "The payload is too large for one statement")
	}
}

func endWithheld(items []*item, verdicts []staging.Verdict) {
	for i, v := range verdicts {
		if v.Filtered {
			items[i].end(Filtered, "", "", "The job's WHERE drops it")
		} else if !v.Passes() {
			items[i].end(Fails, v.Code, v.Column, v.Message)
		}
	}
}

func payloads(items []*item) [][]byte {
	texts := make([][]byte, len(items))
	for i, it := range items {
		texts[i] = it.rows[0].text
	}
	return texts
}

func (*stagedRoute) batches(items []*item) (all [][]*item) {
	for size, i := 0, 0; i < len(items); i++ {
		if size += len(items[i].rows[0].text); i == 0 || size > staging.MaxBytes {
			all, size = append(all, nil), len(items[i].rows[0].text)
		}
		all[len(all)-1] = append(all[len(all)-1], items[i])
	}
	return all
}

func (s *stagedRoute) send(ctx context.Context, label string, items []*item) loads.Answer {
	verdicts, err := staging.Load(ctx, s.client, s.settings, s.job.Job, label, payloads(items))
	endWithheld(items, verdicts)
	if err != nil {
		return loads.OfInsert(err)
	}
	return loads.Answer{Arrived: len(with(items, Loads)) == len(items), Ended: true}
}

func (*stagedRoute) close(context.Context) error { return nil }
