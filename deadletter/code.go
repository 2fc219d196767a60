package deadletter

// Code is the kind of fault that got a row rejected.
type Code string

// The error codes.
const (
	ColumnCount       Code = "COLUMN_COUNT"
	InvalidUTF8       Code = "INVALID_UTF8"
	TypeMismatch      Code = "TYPE_MISMATCH"
	OutOfRange        Code = "OUT_OF_RANGE"
	TooLong           Code = "TOO_LONG"
	NullViolation     Code = "NULL_VIOLATION"
	NoPartition       Code = "NO_PARTITION"
	MalformedJSON     Code = "MALFORMED_JSON"
	JSONShape         Code = "JSON_SHAPE"
	AvroDecode        Code = "AVRO_DECODE"
	ContractViolation Code = "CONTRACT_VIOLATION"
	Unknown           Code = "UNKNOWN"
)

// Codes lists every error code.
func Codes() []Code {
	return []Code{
		ColumnCount, InvalidUTF8, TypeMismatch, OutOfRange, TooLong, NullViolation,
		NoPartition, MalformedJSON, JSONShape, AvroDecode, ContractViolation, Unknown,
	}
}
