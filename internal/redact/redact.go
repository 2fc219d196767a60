package redact

import (
	"context"
	"slices"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/store"
)

// Reader redacts letters on their way to one reader. It remembers each job's settings, so make one for each command or
// request. It is not safe for concurrent use.
type Reader struct {
	rules Rules
	store *store.Store
	plans map[int64]*plan

	coveredOnly bool
}

// Reader returns a reader that applies every rule. In a job that no rule covers it hides all row data.
func (rules Rules) Reader(s *store.Store) *Reader {
	return &Reader{rules: rules, store: s, plans: map[int64]*plan{}}
}

// CoveredReader returns a reader that applies every rule, and leaves alone the jobs that no rule covers.
func (rules Rules) CoveredReader(s *store.Store) *Reader {
	r := rules.Reader(s)
	r.coveredOnly = true
	return r
}

// Cover reports whether any rule names a job.
func (rules Rules) Cover(database, job string) bool {
	_, covered := rules.merged(database, job)
	return covered
}

func (r *Reader) planFor(ctx context.Context, l *deadletter.Letter) (*plan, error) {
	if l.Evidence == deadletter.EvidenceStaging { // its payload is not laid out as the staging job's settings say
		rule, covered := r.rules.merged(l.Database, l.JobName)
		rule.All = rule.All || !covered || rule.namesFields()
		return newPlan(rule, nil), nil
	}
	if p := r.plans[l.JobID]; p != nil {
		return p, nil
	}
	rule, covered := r.rules.merged(l.Database, l.JobName)
	rule.All = rule.All || !covered
	var layouts []layout
	if rule.namesFields() && !rule.All {
		var err error
		if layouts, err = readLayouts(ctx, r.store, l.Database, l.JobID); err != nil {
			return nil, err
		}
	}
	r.plans[l.JobID] = newPlan(rule, layouts)
	return r.plans[l.JobID], nil
}

// Letter redacts a letter that has its whole payload, and applies the patterns to its note. A nil Reader does nothing.
func (r *Reader) Letter(ctx context.Context, row *store.TriagedLetter) error {
	if r == nil || r.coveredOnly && !r.rules.Cover(row.Database, row.JobName) {
		return nil
	}
	l, err := row.Letter()
	if err != nil {
		return err
	}
	p, err := r.planFor(ctx, &l)
	if err != nil {
		return err
	}
	p.apply(&l)
	row.SetData(l)
	if row.Note != nil {
		row.Note = new(mask(*row.Note, p.Patterns))
	}
	return nil
}

// Gate returns the rules that apply in storage, for [store.Options], or nil if there are none.
func (rules Rules) Gate() store.Redactor {
	stored := slices.DeleteFunc(slices.Clone(rules), func(r Rule) bool { return !r.InStorage })
	if len(stored) == 0 {
		return nil
	}
	return gate{stored}
}

type gate struct{ rules Rules }

func (g gate) Covers(database, job string) bool {
	_, covered := g.rules.merged(database, job)
	return covered
}

// Redact reads the jobs' settings for each batch, since an ALTER may have moved a field since the last.
func (g gate) Redact(ctx context.Context, s *store.Store, letters []*deadletter.Letter) error {
	r := g.rules.Reader(s)
	for _, l := range letters {
		p, err := r.planFor(ctx, l)
		if err != nil {
			return err
		}
		p.apply(l)
	}
	return nil
}
