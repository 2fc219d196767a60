package recovery

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/internal/judge"
	"github.com/srdlq/srdlq/internal/kafka"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

// Stall is a job whose tasks a message aborts.
type Stall struct {
	Job        starrocks.Job
	Partitions []int32 // those that have messages to read
}

// search is the last look for the messages that hold a job up. It stands until the job or its letters change.
type search struct {
	from    starrocks.Offsets
	again   backoff
	poisons []poison
}

// poison is the first message of a partition that aborts a task.
type poison struct {
	message *kafka.Record
	result  judge.Result
}

// searchBytes is how far past a job's position a partition is searched.
const searchBytes = 256 << 20

// blocker is a blocking letter that is about a whole message.
type blocker struct {
	facts
	JobID     int64  `json:"job_id"`
	Partition *int32 `json:"kafka_partition"`
	Offset    *int64 `json:"kafka_offset"`
	RowIndex  *int32 `json:"row_index"` // set once it has its message
}

func (b blocker) at(m *kafka.Record) bool {
	return b.Partition != nil && b.Offset != nil && *b.Partition == m.Partition && *b.Offset == m.Offset
}

// findBlockers gives each stalled job a blocking letter with the exact message and offset for each stuck partition.
func (r *Recoverer) findBlockers(ctx context.Context, stalls []Stall) error {
	if len(stalls) == 0 {
		return nil
	}
	var ids []int64
	for _, stall := range stalls {
		ids = append(ids, stall.Job.ID)
	}
	all, err := r.readBlockers(ctx, ids)
	if err != nil {
		return err
	}
	for _, stall := range stalls {
		j, source := r.jobs[stall.Job.ID], stall.Job.Source
		if r.resting(j, source) != nil {
			continue
		}
		if searched, err := r.searchPoisons(ctx, j, stall, all[j.id]); err != nil {
			r.noteAttempt(j, source, fmt.Errorf("job %s: %w", stall.Job.FullName(), err))
			continue
		} else if searched {
			r.noteAttempt(j, source, nil)
		}
		if letters, doubles := r.blockingLetters(stall.Job, j.search.poisons, all[j.id]); len(letters)+len(doubles) == 0 {
			continue
		}
		if err := r.Between(func() error { return r.saveBlockers(ctx, j, stall.Job) }, j.id); err != nil {
			return fmt.Errorf("store the messages that stall job %s: %w", stall.Job.FullName(), err)
		}
	}
	return nil
}

func (r *Recoverer) readBlockers(ctx context.Context, jobIDs []int64) (map[int64][]blocker, error) {
	rows, err := starrocks.Select[blocker](ctx, r.client, "SELECT ? FROM ? WHERE job_id IN (?) AND outcome = ?"+
		" AND (error_code IN (?) OR row_index IS NOT NULL OR payload_kind = ?) ORDER BY id",
		starrocks.Columns[blocker](), r.Store.Table("dead_letters"), jobIDs, deadletter.OutcomeBlocking,
		[]deadletter.Code{deadletter.MalformedJSON, deadletter.JSONShape, deadletter.AvroDecode}, deadletter.PayloadNone)
	if err != nil {
		return nil, fmt.Errorf("read blocking letters: %w", err)
	}
	byJob := map[int64][]blocker{}
	for _, row := range rows {
		byJob[row.JobID] = append(byJob[row.JobID], row)
	}
	return byJob, nil
}

var errFound = errors.New("found")

// searchPoisons brings j.search up to date, and reports whether it had to read Kafka for that.
func (r *Recoverer) searchPoisons(ctx context.Context, j *job, stall Stall, named []blocker) (bool, error) {
	from := starrocks.Offsets{}
	for _, partition := range stall.Partitions {
		from[partition] = stall.Job.Offsets[partition]
	}
	if j.search == nil {
		j.search = &search{}
	}
	s := j.search
	if same := maps.Equal(s.from, from); same && (len(s.poisons) == len(from) || !s.again.due()) {
		return false, nil
	} else if !same {
		*s = search{}
	}
	topic, judging, err := r.openJob(ctx, j, stall.Job)
	if err != nil {
		return true, err
	}
	held, err := topic.Offsets(ctx)
	var poisons []poison
	for _, span := range held {
		start, stuck := from[span.Partition]
		if err != nil || !stuck || start < span.From || start >= span.To {
			continue
		}
		size := 0
		_, err = topic.Read(ctx, []kafka.Range{{Partition: span.Partition, From: start, To: span.To}}, func(m *kafka.Record) error {
			result, err := judging.Rows(ctx, m.Value, func(judge.Row) {})
			if err != nil {
				return obstacle{deadletter.RecoveryRegistryUnreachable, err}
			}
			// Where the judge cannot tell, a log that names the message can.
			if result.Fate == judge.Fatal || result.Fate == judge.Unclear && slices.ContainsFunc(named, func(b blocker) bool { return b.at(m) }) {
				poisons, size = append(poisons, poison{kafka.Clone(m), result}), searchBytes
			}
			if size += len(m.Value); size >= searchBytes {
				return errFound
			}
			return nil
		})
		if errors.Is(err, errFound) {
			err = nil
		}
	}
	if err == nil {
		s.from, s.poisons = from, poisons
		s.again.rest(firstQuiet, longestQuiet)
	}
	return true, err
}

