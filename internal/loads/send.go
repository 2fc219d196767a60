package loads

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/starrocks/errorlog"
)

// Answer is what came of sending a batch.
type Answer struct {
	Arrived bool
	// Ended means that the other side has finished with the batch, so that it cannot arrive later.
	Ended bool
	// RowFault is why the batch was refused, if some row is to blame. It may quote row data.
	RowFault string
	Err      error // stops the run, once the batch is settled
}

var (
	quotedText = regexp.MustCompile(`(?s)['"].*['"]`)
	// unseenFault matches what a row can do to a load and not to a trial.
	unseenFault = regexp.MustCompile(`(?i)primary key size exceed|automatic.* partition|create partition`)
)

// Unquoted returns StarRocks' reason for failing a load without the row data that it may quote.
func Unquoted(reason string) string {
	return strings.TrimSpace(quotedText.ReplaceAllString(reason, "..."))
}

// Send sends, once, a load of so many rows that have passed a trial.
func Send(ctx context.Context, client *starrocks.Client, load starrocks.Load, rows int64) Answer {
	got, err := client.StreamLoad(ctx, load)
	_, fatal := errorlog.Reason(got.Message)
	switch {
	case err != nil:
		return Answer{Ended: errors.Is(err, starrocks.ErrDenied), Err: err}
	case got.Committed() && got.LoadedRows != rows:
		return Answer{Arrived: true, Err: fmt.Errorf("load %s committed %d of its %d rows, and WHERE dropped %d, though all had passed a trial: "+
			"they count as loaded, so compare them with the table", load.Label, got.LoadedRows, rows, got.UnselectedRows)}
	case got.Committed():
		return Answer{Arrived: true}
	case got.FilteredRows > 0 || fatal || starrocks.LoadedNothing(got.Message) || unseenFault.MatchString(got.Message):
		return Answer{Ended: true, RowFault: got.Message}
	}
	return Answer{Ended: true, Err: fmt.Errorf("load into %s.%s: %s", load.Database, load.Table, Unquoted(got.Message))}
}

// OfInsert is the answer to an INSERT of rows that has failed.
func OfInsert(err error) Answer {
	switch text := err.Error(); {
	case errors.Is(err, starrocks.ErrUnreachable):
		return Answer{Err: err}
	case errors.Is(err, starrocks.ErrDenied), errors.Is(err, starrocks.ErrNotFound):
		return Answer{Ended: true, Err: err}
	case strings.Contains(text, "has filtered data"), unseenFault.MatchString(text):
		return Answer{Ended: true, RowFault: text}
	default:
		return Answer{Ended: true, Err: errors.New(Unquoted(text))}
	}
}
