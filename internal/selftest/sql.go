package selftest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/starrocks/errorlog"
)

// texts returns the column v of a query.
func (t *Test) texts(ctx context.Context, query string, args ...any) (values []string, err error) {
	type row struct {
		V string `json:"v"`
	}
	rows, err := starrocks.Select[row](ctx, t.client, query, args...)
	for _, r := range rows {
		values = append(values, r.V)
	}
	return values, err
}

// awaitTexts waits, since a write can be committed before it is visible.
func (t *Test) awaitTexts(ctx context.Context, query starrocks.Raw, want ...string) (string, error) {
	return fmt.Sprintf("the table has %q", want), t.await(ctx, func() error {
		got, err := t.texts(ctx, string(query))
		if err == nil && !slices.Equal(got, want) {
			return notYet("the table has %q in place of %q", got, want)
		}
		return err
	})
}

// keyed creates a Primary Key table, with a row for each id whose v is "old".
func (t *Test) keyed(ctx context.Context, name string, ids ...int) error {
	if err := t.createTable(ctx, name, "(id INT NOT NULL, v VARCHAR(32) NULL) PRIMARY KEY (id)"); err != nil || ids == nil {
		return err
	}
	var rows []starrocks.Raw
	var want []string
	for _, id := range ids {
		rows, want = append(rows, starrocks.SQL("(?, 'old')", id)), append(want, fmt.Sprintf("%d old", id))
	}
	if _, err := t.client.Exec(ctx, "INSERT INTO ? VALUES ?", t.table(name), rows); err != nil {
		return err
	}
	_, err := t.awaitKeyed(ctx, name, want...)
	return err
}

func (t *Test) awaitKeyed(ctx context.Context, name string, want ...string) (string, error) {
	return t.awaitTexts(ctx, starrocks.SQL("SELECT concat(CAST(k.id AS STRING), ' ', k.v) AS v FROM ? k ORDER BY k.id", t.table(name)), want...)
}

// changeByOther runs a statement that must change one row of a table of the ids 1 to 3, given another of 1 and 2.
func (t *Test) changeByOther(ctx context.Context, name, statement string, want ...string) (string, error) {
	if err := t.keyed(ctx, name, 1, 2, 3); err != nil {
		return "", err
	}
	if err := t.keyed(ctx, name+"_other", 1, 2); err != nil {
		return "", err
	}
	n, err := t.client.Exec(ctx, statement, t.table(name), t.table(name+"_other"))
	if err != nil {
		return "", err
	}
	if n != 1 {
		return "", fmt.Errorf("%d rows affected in place of 1", n)
	}
	return t.awaitKeyed(ctx, name, want...)
}

func (t *Test) deleteNotExists(ctx context.Context) (string, error) {
	return t.changeByOther(ctx, "swept", "DELETE FROM ? WHERE NOT EXISTS (SELECT 1 FROM ? o WHERE o.id = `swept`.`id`) AND id <= 9", "1 old", "2 old")
}

func (t *Test) deleteSubquery(ctx context.Context) (string, error) {
	return t.changeByOther(ctx, "purged", "DELETE FROM ? WHERE id IN (SELECT id FROM ? WHERE id > 1)", "1 old", "3 old")
}

func (t *Test) updateSubquery(ctx context.Context) (string, error) {
	return t.changeByOther(ctx, "blanked", "UPDATE ? SET v = 'new' WHERE id IN (SELECT id FROM ? WHERE id > 1)", "1 old", "2 new", "3 old")
}

// insertHint uses two zones, since one may be the cluster's own.
func (t *Test) insertHint(ctx context.Context) (string, error) {
	if err := t.keyed(ctx, "hinted"); err != nil {
		return "", err
	}
	for id, zone := range []string{"+03:00", "-05:00"} {
		if _, err := t.client.Exec(ctx, "INSERT /*+ SET_VAR(query_timeout = 60, time_zone = ?) */ INTO ? SELECT ?, from_unixtime(1000000000)", zone, t.table("hinted"), id); err != nil {
			return "", err
		}
	}
	return t.awaitKeyed(ctx, "hinted", "0 2001-09-09 04:46:40", "1 2001-09-08 20:46:40")
}

