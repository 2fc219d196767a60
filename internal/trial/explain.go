package trial

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/starrocks/errorlog"
)

// logRows is the most rows of which a log is sure to list every one.
const logRows = 50

// explain gives rejected rows StarRocks' own messages, by loading so few at a time that its log holds them all.
func (s *Session) explain(ctx context.Context, rows []*attempt) error {
	for few := range slices.Chunk(rows, logRows) {
		l, err := s.load(ctx, s.exact, s.exact.headers, few)
		if errors.Is(err, errMiscounted) || err == nil && l.LoadedRows > 0 {
			settle(few, unknown(unsteady))
			continue
		} else if err != nil {
			return err
		}
		entries, err := s.fetchEntries(ctx, l)
		if err != nil {
			return fmt.Errorf("read the error log of a trial: %w", err)
		}
		assign(few, l.first, entries)
	}
	return nil
}

// fetchEntries returns none if the node keeps no logs, as a CN without a disk does not.
func (s *Session) fetchEntries(ctx context.Context, l sent) ([]errorlog.Entry, error) {
	if l.ErrorURL == "" {
		return nil, nil
	}
	url, err := starrocks.ParseLogURL(l.ErrorURL)
	if err != nil {
		return nil, err
	}
	log, err := s.runner.client.FetchLog(ctx, url)
	if errors.Is(err, errorlog.ErrMissing) || errors.Is(err, starrocks.ErrLogTooLarge) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return errorlog.Parse(log, errorlog.Options{
		Format: s.exact.headers["format"], RowDelimiter: s.framing.delimiter, Quoted: s.framing.quoted,
		Committed: true, MaxEntries: int(l.FilteredRows),
	})
}

// assign matches entries to rows by their numbers. An entry without a row is used only if one row is left for it.
func assign(rows []*attempt, first int64, entries []errorlog.Entry) {
	var nameless []Result
	for _, e := range entries {
		reason := rejected(e.Code, e.Column, unshift(e.Message))
		m := loggedNumber.FindSubmatch(e.Payload)
		if m == nil {
			nameless = append(nameless, reason)
			continue
		}
		if n, _ := strconv.ParseInt(string(m[1]), 10, 64); n >= first && n-first < int64(len(rows)) && rows[n-first].result.Code == "" {
			*rows[n-first].result = reason
		}
	}
	left := slices.DeleteFunc(slices.Clone(rows), func(row *attempt) bool { return row.result.Code != "" })
	if len(left) == 1 && len(nameless) == 1 {
		settle(left, nameless[0])
	} else {
		settle(left, rejected(deadletter.Unknown, "", "StarRocks rejects the row, and logs no reason that names it"))
	}
}
