// Package replay loads letters into their job's table, or sends them to a topic. Start with [Replayer.Trial], then
// [Replayer.Execute]; [Replayer.Resume] takes up a run that was cut short.
//
// A batch goes through four steps, each readable before the next begins: its label is stored in the run, its letters
// become replaying, it is sent, and its letters become replayed. So a run's replaying letters are always those of the
// one batch that it names, and that batch's label says where their rows are.
package replay

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/internal/config"
	"github.com/srdlq/srdlq/internal/kafka"
	"github.com/srdlq/srdlq/internal/loads"
	"github.com/srdlq/srdlq/internal/runs"
	"github.com/srdlq/srdlq/internal/triage"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

// maxAttempts is how often a letter may fail before it is parked.
const maxAttempts = 3

// Replayer replays letters. It is safe for concurrent use.
type Replayer struct {
	Config *config.Config
	Store  *store.Store
	Kafka  *kafka.Pool // for topics and Avro schemas
}

// Options say which letters to replay, and how. They must all be of one job's name.
type Options struct {
	Filter store.Filter
	Limit  int64 // the first so many, in Kafka's order; 0 for all
	// Expect makes Execute fail, with nothing loaded, unless it selects exactly so many letters. 0 takes any number.
	Expect int64
	Actor  string // default [runs.LocalActor]
	Method
	Repair
	Pace
}

// Method is how rows are replayed. A run keeps it.
type Method struct {
	Policy
	// AllowNulls lets a job that is not in strict mode load a bad value as NULL, as it does by itself.
	AllowNulls bool     `json:"allow_nulls,omitempty"`
	Settings   Settings `json:"settings,omitempty"`
	Topic      string   `json:"topic,omitempty"` // of the job's Kafka cluster, in place of the table
}

// Policy is what to do in a table where a row replaces the one with its key. IfNewer and IfAbsent go together.
type Policy struct {
	IfNewer   string `json:"if_newer,omitempty"` // replace a row whose value in this column is lower
	IfAbsent  bool   `json:"if_absent,omitempty"`
	Overwrite bool   `json:"overwrite,omitempty"`
}

// Settings says which job's settings read the letters of a job that has since been created again.
type Settings string

// The choices.
const (
	OldSettings Settings = "old"
	NewSettings Settings = "new"
)

// Repair changes rows on their way. Letters keep their payloads.
type Repair struct {
	JQ    string
	Edits *Edits // also selects: only its letters are replayed
}

// Pace is how a run proceeds. To stop it between two batches, end its context.
type Pace struct {
	Rate      float64 // letters a second; 0 for no limit
	KeepGoing bool    // even when most rows fail again
	// Progress, if set, is called before the first batch and after each.
	Progress func(Progress)
}

// Progress is how far a trial or a run has come.
type Progress struct {
	RunID       string // empty in a trial
	Done, Total int64
	Counts
}

// Validate finds the mistakes that take no cluster to find.
func (o Options) Validate() error {
	switch {
	case o.Filter.IsEmpty() && o.Edits == nil:
		return triage.ErrNoFilter
	case o.Overwrite && o.compares():
		return errors.New("--overwrite does not go with --if-newer or --if-absent")
	case o.Topic != "" && o.compares():
		return errors.New("--if-newer and --if-absent do not go with --to-topic: srdlq has no say in what is loaded from a topic")
	case o.Settings != "" && o.Settings != OldSettings && o.Settings != NewSettings:
		return fmt.Errorf("--settings is %q, must be old or new", o.Settings)
	case o.Limit < 0:
		return errors.New("--limit must not be negative")
	}
	_, err := compileJQ(o.JQ)
	return errors.Join(err, o.Pace.Validate())
}

// Validate finds the mistakes in a pace.
func (p Pace) Validate() error {
	if p.Rate != 0 && !(p.Rate >= 0.01) {
		return errors.New("--rate must be 0.01 or more")
	}
	return nil
}

// Fate is what becomes of a letter in a replay.
type Fate string

// The fates. After all but Loads the letter stays open, unless it is parked.
const (
	Loads    Fate = "loads"     // or is sent
	Fails    Fate = "fails"     // again, which counts as an attempt
	Stale    Fate = "stale"     // the policy holds it back
	Filtered Fate = "filtered"  // by the job's WHERE, or by the jq expression
	NoSource Fate = "no_source" // its payload is not enough to load it
)

// Counts are letters by their fate.
type Counts struct {
	Loaded   int64 `json:"loaded"`
	Failed   int64 `json:"failed"`
	Parked   int64 `json:"parked"` // of the failed
	Stale    int64 `json:"stale"`
	Filtered int64 `json:"filtered"`
	NoSource int64 `json:"no_source"`
}

