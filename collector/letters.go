package collector

import (
	"context"
	"fmt"
	"regexp"
	"strconv"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/starrocks/errorlog"
	"github.com/srdlq/srdlq/store"
)

// entries parses a task's log, and reports whether the spool has it.
func (p *pass) entries(j *job, t *task) ([]errorlog.Entry, bool) {
	log, ok := p.spool.get(t.ID)
	if !ok {
		return nil, false
	}
	// The log passed errorlog.Check when it was fetched, so an error here is about text inside one of its rows.
	entries, _ := errorlog.Parse(log, j.logOptions(t.Task))
	return entries, true
}

func (p *pass) newLetter(j *job, t *task, e errorlog.Entry, id string) deadletter.Letter {
	letter := deadletter.Letter{
		ID: id, GroupID: deadletter.GroupID(j.ID, e.Code, e.Column),
		JobID: j.ID, JobName: j.Name, Database: j.Database, Table: j.Table, TaskID: t.ID, TaskLabel: t.Label,
		RejectedAt: t.time(), CollectedAt: p.now, Outcome: deadletter.OutcomeRejected, Evidence: deadletter.EvidenceLog,
		Code: e.Code, Column: e.Column, Message: e.Message, Payload: e.Payload, PayloadKind: e.PayloadKind,
	}
	if j.Definition.Source.Type == "KAFKA" {
		letter.Origin = deadletter.Origin{Topic: j.Definition.Source.Topic, Partition: e.Partition, Offset: e.Offset}
	}
	return letter
}

// numbering names each entry by its text and by how many of that text came before. Two identical rows are thus two
// letters, and one row is the same letter in a task's log and in its native records, whatever their order.
type numbering map[string]int

func (n numbering) next(scope ...string) string {
	key := deadletter.NewID(scope...)
	n[key]++
	return deadletter.NewID(key, strconv.Itoa(n[key]))
}

// capture makes letters of the entries of a counted task, other than those in have, to which it adds them.
// A letter that exists is never written again, which keeps whatever was done to it since.
func (p *pass) capture(ctx context.Context, j *job, t *task, entries []errorlog.Entry, evidence deadletter.Evidence, have letterSet) error {
	ids := numbering{}
	for _, e := range entries {
		letter := p.newLetter(j, t, e, ids.next(t.ID, e.Fingerprint()))
		letter.Evidence = evidence
		if _, exists := have[letter.ID]; exists || t.Rejected != nil && int64(len(have)) >= *t.Rejected {
			continue
		}
		if int64(len(e.Payload)) > p.opts.MaxEntryBytes {
			t.GapCause = deadletter.GapEntryTooLarge
			p.log.Warn().Str("job", j.Database+"."+j.Name).Str("task", t.ID).Int("bytes", len(e.Payload)).
				Msg("a rejected row is larger than limits.entry_size, and is counted as missing")
			continue
		}
		have[letter.ID] = p.store.StoredKind(letter)
		p.captured++
		if err := p.addLetter(ctx, letter); err != nil {
			return err
		}
	}
	return nil
}

// letterSet holds the payload kind of each of a task's letters.
type letterSet map[string]deadletter.PayloadKind

func (s letterSet) replayable() (n int64) {
	for _, kind := range s {
		if kind.Replayable() {
			n++
		}
	}
	return n
}

// registryOutage matches what the Avro reader says when it cannot ask the schema registry. No message is at fault then.
var registryOutage = regexp.MustCompile(`(?i)REST request failed \(code (-1|401|403|408|429|5\d\d)|HTTP request failed|couldn't (connect|resolve)|timeout was reached`)

// block makes letters of the entries of a task that was, or may have been, rolled back. Their ids leave the task out,
// so a thousand retries of one message are one letter.
func (p *pass) block(ctx context.Context, j *job, t *task, entries []errorlog.Entry) error {
	ids := numbering{}
	for _, e := range entries {
		if e.Code == deadletter.AvroDecode && registryOutage.MatchString(e.Message) || j.ledger.foundInKafka(e) {
			continue
		}
		position := ""
		if e.Partition != nil && e.Offset != nil {
			position = fmt.Sprintf("%d@%d", *e.Partition, *e.Offset)
		}
		if int64(len(e.Payload)) > p.opts.MaxEntryBytes {
			e.Payload, e.PayloadKind = e.Payload[:p.opts.MaxEntryBytes], deadletter.PayloadFragment
		}
		letter := p.newLetter(j, t, e, ids.next("blocking", strconv.FormatInt(j.ID, 10), position, e.Fingerprint()))
		ref := store.LetterRef{ID: letter.ID, JobID: j.ID, Partition: e.Partition, Offset: e.Offset}
		_, known := j.ledger.blocking[letter.ID]
		letter.Outcome = deadletter.OutcomeCleared
		if j.heldUpBy(ref) {
			letter.Outcome, j.ledger.blocking[letter.ID] = deadletter.OutcomeBlocking, ref
			if e.Fatal {
				j.status.Fault = e.Code
			}
		}
		if known || p.written[letter.ID] {
			continue
		}
		p.written[letter.ID] = true
		if err := p.addLetter(ctx, letter); err != nil {
			return err
		}
	}
	return nil
}

// heldUpBy reports whether the row of a letter is still ahead of the job. Without a position, that holds for as long
// as some partition has not moved since an abort.
func (j *job) heldUpBy(letter store.LetterRef) bool {
	if !j.listed || j.isLoad() || j.live.State.Ended() {
		return false
	}
	if letter.Partition != nil && letter.Offset != nil {
		if next, ok := j.live.Offsets[*letter.Partition]; ok {
			return next <= *letter.Offset
		}
	}
	return blocked(j.status)
}

// unblock has the letters cleared that no longer hold the job up.
func (p *pass) unblock(j *job) {
	if j.listed && j.last == nil {
		return // not polled since this agent took over
	}
	for id, letter := range j.ledger.blocking {
		if !j.heldUpBy(letter) {
			p.cleared = append(p.cleared, id)
			delete(j.ledger.blocking, id)
		}
	}
}
