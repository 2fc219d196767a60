package loads

import (
	"errors"
	"strings"

	"github.com/srdlq/srdlq/starrocks"
)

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
		return Answer{Ended: true, Err: errors.New(quotedText.ReplaceAllString(text, "..."))}
	}
}
