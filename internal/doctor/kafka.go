package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/srdlq/srdlq/internal/kafka"
	"github.com/srdlq/srdlq/starrocks"
)

const withoutKafka = "Rows that StarRocks does not log stay missing, and letters keep the logs' lossy text."

func recoveryCheck() check {
	return check{name: "recovery", run: func(ctx context.Context, s *scope) (findings []Finding) {
		if !s.config.Kafka.Recover {
			return []Finding{found(Unavailable, "kafka.recover is false. "+withoutKafka, "kafka: {recover: true}")}
		}
		pool := s.config.OpenKafka()
		defer pool.Close()
		down, readable := map[string]bool{}, 0
		for _, job := range s.jobs {
			brokers := strings.Join(job.Source.Brokers, ",")
			if down[brokers] {
				continue
			}
			switch err := readOne(ctx, pool, job); {
			case err == nil:
				readable++
			case errors.Is(err, kafka.ErrUnreachable), errors.Is(err, kafka.ErrLogin):
				down[brokers] = true
				findings = append(findings, found(Unavailable, fmt.Sprintf("%v. %s", err, withoutKafka)))
			default:
				findings = append(findings, found(Unavailable, fmt.Sprintf("%v. %s", err, withoutKafka)).about(job))
			}
		}
		if readable > 0 {
			findings = append(findings, found(OK, fmt.Sprintf("The topics of %d of %d jobs can be read.", readable, len(s.jobs))))
		}
		return findings
	}}
}

// readOne reads the last offset of some partition, since listing offsets takes a lesser right than reading.
func readOne(ctx context.Context, pool *kafka.Pool, job starrocks.Job) error {
	topic, err := pool.Topic(job.Source)
	if err != nil {
		return err
	}
	held, err := topic.Offsets(ctx)
	if i := slices.IndexFunc(held, func(r kafka.Range) bool { return r.From < r.To }); i >= 0 {
		held[i].From = held[i].To - 1
		_, err = topic.Read(ctx, held[i:i+1], func(*kafka.Record) error { return nil })
	}
	return err
}
