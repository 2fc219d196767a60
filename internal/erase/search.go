package erase

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/internal/runs"
	"github.com/srdlq/srdlq/starrocks"
)

const (
	blank       = "[erased]"
	searchRows  = 10_000
	searchBytes = 16 << 20
	listItems   = 1000
)

// searchTables applies each table's rule to the rows that hold an identifier.
func (e *erasure) searchTables(ctx context.Context) error {
	for _, t := range tables(e.Config) {
		if t.rule == withLetter || t.rule == awaitRows && !e.jobs().Match(t.database, t.name) {
			continue
		}
		names, err := e.namesOf(ctx, t)
		if err != nil {
			return err
		}
		if t.database == "" {
			t.database = e.store.Database()
		}
		for _, t.name = range names {
			// A scratch table can go at any moment, and a staging table need not exist yet.
			if err := e.searchTable(ctx, t); err != nil && !errors.Is(err, starrocks.ErrNotFound) {
				return fmt.Errorf("search %s.%s: %w", t.database, t.name, err)
			}
		}
	}
	return nil
}

func (e *erasure) namesOf(ctx context.Context, t table) (names []string, err error) {
	if t.rule != deleteRows {
		return []string{t.name}, nil
	}
	type row struct {
		Name string `json:"table_name"`
	}
	pattern := regexp.MustCompile("^(?:" + t.name + ")$")
	query := starrocks.SQL("SELECT table_name FROM information_schema.tables WHERE table_schema = ?", e.store.Database())
	err = starrocks.Scan(ctx, e.store.Client(), query, func(r row) error {
		if pattern.MatchString(r.Name) {
			names = append(names, r.Name)
		}
		return nil
	})
	return names, err
}

func (e *erasure) searchTable(ctx context.Context, t table) error {
	described, err := e.store.Client().DescribeTable(ctx, t.database, t.name)
	if err != nil {
		return err
	}
	key, hits := described.Columns[0], map[starrocks.Raw]bool{}
	for _, column := range described.Columns[1:] {
		if t.columns != nil && !slices.Contains(t.columns, column.Name) {
			continue
		}
		err := e.searchColumn(ctx, t, key, column.Name, func(keys []starrocks.Raw) error {
			for _, k := range keys {
				hits[k] = true
			}
			return e.remove(ctx, t, key.Name, column.Name, keys)
		})
		if err != nil {
			return err
		}
	}
	switch n := int64(len(hits)); {
	case n > 0 && t.rule == awaitRows:
		e.addPending(PendingStaged, t.database+"."+t.name, n)
	case n > 0:
		e.Rows = append(e.Rows, Rows{t.name, n})
	}
	return nil
}

// findRunning counts the runs at work that hold an identifier: each write of theirs puts their whole row back.
func (e *erasure) findRunning(ctx context.Context) error {
	running, err := runs.List(ctx, e.store, runs.Query{Outcomes: []runs.Outcome{runs.Running}})
	for _, r := range running {
		if e.Identifiers.in(r.Note) || e.Identifiers.in(r.Filter) {
			e.addPending(PendingRun, r.ID, 1)
		}
	}
	return err
}

// searchColumn calls found with the keys, as SQL, of the rows in which a column holds an identifier.
func (e *erasure) searchColumn(ctx context.Context, t table, key starrocks.Column, column string, found func([]starrocks.Raw) error) error {
	type cell struct {
		Key   string `json:"k"`
		Value string `json:"v"`
	}
	name, after := starrocks.Name(key.Name), starrocks.Raw("true")
	for rows := searchRows; rows == searchRows; {
		var keys []starrocks.Raw
		var last starrocks.Raw
		rows = 0
		query := starrocks.SQL("SELECT ? AS k, ? AS v FROM ? WHERE ? ORDER BY ? LIMIT ?",
			name, starrocks.Name(column), starrocks.Name(t.database, t.name), after, name, searchRows)
		err := starrocks.Scan(ctx, e.store.Client(), query, func(c cell) error {
			if rows, last = rows+1, starrocks.SQL("?", c.Key); strings.Contains(key.Type, "int") {
				last = starrocks.Raw(c.Key) // compared with text, a BIGINT loses digits
			}
			if c.Value != blank && e.Identifiers.in(c.Value) {
				keys = append(keys, last)
			}
			return nil
		})
		if err == nil {
			err = found(keys)
		}
		if err != nil {
			return err
		}
		after = name + " > " + last
	}
	return nil
}

