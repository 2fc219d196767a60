package replay

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/itchyny/gojq"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/internal/export"
	"github.com/srdlq/srdlq/starrocks"
)

// The most that an edited export may hold: it is kept in memory, and its ids go into one statement.
const (
	maxEdits     = 20_000
	maxEditBytes = 256 << 20
)

var fileKinds = []deadletter.PayloadKind{
	"", deadletter.PayloadMessage, deadletter.PayloadRow, deadletter.PayloadRendered, deadletter.PayloadFragment, deadletter.PayloadNone, deadletter.PayloadErased,
}

// Edits are the payloads of an edited export, by letter.
type Edits struct{ records map[string]export.Record }

// ReadEdits reads a whole export, in CSV or JSON Lines.
func ReadEdits(r io.Reader) (*Edits, error) {
	e, size := &Edits{records: map[string]export.Record{}}, 0
	err := export.Read(r, func(record export.Record) error {
		switch size += len(record.Payload); {
		case record.Kind == deadletter.PayloadRedacted:
			return fmt.Errorf("line %d: the payload is redacted, and would load masks in place of values", record.Line)
		case !slices.Contains(fileKinds, record.Kind):
			return fmt.Errorf("line %d: payload_kind is not one that an export has: leave it as it was, or set it to row", record.Line)
		case len(e.records) == maxEdits || size > maxEditBytes:
			return fmt.Errorf("line %d: a file may hold %d letters and %d MiB of payloads: split it, or repair with --jq", record.Line, maxEdits, maxEditBytes>>20)
		}
		record.Payload = bytes.Clone(record.Payload)
		e.records[record.ID] = record
		return nil
	})
	if err == nil && len(e.records) == 0 {
		err = errors.New("the file holds no letters")
	}
	return e, err
}

func (e *Edits) condition() starrocks.Raw {
	if e == nil {
		return "true"
	}
	var lists []starrocks.Raw
	for ids := range slices.Chunk(slices.Sorted(maps.Keys(e.records)), starrocks.MaxListItems) {
		lists = append(lists, starrocks.SQL("`id` IN (?)", ids))
	}
	return "(" + starrocks.Join(lists, " OR ") + ")"
}

// payload returns the source text to replay for a letter, or ends it.
func (e *Edits) payload(it *item) ([]byte, deadletter.PayloadKind) {
	stored, err := deadletter.Decode(it.Payload, it.PayloadEncoding)
	if err != nil {
		it.end(NoSource, "", "", "The stored payload cannot be decoded")
		return nil, ""
	}
	payload, kind := stored, it.PayloadKind
	if e != nil {
		record := e.records[it.ID]
		// The file's kind wins, since recovery may have changed the letter's since the export.
		if payload = record.Payload; record.Kind != "" && !bytes.Equal(payload, stored) {
			kind = record.Kind
		}
	}
	if !kind.Replayable() {
		it.end(NoSource, "", "", "The payload is not the row's source text. To supply that in a file, also set its payload_kind to row")
	}
	return payload, kind
}

// digest lets a run tell whether it is resumed with the repair that it began with, without keeping row data.
func (r Repair) digest() string {
	sum := sha256.New()
	fmt.Fprintf(sum, "%q", r.JQ)
	if r.Edits != nil {
		for _, id := range slices.Sorted(maps.Keys(r.Edits.records)) {
			fmt.Fprintf(sum, "%s%q%q", id, r.Edits.records[id].Kind, r.Edits.records[id].Payload)
		}
	}
	return hex.EncodeToString(sum.Sum(nil)[:8])
}

const (
	jqWithin    = 5 * time.Second // for one row
	droppedByJQ = "The jq expression gives nothing for it"
)

// program is a jq expression. It sees neither the environment nor any file.
type program struct{ code *gojq.Code }

func compileJQ(text string) (p *program, err error) {
	if text == "" {
		return p, nil
	}
	query, err := gojq.Parse(text)
	if p = new(program); err == nil {
		p.code, err = gojq.Compile(query)
	}
	if err != nil {
		return nil, fmt.Errorf("read --jq: %w", err)
	}
	return p, nil
}

// run returns the one result for a value. Without one, it fails the item unless the expression gave nothing.
func (p *program) run(ctx context.Context, it *item, value any) (any, bool) {
	ctx, cancel := context.WithTimeout(ctx, jqWithin)
	defer cancel()
	var results []any
	for iter := p.code.RunWithContext(ctx, value); len(results) < 2; {
		result, ok := iter.Next()
		if !ok {
			break
		}
		if err, ok := result.(error); ok {
			it.end(Fails, deadletter.Unknown, "", "--jq: "+err.Error())
			return nil, false
		}
		results = append(results, result)
	}
	if len(results) > 1 {
		it.end(Fails, deadletter.Unknown, "", "--jq: the expression gives several results for one row")
	}
	if len(results) != 1 {
		return nil, false
	}
	return results[0], true
}

// onObject repairs a JSON object. One that the expression leaves as it is keeps its bytes.
func (p *program) onObject(ctx context.Context, it *item, text []byte) ([]byte, bool) {
	var before any
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber() // which keeps every digit
	if err := decoder.Decode(&before); err != nil {
		it.end(Fails, deadletter.MalformedJSON, "", "The row is not JSON")
		return nil, false
	}
	out, ok := p.run(ctx, it, before)
	_, isObject := out.(map[string]any)
	switch {
	case !ok:
		return nil, false
	case !isObject:
		it.end(Fails, deadletter.Unknown, "", "--jq: the result is not an object")
		return nil, false
	case same(out, before):
		return text, true
	}
	return []byte(textOf(out)), true
}

// onText repairs a payload as a string. If the expression is not written for one, an item that has failed keeps its reason.
func (p *program) onText(ctx context.Context, it *item, payload []byte) ([]byte, bool) {
	attempt := item{fate: Loads}
	out, ok := p.run(ctx, &attempt, string(payload))
	switch {
	case !ok && attempt.fate == Loads:
		it.end(Filtered, "", "", droppedByJQ)
	case !ok && it.fate == Loads:
		it.end(Fails, attempt.code, "", attempt.why)
	case ok:
		return []byte(textOf(out)), true
	}
	return nil, false
}

// textOf returns a string as it is, and any other value as JSON.
func textOf(value any) string {
	if text, ok := value.(string); ok {
		return text
	}
	return string(asJSON(value))
}

func same(a, b any) bool { return bytes.Equal(asJSON(a), asJSON(b)) }

func asJSON(value any) []byte {
	text, _ := gojq.Marshal(value) // it takes whatever an expression can give
	return text
}