func (r *Recoverer) openJob(ctx context.Context, j *job, live starrocks.Job) (*kafka.Topic, *judge.Judge, error) {
	topic, err := r.Kafka.Topic(live.Source)
	if err != nil {
		return nil, nil, err
	}
	def := store.JobDefinition{Source: live.Source}
	if def.Settings, err = r.completeSettings(ctx, j, live); err != nil {
		return nil, nil, err
	}
	table, err := r.client.DescribeTable(ctx, live.Database, live.Table)
	if err != nil {
		return nil, nil, err
	}
	judging, err := r.newJudge(def, table)
	return topic, judging, err
}

// saveBlockers reads the letters again, since the collector may have changed them before it stood still.
func (r *Recoverer) saveBlockers(ctx context.Context, j *job, live starrocks.Job) error {
	stored, err := r.readBlockers(ctx, []int64{j.id})
	if err == nil {
		err = r.holds(j)
	}
	if err != nil {
		return err
	}
	letters, doubles := r.blockingLetters(live, j.search.poisons, stored[j.id])
	if err := r.Store.SaveLetters(ctx, letters); err != nil || len(doubles) == 0 {
		return err
	}
	_, err = r.client.Exec(ctx, "DELETE FROM ? WHERE id IN (?)", r.Store.Table("dead_letters"), doubles)
	return err
}

// blockingLetters returns the letters that poisons lack. A logged letter that names the offset, or else the fault, gets
// the message in place. One that names the offset of a message which has its letter is a double.
func (r *Recoverer) blockingLetters(live starrocks.Job, poisons []poison, stored []blocker) (letters []deadletter.Letter, doubles []string) {
	stored = slices.Clone(stored)
	for _, p := range poisons {
		m := p.message
		if slices.ContainsFunc(stored, func(b blocker) bool { return b.at(m) && b.RowIndex != nil }) {
			for _, b := range stored {
				if b.at(m) && b.RowIndex == nil {
					doubles = append(doubles, b.ID)
				}
			}
			continue
		}
		now := r.client.Now()
		letter := pendingLetter{Letter: deadletter.Letter{
			ID:      deadletter.NewID("blocking", strconv.FormatInt(live.ID, 10), fmt.Sprintf("%d@%d", m.Partition, m.Offset)),
			GroupID: deadletter.GroupID(live.ID, p.result.Code, p.result.Column),
			JobID:   live.ID, JobName: live.Name, Database: live.Database, Table: live.Table,
			RejectedAt: now, CollectedAt: now, Outcome: deadletter.OutcomeBlocking, Evidence: deadletter.EvidenceCount,
			Code: p.result.Code, Column: p.result.Column, Message: p.result.Message,
			Payload: m.Value, PayloadKind: deadletter.PayloadMessage, Origin: kafka.Origin(live.Source.Topic, m, 0),
		}, match: match{byContent: true}}
		if r.MaxEntryBytes > 0 && int64(len(m.Value)) > r.MaxEntryBytes {
			letter.Payload, letter.PayloadKind = m.Value[:r.MaxEntryBytes], deadletter.PayloadFragment
		}
		i := slices.IndexFunc(stored, func(b blocker) bool { return b.at(m) })
		if i < 0 {
			i = slices.IndexFunc(stored, func(b blocker) bool { return b.Offset == nil && b.Code == p.result.Code })
		}
		if i < 0 {
			letters = append(letters, letter.Letter)
			continue
		}
		letters, stored = append(letters, letter.mergedInto(stored[i].facts)), slices.Delete(stored, i, i+1)
	}
	return letters, doubles
}
