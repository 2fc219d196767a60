package unstick

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/internal/clauses"
	"github.com/srdlq/srdlq/internal/loads"
	"github.com/srdlq/srdlq/starrocks"
)

// batch is the offsets of a partition from [Move.Done] up to To. Its letters are stored, and its rows may have been sent.
type batch struct {
	loads.Flight
	Partition int32  `json:"partition"`
	To        int64  `json:"to"`
	Counts    Counts `json:"counts"`
}

// maxHalvings bounds the loads that a run spends on finding rows which pass a trial and fail a load.
const maxHalvings = 64

func (w *runner) tracker() loads.Tracker {
	return loads.Tracker{Client: w.client(), Database: w.Database, Patience: w.Config.StarRocks.Timeout.Std()}
}

func (w *runner) newLabel() string {
	return starrocks.LabelPrefix + "unstick_" + w.run.ID + "_" + rand.Text()[:10]
}

func (w *runner) batchMove() *Move {
	return &w.Moves[slices.IndexFunc(w.Moves, func(m Move) bool { return m.Partition == w.Batch.Partition })]
}

// settleEarlier learns what became of the batch that an earlier process left in doubt.
func (w *runner) settleEarlier(ctx context.Context) error {
	b := w.Batch
	if b == nil {
		return nil
	}
	known, arrived, err := w.tracker().LookUp(ctx, b.Flight, w.Config.StarRocks.Timeout.Std())
	switch {
	case err != nil:
		return err
	case known && w.Arrived != nil && *w.Arrived != arrived:
		return errors.New("StarRocks knows what became of the batch, and it is not what --batch says: leave that out")
	case known:
	case w.Arrived == nil:
		return fmt.Errorf("the %d rows at offsets %d to %d of partition %d, sent at %s UTC, may or may not be in %s: StarRocks no longer remembers "+
			"their label %s. Look for them, and add --batch arrived or --batch lost",
			b.Counts.Loaded, w.batchMove().Done, b.To-1, b.Partition, b.At.UTC().Format(time.DateTime), w.Target, b.Label)
	default:
		arrived = *w.Arrived
	}
	w.settle(arrived)
	return nil
}

// settle ends the batch. That is stored with the next step.
func (w *runner) settle(arrived bool) {
	if b, c := w.Batch, &w.Counts; arrived {
		w.batchMove().Done = b.To
		c.Skipped, c.Loaded, c.Rejected = c.Skipped+b.Counts.Skipped, c.Loaded+b.Counts.Loaded, c.Rejected+b.Counts.Rejected
		c.Dropped, c.Filtered = c.Dropped+b.Counts.Dropped, c.Filtered+b.Counts.Filtered
	}
	w.Batch = nil
}

// carry puts what is left of a move's offsets into the table or into letters, in order.
func (w *runner) carry(ctx context.Context, m *Move) error {
	for m.Done < m.To {
		if err := w.openSource(ctx); err != nil {
			return err
		}
		if err := w.openTrial(ctx); err != nil {
			return err
		}
		rows, to, err := w.read(ctx, *m)
		if err != nil {
			return fmt.Errorf("read partition %d from offset %d: %w", m.Partition, m.Done, err)
		}
		if err := w.try(ctx, *m, to, rows); err != nil {
			return err
		}
		if err := w.deliver(ctx, m.Partition, to, rows); err != nil {
			return err
		}
	}
	return nil
}

// deliver halves a batch that StarRocks refuses for one of its rows, and makes letters of the message that is left.
func (w *runner) deliver(ctx context.Context, partition int32, to int64, rows []*row) error {
	fault, err := w.send(ctx, partition, to, rows)
	if err != nil || fault == "" {
		return err
	}
	if w.halvings++; w.halvings > maxHalvings {
		return fmt.Errorf("rows of partition %d pass the trial, and StarRocks refuses their loads: %s", partition, loads.Unquoted(fault))
	}
	first, last := rows[0].message.Offset, rows[len(rows)-1].message.Offset
	if first == last {
		for _, r := range rows {
			if r.fate == loaded {
				r.reject(deadletter.Unknown, "", "It passed the trial, and StarRocks refused the load of its message: "+fault)
			}
		}
		return w.deliver(ctx, partition, to, rows)
	}
	half := slices.IndexFunc(rows, func(r *row) bool { return r.message.Offset > first+(last-first)/2 })
	if err := w.deliver(ctx, partition, rows[half].message.Offset, rows[:half]); err != nil {
		return err
	}
	return w.deliver(ctx, partition, to, rows[half:])
}

// send stores a batch's letters and loads its rows. fault is why StarRocks refused them, if a row is to blame.
func (w *runner) send(ctx context.Context, partition int32, to int64, rows []*row) (fault string, err error) {
	b := &batch{Partition: partition, To: to}
	load := starrocks.Load{Database: w.Database, Table: w.job.Table, Headers: w.headers}
	between := "\n"
	if w.job.Settings.Format == "csv" {
		_, between = clauses.Delimiters(w.job.Settings)
	}
	var body bytes.Buffer
	for _, r := range rows {
		if b.Counts.add(r.fate); r.fate == loaded {
			body.Write(r.loadable)
			body.WriteString(between)
		}
	}
	if b.Counts.Loaded > 0 && w.witness == "" {
		if w.witness, err = w.tracker().Witness(ctx, load.Table, w.newLabel()); err != nil {
			return "", err
		}
	}
	if err := w.check(ctx); err != nil {
		return "", err
	}
	if !w.Begun {
		w.Begun = true
		if err := w.save(ctx); err != nil {
			return "", err
		}
	}
	if err := w.storeLetters(ctx, rows); err != nil {
		return "", err
	}
	if w.Batch = b; b.Counts.Loaded == 0 {
		w.settle(true)
		return "", nil
	}
	b.Flight = loads.Flight{Label: w.newLabel(), At: w.client().Now(), Witness: w.witness}
	if err = w.save(ctx); err == nil {
		err = w.check(ctx)
	}
	if late := w.client().Now().Sub(b.At); late > w.Config.StarRocks.Timeout.Std() { // the next run counts on this
		err = cmp.Or(err, fmt.Errorf("recording a batch took %s, so it was not sent", late.Round(time.Second)))
	}
	if err != nil || !w.held() {
		w.settle(false)
		return "", cmp.Or(err, errLeaseLost)
	}
	load.Label, load.Body = b.Label, body.Bytes()
	whole := context.WithoutCancel(ctx) // an interrupt waits for the answer
	got, err := w.tracker().Confirm(whole, b.Label, loads.Send(whole, w.client(), load, b.Counts.Loaded))
	if err != nil {
		return "", err
	}
	w.settle(got.Arrived)
	return got.RowFault, got.Err
}
