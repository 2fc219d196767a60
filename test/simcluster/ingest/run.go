package ingest

import (
	"cmp"

	"github.com/srdlq/srdlq/test/simcluster/schema"
)

const defaultChunkSize = 4096

// Check returns the error with which the frontend refuses to plan the load, if any.
func Check(plan Plan) error {
	_, err := newLayout(plan)
	return err
}

// Run loads the messages in the order given. A plan that [Check] refuses aborts with that error as the reason.
func Run(plan Plan, messages []Message) Result {
	l := &load{plan: plan, chunkSize: cmp.Or(plan.ChunkSize, defaultChunkSize)}
	for _, m := range messages {
		l.result.Counts.ReceivedBytes += int64(len(m.Value))
	}
	if l.result.Abort = l.run(messages); l.result.Abort != nil {
		l.result.Rows = nil
		return l.result
	}
	counts := &l.result.Counts
	counts.Loaded = int64(len(l.result.Rows))
	counts.Filtered = int64(len(l.result.Truth.Rejected))
	counts.Unselected = int64(len(l.result.Truth.Unselected))
	counts.Total = counts.Loaded + counts.Filtered + counts.Unselected
	return l.result
}

// load is the state of one run. A scanner fills chunk, and flush takes it through the later stages.
type load struct {
	layout
	plan      Plan
	chunkSize int
	chunk     []row
	result    Result

	entries         int // in the error log
	scannerFiltered int // rows filtered before WHERE, which the scanner's cap goes by
	castFiltered    int // those of them filtered by the strict cast, which has a cap of its own
}

// row is a row on its way through the pipeline.
type row struct {
	origin   Origin
	source   []schema.Value // by field
	values   []schema.Value // by target
	rejected bool
}

func (l *load) run(messages []Message) *Abort {
	var err error
	if l.layout, err = newLayout(l.plan); err != nil {
		return loadError(err.Error(), Origin{})
	}
	l.result.Columns = l.columns
	scan := [...]func(*load, []Message) *Abort{CSV: scanCSV, JSON: scanJSON, Avro: scanAvro}[l.plan.Format]
	if abort := scan(l, messages); abort != nil {
		return abort
	}
	return l.flush()
}

// flush takes the scanned rows through each later stage in turn, as a backend does with a chunk.
// An abort in the scanner therefore leaves the rows of its chunk unjudged.
func (l *load) flush() *Abort {
	rows := l.chunk
	l.chunk = l.chunk[:0]
	if abort := l.materialize(rows); abort != nil {
		return abort
	}
	rows, abort := l.selectRows(rows)
	if abort != nil {
		return abort
	}
	return l.sink(rows)
}

func loadError(reason string, origin Origin) *Abort {
	return &Abort{Reason: reason, Cause: Rejection{Origin: origin, Kind: LoadError}}
}

func (m Message) origin(index int, source string) Origin {
	return Origin{Topic: m.Topic, Partition: m.Partition, Offset: m.Offset, Index: index, Source: source}
}
