package warehouse

import (
	"fmt"

	"github.com/srdlq/srdlq/test/simcluster/schema"
)

// Error is an error as a MySQL client receives it.
type Error struct {
	Code    uint16
	State   string
	Message string
}

func (e *Error) Error() string { return e.Message }

// Inside the package a statement is given up by a panic with an *Error, as the FE gives one up by an exception.
// Every exported function that can meet one defers catch.
func catch(err *error) {
	if r := recover(); r != nil {
		e, ok := r.(*Error)
		if !ok {
			panic(r)
		}
		*err = e
	}
}

func coded(code uint16, state, format string, args ...any) *Error {
	return &Error{Code: code, State: state, Message: fmt.Sprintf(format, args...)}
}

func failure(format string, args ...any) *Error { return coded(1064, "HY000", format, args...) }

// semantic is an error of the FE's analyzer.
func semantic(format string, args ...any) *Error {
	return failure("Getting analyzing error. Detail message: %s.", fmt.Sprintf(format, args...))
}

// unsupported refuses what StarRocks takes and the simulator does not, in words that cannot be taken for StarRocks'.
func unsupported(what string) *Error { return failure("the simulator does not support %s", what) }

func (w *Warehouse) unknownDatabase(name string) *Error {
	e := semantic("Unknown database '%s'", name)
	if e.Code, e.State = 5501, "3F000"; w.opts.Version == schema.V31 {
		e.Code, e.State = 1049, "42000"
	}
	return e
}

func (w *Warehouse) unknownTable(db, name string) *Error {
	e := semantic("Unknown table '%s.%s'", db, name)
	if w.opts.Version > schema.V31 {
		e.Code, e.State = 5502, "42602"
	}
	return e
}

func tableExists(name string) *Error { return coded(1050, "42S01", "Table '%s' already exists", name) }
