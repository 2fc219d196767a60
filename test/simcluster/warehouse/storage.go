package warehouse

import (
	"context"
	"database/sql/driver"
	"errors"
	"io"

	"modernc.org/sqlite"
)

// storage is one in-memory SQLite database, used under the warehouse's lock. SQLite stores, joins, groups and sorts;
// whatever it would compute differently from StarRocks it hands back to Go through call, volatile and fold.
//
// It holds the driver's connection itself, since database/sql may replace one, and the data with it.
type storage struct {
	conn     driver.Conn
	routines *routines // of the running statement
	failed   *Error    // what one of them raised
}

// routines are the Go functions that a statement's SQLite text refers to by position.
type routines struct {
	calls []func([]datum) datum
	folds []func() accumulator
}

// accumulator is the state of an aggregate over one group.
type accumulator struct {
	add    func([]datum)
	result func() datum
}

func openStorage() (*storage, error) {
	s := &storage{}
	d := &sqlite.Driver{}
	err := errors.Join(
		d.RegisterFunction("call", &sqlite.FunctionImpl{NArgs: -1, Deterministic: true, Scalar: s.call}),
		d.RegisterFunction("volatile", &sqlite.FunctionImpl{NArgs: -1, Scalar: s.call}),
		d.RegisterFunction("fold", &sqlite.FunctionImpl{NArgs: -1, Deterministic: true,
			MakeAggregate: func(sqlite.FunctionContext) (sqlite.AggregateFunction, error) { return &fold{storage: s}, nil }}),
	)
	if err != nil {
		return nil, err
	}
	s.conn, err = d.Open(":memory:?_pragma=temp_store(memory)")
	return s, err
}

func (s *storage) close() error {
	conn := s.conn
	if s.conn, s.routines = nil, nil; conn == nil {
		return nil
	}
	return conn.Close()
}

func datums(values []driver.Value) []datum {
	return mapped(values, func(v driver.Value) datum { return v })
}

func (s *storage) call(_ *sqlite.FunctionContext, args []driver.Value) (result driver.Value, err error) {
	defer func() { errors.As(err, &s.failed) }()
	defer catch(&err)
	return s.routines.calls[args[0].(int64)](datums(args[1:])), nil
}

type fold struct {
	storage *storage
	accumulator
}

func (f *fold) Step(_ *sqlite.FunctionContext, args []driver.Value) error {
	if f.add == nil {
		f.accumulator = f.storage.routines.folds[args[0].(int64)]()
	}
	f.add(datums(args[1:]))
	return nil
}

func (f *fold) WindowInverse(*sqlite.FunctionContext, []driver.Value) error {
	return unsupported("this aggregate over a sliding window")
}

func (f *fold) WindowValue(*sqlite.FunctionContext) (driver.Value, error) {
	var result datum
	if f.result != nil {
		result = f.result()
	}
	return result, nil
}

func (f *fold) Final(*sqlite.FunctionContext) {}

func (s *storage) check(err error) {
	failed := s.failed
	s.failed = nil
	switch {
	case err == nil:
	case failed != nil:
		panic(failed)
	case errors.Is(err, context.DeadlineExceeded):
		panic(failure("Query exceeded time limit"))
	case errors.Is(err, context.Canceled):
		panic(failure("Query was cancelled"))
	default:
		panic(failure("the simulator's storage failed: %v", err))
	}
}

// prepared is a SQLite statement, to be closed by its user.
type prepared struct {
	storage *storage
	stmt    driver.Stmt
}

func (s *storage) prepare(sql string) prepared {
	if s.conn == nil {
		panic(failure("the simulator has been closed"))
	}
	stmt, err := s.conn.Prepare(sql)
	s.check(err)
	return prepared{s, stmt}
}

// close drops the error, which only repeats that of the last step.
func (p prepared) close() { _ = p.stmt.Close() }

func named(args []datum) []driver.NamedValue {
	out := make([]driver.NamedValue, len(args))
	for i, arg := range args {
		out[i] = driver.NamedValue{Ordinal: i + 1, Value: arg}
	}
	return out
}

func (p prepared) exec(args []datum) {
	_, err := p.stmt.(driver.StmtExecContext).ExecContext(context.Background(), named(args))
	p.storage.check(err)
}

func (p prepared) each(ctx context.Context, args []datum, visit func([]driver.Value)) {
	rows, err := p.stmt.(driver.StmtQueryContext).QueryContext(ctx, named(args))
	p.storage.check(err)
	defer rows.Close()
	row := make([]driver.Value, len(rows.Columns()))
	for err = rows.Next(row); err == nil; err = rows.Next(row) {
		visit(row)
	}
	if !errors.Is(err, io.EOF) {
		p.storage.check(err)
	}
}

func (s *storage) exec(sql string, r *routines) {
	s.routines = r
	p := s.prepare(sql)
	defer p.close()
	p.exec(nil)
}

func (s *storage) query(ctx context.Context, sql string, r *routines, visit func([]driver.Value)) {
	s.routines = r
	p := s.prepare(sql)
	defer p.close()
	p.each(ctx, nil, visit)
}

// atomically runs f in one transaction, which a panic rolls back.
func (s *storage) atomically(f func()) {
	s.exec("BEGIN", nil)
	end := "ROLLBACK"
	defer func() { s.exec(end, nil) }()
	f()
	end = "COMMIT"
}
