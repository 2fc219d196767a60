package warehouse

import (
	"strings"
	"testing"
	"time"

	"github.com/srdlq/srdlq/test/simcluster/schema"
	"github.com/srdlq/srdlq/test/simcluster/sqlparse"
)

// client is a session that takes SQL as text.
type client struct {
	*Session
	t testing.TB
}

// open returns root's session in the database d, at noon UTC on 15 March 2024.
func open(t testing.TB, opts Options, setup ...string) client {
	t.Helper()
	if opts.Version == 0 {
		opts.Version = schema.V33
	}
	opts.Now = func() time.Time { return time.Date(2024, 3, 15, 12, 0, 0, 123456000, time.UTC) }
	w, err := Open(opts)
	must(t, err)
	t.Cleanup(func() { must(t, w.Close()) })
	c := client{w.Session("root"), t}
	c.run("CREATE DATABASE d", "USE d")
	c.run(setup...)
	return c
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (c client) as(user string) client { return client{c.w.Session(user), c.t} }

func (c client) exec(sql string) (*Result, error) {
	stmt, err := sqlparse.Parse(sql, c.w.opts.Version)
	if err != nil {
		return nil, err
	}
	return c.Exec(c.t.Context(), stmt)
}

func (c client) run(statements ...string) (last *Result) {
	c.t.Helper()
	for _, sql := range statements {
		var err error
		if last, err = c.exec(sql); err != nil {
			c.t.Fatalf("%.200s: %v", sql, err)
		}
	}
	return last
}

func render(rows [][]schema.Value) string {
	return strings.Join(mapped(rows, func(row []schema.Value) string {
		return strings.Join(mapped(row, func(v schema.Value) string {
			if !v.Valid {
				return "NULL"
			}
			return v.Text
		}), "|")
	}), "; ")
}

// want compares a result with rows written as "a|b; c|d".
func (c client) want(sql, rows string) {
	c.t.Helper()
	if r, err := c.exec(sql); err != nil {
		c.t.Errorf("%.200s: %v", sql, err)
	} else if got := render(r.Rows); got != rows {
		c.t.Errorf("%.200s\n got %q\nwant %q", sql, got, rows)
	}
}

func (c client) refuses(sql, cause string) {
	c.t.Helper()
	if _, err := c.exec(sql); err == nil || !strings.Contains(err.Error(), cause) {
		c.t.Errorf("%.200s\n got error %v\nwant one with %q", sql, err, cause)
	}
}

func (c client) table(name string) *Table {
	c.t.Helper()
	t, ok := c.w.Table("d", name)
	if !ok {
		c.t.Fatalf("no table %s", name)
	}
	return t
}
