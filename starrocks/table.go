package starrocks

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// KeyModel says what a table does with two rows that have the same key.
type KeyModel string

// The key models.
const (
	PrimaryKey   KeyModel = "primary"
	UniqueKey    KeyModel = "unique"
	DuplicateKey KeyModel = "duplicate"
	AggregateKey KeyModel = "aggregate"
)

// Table is what decides whether a table takes a row.
type Table struct {
	Model   KeyModel `json:"model,omitempty"`
	Columns []Column `json:"columns"`
	// AutoPartition means that a load creates the partitions it needs. Those that exist are then not listed.
	AutoPartition bool `json:"auto_partition,omitempty"`
	// PartitionBy is the SQL inside RANGE(...) or LIST(...): columns with commas, or one expression.
	// Without it no row lacks a partition, and none are listed.
	PartitionBy string      `json:"partition_by,omitempty"`
	Partitions  []Partition `json:"partitions"`
}

// Column is a column of a table.
type Column struct {
	Name     string  `json:"name"`
	Type     string  `json:"type"` // StarRocks' own name in lower case, such as varchar(64); a struct's fields keep their case
	Nullable bool    `json:"nullable"`
	Key      bool    `json:"key,omitempty"`
	Default  *string `json:"default,omitempty"`
	// DefaultIsCall means that Default is not a value but SQL, such as CURRENT_TIMESTAMP or uuid().
	DefaultIsCall bool   `json:"default_is_call,omitempty"`
	Extra         string `json:"extra,omitempty"` // the aggregate type, if any
	AutoIncrement bool   `json:"auto_increment,omitempty"`
	// Generated is the expression of a generated column. Some releases print it without its parentheses.
	Generated string `json:"generated,omitempty"`
}

// Partition is a partition of a table, with its bounds as SHOW PARTITIONS prints them.
type Partition struct {
	Name  string `json:"name"`
	Key   string `json:"key,omitempty"`
	Range string `json:"range,omitempty"`
	List  string `json:"list,omitempty"`
}

// DescribeTable reads a table in two queries, or three if it has partitions that loads do not create.
// Any grant on the table is enough, and no BE is needed.
func (c *Client) DescribeTable(ctx context.Context, database, table string) (Table, error) {
	t, err := c.describe(ctx, Name(database, table))
	if err != nil {
		return Table{}, fmt.Errorf("describe table %s.%s: %w", database, table, err)
	}
	return t, nil
}

func (c *Client) describe(ctx context.Context, table Raw) (Table, error) {
	type columnRow struct {
		Name    string  `json:"Field"`
		Type    string  `json:"Type"`
		Null    string  `json:"Null"`
		Key     string  `json:"Key"`
		Default *string `json:"Default"`
		Extra   string  `json:"Extra"`
	}
	type createRow struct {
		Statement string `json:"Create Table"`
	}
	type partitionRow struct {
		Name  string `json:"PartitionName"`
		Key   string `json:"PartitionKey" db:"optional"`
		Range string `json:"Range"        db:"optional"`
		List  string `json:"List"         db:"optional"`
	}
	var t Table
	err := Scan(ctx, c, "SHOW FULL COLUMNS FROM "+table, func(r columnRow) error {
		t.Columns = append(t.Columns, Column{
			Name: r.Name, Type: strings.ToLower(r.Type), Nullable: r.Null == "YES", Key: r.Key == "YES", Default: r.Default, Extra: r.Extra,
		})
		return nil
	})
	if err == nil {
		err = Scan(ctx, c, "SHOW CREATE TABLE "+table, func(r createRow) error { return t.readStatement(r.Statement) })
	}
	if err == nil && t.PartitionBy != "" {
		err = Scan(ctx, c, "SHOW PARTITIONS FROM "+table, func(r partitionRow) error {
			t.Partitions = append(t.Partitions, Partition(r))
			return nil
		})
	}
	return t, err
}

const (
	quotedText = `"(?:[^"\\]|\\.)*"`
	// hiddenPrefix starts the last columns of a table that is partitioned by several expressions. Either list may hide them.
	hiddenPrefix = "__generated_partition_column_"
)

var (
	// What follows a column's name: its type, AUTO_INCREMENT, its default and its expression.
	columnText = regexp.MustCompile(`(?s)^(.*?) (?:NOT )?NULL (AUTO_INCREMENT )?(?:DEFAULT (` + quotedText + `|.*?) )?(?:AS (.*?) )?` +
		`COMMENT ` + quotedText + `(?:,\n  |\n\) )`)
	// What follows the columns and indexes: the key model, and the first line of the partitioning.
	layoutText = regexp.MustCompile(`(?s)ENGINE=\w+ ?\n(PRIMARY|UNIQUE|DUPLICATE|AGGREGATE) KEY\(.*?\)\n(?:COMMENT ` + quotedText + `\n)?` +
		`(?:PARTITION BY ([^\n]*))?`)
	manualText = regexp.MustCompile(`^(?:RANGE|LIST) ?\((.*)\)\(?$`)
)

// readStatement adds what only SHOW CREATE TABLE says. That text escapes no names, so the known ones lead through it.
func (t *Table) readStatement(statement string) error {
	_, rest, _ := strings.Cut(statement, "` (\n  ")
	for i := range t.Columns {
		c := &t.Columns[i]
		after, named := strings.CutPrefix(rest, "`"+c.Name+"` ")
		m := columnText.FindStringSubmatch(after)
		if !named && strings.HasPrefix(c.Name, hiddenPrefix) {
			t.Columns = t.Columns[:i]
			break
		}
		if !named || m == nil {
			return fmt.Errorf("SHOW CREATE TABLE does not show column %s where SHOW COLUMNS does: the table may just have been altered", c.Name)
		}
		if strings.Contains(c.Type, "struct<") {
			c.Type = strings.TrimSuffix(m[1], " "+c.Extra)
		}
		c.AutoIncrement, c.DefaultIsCall, c.Generated = m[2] != "", m[3] != "" && m[3][0] != '"', m[4]
		rest = after[len(m[0]):]
	}
	m := layoutText.FindStringSubmatch(rest)
	if m == nil || strings.HasPrefix(rest, "`") && !strings.HasPrefix(rest, "`"+hiddenPrefix) {
		return errors.New("SHOW CREATE TABLE shows no key after the columns: it is not a native table, or has just been altered")
	}
	t.Model = KeyModel(strings.ToLower(m[1]))
	if manual := manualText.FindStringSubmatch(m[2]); manual != nil {
		t.PartitionBy = manual[1]
	} else {
		t.AutoPartition = m[2] != ""
	}
	return nil
}
