package recovery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

// batch is windows that go through the steps together, so that they share the store's queries and loads.
type batch struct {
	*Recoverer
	windows  []*window
	progress func(bytes int64)
	keepRoom int // the bytes of messages that may still be kept, which saves reading them again

	letters     []pendingLetter
	letterBytes int
}

// A batch takes windows until it is past one of these, so that a backlog shows progress and a crash loses little work.
const (
	batchWindows = 500
	batchRows    = 20_000
	batchBytes   = 256 << 20
	keepBytes    = 16 << 20
)

func (r *Recoverer) newBatch(due []*window, progress func(int64)) *batch {
	var rows, bytes int64
	n := 0
	for ; n < min(len(due), batchWindows); n++ {
		rows, bytes = rows+due[n].RejectedRows, bytes+due[n].ReceivedBytes
		if n > 0 && (rows > batchRows || bytes > batchBytes) {
			break
		}
	}
	return &batch{Recoverer: r, windows: due[:n], progress: progress, keepRoom: keepBytes}
}

func (b *batch) jobIDs() []int64 {
	var ids []int64
	for _, w := range b.windows {
		ids = append(ids, w.JobID)
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

func (b *batch) run(ctx context.Context) error {
	defer func() {
		for _, w := range b.windows {
			w.verdicts = nil
		}
	}()
	decided, err := b.decideAll(ctx)
	if err != nil {
		return err
	}
	if len(decided) > 0 {
		if err := b.store(ctx, decided); err != nil {
			return err
		}
	}
	changed := slices.DeleteFunc(slices.Clone(b.windows), func(w *window) bool { return !b.conclude(w) })
	for _, w := range changed {
		if err := b.unsealIfLost(ctx, w); err != nil {
			return err
		}
	}
	return b.save(ctx, changed)
}

// unsealIfLost lets the logs supply a window again that Kafka will not, unless it has some letters from there.
func (b *batch) unsealIfLost(ctx context.Context, w *window) error {
	if !w.record.Sealed || w.err == nil || isPassing(w.record.State) {
		return nil
	}
	letters, err := b.Store.Count(ctx, "dead_letters", starrocks.SQL("job_id = ? AND window_seq = ?", w.JobID, w.Seq))
	w.record.Sealed = letters > 0
	return err
}

var (
	// errQuiet and errNotYet leave a window as it is.
	errQuiet  = errors.New("the job's offsets and rows always disagree")
	errNotYet = errors.New("the collector is not done with the window")
)

// decideAll returns the windows that have rows to store.
func (b *batch) decideAll(ctx context.Context) (decided []*window, err error) {
	if err := b.awaitCycle(); err != nil {
		return nil, err
	}
	// While Kafka is down no window gets as far as to need these.
	readSpending := sync.OnceValues(func() (spending, error) { return b.readSpending(ctx) })
	readSamples := sync.OnceValues(func() (map[windowKey]*sample, error) { return b.readSamples(ctx) })
	var read int64
	for _, w := range b.windows {
		if w.err == nil {
			w.err = cmp.Or(b.resting(w.job, w.def.Source), w.job.failing[w.Seq].waitedOut())
		}
		if w.err == nil && w.RejectedRows == 0 && !w.record.Requested && !w.EndedAt.After(w.job.quietUntil) {
			w.err = errQuiet
		}
		if w.err != nil {
			continue
		}
		spent, err := readSpending()
		if err != nil {
			return nil, err
		}
		samples, err := readSamples()
		if err != nil {
			return nil, err
		}
		before := read
		w.err = b.decide(ctx, w, samples[w.key()], spent.left(b.Budget, w), func(n int64) { b.progress(before + n) })
		if read += w.ReceivedBytes; ctx.Err() != nil || errors.Is(w.err, starrocks.ErrUnreachable) {
			return nil, errors.Join(ctx.Err(), w.err)
		}
		if b.noteWindow(w); w.err == nil && len(w.findings) > 0 {
			decided = append(decided, w)
		}
	}
	return decided, nil
}

func (b *batch) noteWindow(w *window) {
	if errors.Is(w.err, errNotYet) {
		return
	}
	if w.err != nil {
		w.err = fmt.Errorf("job %s: %w", w.name(), w.err)
	}
	if w.err == nil || stateOf(w.err) != deadletter.RecoveryFailing {
		delete(w.job.failing, w.Seq)
		b.noteAttempt(w.job, w.def.Source, w.err)
		return
	}
	// The fault may be this window's alone, and must not hold up the job's others.
	w.job.failing[w.Seq] = w.job.failing[w.Seq].prolong(w.err, longestFailingWait)
}

// awaitCycle returns when no cycle that began before it is still storing letters.
func (b *batch) awaitCycle() error { return b.Between(func() error { return nil }) }

// store seals windows and writes their letters. A window whose messages cannot be read again is left with its error.
func (b *batch) store(ctx context.Context, windows []*window) error {
	mended, err := b.mendedJobs(ctx)
	if err != nil {
		return err
	}
	resumed := map[*window]bool{}
	for _, w := range windows {
		resumed[w], w.record.Sealed = w.record.Sealed || w.record.Requested, true // a request may have overwritten a seal
	}
	if err := b.save(ctx, windows); err != nil {
		return err
	}
	if err := b.Store.AwaitRows(ctx, "recoveries", among("job_id", "seq", keysOf(windows[:1]))+" AND sealed"); err != nil {
		return err
	}
	if err := b.awaitCycle(); err != nil {
		return err
	}
	for _, w := range windows {
		if resumed[w] || mended[w.JobID] {
			if err := b.markStored(ctx, w); err != nil {
				return err
			}
		}
	}
	if err := b.match(ctx, windows); err != nil {
		return err
	}
	return b.writeLetters(ctx, windows)
}

// mendedJobs returns those that have a window whose span changed after it was sealed. Its letters may now be a neighbour's.
func (b *batch) mendedJobs(ctx context.Context) (map[int64]bool, error) {
	type row struct {
		JobID int64 `json:"job_id"`
	}
	mended := map[int64]bool{}
	query := starrocks.SQL("SELECT DISTINCT w.job_id FROM ? w JOIN ? r ON r.job_id = w.job_id AND r.seq = w.seq"+
		" WHERE w.job_id IN (?) AND w.kind <> ? AND r.sealed AND NOT ("+sameSpan+")",
		b.Store.Table("job_windows"), b.Store.Table("recoveries"), b.jobIDs(), store.WindowFolded)
	return mended, starrocks.Scan(ctx, b.client, query, func(r row) error { mended[r.JobID] = true; return nil })
}

// conclude sets a window's state from how it fared, and reports whether that must be stored.
func (b *batch) conclude(w *window) bool {
	if errors.Is(w.err, errQuiet) || errors.Is(w.err, errNotYet) {
		return false
	}
	state := deadletter.RecoveryDone
	if w.err != nil {
		state = stateOf(w.err)
	}
	if state == w.State {
		return false
	}
	w.record.State, w.record.Requested = state, w.record.Requested && isPassing(state)
	if !isPassing(state) && w.err != nil && w.Missing > 0 {
		b.Log.Warn().Err(w.err).Int64("window", w.Seq).Int64("missing", w.Missing).Str("recovery", string(state)).Msg("cannot recover a gap")
	} else if w.err == nil && w.record.NewLetters > 0 {
		b.Log.Info().Str("job", w.name()).Int64("window", w.Seq).Int64("letters", w.record.NewLetters).Msg("recovered from Kafka")
	}
	return true
}

func (r *Recoverer) save(ctx context.Context, windows []*window) error {
	for _, w := range windows {
		if err := r.holds(r.jobs[w.JobID]); err != nil {
			return err
		}
	}
	return saveRecords(ctx, r.Store, windows)
}

// After so many mismatches in a row that hid nothing, a job's clean windows are read only now and then.
const (
	quietAfter   = 3
	firstQuiet   = time.Minute
	longestQuiet = time.Hour
)

// noteProbe follows what reading a window without rejected rows came to.
func (w *window) noteProbe(dropped int) {
	j := w.job
	if j.explained++; dropped > 0 {
		j.explained = 0
	}
	if j.explained >= quietAfter {
		j.quietUntil = w.EndedAt.Add(min(firstQuiet<<min(j.explained-quietAfter, 8), longestQuiet))
		w.record.QuietUntil = j.quietUntil
	}
}
