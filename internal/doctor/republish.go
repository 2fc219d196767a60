package doctor

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/srdlq/srdlq/internal/kafka"
	"github.com/srdlq/srdlq/internal/republish"
	"github.com/srdlq/srdlq/starrocks"
)

func republishCheck() check {
	return check{name: "republish", run: func(ctx context.Context, s *scope) (findings []Finding) {
		if !s.config.Republish.Enabled() {
			return nil
		}
		pool := s.config.OpenKafka()
		defer pool.Close()
		outages := map[string]error{} // so that brokers which hang are waited for once
		for _, job := range s.jobs {
			to, ok := s.config.Republish.Target().For(job)
			if !ok {
				findings = append(findings, found(Unavailable, "It reads no Kafka topic, so its letters are not republished.",
					"Set republish.brokers, and a republish.topic without {topic}.").about(job))
				continue
			}
			brokers := strings.Join(to.Brokers, ",")
			f, err := Finding{}, outages[brokers]
			if err == nil {
				f, err = s.examineTopic(ctx, pool, to)
			}
			if errors.Is(err, kafka.ErrUnreachable) || errors.Is(err, kafka.ErrLogin) {
				outages[brokers] = err
			}
			if err != nil {
				f = found(Failed, fmt.Sprintf("Its letters cannot be republished: %v.", err), "See docs/kafka.md and docs/republish.md.")
			}
			findings = append(findings, f.about(job))
		}
		return findings
	}}
}

func (s *scope) examineTopic(ctx context.Context, pool *kafka.Pool, to starrocks.Source) (Finding, error) {
	if err := republish.CheckLoop(ctx, pool, to, s.jobs); err != nil {
		return Finding{}, err
	}
	topic, err := pool.Topic(to)
	if err != nil {
		return Finding{}, err
	}
	switch err := topic.Writable(ctx); {
	case errors.Is(err, kafka.ErrGone) && s.config.Republish.CreateTopic:
		return found(OK, fmt.Sprintf("Topic %s will be created for its first letter, which takes the ACL Create.", to.Topic)), nil
	case errors.Is(err, kafka.ErrGone):
		return found(Failed, fmt.Sprintf("Topic %s does not exist.", to.Topic), "Create it, or turn on republish.create_topic."), nil
	case err != nil:
		return Finding{}, err
	}
	if policy, err := topic.Policy(ctx); err == nil && policy.Compacted { // writing does not need the ACL that this takes
		return found(Risk, fmt.Sprintf("Topic %s is compacted, so it refuses letters without a key and drops those that share one.", to.Topic),
			"Set its cleanup.policy to delete."), nil
	}
	return found(OK, fmt.Sprintf("Its letters go to topic %s.", to.Topic)), nil
}
