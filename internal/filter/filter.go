// Package filter reads the filters that people type, as flags or in a URL.
package filter

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/internal/config"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

// Text is a [store.Filter] as typed. Ids, groups, runs, codes and statuses may also be joined by commas; names may hold one.
type Text struct {
	IDs, Jobs, Codes, Columns, Groups, Statuses, Owners, Runs []string
	Since, Until, Grep                                        string
}

// Parse returns the filter, with relative times counted back from now. An empty item is an error, never a wildcard.
func (t Text) Parse(now time.Time) (store.Filter, error) {
	f := store.Filter{Grep: t.Grep}
	var errs [10]error
	f.IDs, errs[0] = each("id", split(t.IDs), ID)
	f.Jobs, errs[1] = each("job", t.Jobs, starrocks.ParseJobPattern)
	f.Codes, errs[2] = Words("code", t.Codes, deadletter.Codes())
	f.Columns, errs[3] = each("column", t.Columns, name)
	f.Groups, errs[4] = each("group", split(t.Groups), ID)
	f.Statuses, errs[5] = Words("status", t.Statuses, deadletter.Statuses())
	f.Owners, errs[6] = each("owner", t.Owners, name)
	f.Since, errs[7] = bound("since", t.Since, now)
	f.Until, errs[8] = bound("until", t.Until, now)
	f.Runs, errs[9] = each("run", split(t.Runs), ID)
	if err := errors.Join(errs[:]...); err != nil {
		return store.Filter{}, err
	}
	if !f.Until.IsZero() && !f.Since.Before(f.Until) {
		return store.Filter{}, fmt.Errorf("since (%s) is not before until (%s); a date alone means its first second",
			f.Since.Format(time.DateTime), f.Until.Format(time.DateTime))
	}
	return f, nil
}

func split(items []string) []string {
	if len(items) == 0 {
		return nil
	}
	return strings.Split(strings.Join(items, ","), ",")
}

func each[T any](what string, items []string, parse func(string) (T, error)) ([]T, error) {
	var parsed []T
	for _, item := range items {
		value, err := parse(item)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", what, err)
		}
		parsed = append(parsed, value)
	}
	return parsed, nil
}

func name(text string) (string, error) {
	if text == "" {
		return "", errors.New("it is empty")
	}
	return text, nil
}

var hexDigits = regexp.MustCompile(`^[0-9a-f]+$`)

// ID reads the id of a letter or a group, or its beginning.
func ID(text string) (string, error) {
	id := strings.ToLower(strings.TrimSpace(text))
	if !hexDigits.MatchString(id) {
		return "", fmt.Errorf("%q is not an id, which is made of 0-9 and a-f: `srdlq list` shows them", text)
	}
	return id, nil
}

// Words reads items, which may be joined by commas, as some of a list of values in any letter case.
func Words[T ~string](what string, items []string, values []T) ([]T, error) {
	return each(what, split(items), among(values))
}

func among[T ~string](values []T) func(string) (T, error) {
	return func(text string) (T, error) {
		plain := strings.NewReplacer("-", "_", " ", "_").Replace(strings.TrimSpace(text))
		names := make([]string, len(values))
		for i, value := range values {
			if names[i] = string(value); strings.EqualFold(plain, names[i]) {
				return value, nil
			}
		}
		return "", fmt.Errorf("%q is not one of %s", text, strings.Join(names, ", "))
	}
}

func bound(what, text string, now time.Time) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	t, err := Time(text, now)
	if err != nil {
		return time.Time{}, fmt.Errorf("%s: %w", what, err)
	}
	return t, nil
}

// Time reads a length of time before now, or a date that starts with its year. Without a zone that is in UTC.
func Time(text string, now time.Time) (time.Time, error) {
	if ago, err := config.ParseDuration(strings.TrimSuffix(strings.TrimPrefix(text, "-"), " ago")); err == nil {
		return now.Add(-ago).UTC(), nil
	}
	plain := strings.NewReplacer("/", "-", "UTC", "Z", "T", " ").Replace(strings.ToUpper(text))
	date, clock, _ := strings.Cut(strings.TrimSpace(plain), " ")
	for _, clockLayout := range []string{"", "15:04", "15:04:05"} {
		for _, zoneLayout := range []string{"", "Z07:00", "Z0700", "Z07"} {
			if t, err := time.Parse("2006-1-2|"+clockLayout+zoneLayout, date+"|"+strings.ReplaceAll(clock, " ", "")); err == nil {
				return t.UTC(), nil
			}
		}
	}
	return time.Time{}, fmt.Errorf("%q is not a time: write 12h or 7d for so long ago, or a date with the year first, "+
		"such as 2026-01-31, \"2026-01-31 09:30\" (UTC) or 2026-01-31T09:30:00+08:00", text)
}
