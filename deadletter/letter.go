// Package deadletter defines a rejected row and the words that describe it. Start with [Letter].
package deadletter

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"strconv"
	"time"
	"unicode/utf8"
)

// Letter is one rejected row. It holds facts only; what people decided about it is its [Status].
type Letter struct {
	ID      string
	GroupID string

	JobID     int64 // a recreated job has a new one
	JobName   string
	Database  string
	Table     string
	TaskID    string
	TaskLabel string
	WindowSeq int64 // the window in which recovery found the row; 0 until then

	RejectedAt  time.Time
	CollectedAt time.Time
	Outcome     Outcome
	Evidence    Evidence

	Code    Code
	Column  string // empty when the reason names none
	Message string // may quote row data

	Payload     []byte
	PayloadKind PayloadKind
	Origin      Origin
}

// Origin is where a row lay in Kafka. What is unknown is nil or empty, never guessed.
type Origin struct {
	Topic     string
	Partition *int32
	Offset    *int64
	RowIndex  *int32 // among the rows of one message, from 0
	Timestamp time.Time
	Key       []byte
	Headers   []Header
}

// Header is a Kafka record header.
type Header struct {
	Key   string `json:"key"`
	Value []byte `json:"value"`
}

// Outcome is what became of a row.
type Outcome string

// The outcomes.
const (
	OutcomeRejected Outcome = "rejected" // StarRocks counted it and moved on
	OutcomeDropped  Outcome = "dropped"  // StarRocks lost it without a count or a log
	OutcomeSkipped  Outcome = "skipped"  // passed over to get a job moving
	OutcomeWithheld Outcome = "withheld" // staged but not promoted
	OutcomeBlocking Outcome = "blocking" // logged by a rolled-back task: still in Kafka, holding the job up
	OutcomeCleared  Outcome = "cleared"  // no longer blocking, or read again after a rewind
)

// Evidence is why a letter is believed.
type Evidence string

// The kinds of evidence.
const (
	EvidenceLog     Evidence = "log"     // a task's error log
	EvidenceNative  Evidence = "native"  // _statistics_.rejected_records
	EvidenceCount   Evidence = "count"   // a prediction that StarRocks' counters confirm
	EvidenceTrial   Evidence = "trial"   // a load into a scratch table
	EvidenceStaging Evidence = "staging" // a check during promotion
)

// PayloadKind says how much of the row a payload is.
type PayloadKind string

// The kinds of payload.
const (
	PayloadMessage  PayloadKind = "message"  // a Kafka value that holds just this row, byte for byte
	PayloadRow      PayloadKind = "row"      // this row's source text
	PayloadRendered PayloadKind = "rendered" // StarRocks' tuple of converted values
	PayloadFragment PayloadKind = "fragment" // part of a message
	PayloadNone     PayloadKind = "none"
	PayloadRedacted PayloadKind = "redacted" // what redaction has left of any of the above
	PayloadErased   PayloadKind = "erased"   // empty, as are the message, the key and the headers
)

// Replayable reports whether the payload is source text, which alone can be loaded again.
func (k PayloadKind) Replayable() bool { return k == PayloadMessage || k == PayloadRow }

// Encoding is how bytes are written in a text column.
type Encoding string

// The encodings.
const (
	UTF8   Encoding = "utf8"
	Base64 Encoding = "base64"
)

// Encode returns b as text: itself where it is valid UTF-8, and base64 otherwise.
func Encode(b []byte) (string, Encoding) {
	if utf8.Valid(b) {
		return string(b), UTF8
	}
	return base64.StdEncoding.EncodeToString(b), Base64
}

// Decode reverses [Encode].
func Decode(text string, encoding Encoding) ([]byte, error) {
	switch encoding {
	case UTF8:
		return []byte(text), nil
	case Base64:
		return base64.StdEncoding.DecodeString(text)
	}
	return nil, fmt.Errorf("payload encoding is %q, must be %s or %s", encoding, UTF8, Base64)
}

// NewID derives a letter's id from its first evidence, so that reading the same evidence again names the same letter.
func NewID(evidence ...string) string { return digest(16, evidence...) }

// GroupID names the letters of one job that share a code and a column, whatever their values.
func GroupID(jobID int64, code Code, column string) string {
	return digest(6, strconv.FormatInt(jobID, 10), string(code), column)
}

func digest(size int, parts ...string) string {
	h := sha256.New()
	for _, part := range parts {
		fmt.Fprintf(h, "%d:%s", len(part), part) // the length keeps ("ab", "c") apart from ("a", "bc")
	}
	return hex.EncodeToString(h.Sum(nil)[:size])
}
