package store

import (
	"context"
	"fmt"
	"slices"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/starrocks"
)

// Redactor hides data in the letters of some jobs before they are stored.
type Redactor interface {
	// Covers reports whether the letters of a job are redacted.
	Covers(database, job string) bool
	// Redact changes, in place, the payload, key, headers and message of letters that it covers. It must not write to
	// the bytes that they point to.
	Redact(ctx context.Context, s *Store, letters []*deadletter.Letter) error
}

// Redacts reports whether a job's letters are redacted in storage. None of them can then be replayed, and its rows must
// reach no table of the store by any way but [Store.SaveLetters].
func (s *Store) Redacts(database, job string) bool {
	return s.opts.Redactor != nil && s.opts.Redactor.Covers(database, job)
}

// StoredKind returns the payload kind with which [Store.SaveLetters] stores a letter that has not been erased.
func (s *Store) StoredKind(l deadletter.Letter) deadletter.PayloadKind {
	if s.Redacts(l.Database, l.JobName) {
		return deadletter.PayloadRedacted
	}
	return l.PayloadKind
}

// admit returns letters as they may be stored. Their ids stay, so that the same evidence still names the same letter.
func (s *Store) admit(ctx context.Context, letters []deadletter.Letter) ([]deadletter.Letter, error) {
	erased, err := s.erasedAmong(ctx, letters)
	if err != nil {
		return nil, err
	}
	letters = slices.Clone(letters)
	var covered []*deadletter.Letter
	for i := range letters {
		switch l := &letters[i]; {
		case erased[l.ID] || l.PayloadKind == deadletter.PayloadErased:
			l.Message, l.Payload, l.PayloadKind, l.Origin.Key, l.Origin.Headers = "", nil, deadletter.PayloadErased, nil, nil
		case s.Redacts(l.Database, l.JobName):
			covered = append(covered, l)
		}
	}
	if len(covered) == 0 {
		return letters, nil
	}
	if err := s.opts.Redactor.Redact(ctx, s, covered); err != nil {
		return nil, fmt.Errorf("redact letters: %w", err)
	}
	for _, l := range covered {
		l.PayloadKind = deadletter.PayloadRedacted
	}
	return letters, nil
}

func (s *Store) erasedAmong(ctx context.Context, letters []deadletter.Letter) (map[string]bool, error) {
	type tombstone struct {
		ID string `json:"id"`
	}
	ids := make([]string, len(letters))
	for i, l := range letters {
		ids[i] = l.ID
	}
	found, err := selectByKeys[tombstone](ctx, s, ids, func(ids []string) starrocks.Raw {
		return starrocks.SQL("SELECT `id` FROM ? WHERE `status` = ? AND `id` IN (?)", s.Table("triage"), deadletter.StatusErased, ids)
	})
	if err != nil {
		return nil, fmt.Errorf("look for erased letters: %w", err)
	}
	erased := make(map[string]bool, len(found))
	for _, t := range found {
		erased[t.ID] = true
	}
	return erased, nil
}
