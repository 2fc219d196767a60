package store

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/starrocks"
)

// JobDefinition is where a job reads from, and how.
type JobDefinition struct {
	Source   starrocks.Source   `json:"source"`
	Settings starrocks.Settings `json:"settings"`
}

// Definition is a row of definitions: a [JobDefinition] or a [starrocks.Table] as JSON, named by its content.
type Definition struct {
	ID      string    `json:"id"`
	Body    string    `json:"body"`
	SavedAt time.Time `json:"saved_at"`
}

// NewDefinition encodes v. It fails if v is larger than a column can be.
func NewDefinition[T JobDefinition | starrocks.Table](v T) (Definition, error) {
	body, err := json.Marshal(v)
	if err == nil && len(body) > payloadWidth {
		err = fmt.Errorf("it takes %d bytes as JSON, and the limit is %d", len(body), payloadWidth)
	}
	if err != nil {
		return Definition{}, err
	}
	return Definition{ID: deadletter.NewID(string(body)), Body: string(body)}, nil
}

// SaveDefinitions stores definitions.
func (s *Store) SaveDefinitions(ctx context.Context, definitions []Definition) error {
	for i := range definitions {
		definitions[i].SavedAt = s.client.Now()
	}
	return Save(ctx, s, "definitions", definitions)
}

// ReadDefinition returns the definition that a window names.
func ReadDefinition[T JobDefinition | starrocks.Table](ctx context.Context, s *Store, id string) (T, error) {
	type row struct {
		Body T `json:"body"`
	}
	rows, err := starrocks.Select[row](ctx, s.client, "SELECT `body` FROM ? WHERE `id` = ?", s.Table("definitions"), id)
	if err == nil && len(rows) == 0 {
		err = starrocks.ErrNotFound
	}
	if err != nil {
		var none T
		return none, fmt.Errorf("read definition %s: %w", id, err)
	}
	return rows[0].Body, nil
}
