package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/srdlq/srdlq/starrocks"
)

// Sorting takes a scan of every letter, so it is done for many ids at a time, and the letters are then read by key. A page
// is read whole before its letters are handed out, so that a slow caller holds no query open.
const (
	firstListing = 1000
	maxListing   = 100_000
	pageRows     = 2000
	pageBytes    = 8 << 20
)

type listed struct {
	ID         string    `json:"id"`
	RejectedAt time.Time `json:"rejected_at"`
	Bytes      int64     `json:"payload_bytes"`
}

// EachLetter calls each for the letters that a filter selects, newest first and with whole payloads, until limit
// (0 for none) or its first error. It holds one page at a time, however many letters there are.
func (s *Store) EachLetter(ctx context.Context, f Filter, limit int, each func(TriagedLetter) error) error {
	return s.EachLetterAfter(ctx, f, Cursor{}, limit, each)
}

// Cursor is a letter's place in the order of [Store.EachLetter]. The zero value is before the first.
type Cursor struct {
	RejectedAt time.Time
	ID         string
}

func (c Cursor) following() starrocks.Raw {
	if c.ID == "" {
		return "true"
	}
	return starrocks.SQL("rejected_at <= ? AND (rejected_at < ? OR `id` < ?)", c.RejectedAt, c.RejectedAt, c.ID)
}

// EachLetterAfter is [Store.EachLetter] for the letters that follow a place, so a late page costs no more than the first.
func (s *Store) EachLetterAfter(ctx context.Context, f Filter, after Cursor, limit int, each func(TriagedLetter) error) error {
	selected := s.Condition(f)
	for rows, seen := firstListing, 0; limit == 0 || seen < limit; rows = maxListing {
		if limit > 0 {
			rows = min(rows, limit-seen)
		}
		listing, err := starrocks.Select[listed](ctx, s.client, "SELECT ? FROM ? WHERE ? AND ? ORDER BY rejected_at DESC, `id` DESC LIMIT ?",
			starrocks.Columns[listed](), s.Table("letters"), selected, after.following(), rows)
		if err != nil {
			return fmt.Errorf("list letters: %w", err)
		}
		if err := s.eachListed(ctx, selected, listing, each); err != nil || len(listing) < rows {
			return err
		}
		seen += rows
		last := listing[rows-1]
		after = Cursor{last.RejectedAt, last.ID}
	}
	return nil
}

func (s *Store) eachListed(ctx context.Context, selected starrocks.Raw, listing []listed, each func(TriagedLetter) error) error {
	for len(listing) > 0 {
		page, n, err := s.readPage(ctx, selected, listing)
		if err != nil {
			return fmt.Errorf("read letters: %w", err)
		}
		for _, l := range listing[:n] {
			letter, still := page[l.ID]
			if !still {
				continue
			}
			if err := s.CompletePayload(ctx, &letter.LetterRow); err != nil {
				return err
			}
			if err := each(letter); err != nil {
				return err
			}
		}
		listing = listing[n:]
	}
	return nil
}

var errPageFull = errors.New("the page is full")

// readPage returns those of the first n listed letters that are still selected.
func (s *Store) readPage(ctx context.Context, selected starrocks.Raw, listing []listed) (page map[string]TriagedLetter, n int, err error) {
	var ids []string
	for size := int64(0); len(ids) < min(len(listing), pageRows) && size < pageBytes; {
		size += listing[len(ids)].Bytes
		ids = append(ids, listing[len(ids)].ID)
	}
	for ; ; ids = ids[:len(ids)/2] { // keys, headers and messages can be far larger than the payloads
		page = make(map[string]TriagedLetter, len(ids))
		var size int64
		query := starrocks.SQL("SELECT ? FROM ? WHERE `id` IN (?) AND ?", starrocks.Columns[TriagedLetter](), s.Table("letters"), ids, selected)
		err := starrocks.Scan(ctx, s.client, query, func(l TriagedLetter) error {
			if size += l.Size(); size > 2*pageBytes && len(ids) > 1 {
				return errPageFull
			}
			page[l.ID] = l
			return nil
		})
		if !errors.Is(err, errPageFull) {
			return page, len(ids), err
		}
	}
}
