package starrocks

import (
	"context"
	"fmt"
	"strings"
)

// Table is what decides whether a table takes a row.
type Table struct {
	Columns    []Column    `json:"columns"`
	Partitions []Partition `json:"partitions"`
}

// Column is a column of a table.
type Column struct {
	Name     string  `json:"name"`
	Type     string  `json:"type"` // StarRocks' own name in lower case, such as varchar(64) or decimal(10,2)
	Nullable bool    `json:"nullable"`
	Key      bool    `json:"key,omitempty"`
	Default  *string `json:"default,omitempty"`
	Extra    string  `json:"extra,omitempty"` // the aggregate type, if any
}

// Partition is a partition of a table, with its bounds as SHOW PARTITIONS prints them.
type Partition struct {
	Name  string `json:"name"`
	Key   string `json:"key,omitempty"`
	Range string `json:"range,omitempty"`
	List  string `json:"list,omitempty"`
}

// DescribeTable reads a table's columns and partitions. Any grant on the table is enough, and no BE is needed.
func (c *Client) DescribeTable(ctx context.Context, database, table string) (Table, error) {
	type columnRow struct {
		Name    string  `json:"Field"`
		Type    string  `json:"Type"`
		Null    string  `json:"Null"`
		Key     string  `json:"Key"`
		Default *string `json:"Default"`
		Extra   string  `json:"Extra"`
	}
	type partitionRow struct {
		Name  string `json:"PartitionName"`
		Key   string `json:"PartitionKey" db:"optional"`
		Range string `json:"Range"        db:"optional"`
		List  string `json:"List"         db:"optional"`
	}
	var t Table
	err := Scan(ctx, c, SQL("SHOW FULL COLUMNS FROM ?", Name(database, table)), func(r columnRow) error {
		t.Columns = append(t.Columns, Column{
			Name: r.Name, Type: strings.ToLower(r.Type), Nullable: r.Null == "YES", Key: r.Key == "YES", Default: r.Default, Extra: r.Extra,
		})
		return nil
	})
	if err == nil {
		err = Scan(ctx, c, SQL("SHOW PARTITIONS FROM ?", Name(database, table)), func(r partitionRow) error {
			t.Partitions = append(t.Partitions, Partition(r))
			return nil
		})
	}
	if err != nil {
		return Table{}, fmt.Errorf("describe table %s.%s: %w", database, table, err)
	}
	return t, nil
}
