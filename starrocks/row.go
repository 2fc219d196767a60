package starrocks

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// column ties a struct field to a table's column.
type column struct {
	name     string
	index    []int
	null     bool // the zero value is written as NULL
	optional bool // a result may lack it
}

var (
	timeType = reflect.TypeFor[time.Time]()
	// Not a sync.Map, whose ordering the race detector misses when some packages are built without it, as in CI.
	columnMu    sync.Mutex
	columnCache = map[reflect.Type][]column{}
)

func columnsOf(t reflect.Type) []column {
	columnMu.Lock()
	defer columnMu.Unlock()
	if cached, ok := columnCache[t]; ok {
		return cached
	}
	var columns []column
	for _, field := range reflect.VisibleFields(t) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		options := strings.Split(field.Tag.Get("db"), ",")
		if name == "" || name == "-" || options[0] == "-" {
			continue
		}
		columns = append(columns, column{
			name:     name,
			index:    field.Index,
			null:     slices.Contains(options, "null") || field.Type == timeType,
			optional: slices.Contains(options, "optional"),
		})
	}
	columnCache[t] = columns
	return columns
}

// Columns returns the quoted names of the columns that rows of type T hold, for a SELECT list, each after the name
// or alias of their table if that is given.
func Columns[T any](table ...string) []Raw {
	var names []Raw
	for _, col := range columnsOf(reflect.TypeFor[T]()) {
		names = append(names, Name(append(slices.Clip(table), col.name)...))
	}
	return names
}

// columnKey makes SHOW's TrackingURL and a system table's TRACKING_URL the same name.
func columnKey(name string) string { return strings.ToLower(strings.ReplaceAll(name, "_", "")) }

// decodeCell sets field from a cell that is not NULL. Its errors do not quote the cell, which may be a payload.
func decodeCell(field reflect.Value, cell []byte) error {
	if field.Kind() == reflect.Pointer {
		field.Set(reflect.New(field.Type().Elem()))
		field = field.Elem()
	}
	var err error
	switch {
	case field.Kind() == reflect.String:
		field.SetString(string(cell))
	case field.Type() == timeType:
		var t time.Time
		t, err = time.Parse(time.DateTime, string(cell))
		field.Set(reflect.ValueOf(t))
	case field.Kind() == reflect.Bool:
		var b bool
		b, err = strconv.ParseBool(string(cell))
		field.SetBool(b)
	case field.CanInt():
		var n int64
		n, err = strconv.ParseInt(string(cell), 10, field.Type().Bits())
		field.SetInt(n)
	case field.CanFloat():
		var f float64
		f, err = strconv.ParseFloat(string(cell), 64)
		field.SetFloat(f)
	default:
		err = json.Unmarshal(cell, field.Addr().Interface())
	}
	if err != nil {
		return fmt.Errorf("its value is not a %s", field.Type())
	}
	return nil
}

// encodeCell returns a field as nil, a string, a number or a bool.
func encodeCell(col column, field reflect.Value) (any, error) {
	if field.IsZero() && (col.null || field.Kind() == reflect.Pointer) {
		return nil, nil
	}
	field = reflect.Indirect(field)
	switch {
	case field.Kind() == reflect.String:
		return field.String(), nil
	case field.Type() == timeType:
		return field.Interface().(time.Time).UTC().Format(time.DateTime), nil
	case field.Kind() == reflect.Bool, field.CanInt(), field.CanFloat():
		return field.Interface(), nil
	}
	text, err := json.Marshal(field.Interface())
	if err != nil {
		return nil, fmt.Errorf("encode column %s: %w", col.name, err)
	}
	return string(text), nil
}
