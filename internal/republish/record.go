package republish

import (
	"encoding/binary"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/internal/display"
	"github.com/srdlq/srdlq/internal/kafka"
)

// Style is whose names and encodings the error headers take.
type Style string

// The styles.
const (
	Connect Style = "connect"
	Streams Style = "streams" // KIP-1034
	Spring  Style = "spring"
	None    Style = "none" // only srdlq's own headers
)

const (
	connectPrefix = "__connect.errors."
	streamsPrefix = "__streams.errors."
	springPrefix  = "kafka_dlt-"
	ownPrefix     = "srdlq."

	// maxMessageBytes keeps an error message, which can quote a whole row, from making its record too large.
	maxMessageBytes = 4 << 10
)

// Format is how a letter becomes a record.
type Format struct {
	Headers  Style
	Envelope bool // the value is JSON that holds the letter, and not its payload alone
}

// Record returns a letter with its original key and headers. Error headers of any earlier trip are replaced.
func (f Format) Record(l deadletter.Letter) *kafka.Record {
	var original []deadletter.Header
	record := &kafka.Record{Key: l.Origin.Key, Value: l.Payload}
	for _, h := range l.Origin.Headers {
		if !isErrorHeader(h.Key) {
			original, record.Headers = append(original, h), append(record.Headers, kafka.Header(h))
		}
	}
	record.Headers = append(record.Headers, f.Headers.encode(l)...)
	switch {
	case f.Envelope:
		record.Value = envelope(l, original)
	case record.Value == nil:
		record.Value = []byte{} // not a tombstone
	}
	return record
}

// standIn returns a record that only points to a letter.
func (f Format) standIn(l deadletter.Letter) *kafka.Record {
	l.Payload, l.PayloadKind, l.Origin.Key, l.Origin.Headers = nil, "omitted", nil, nil
	l.Message = display.Fit(l.Message, 256)
	return f.Record(l)
}

func isErrorHeader(key string) bool {
	return slices.ContainsFunc([]string{connectPrefix, streamsPrefix, springPrefix, ownPrefix}, func(prefix string) bool {
		return strings.HasPrefix(key, prefix)
	})
}

// headers leaves out what is unknown.
type headers []kafka.Header

func (h *headers) text(key, value string) {
	if value != "" {
		*h = append(*h, kafka.Header{Key: key, Value: []byte(value)})
	}
}

func decimal[T int32 | int64](n *T) string {
	if n == nil {
		return ""
	}
	return strconv.FormatInt(int64(*n), 10)
}

func bigEndian[T int32 | int64](n *T) string {
	if n == nil {
		return ""
	}
	b, _ := binary.Append(nil, binary.BigEndian, *n) // it fails only on other types
	return string(b)
}

func (s Style) encode(l deadletter.Letter) []kafka.Header {
	var h headers
	o, job, message := l.Origin, l.Database+"."+l.JobName, display.Fit(l.Message, maxMessageBytes)
	var millis *int64
	if !o.Timestamp.IsZero() {
		millis = new(o.Timestamp.UnixMilli())
	}
	switch s {
	case Connect:
		h.text(connectPrefix+"topic", o.Topic)
		h.text(connectPrefix+"partition", decimal(o.Partition))
		h.text(connectPrefix+"offset", decimal(o.Offset))
		h.text(connectPrefix+"connector.name", job)
		h.text(connectPrefix+"stage", connectStage(l.Code))
		h.text(connectPrefix+"exception.class.name", string(l.Code))
		h.text(connectPrefix+"exception.message", message)
	case Streams:
		h.text(streamsPrefix+"topic", o.Topic)
		h.text(streamsPrefix+"partition", decimal(o.Partition))
		h.text(streamsPrefix+"offset", decimal(o.Offset))
		h.text(streamsPrefix+"exception", string(l.Code))
		h.text(streamsPrefix+"message", message)
	case Spring:
		h.text(springPrefix+"original-topic", o.Topic)
		h.text(springPrefix+"original-partition", bigEndian(o.Partition))
		h.text(springPrefix+"original-offset", bigEndian(o.Offset))
		h.text(springPrefix+"original-timestamp", bigEndian(millis))
		h.text(springPrefix+"exception-fqcn", string(l.Code))
		h.text(springPrefix+"exception-message", message)
	}
	h.text(ownPrefix+"id", l.ID)
	h.text(ownPrefix+"job", job)
	h.text(ownPrefix+"table", l.Table)
	h.text(ownPrefix+"column", l.Column)
	h.text(ownPrefix+"outcome", string(l.Outcome))
	h.text(ownPrefix+"payload.kind", string(l.PayloadKind))
	h.text(ownPrefix+"row.index", decimal(o.RowIndex))
	h.text(ownPrefix+"timestamp", decimal(millis))
	return h
}

// connectStage tells a message that cannot be read from a row that the table refuses, as Connect does.
func connectStage(code deadletter.Code) string {
	if slices.Contains([]deadletter.Code{deadletter.MalformedJSON, deadletter.AvroDecode, deadletter.InvalidUTF8}, code) {
		return "VALUE_CONVERTER"
	}
	return "TASK_PUT"
}

// envelope has the keys that dead_letters has as columns.
func envelope(l deadletter.Letter, original []deadletter.Header) []byte {
	o := l.Origin
	e := struct {
		ID              string                 `json:"id"`
		GroupID         string                 `json:"group_id"`
		Database        string                 `json:"db_name"`
		Job             string                 `json:"job_name"`
		Table           string                 `json:"table_name"`
		RejectedAt      time.Time              `json:"rejected_at"`
		Outcome         deadletter.Outcome     `json:"outcome"`
		Code            deadletter.Code        `json:"error_code"`
		Column          string                 `json:"error_column,omitempty"`
		Message         string                 `json:"error_message"`
		Payload         string                 `json:"payload"`
		PayloadEncoding deadletter.Encoding    `json:"payload_encoding"`
		PayloadKind     deadletter.PayloadKind `json:"payload_kind"`
		Topic           string                 `json:"kafka_topic,omitempty"`
		Partition       *int32                 `json:"kafka_partition,omitempty"`
		Offset          *int64                 `json:"kafka_offset,omitempty"`
		RowIndex        *int32                 `json:"row_index,omitempty"`
		Timestamp       time.Time              `json:"kafka_timestamp,omitzero"`
		Key             *string                `json:"kafka_key,omitempty"`
		KeyEncoding     deadletter.Encoding    `json:"kafka_key_encoding,omitempty"`
		Headers         []deadletter.Header    `json:"kafka_headers,omitempty"`
	}{
		ID: l.ID, GroupID: l.GroupID, Database: l.Database, Job: l.JobName, Table: l.Table, RejectedAt: l.RejectedAt,
		Outcome: l.Outcome, Code: l.Code, Column: l.Column, Message: l.Message, PayloadKind: l.PayloadKind,
		Topic: o.Topic, Partition: o.Partition, Offset: o.Offset, RowIndex: o.RowIndex, Timestamp: o.Timestamp, Headers: original,
	}
	e.Payload, e.PayloadEncoding = deadletter.Encode(l.Payload)
	if o.Key != nil {
		e.Key = new(string)
		*e.Key, e.KeyEncoding = deadletter.Encode(o.Key)
	}
	text, _ := json.Marshal(e) // only a year past 9999 could fail, which no DATETIME holds
	return text
}