func (t *Test) insertLabel(ctx context.Context) (string, error) {
	insert := func(id int) error {
		_, err := t.client.Exec(ctx, "INSERT INTO ? WITH LABEL ? SELECT ?, 'once'", t.table("inserted"), starrocks.Name(starrocks.LabelPrefix+"insert"), id)
		return err
	}
	if err := t.keyed(ctx, "inserted"); err != nil {
		return "", err
	}
	if err := insert(1); err != nil {
		return "", err
	}
	if err := insert(2); !errors.Is(err, starrocks.ErrLabelUsed) {
		return "", errors.Join(errors.New("the second INSERT was not refused for its label"), err)
	}
	return t.awaitKeyed(ctx, "inserted", "1 once")
}

// loadable creates a table for Stream Loads, if the config allows any.
func (t *Test) loadable(ctx context.Context, name string) (starrocks.Load, error) {
	if err := t.client.MayStreamLoad(); err != nil {
		return starrocks.Load{}, skip{err}
	}
	return starrocks.Load{Database: t.name, Table: name, Label: starrocks.LabelPrefix + name}, t.keyed(ctx, name)
}

func (t *Test) streamLoad(ctx context.Context) (string, error) {
	load, err := t.loadable(ctx, "streamed")
	if err != nil {
		return "", err
	}
	load.Headers = map[string]string{"format": "json", "strict_mode": "true", "max_filter_ratio": "1"}
	load.Body = []byte(`{"id":1,"v":"good"}` + "\n" + `{"id":"two","v":"bad"}` + "\n")
	r, err := t.client.StreamLoad(ctx, load)
	if err != nil {
		return "", err
	}
	url, err := starrocks.ParseLogURL(r.ErrorURL)
	if err != nil || !r.Committed() || r.LoadedRows != 1 || r.FilteredRows != 1 {
		return "", fmt.Errorf("the answer is %+v", r)
	}
	log, err := t.client.FetchLog(ctx, url)
	if err != nil {
		return "", err
	}
	if entries, err := errorlog.Parse(log, errorlog.Options{Format: "json"}); err != nil || len(entries) != 1 || entries[0].Code != deadletter.TypeMismatch {
		return "", fmt.Errorf("the log is %.400q", log)
	}
	return t.awaitKeyed(ctx, load.Table, "1 good")
}

func (t *Test) streamLoadLabel(ctx context.Context) (string, error) {
	load, err := t.loadable(ctx, "labelled")
	if err != nil {
		return "", err
	}
	for i := range 2 {
		load.Body = fmt.Appendf(nil, "%d\tonce\n", i+1)
		r, err := t.client.StreamLoad(ctx, load)
		if err != nil {
			return "", err
		}
		if r.Committed() != (i == 0) || i == 1 && r.Status != "Label Already Exists" {
			return "", fmt.Errorf("load %d has the status %q: %s", i+1, r.Status, r.Message)
		}
	}
	return t.awaitKeyed(ctx, load.Table, "1 once")
}

// loadState is what a replay rests on to tell a batch that never arrived from one that the FE has forgotten.
func (t *Test) loadState(ctx context.Context) (string, error) {
	load, err := t.loadable(ctx, "witness")
	if err != nil {
		return "", err
	}
	before, err := t.client.LoadState(ctx, t.name, load.Label)
	if err != nil {
		return "", err
	}
	if _, err := t.client.StreamLoad(ctx, load); err != nil {
		return "", err
	}
	after, err := t.client.LoadState(ctx, t.name, load.Label)
	if err != nil {
		return "", err
	}
	return verdict(before == starrocks.LoadUnknown && (after == starrocks.LoadVisible || after == starrocks.LoadAborted), "%s before the load, %s after it", before, after)
}

func (t *Test) views(ctx context.Context) (string, error) {
	var errs []error
	for _, name := range t.storeTables {
		if _, err := starrocks.Select[struct{}](ctx, t.client, "SELECT * FROM ?", t.store.Table(name)); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", name, err))
		}
	}
	return strings.Join(t.storeTables, ", "), errors.Join(errs...)
}
