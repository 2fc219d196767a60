package errorlog

import dl "github.com/srdlq/srdlq/deadletter"

// stage is where in a load a message arises, which fixes what its Row holds and whether the task survives.
type stage int

const (
	unknownStage  stage = iota
	csvRow              // the raw record
	jsonRow             // the object's source text
	jsonOrAvro          // as jsonRow for JSON; for Avro the task aborts, with no Row
	jsonCut             // counted like a row, but Row is only the start of the message
	jsonFatal           // the task aborts; Row is a snippet or empty
	avroFatal           // the task aborts; no Row
	tuple               // StarRocks' rendering of converted values, or empty
	chunkTuple          // as tuple, but one entry is written for a whole chunk
	autoIncrement       // as tuple; without a Row it stands for a whole chunk
	columnar            // a reader's account of a record in an Avro or Parquet file
	endOfInput          // not a rejection
)

// byType marks a message that covers every failed conversion, so that type and value decide the code.
const byType dl.Code = ""

// wordings is every known message, without its Status prefix; the first match wins. Text after a template is
// ignored, as releases append to their messages. The holes are:
//
//	{value} row data, which may hold anything   {length} its declared size in bytes
//	{column}, {type}                            {error}  simdjson's reason
//	{count}, {separator}, {delimiter} of a CSV record   {} anything else
var wordings = []wording{
	word(csvRow, dl.ColumnCount, "Target column count: {} doesn't match source value column count: {count}. Column separator: '{separator}', Row delimiter: '{delimiter}'"),
	word(csvRow, dl.ColumnCount, "Target column count: {} doesn't match source value column count: "),
	word(csvRow, dl.ColumnCount, "Value count does not match column count"),
	word(csvRow, dl.InvalidUTF8, "Invalid UTF-8 row"),
	word(csvRow, byType, "The field (name = {column}, pos = {}) is out of range. Type: {type}, Value length: {length}, Value: {value}"),
	word(csvRow, byType, "The field {} is out of range. Value is {value}.The type of '{column}' is {type}"),

	word(jsonOrAvro, dl.OutOfRange, "Value is overflow. column={column}, value={}"),
	word(jsonOrAvro, dl.TypeMismatch, "Unable to cast string value to BIGINT. value={value}, column={column}"),
	word(jsonOrAvro, dl.TypeMismatch, "Unsupported value type. Numeric type is required. column={column}"),
	word(jsonOrAvro, dl.TooLong, "Value length is beyond the capacity. column={column}, capacity={}"),
	word(jsonRow, dl.TypeMismatch, "Failed to parse value as {}, column={column}, error={error}"),
	word(jsonOrAvro, dl.TypeMismatch, "Failed to parse value as array, column={column}"),
	word(jsonRow, dl.OutOfRange, "Fail to convert big integer. column={column}, value={}"),
	word(jsonRow, dl.OutOfRange, "Fail to convert big integer to double. field_name={column}, value={}"),
	word(jsonRow, dl.TypeMismatch, "Failed to parse string value as boolean. column={column}, value={value}"),
	word(jsonRow, dl.TypeMismatch, "Unsupported value type to boolean. column={column}, type={}"),
	word(jsonRow, dl.TypeMismatch, "Unsupported number type. column={column}, type={}"),
	word(jsonRow, dl.MalformedJSON, "Failed to minify array/object as string. column={column}, error={error}"),
	word(jsonRow, dl.TypeMismatch, "Unsupported value type. Binary type is required. column={column}"),
	word(jsonRow, dl.TypeMismatch, "Expected value type [object], got "),
	word(jsonRow, dl.TypeMismatch, "Failed to parse value, field={column}.{}, error={error}"),
	word(jsonRow, dl.MalformedJSON, "Failed to convert simdjson value, json={value}, error={error}"),
	word(jsonRow, dl.MalformedJSON, "construct row in object order failed, error: {error}"),
	word(jsonRow, dl.MalformedJSON, "Failed to parse value, column={column}, error={error}"),
	word(jsonRow, dl.JSONShape, "err: {error}, msg: "),
	word(jsonRow, dl.JSONShape, "empty json path"),
	word(jsonRow, dl.JSONShape, "invalid json path"),
	word(jsonRow, dl.JSONShape, "extracting * from root-object is not supported"),
	word(jsonRow, dl.TooLong, "Value length {} exceed the column length {column}({})"),
	word(jsonRow, dl.TypeMismatch, "json object could only load into JSON/VARCHAR column"),
	word(jsonCut, dl.MalformedJSON, "Incomplete or malformed json document at the end of the input"),

	word(jsonFatal, dl.MalformedJSON, "illegal json started with"),
	word(jsonFatal, dl.MalformedJSON, "Failed to iterate document stream as object. error: {error}"),
	word(jsonFatal, dl.JSONShape, "Failed to iterate json array as object. error: {error}"),
	word(jsonFatal, dl.JSONShape, "Failed to iterate {} with json root. error: {error}"),
	word(jsonFatal, dl.MalformedJSON, "Failed to iterate document stream {}. error: {error}"),
	word(jsonFatal, dl.MalformedJSON, "Failed to iterate json {}. error: {error}"),
	word(jsonFatal, dl.MalformedJSON, "Failed to parse json as {}. error: {error}"),
	word(jsonFatal, dl.JSONShape, "The value is array type in {}, value: {value}"),
	word(jsonFatal, dl.JSONShape, "The value is array type in "),
	word(jsonFatal, dl.JSONShape, "The value should be object type in {}, value: {value}"),
	word(jsonFatal, dl.JSONShape, "The value should be object type in "),
	word(jsonFatal, dl.JSONShape, "the value should be array type with {}, value: {value}"),
	word(jsonFatal, dl.JSONShape, "the value under json root should be array type with {}, value: {value}"),
	word(jsonFatal, dl.JSONShape, "the value should be object type in {}, value: {value}"),
	word(jsonFatal, dl.JSONShape, "Not found: unable to find key"),
	word(jsonFatal, dl.JSONShape, "Not found: err: {}, msg: unable to find key"),
	word(jsonFatal, dl.JSONShape, "Not found: err: {}, msg: failed to access "),
	word(jsonFatal, dl.JSONShape, "Invalid json path"),
	word(jsonFatal, dl.TooLong, "The input payload size is beyond parser limit"),
	word(jsonFatal, dl.MalformedJSON, "Unrecognized json format"),
	word(endOfInput, dl.Unknown, "End of file: all data has been read"),

	word(tuple, byType, "Value '{value}' is out of range. The type of '{column}' is {type}"),
	word(tuple, dl.NullViolation, "NULL value in non-nullable column '{column}'"),
	word(tuple, dl.TooLong, "String '{value}'(length={length}) is too long. The max length of '{column}' is {}"),
	word(tuple, dl.TooLong, "String (length={}) is too long. The max length of '{column}' is {}"),
	word(tuple, dl.TooLong, "String '{value}' is too long. The type of '{column}' is {}"),
	word(tuple, dl.OutOfRange, "Decimal '{}' is out of range. The type of '{column}' is {}"),
	word(chunkTuple, dl.NoPartition, "The row is out of partition ranges"),
	word(autoIncrement, dl.NullViolation, "NULL value in auto increment column '{column}'"),

	word(avroFatal, dl.AvroDecode, "serdes deserialize avro failed"),
	word(avroFatal, dl.TypeMismatch, "Unsupported value type. column={column}"),
	word(avroFatal, dl.AvroDecode, "Unsupported avro type"),
	word(avroFatal, dl.AvroDecode, "Get {} value error{}column={column}"),
	word(avroFatal, dl.AvroDecode, "Get {} value error"),
	word(avroFatal, dl.AvroDecode, "Get array {} error"),
	word(avroFatal, dl.AvroDecode, "Get map size error"),
	word(avroFatal, dl.AvroDecode, "Get record field "),
	word(avroFatal, dl.AvroDecode, "Cannot get field: {}. err msg: "),
	word(avroFatal, dl.AvroDecode, "avro to json failed. column={column}, err="),
	word(avroFatal, dl.TypeMismatch, "parse json failed. column={column}, err="),
	word(avroFatal, dl.AvroDecode, "Failed to get array {}, column={column}"),

	word(jsonRow, dl.OutOfRange, "Value is overflow. value: {}, column: {column}"),
	word(jsonRow, dl.TooLong, "Value length is beyond the capacity. column: {column}, capacity: {}"),
	word(columnar, dl.NullViolation, "column type is not null but data is null"),
	word(columnar, dl.TooLong, "string length {} exceeds max length "),
	word(columnar, dl.TooLong, "type length {} exceeds max length "),
}

// statusPrefixes are the names of StarRocks' Status codes that a load's errors carry.
var statusPrefixes = []string{
	"Invalid argument: ", "Data quality error: ", "Not found: ", "Not supported: ",
	"Internal error: ", "Corruption: ", "Runtime error: ", "End of file: ",
}

// simdjsonFaults are the reasons that say more than the message around them. Newer builds put a code first.
var simdjsonFaults = []struct {
	text string
	code dl.Code
}{
	{"not valid UTF-8", dl.InvalidUTF8},
	{"improper structure", dl.MalformedJSON},
	{"Problem while parsing", dl.MalformedJSON},
	{"unescaped characters", dl.MalformedJSON},
	{"string is opened, but never closed", dl.MalformedJSON},
	{"ended early", dl.MalformedJSON},
	{"too large or too small", dl.OutOfRange},
	{"BIGINT_ERROR", dl.OutOfRange},
}
