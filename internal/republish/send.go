package republish

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/internal/kafka"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

// sendPage leaves receipts in unsaved.
func (p *pass) sendPage(ctx context.Context, rows []store.LetterRow) error {
	byJob := map[int64][]deadletter.Letter{}
	for _, row := range rows {
		err := p.Store.CompletePayload(ctx, &row)
		if ctx.Err() != nil || errors.Is(err, starrocks.ErrUnreachable) {
			return cmp.Or(ctx.Err(), err)
		}
		letter, unreadable := row.Letter()
		if err = cmp.Or(err, unreadable); err != nil {
			p.note(err) // it stays in the backlog: its parts may yet become visible
			continue
		}
		byJob[row.JobID] = append(byJob[row.JobID], letter)
	}
	for _, jobID := range slices.Sorted(maps.Keys(byJob)) {
		to := p.routes[jobID]
		if !p.holds(jobID) {
			delete(p.routes, jobID)
		} else if err := p.breakers.guard(to, func() error { return p.send(ctx, to, byJob[jobID]) }); err != nil {
			p.giveUp(jobID, err)
		}
	}
	return ctx.Err()
}

func (p *pass) send(ctx context.Context, to starrocks.Source, letters []deadletter.Letter) error {
	if err := CheckLoop(ctx, p.Kafka, to, p.watched); err != nil {
		return err
	}
	topic, err := p.Kafka.Topic(to)
	if err != nil {
		return err
	}
	large, err := p.produce(ctx, topic, letters, p.Format.Record, sentWhole)
	if errors.Is(err, kafka.ErrGone) {
		if err = p.create(ctx, topic, err); err == nil {
			large, err = p.produce(ctx, topic, letters, p.Format.Record, sentWhole)
		}
	}
	if err != nil || len(large) == 0 {
		return err
	}
	p.Log.Warn().Str("topic", to.Topic).Int("letters", len(large)).Str("first", large[0].ID).
		Msg("letters are too large for the topic, and are republished without their payloads: raise its max.message.bytes")
	if large, err = p.produce(ctx, topic, large, p.Format.standIn, tooLarge); err != nil {
		return err
	}
	for _, letter := range large {
		p.unsaved = append(p.unsaved, receipt{ID: letter.ID, Outcome: tooLarge, Topic: to.Topic, SentAt: p.Store.Client().Now()})
	}
	return nil
}

func (p *pass) create(ctx context.Context, topic *kafka.Topic, missing error) error {
	if !p.Target.Create {
		return fmt.Errorf("%w: create it, or turn on republish.create_topic", missing)
	}
	if err := topic.Create(ctx, p.Target.Layout); err != nil {
		return err
	}
	p.Log.Info().Str("topic", topic.Name()).Msg("created a topic to republish to")
	return nil
}

// produce gives a receipt to each letter that Kafka took, and returns those that are too large.
func (p *pass) produce(
	ctx context.Context, topic *kafka.Topic, letters []deadletter.Letter, format func(deadletter.Letter) *kafka.Record, outcome string,
) (large []deadletter.Letter, failure error) {
	records := make([]*kafka.Record, len(letters))
	for i, letter := range letters {
		records[i] = format(letter)
	}
	for i, err := range topic.Produce(ctx, records) {
		switch {
		case err == nil:
			p.unsaved = append(p.unsaved, receipt{
				ID: letters[i].ID, Outcome: outcome, Topic: topic.Name(),
				Partition: new(records[i].Partition), Offset: new(records[i].Offset), SentAt: p.Store.Client().Now(),
			})
		case errors.Is(err, kafka.ErrTooLarge):
			large = append(large, letters[i])
		default:
			failure = err
		}
	}
	return large, failure
}
