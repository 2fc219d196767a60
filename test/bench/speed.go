package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/srdlq/srdlq/internal/kafka"
	"github.com/srdlq/srdlq/internal/recovery"
	"github.com/srdlq/srdlq/internal/trial"
	"github.com/srdlq/srdlq/store"
)

const (
	speedMessages = 1_000_000
	speedRuns     = 5
	speedTarget   = 4.0 // times the rate of encoding/json
)

// reader goes through all the messages of a window.
type reader struct {
	name string
	read func(context.Context) (time.Duration, error)
}

// measureSpeed compares recovery with other ways to read the same topic. They take turns, so that noise hits all alike.
func measureSpeed(ctx context.Context, b *bench) error {
	asJSON, asCSV := wide{"json", speedMessages, 1000}, wide{"csv", speedMessages, 1000}
	var clusters []staged
	for _, w := range []wide{asJSON, asCSV} {
		s, err := w.stage(ctx, filepath.Join(b.dir, "speed-"+w.format))
		if err != nil {
			return err
		}
		defer s.close()
		clusters = append(clusters, s)
	}
	var source bytes.Buffer
	tokens := jsontext.NewDecoder(&source)
	readers := []reader{
		{"bare consume", clusters[0].consume(func([]byte) error { return nil })},
		{"tokenising only", clusters[0].consume(func(value []byte) (err error) {
			source = *bytes.NewBuffer(value)
			for tokens.Reset(&source, jsontext.AllowDuplicateNames(true)); err == nil; {
				_, err = tokens.ReadToken()
			}
			if errors.Is(err, io.EOF) {
				return nil
			}
			return err
		})},
		{"encoding/json into a map", clusters[0].consume(func(value []byte) error { return json.Unmarshal(value, new(map[string]any)) })},
		{"recovery, JSON", clusters[0].recoverAll(asJSON)},
		{"recovery, CSV", clusters[1].recoverAll(asCSV)},
	}
	took := make([][]time.Duration, len(readers))
	for range speedRuns {
		for i, r := range readers {
			runtime.GC()
			d, err := r.read(ctx)
			if err != nil {
				return fmt.Errorf("%s: %w", r.name, err)
			}
			took[i] = append(took[i], d)
		}
	}
	rate := func(i int) float64 {
		return speedMessages / slices.Sorted(slices.Values(took[i]))[speedRuns/2].Seconds()
	}
	t := newTable(1, "Reader", "Messages a second", "Times encoding/json", "Times tokenising")
	for i, r := range readers {
		t.add(r.name, count(int(rate(i))/1000*1000), fmt.Sprintf("%.1f", rate(i)/rate(2)), fmt.Sprintf("%.2f", rate(i)/rate(1)))
	}
	t.print(b.out, "Speed of recovery")
	if rate(3) < speedTarget*rate(2) {
		b.missf("recovery reads JSON at %.1f times the rate of encoding/json, want %v", rate(3)/rate(2), speedTarget)
	}
	if rate(4) < rate(3) {
		b.missf("recovery reads CSV at %.2f of its rate for JSON", rate(4)/rate(3))
	}
	return nil
}

func (s staged) consume(each func(value []byte) error) func(context.Context) (time.Duration, error) {
	return func(ctx context.Context) (time.Duration, error) {
		began := time.Now()
		client, err := kgo.NewClient(kgo.SeedBrokers(s.KafkaAddr()), kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{"events": {0: kgo.NewOffset().AtStart()}}))
		if err != nil {
			return 0, err
		}
		defer client.Close()
		for read := 0; read < speedMessages && err == nil; {
			fetches := client.PollFetches(ctx)
			err, read = fetches.Err(), read+fetches.NumRecords()
			fetches.EachRecord(func(r *kgo.Record) {
				if err == nil {
					err = each(r.Value)
				}
			})
		}
		return time.Since(began), err
	}
}

// recoverAll times all that the agent does for a window, from finding it to marking it done, and then undoes that.
func (s staged) recoverAll(w wide) func(context.Context) (time.Duration, error) {
	return func(ctx context.Context) (time.Duration, error) {
		lease := s.store.Lease(store.LeaseOptions{Holder: "bench", Purpose: store.CollectPurpose, TTL: time.Hour})
		if err := lease.Claim(ctx, []string{store.JobResource(s.jobID)}); err != nil {
			return 0, err
		}
		began := time.Now()
		pool := kafka.NewPool(kafka.Options{})
		defer pool.Close()
		result, err := recovery.New(recovery.Options{
			Store: s.store, Lease: lease, Kafka: pool, Trials: trial.New(s.store, "bench"),
			Budget: recovery.Budget{Letters: 1 << 40, ReadBytes: 1 << 40, TrialBytes: 1 << 40},
		}).Work(ctx, recovery.Scope{Jobs: []int64{s.jobID}})
		took := time.Since(began)
		return took, errors.Join(err, result.Obstacle, s.check(w), s.Exec("DELETE FROM dlq.recoveries WHERE seq > 0",
			"DELETE FROM dlq.dead_letters WHERE task_id IS NULL", "UPDATE dlq.dead_letters SET window_seq = NULL WHERE task_id IS NOT NULL"))
	}
}
