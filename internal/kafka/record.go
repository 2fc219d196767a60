package kafka

import (
	"bytes"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/srdlq/srdlq/deadletter"
)

// Record is a Kafka message. A tombstone has a nil Value.
type Record = kgo.Record

// Header is one of a record's headers.
type Header = kgo.RecordHeader

// Clone copies a record that [Topic.Read] has passed on, so that it can be kept.
func Clone(m *Record) *Record {
	c := &Record{Key: bytes.Clone(m.Key), Value: bytes.Clone(m.Value), Timestamp: m.Timestamp, Partition: m.Partition, Offset: m.Offset}
	for _, h := range m.Headers {
		c.Headers = append(c.Headers, Header{Key: h.Key, Value: bytes.Clone(h.Value)})
	}
	return c
}

// Origin returns the place of one of a record's rows. It shares no memory with the record.
func Origin(topic string, m *Record, index int32) deadletter.Origin {
	origin := deadletter.Origin{
		Topic: topic, Partition: new(m.Partition), Offset: new(m.Offset), RowIndex: &index, Key: bytes.Clone(m.Key),
	}
	if m.Timestamp.UnixMilli() > 0 {
		origin.Timestamp = m.Timestamp
	}
	for _, h := range m.Headers {
		origin.Headers = append(origin.Headers, deadletter.Header{Key: h.Key, Value: bytes.Clone(h.Value)})
	}
	return origin
}
