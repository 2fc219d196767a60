package replay

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/internal/kafka"
	"github.com/srdlq/srdlq/internal/loads"
	"github.com/srdlq/srdlq/internal/republish"
	"github.com/srdlq/srdlq/internal/trial"
)

// attemptHeader counts a row's replays. A row that is rejected again is a new letter, which knows of them only by this.
const attemptHeader = "srdlq.replay.attempts"

// trips returns how often a letter's row had been replayed to a topic before it was rejected.
func trips(it *item) (n int) {
	for _, h := range it.Headers {
		if count, err := strconv.Atoi(string(h.Value)); h.Key == attemptHeader && err == nil {
			n = max(n, min(count, maxAttempts))
		}
	}
	return n
}

// topicRoute sends rows to a topic. To the job's own it sends only what the job would load.
type topicRoute struct {
	*reader
	topic *kafka.Topic
	own   *tableRoute // nil unless the job reads the topic
}

func (r Replayer) openTopic(ctx context.Context, rd *reader, m Method, trials *trial.Runner, result *Result) (route, error) {
	to := rd.job.Source
	to.Topic = m.Topic
	topic, err := r.Kafka.Topic(to)
	if err == nil {
		err = topic.Writable(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("send to topic %s: %w", m.Topic, err)
	}
	t := &topicRoute{reader: rd, topic: topic}
	result.note("The letters become sent, not replayed: srdlq does not learn whether their rows are loaded.")
	if m.Topic != rd.job.Source.Topic {
		return t, nil
	}
	result.note("%s is the job's own topic: all its other consumers will see these rows a second time.", m.Topic)
	t.own, err = r.openTable(ctx, rd, m, trials, result)
	if errors.Is(err, ErrNeedsPolicy) {
		err = fmt.Errorf("the job loads topic %s into a table where %w: accept that with --overwrite", m.Topic, ErrNeedsPolicy)
	}
	return t, err
}

func (t *topicRoute) decide(ctx context.Context, items []*item) error {
	var tried []*item
	for _, it := range items {
		if err := t.read(ctx, it); err != nil {
			return err
		}
		// Avro that no trial can judge goes as it is, unless it has stalled the job before.
		if it.fate == NoSource && it.message != nil && t.jq == nil && (t.own == nil || it.Outcome == deadletter.OutcomeRejected) {
			it.end(Loads, "", "", "")
		} else {
			tried = append(tried, it)
		}
		if it.fate == Loads {
			t.wrap(it)
		}
	}
	if t.own == nil {
		return nil
	}
	return t.own.try(ctx, with(tried, Loads))
}

// wrap gives an item a message that is as the job's are, or ends it.
func (t *topicRoute) wrap(it *item) {
	switch {
	case trips(it) >= maxAttempts:
		it.end(Fails, "", "", fmt.Sprintf("The row has been replayed to a topic %d times, and has come back each time", maxAttempts))
	case it.message != nil:
	case t.bare() && len(it.rows) == 1:
		it.message = it.rows[0].text
	default:
		it.end(NoSource, "", "", "The row alone is not a message that the job could read. Replay it into the table")
	}
}

func (*topicRoute) batches(items []*item) [][]*item { return [][]*item{items} }

func (t *topicRoute) send(ctx context.Context, _ string, items []*item) loads.Answer {
	records := make([]*kafka.Record, len(items))
	for i, it := range items {
		l, err := it.Letter()
		if err != nil {
			return loads.Answer{Ended: true, Err: err}
		}
		l.Payload = it.message
		records[i] = republish.Format{Headers: republish.None}.Record(l)
		records[i].Headers = append(records[i].Headers, kafka.Header{Key: attemptHeader, Value: []byte(strconv.Itoa(trips(it) + 1))})
	}
	for i, err := range t.topic.Produce(ctx, records) {
		if errors.Is(err, kafka.ErrTooLarge) {
			items[i].end(Fails, deadletter.TooLong, "", err.Error())
		} else if err != nil {
			return loads.Answer{Err: fmt.Errorf("send to topic %s: %w", t.topic.Name(), err)}
		}
	}
	return loads.Answer{Arrived: true}
}

func (t *topicRoute) close(ctx context.Context) error {
	if t.own == nil {
		return nil
	}
	return t.own.close(ctx)
}
