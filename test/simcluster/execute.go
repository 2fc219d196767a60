package simcluster

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/srdlq/srdlq/test/simcluster/sqlparse"
	"github.com/srdlq/srdlq/test/simcluster/warehouse"
)

// execute runs a statement: in the cluster if it is about loads or nodes, else in the warehouse.
func (c *Cluster) execute(ctx context.Context, s *warehouse.Session, sql string) (*warehouse.Result, error) {
	stmt, err := sqlparse.Parse(sql, c.opts.Version)
	if err != nil {
		return nil, refuse("%s", err)
	}
	switch stmt := stmt.(type) {
	case *sqlparse.CreateRoutineLoad:
		return &warehouse.Result{}, c.createJob(s, stmt)
	case *sqlparse.AlterRoutineLoad:
		return &warehouse.Result{}, c.alterJob(s, stmt)
	case *sqlparse.ControlRoutineLoad:
		return &warehouse.Result{}, c.controlJob(s, stmt)
	case *sqlparse.AdminSetConfig:
		return &warehouse.Result{}, c.setConfig(s, stmt.Property)
	case *sqlparse.ShowRoutineLoad:
		return show(c, s, stmt, stmt.Filter, c.showJobs)
	case *sqlparse.ShowRoutineLoadTask:
		return show(c, s, stmt, sqlparse.Filter{}, c.showTasks)
	case *sqlparse.ShowCreateRoutineLoad:
		return show(c, s, stmt, sqlparse.Filter{}, c.showCreateJob)
	case *sqlparse.ShowStreamLoad:
		return show(c, s, stmt, stmt.Filter, c.showStreamLoads)
	case *sqlparse.ShowLoad:
		return show(c, s, stmt, stmt.Filter, c.showInserts)
	case *sqlparse.ShowProc:
		return show(c, s, stmt, sqlparse.Filter{}, c.showProc)
	case *sqlparse.ShowTransaction:
		return show(c, s, stmt, sqlparse.Filter{}, c.showTransaction)
	case *sqlparse.ShowNodes:
		return show(c, s, stmt, sqlparse.Filter{}, c.showNodes)
	case *sqlparse.AdminShowConfig:
		return show(c, s, stmt, stmt.Filter, c.showConfig)
	case *sqlparse.Set:
		return c.set(ctx, s, stmt)
	}
	return s.Exec(ctx, stmt)
}

// show takes a SHOW statement's rows under the lock, so that a job's counters and offsets agree, and then filters them.
func show[T any](c *Cluster, s *warehouse.Session, stmt T, f sqlparse.Filter,
	rows func(*warehouse.Session, T) (*warehouse.Result, error),
) (result *warehouse.Result, err error) {
	c.locked(func() { result, err = rows(s, stmt) })
	if err != nil || f.Like == nil && f.Where == nil && f.OrderBy == nil && f.Limit == nil {
		return result, err
	}
	return s.Filter(result, f)
}

// set passes SET on, and takes note of the one variable that changes what the FE records.
func (c *Cluster) set(ctx context.Context, s *warehouse.Session, stmt *sqlparse.Set) (*warehouse.Result, error) {
	const variable = "enable_load_profile"
	result, err := s.Exec(ctx, stmt)
	if err != nil || !slices.ContainsFunc(stmt.Items, func(i sqlparse.SetItem) bool { return i.Global && i.Name == variable }) {
		return result, err
	}
	current, err := c.execute(ctx, s, "SELECT @@global."+variable)
	if err != nil {
		return nil, err
	}
	c.locked(func() { c.loadProfile = slices.Contains([]string{"1", "true"}, current.Rows[0][0].Text) })
	return result, nil
}

// databaseName returns the database that a statement names, or else the session's.
func databaseName(s *warehouse.Session, named string) (string, error) {
	if name := cmp.Or(named, s.Database()); name != "" {
		return name, nil
	}
	return "", &warehouse.Error{Code: 1046, State: "3D000", Message: "No database selected"}
}

func (c *Cluster) sessionDatabase(s *warehouse.Session, named string) (*database, error) {
	name, err := databaseName(s, named)
	if err != nil {
		return nil, err
	}
	return c.database(name)
}

// equalTo returns the literal of a WHERE that is just column = literal.
func equalTo(where sqlparse.Expr, column string) (string, bool) {
	if b, ok := where.(*sqlparse.Binary); ok && b.Op == "=" {
		ref, isRef := b.Left.(*sqlparse.ColumnRef)
		literal, isLiteral := b.Right.(*sqlparse.Literal)
		if isRef && isLiteral && strings.EqualFold(ref.Name, column) {
			return literal.Text, true
		}
	}
	return "", false
}

// checkWhere refuses a SHOW statement's WHERE if it names a column that is not in the list.
func checkWhere(where sqlparse.Expr, list string) error {
	allowed := strings.Fields(strings.ToLower(list))
	for _, name := range columnRefs(where) {
		if !slices.Contains(allowed, strings.ToLower(name)) {
			return refuse("column '%s' not in valid columns: %s", name, strings.Join(strings.Fields(list), ", "))
		}
	}
	return nil
}
