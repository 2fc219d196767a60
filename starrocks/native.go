package starrocks

import (
	"context"
	"encoding/json"
	"time"
)

// RejectedRecord is a row of _statistics_.rejected_records, which StarRocks has from 4.2.
type RejectedRecord struct {
	Message string
	Raw     []byte
}

// RejectedRecords calls each for at most limit of the records of one task, written no earlier than since.
func (c *Client) RejectedRecords(ctx context.Context, label string, since time.Time, limit int, each func(RejectedRecord) error) error {
	type row struct {
		Message string `json:"error_message"`
		Record  string `json:"raw_record"`
	}
	query := SQL("SELECT error_message, raw_record FROM _statistics_.rejected_records"+
		" WHERE load_label = ? AND created_at >= ? ORDER BY id LIMIT ?", label, since, limit)
	return Scan(ctx, c, query, func(r row) error {
		var wrapped struct {
			Raw *string `json:"_raw"`
		}
		if json.Unmarshal([]byte(r.Record), &wrapped) != nil || wrapped.Raw == nil {
			return each(RejectedRecord{Message: r.Message}) // keyed by column, so not the row's text
		}
		return each(RejectedRecord{Message: r.Message, Raw: []byte(*wrapped.Raw)})
	})
}