func (e *erasure) remove(ctx context.Context, t table, key, column string, keys []starrocks.Raw) error {
	if e.Run == nil || t.rule == awaitRows {
		return nil
	}
	statement := starrocks.SQL("DELETE FROM ?", e.store.Table(t.name))
	if t.rule == blankCells {
		statement = starrocks.SQL("UPDATE ? SET ? = ?", e.store.Table(t.name), starrocks.Name(column), blank)
	}
	for some := range slices.Chunk(keys, listItems) {
		where := starrocks.SQL("? IN (?)", starrocks.Name(key), some)
		if _, err := e.store.Client().Exec(ctx, "? WHERE ?", statement, where); err != nil {
			return err
		}
		if t.rule == blankCells {
			where += starrocks.SQL(" AND ? <> ?", starrocks.Name(column), blank)
		}
		// The next UPDATE of such a row would otherwise put this cell back.
		if err := e.store.AwaitNoRows(ctx, t.name, where); err != nil {
			return err
		}
	}
	return nil
}

// searchStrayParts looks through the parts that no letter reads: those of a payload that has been replaced by a shorter
// one, and those whose letter has gone or is still to come. They are few, and each may be a MiB.
func (e *erasure) searchStrayParts(ctx context.Context) error {
	type part struct {
		ID      string `json:"id"`
		Part    int    `json:"part"`
		Payload string `json:"payload"`
	}
	var hits []starrocks.Raw
	after := starrocks.Raw("true")
	for {
		parts, err := starrocks.Select[part](ctx, e.store.Client(), "SELECT p.`id`, p.`part`, p.payload FROM ? p LEFT JOIN ? d ON d.`id` = p.`id`"+
			" WHERE p.`part` > coalesce(d.payload_parts, 0) AND (?) ORDER BY p.`id`, p.`part` LIMIT ?",
			e.store.Table("payload_parts"), e.store.Table("dead_letters"), after, searchBytes>>20)
		if err != nil {
			return fmt.Errorf("search payload_parts: %w", err)
		}
		if len(parts) == 0 {
			break
		}
		for _, p := range parts {
			decoded, _ := deadletter.Decode(p.Payload, deadletter.Base64) // only its letter knew the encoding
			if e.Identifiers.in(p.Payload) || e.Identifiers.in(string(decoded)) {
				hits = append(hits, starrocks.SQL("?", p.ID))
			}
			after = starrocks.SQL("p.`id` > ? OR p.`id` = ? AND p.`part` > ?", p.ID, p.ID, p.Part)
		}
	}
	return e.dropStrayParts(ctx, slices.Compact(hits))
}

// strayFor is how long a part may be waiting for its letter, which could not be read without it.
const strayFor = 10 * time.Minute

func (e *erasure) dropStrayParts(ctx context.Context, ids []starrocks.Raw) error {
	for _, id := range ids {
		stray := starrocks.SQL("`id` = ? AND `part` > coalesce((SELECT max(payload_parts) FROM ? WHERE `id` = ?), 0)", id, e.store.Table("dead_letters"), id)
		young, err := e.store.Count(ctx, "payload_parts", starrocks.SQL("? AND saved_at > ?", stray, e.store.Client().Now().Add(-strayFor)))
		switch {
		case err != nil:
			return err
		case young > 0:
			e.addPending(PendingParts, "", 1)
			continue
		}
		n, err := e.store.Count(ctx, "payload_parts", stray)
		if err == nil && e.Run != nil {
			_, err = purge(ctx, e.store, "payload_parts", stray, starrocks.SQL("DELETE FROM ?", e.store.Table("payload_parts")))
		}
		if err != nil {
			return err
		}
		e.Rows = append(e.Rows, Rows{"payload_parts", n})
	}
	return nil
}
