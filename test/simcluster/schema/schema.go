// Package schema holds the vocabulary that the simulator's packages share: releases, types, columns and values.
package schema

// Version is the StarRocks release line being imitated. Later releases compare greater.
type Version int

// The release lines. V42 stands for the development branch of late 2025 plus the changes of 2026.
const (
	V31 Version = 31
	V33 Version = 33
	V35 Version = 35
	V42 Version = 42
)

// Kind is a column type without its parameters.
type Kind int

// The kinds of column.
const (
	Boolean Kind = iota + 1
	TinyInt
	SmallInt
	Int
	BigInt
	LargeInt
	Float
	Double
	Decimal
	Date
	DateTime
	Char
	Varchar
	JSON
	Array
)

// Type is a column type.
type Type struct {
	Kind      Kind
	Length    int   // Char and Varchar, in bytes
	Precision int   // Decimal
	Scale     int   // Decimal
	Elem      *Type // Array
}

// Column is one column of a table.
type Column struct {
	Name          string
	Type          Type
	Nullable      bool
	Key           bool
	AutoIncrement bool
}

// Value is one cell, as the MySQL protocol prints it: booleans as 1 and 0, decimals at their column's scale,
// times as 2006-01-02 15:04:05 with microseconds only when they are not zero. The zero Value is NULL.
type Value struct {
	Text  string
	Valid bool
}

// Text returns a value that is not NULL.
func Text(s string) Value { return Value{Text: s, Valid: true} }
