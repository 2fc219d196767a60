package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/srdlq/srdlq/internal/config"
	"github.com/srdlq/srdlq/internal/staging"
	"github.com/srdlq/srdlq/starrocks"
)

func stagingCheck() check {
	return check{name: "staging", run: func(ctx context.Context, s *scope) (findings []Finding) {
		for _, job := range s.jobs {
			staged, listed := s.config.Staging.Find(config.QualifiedName{Database: job.Database, Name: job.Name})
			var own []Finding
			if listed {
				own = append(examinePromotion(ctx, s, staged), unreadPartitions(ctx, s, job)...)
			} else if staging.IsStagingJob(job) {
				own = []Finding{found(Risk, "The job loads a staging table, but the config has no entry for it under staging.jobs, so this srdlq promotes none of its rows.")}
			}
			for _, f := range own {
				findings = append(findings, f.about(job))
			}
		}
		return findings
	}}
}

func examinePromotion(ctx context.Context, s *scope, job config.StagedJob) (findings []Finding) {
	unstaged, err := staging.Examine(ctx, s.client, s.config.Staging, job)
	if err != nil {
		return []Finding{found(Failed, "Promotion cannot work: "+err.Error())}
	}
	if s.held != nil {
		if missing := s.held.MissingForStaging(job.Job.Database, job.Job.Name, job.Target); missing != nil {
			findings = append(findings, found(Failed, "Promotion lacks a grant.", missing...))
		}
	}
	if findings == nil {
		text := "StarRocks takes the checks and contracts for " + job.Target + "."
		if unstaged != nil {
			text += " No staged field feeds these columns, which get their defaults: " + strings.Join(unstaged, ", ") + "."
		}
		findings = append(findings, found(OK, text))
	}
	return findings
}

// unreadPartitions looks for those that the topic has gained: a job that took over at given offsets never finds them.
func unreadPartitions(ctx context.Context, s *scope, job starrocks.Job) []Finding {
	if !s.config.Kafka.Recover || len(job.Offsets) == 0 {
		return nil
	}
	pool := s.config.OpenKafka()
	defer pool.Close()
	topic, err := pool.Topic(job.Source)
	if err != nil {
		return nil
	}
	held, err := topic.Offsets(ctx)
	if err != nil {
		return []Finding{found(Unavailable, "Cannot tell whether the job reads every partition: "+err.Error())}
	}
	var unread []int32
	for _, r := range held {
		if _, read := job.Offsets[r.Partition]; !read {
			unread = append(unread, r.Partition)
		}
	}
	if unread == nil {
		return nil
	}
	slices.Sort(unread)
	return []Finding{found(Risk, fmt.Sprintf("The job does not read the partitions %v of topic %s. Unless another job does, create it again with them, as docs/staging.md shows.",
		unread, job.Source.Topic))}
}
