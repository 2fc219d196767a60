package simcluster

import (
	"cmp"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/srdlq/srdlq/test/simcluster/ingest"
	"github.com/srdlq/srdlq/test/simcluster/schema"
	"github.com/srdlq/srdlq/test/simcluster/sqlparse"
	"github.com/srdlq/srdlq/test/simcluster/warehouse"
)

const tooManyFiltered = "too many filtered rows"

// loadSettings are the settings that a job's properties and a Stream Load's headers share.
type loadSettings struct {
	format          ingest.Format
	csv             ingest.CSVOptions // without the delimiters, which are clauses
	json            ingest.JSONOptions
	strict, partial bool
	mergeCondition  string
	timeZone        string
	maxFilterRatio  float64
	recordLimit     int64
}

// plan is a load that the FE has planned.
type plan struct {
	ingest.Plan
	settings loadSettings
	table    *warehouse.Table
}

// execution is what a BE made of a plan.
type execution struct {
	ingest.Result
	failure string       // why it must abort, if it must
	apply   func() error // writes the rows
}

func (c *Cluster) plan(t *warehouse.Table, clauses sqlparse.LoadClauses, s loadSettings) (*plan, error) {
	p := &plan{settings: s, table: t, Plan: ingest.Plan{
		Version: c.opts.Version, Format: s.format, CSV: s.csv, JSON: s.json, Strict: s.strict, Table: t.Columns,
		PrimaryKey: t.KeyKind == sqlparse.PrimaryKey, PartialUpdate: s.partial, RejectedRecordLimit: int(s.recordLimit),
		Rules: c.rules,
	}}
	var err error
	if p.CSV.Separator, p.CSV.RowDelimiter, err = delimiters(clauses); err != nil {
		return nil, err
	}
	if p.InPartition, err = partitionTest(t, clauses); err != nil {
		return nil, err
	}
	fill, err := c.wh.Filler(t, []string{})
	if err != nil {
		return nil, err
	}
	p.Default = func(column schema.Column) (schema.Value, bool) {
		if i := t.ColumnIndex(column.Name); i >= 0 && t.HasDefault(i) {
			return fill(nil)[i], true
		}
		return schema.Value{}, false
	}
	if err := c.planExpressions(p, clauses); err != nil {
		return nil, err
	}
	if err := ingest.Check(p.Plan); err != nil {
		return nil, err
	}
	if s.mergeCondition != "" {
		_, err = c.wh.Prepare(warehouse.Load{Table: t, MergeCondition: s.mergeCondition})
	}
	return p, err
}

func delimiters(clauses sqlparse.LoadClauses) (column, row string, err error) {
	if column, err = decodeDelimiter(clauses.ColumnSeparator); err != nil {
		return "", "", err
	}
	row, err = decodeDelimiter(clauses.RowDelimiter)
	return column, row, err
}

// decodeDelimiter reads hex as characters and not as bytes, which is what mangles a value above 7f.
func decodeDelimiter(typed *string) (string, error) {
	if typed == nil {
		return "", nil
	}
	switch lower := strings.ToLower(*typed); {
	case lower == "":
		return "", refuse("Delimiter cannot be empty or null")
	case strings.HasPrefix(lower, `\x`), strings.HasPrefix(lower, "0x"):
		codes, err := hex.DecodeString(lower[2:])
		if err != nil || len(codes) == 0 {
			return "", refuse("Invalid delimiter '%s': invalid hex format", *typed)
		}
		return string(mapSlice(codes, func(b byte) rune { return rune(uint16(int8(b))) })), nil
	}
	return strings.NewReplacer(`\t`, "\t", `\n`, "\n").Replace(*typed), nil
}

func partitionTest(t *warehouse.Table, clauses sqlparse.LoadClauses) (func([]schema.Value) bool, error) {
	for _, name := range clauses.Partitions {
		if clauses.TemporaryPartitions || !slices.Contains(t.Partitions(), name) {
			return nil, refuse("Unknown partition '%s' in table '%s'", name, t.Name)
		}
	}
	return func(row []schema.Value) bool {
		name, ok := t.PartitionOf(row)
		return ok && (clauses.Partitions == nil || slices.Contains(clauses.Partitions, name))
	}, nil
}

// run does the BE's part of a load. It takes no lock, and writes nothing yet.
func (c *Cluster) run(p *plan, messages []ingest.Message) execution {
	e := execution{Result: ingest.Run(p.Plan, messages)}
	if e.Abort != nil {
		e.failure = e.Abort.Reason
		return e
	}
	batch := warehouse.Load{
		Table: p.table, Partial: p.settings.partial, MergeCondition: p.settings.mergeCondition,
		Columns: mapSlice(e.Columns, func(i int) string { return p.table.Columns[i].Name }),
		Rows:    mapSlice(e.Rows, func(r ingest.Row) []schema.Value { return r.Values }),
	}
	if slices.ContainsFunc(e.Rows, func(r ingest.Row) bool { return r.Delete }) {
		batch.Deletes = mapSlice(e.Rows, func(r ingest.Row) bool { return r.Delete })
	}
	var err error
	if e.apply, err = c.wh.Prepare(batch); err != nil {
		e.fail(err.Error())
	} else if selected := e.Counts.Total - e.Counts.Unselected; selected > 0 &&
		float64(e.Counts.Filtered)/float64(selected) > p.settings.maxFilterRatio {
		e.failure = tooManyFiltered
	}
	return e
}

// fail makes the execution one that broke off, and so reports no rows.
func (e *execution) fail(reason string) {
	e.failure, e.Counts = cmp.Or(reason, "Internal error"), ingest.Counts{ReceivedBytes: e.Counts.ReceivedBytes}
}

// noRows returns the reason for which the FE aborts a load that has no good row, or "" if it commits the load.
func (c *Cluster) noRows(e execution) string {
	switch {
	case e.Counts.Loaded > 0 || c.config["empty_load_as_error"] == "false":
		return ""
	case c.since(schema.V42):
		return "No rows were imported from upstream. Possible causes: 1) all rows were filtered by load conditions, " +
			"2) all rows failed data quality/validation checks, or 3) upstream has no data. If this is acceptable, " +
			"set `ADMIN SET FRONTEND CONFIG ('empty_load_as_error' = 'false')` to ignore empty loads"
	}
	return "No partitions have data available for loading. If you are sure there may be no data to be loaded, " +
		"you can use `ADMIN SET FRONTEND CONFIG ('empty_load_as_error' = 'false')` to ensure such load jobs can succeed"
}

// writeFiles leaves on the load's BE what it writes whether or not the load commits, and returns the log, if any.
func (c *Cluster) writeFiles(l *load, e execution, sourceInfo string) *errorLog {
	c.writeRecords(l, e.Records, sourceInfo)
	if len(e.ErrorLog) == 0 {
		return nil
	}
	return c.writeLog(l.be, l.uuid, e.ErrorLog)
}
