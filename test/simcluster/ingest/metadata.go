package ingest

import (
	"fmt"
	"strconv"

	"github.com/srdlq/srdlq/test/simcluster/schema"
)

func metadataType(key string) (schema.Type, bool) {
	switch key {
	case "TOPIC", "KEY":
		return anyText(), true
	case "PARTITION":
		return schema.Type{Kind: schema.Int}, true
	case "OFFSET", "TIMESTAMP_MS":
		return schema.Type{Kind: schema.BigInt}, true
	default:
		return schema.Type{}, false
	}
}

func (m Message) metadata(key string) schema.Value {
	switch key {
	case "TOPIC":
		return schema.Text(m.Topic)
	case "KEY":
		return schema.Value{Text: string(m.Key), Valid: m.Key != nil}
	case "PARTITION":
		return schema.Text(strconv.Itoa(int(m.Partition)))
	case "OFFSET":
		return schema.Text(strconv.FormatInt(m.Offset, 10))
	default:
		return schema.Text(strconv.FormatInt(m.TimestampMS, 10))
	}
}

// metaSuffix returns what the JSON reader puts after the Row of an entry about m. No other stage knows the offset.
func (p Plan) metaSuffix(m Message) string {
	switch {
	case !p.Routine || p.Version < schema.V35:
		return ""
	case len(p.Metadata) > 0:
		return fmt.Sprintf(" [meta: kafka topic: %s, partition: %d, offset: %d]", m.Topic, m.Partition, m.Offset)
	default:
		return fmt.Sprintf(" [meta: kafka partition: %d, offset: %d]", m.Partition, m.Offset)
	}
}
