package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/srdlq/srdlq/collector"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
	"github.com/srdlq/srdlq/test/simcluster"
)

// wide is a window of 12-field messages, of about 240 bytes as JSON, of which every so many is bad.
type wide struct {
	format             string
	messages, badEvery int
}

const wideTable = `CREATE TABLE shop.events (id BIGINT NOT NULL, user_id BIGINT NOT NULL, kind VARCHAR(16), at_time DATETIME, day DATE,
  amount DECIMAL(12,2), quantity INT, score DOUBLE, paid BOOLEAN, country CHAR(2), url VARCHAR(128), note VARCHAR(64))
  DUPLICATE KEY (id) DISTRIBUTED BY HASH (id)`

func (w wide) rejected() int { return (w.messages + w.badEvery - 1) / w.badEvery }

func (w wide) message(n int) []byte {
	layout := `{"id":%d,"user_id":%d,"kind":"purchase","at_time":"2026-01-15 10:%02d:07","day":"2026-01-15","amount":%d.95,"quantity":%s,` +
		`"score":0.%d,"paid":true,"country":"DE","url":"https://shop.example/p/%d","note":"gift wrap, ring twice"}`
	bad := `"many"`
	if w.format == "csv" {
		layout, bad = "%d,%d,purchase,2026-01-15 10:%02d:07,2026-01-15,%d.95,%s,0.%d,true,DE,https://shop.example/p/%d,gift wrap; ring twice", "many"
	}
	quantity := "3"
	if n%w.badEvery == 0 {
		quantity = bad
	}
	return fmt.Appendf(nil, layout, n, n*7919%1_000_003, n%60, n%500, quantity, n%977, n%100_000)
}

// staged is a cluster whose store has one window left to recover.
type staged struct {
	*simcluster.Cluster
	store *store.Store
	jobID int64
}

func (s staged) close() {
	_ = s.store.Client().Close() // nothing is being written
	s.Close()
}

// stage has the simulator load only the window's first messages, whose rejected rows it logs. The rest are put in
// the topic, and the stored window is widened over them, since loading millions of rows would take most of the run.
func (w wide) stage(ctx context.Context, dir string) (s staged, err error) {
	if s.Cluster, err = simcluster.Start(simcluster.Options{Partitions: 1}); err != nil {
		return s, err
	}
	client, err := starrocks.Open(starrocks.Options{Addresses: []string{s.SQLAddr()}, HTTPAddresses: []string{s.HTTPAddr()}, User: "root"})
	if err != nil {
		s.Close()
		return s, err
	}
	s.store = store.New(client, store.Options{})
	defer func() {
		if err != nil {
			s.close()
		}
	}()
	job := createJob(s.Cluster, "shop", "events", "events", 1)
	if w.format == "csv" {
		job = strings.NewReplacer(`"json"`, `"csv"`, " PROPERTIES", ` COLUMNS TERMINATED BY "," PROPERTIES`).Replace(job)
	}
	if err := s.Exec("CREATE DATABASE shop", wideTable, job); err != nil {
		return s, err
	}
	c, err := collector.Open(collector.Options{Store: s.store, StateDir: dir})
	if err != nil {
		return s, err
	}
	const loaded = 2000
	s.Round()
	err = c.Cycle(ctx).Err()
	first, produceErr := w.produce(s.Cluster, 0, loaded)
	s.Round()
	if err := errors.Join(err, produceErr, c.Cycle(ctx).Err(), c.Cycle(ctx).Err(), c.Close(ctx)); err != nil {
		return s, err
	}
	rest, err := w.produce(s.Cluster, loaded, w.messages)
	s.jobID = s.Job("shop", "events").ID
	return s, errors.Join(err, s.Exec(fmt.Sprintf(`UPDATE dlq.job_windows SET to_offsets = '{"0":%d}', read_offsets = %[1]d, total_rows = %[1]d,
		rejected_rows = %d, rejected_total = %[2]d, received_bytes = %d WHERE rejected_rows > 0`, w.messages, w.rejected(), first+rest)))
}

func (w wide) produce(cluster *simcluster.Cluster, from, to int) (bytes int, err error) {
	for from < to && err == nil {
		records := make([]*kgo.Record, min(to-from, 20_000))
		for i := range records {
			records[i] = &kgo.Record{Topic: "events", Value: w.message(from + i)}
			bytes += len(records[i].Value)
		}
		from, err = from+len(records), cluster.ProduceRecords(records...)
	}
	return bytes, err
}

// check fails unless each rejected row has its letter.
func (s staged) check(w wide) error {
	for _, query := range []string{"SELECT count(*) FROM dlq.dead_letters", "SELECT count(DISTINCT kafka_offset) FROM dlq.dead_letters", "SELECT captured FROM dlq.coverage"} {
		if n, err := number(s.Cluster, query); err != nil || n != w.rejected() {
			return errors.Join(err, fmt.Errorf("%s gives %d, want %d", query, n, w.rejected()))
		}
	}
	return nil
}
