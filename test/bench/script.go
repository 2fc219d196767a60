package main

import (
	"context"
	"database/sql"
	"fmt"
	"io"
	"net/http"
	"strings"

	_ "github.com/go-sql-driver/mysql" // the script's driver

	"github.com/srdlq/srdlq/test/simcluster"
)

// script is the baseline, the cron job that people write: poll ErrorLogUrls, fetch each URL not seen before, split
// the log on newlines, and INSERT the lines. It never forgets a URL, not even in an outage.
type script struct {
	db       *sql.DB
	database string
	seen     map[string]bool
}

func openScript(cluster *simcluster.Cluster, database string) (*script, error) {
	err := cluster.Exec("CREATE DATABASE script",
		"CREATE TABLE script.errors (url VARCHAR(1024), line VARCHAR(65533)) DUPLICATE KEY (url) DISTRIBUTED BY HASH (url)")
	if err != nil {
		return nil, err
	}
	db, err := sql.Open("mysql", cluster.DSN())
	return &script{db: db, database: database, seen: map[string]bool{}}, err
}

func (s *script) poll(ctx context.Context) error {
	urls, err := s.logURLs(ctx)
	if err != nil {
		return fmt.Errorf("script: list the logs: %w", err)
	}
	for _, url := range urls {
		if s.seen[url] {
			continue
		}
		if err := s.copyLog(ctx, url); err != nil {
			return fmt.Errorf("script: copy %s: %w", url, err)
		}
		s.seen[url] = true
	}
	return nil
}

func (s *script) logURLs(ctx context.Context) (urls []string, err error) {
	rows, err := s.db.QueryContext(ctx, "SHOW ROUTINE LOAD FROM "+s.database)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	names, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	var list sql.NullString
	cells := make([]any, len(names))
	for i, name := range names {
		if cells[i] = new(sql.RawBytes); name == "ErrorLogUrls" {
			cells[i] = &list
		}
	}
	for rows.Next() {
		if err := rows.Scan(cells...); err != nil {
			return nil, err
		}
		urls = append(urls, strings.Fields(strings.ReplaceAll(list.String, ",", " "))...)
	}
	return urls, rows.Err()
}

func (s *script) copyLog(ctx context.Context, url string) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		return err
	}
	var values []any
	for line := range strings.SplitSeq(string(body), "\n") {
		if line != "" {
			values = append(values, url, line)
		}
	}
	if len(values) > 0 {
		_, err = s.db.ExecContext(ctx, "INSERT INTO script.errors VALUES (?, ?)"+strings.Repeat(", (?, ?)", len(values)/2-1), values...)
	}
	return err
}