// Reason is why some letters are not loaded.
type Reason struct {
	Fate      Fate            `json:"fate"`
	Code      deadletter.Code `json:"error_code,omitempty"`
	Column    string          `json:"error_column,omitempty"`
	Letters   int64           `json:"letters"`
	ExampleID string          `json:"example_id"`
	Message   string          `json:"error_message"` // the example's; may quote row data
}

// Result is what a run did, also one that ended with an error, or what a trial found that it would do.
type Result struct {
	Job      string `json:"job"`    // database.name
	Target   string `json:"target"` // database.table, or the topic
	ToTopic  bool   `json:"to_topic"`
	Selected int64  `json:"selected"`
	// Counts cover the whole run. NoSource includes letters that were never selected for that reason.
	Counts
	Untried int64    `json:"untried"`
	Reasons []Reason `json:"reasons"` // of this call, the commonest first
	// NotOpen counts the letters that match the filter and are left alone for their status.
	NotOpen map[deadletter.Status]int64 `json:"not_open"`
	Notes   []string                    `json:"notes"` // what to know before executing, and what to do next
	Run     *runs.Run                   `json:"run"`   // nil in a trial, or if there was nothing to replay
}

// The ways in which a replay refuses or stops that a caller may want to offer a way out of.
var (
	ErrNeedsPolicy   = errors.New("an old row could overwrite a newer one, or bring back a deleted key")
	ErrNeedsSettings = errors.New("the job has been created again since these rows were rejected")
	ErrBusy          = errors.New("another replay is at work")
	ErrMostlyFailing = errors.New("stopped because most rows fail again")
	// ErrUnsettled means that a run has a batch which [Replayer.Resume] has yet to settle.
	ErrUnsettled = loads.ErrUnsettled
)

// UnknownError is a batch that may or may not have arrived, of which only a person can tell: see [Resumption].
type UnknownError struct {
	RunID   string    `json:"run_id"`
	Target  string    `json:"target"`
	Label   string    `json:"label"` // empty for a topic
	Letters int64     `json:"letters"`
	At      time.Time `json:"at"`
}

func (e *UnknownError) Error() string {
	why := "Kafka did not confirm it"
	if e.Label != "" {
		why = "StarRocks no longer remembers its label " + e.Label
	}
	return fmt.Sprintf("the batch of %s UTC may or may not be in %s: %s. `srdlq list --run %s --status replaying` shows its %d letters. "+
		"Look for their rows, then run `srdlq runs resume %[4]s --execute` with --batch arrived or --batch lost",
		e.At.UTC().Format(time.DateTime), e.Target, why, e.RunID, e.Letters)
}

// item is a letter on its way through a batch.
type item struct {
	store.TriagedLetter
	rows    []row
	message []byte // a Kafka value that holds just these rows, if one is known

	fate   Fate
	code   deadletter.Code
	column string
	why    string
}

func (it *item) end(fate Fate, code deadletter.Code, column, why string) {
	it.fate, it.code, it.column, it.why = fate, code, column, why
}

// spent reports whether a letter that has failed is to be parked.
func (it *item) spent() bool { return it.Attempts+trips(it)+1 >= maxAttempts }

func with(items []*item, fate Fate) []*item {
	return slices.DeleteFunc(slices.Clone(items), func(it *item) bool { return it.fate != fate })
}

func idsOf(items []*item) []string {
	ids := make([]string, len(items))
	for i, it := range items {
		ids[i] = it.ID
	}
	return ids
}

// countLeft adds the items that do not load. Those that do are counted when their batch is settled.
func (c *Counts) countLeft(items []*item) {
	for _, it := range items {
		switch it.fate {
		case Fails:
			if c.Failed++; it.spent() {
				c.Parked++
			}
		case Stale:
			c.Stale++
		case Filtered:
			c.Filtered++
		case NoSource:
			c.NoSource++
		}
	}
}

const maxReasons = 50

func (r *Result) explain(items []*item) {
	for _, it := range items {
		// A message with a code differs from row to row.
		i := slices.IndexFunc(r.Reasons, func(o Reason) bool {
			return o.Fate == it.fate && o.Code == it.code && o.Column == it.column && (it.code != "" || o.Message == it.why)
		})
		switch {
		case it.fate == Loads:
		case i >= 0:
			r.Reasons[i].Letters++
		case len(r.Reasons) < maxReasons:
			r.Reasons = append(r.Reasons, Reason{it.fate, it.code, it.column, 1, it.ID, it.why})
		}
	}
	slices.SortStableFunc(r.Reasons, func(a, b Reason) int { return int(b.Letters - a.Letters) })
}

func (r *Result) note(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(r.Notes, text) {
		r.Notes = append(r.Notes, text)
	}
}

func (r Replayer) client() *starrocks.Client { return r.Store.Client() }
