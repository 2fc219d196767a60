package simcluster

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/srdlq/srdlq/test/simcluster/ingest"
	"github.com/srdlq/srdlq/test/simcluster/schema"
	"github.com/srdlq/srdlq/test/simcluster/sqlparse"
	"github.com/srdlq/srdlq/test/simcluster/warehouse"
)

const defaultWarehouse = "default_warehouse"

func (c *Cluster) jobColumns() string {
	return `Id Name CreateTime PauseTime EndTime DbName TableName State DataSourceType CurrentTaskNum JobProperties
		DataSourceProperties CustomProperties Statistic Progress TimestampProgress ReasonOfStateChanged ErrorLogUrls ` +
		when(c.since(schema.V33), "TrackingSQL ") + "OtherMsg " + when(c.showsWarehouse(), "Warehouse ") +
		"LatestSourcePosition " + when(c.since(schema.V33), "OffsetLag")
}

// showDatabase finds the database of a SHOW statement about loads.
func (c *Cluster) showDatabase(s *warehouse.Session, named string) (*database, error) {
	name, err := databaseName(s, named)
	if err != nil {
		return nil, err
	}
	d, err := c.database(name)
	switch {
	case err != nil:
		return nil, refuse("failed to find database by dbFullName %s", name)
	case c.faults.failedShow[name]:
		return nil, refuse("Failed to acquire the lock of database %s. Try again", name)
	}
	return d, nil
}

func (c *Cluster) maySee(user string, j *job) bool {
	t, ok := c.wh.TableByID(j.tableID)
	return !ok || c.wh.CheckTable(user, "ANY", t.DB, t.Name) == nil
}

func (c *Cluster) showJobs(s *warehouse.Session, stmt *sqlparse.ShowRoutineLoad) (*warehouse.Result, error) {
	d, err := c.showDatabase(s, stmt.Job.DB)
	if err := cmp.Or(err, checkWhere(stmt.Where,
		"Id Name CreateTime PauseTime EndTime CurrentTaskNum TableName State ReasonOfStateChanged OtherMsg")); err != nil {
		return nil, err
	}
	wanted := func(name string, final bool) bool {
		return (stmt.All || !final) && (stmt.Job.Name == "" || stmt.Job.Name == name)
	}
	var rows []Row
	for _, j := range d.jobs {
		if wanted(j.name, j.isFinal()) && c.maySee(s.User(), j) {
			rows = append(rows, c.jobRow(j, s.Location()))
		}
	}
	for _, canned := range d.canned {
		if state := jobState(canned["State"]); wanted(canned["Name"], state == stopped || state == cancelled) {
			row := Row{}
			for name := range strings.FieldsSeq(c.jobColumns()) {
				if canned[name] != "NULL" {
					row[name] = canned[name]
				}
			}
			rows = append(rows, row)
		}
	}
	if len(rows) == 0 && stmt.Job.Name != "" {
		return nil, refuse("There is no running job named %s in db %s. Include history? %t, "+
			"you can try `show all routine load job for job_name` if you want to list stopped and cancelled jobs", stmt.Job.Name, d.name, stmt.All)
	}
	return resultOf(c.jobColumns(), rows), nil
}

func (c *Cluster) jobRow(j *job, zone *time.Location) Row {
	if j.printed == "" {
		j.printed = c.printProperties(j)
	}
	row := make(Row, 24)
	row["Id"], row["Name"], row["DbName"], row["TableName"] = itoa(j.id), j.name, j.db.name, itoa(j.tableID)
	if t, ok := c.wh.TableByID(j.tableID); ok {
		row["TableName"] = t.Name
	} else if c.isDropped(j.db) {
		row["DbName"] = itoa(j.db.id)
	}
	row.setTime("CreateTime", j.created, zone)
	row.setTime("PauseTime", j.pausedAt, zone)
	row.setTime("EndTime", j.finished, zone)
	row["State"], row["ReasonOfStateChanged"] = cmp.Or(when(j.unstable, "UNSTABLE"), string(j.state)), j.reason.String()
	row["DataSourceType"], row["CurrentTaskNum"], row["Warehouse"] = "KAFKA", itoa(len(j.slots)), defaultWarehouse
	row["JobProperties"], row["CustomProperties"], row["Statistic"] = j.printed, toJSON(j.kafka.masked()), c.printStatistic(j)
	row["DataSourceProperties"] = fmt.Sprintf(`{"topic":%q,"currentKafkaPartitions":%q,"brokerList":%q%s}`,
		j.kafka.topic, strings.Join(mapSlice(j.partitions, itoa), ","), j.kafka.brokers,
		when(j.kafka.registry != "", fmt.Sprintf(",%q:%q", registryURL, j.kafka.shownRegistry())))
	row["Progress"], row["OffsetLag"] = j.printProgress(), j.printLag()
	row["TimestampProgress"], row["LatestSourcePosition"] = printNumbers(j.timestamps), printNumbers(j.latest)
	row["ErrorLogUrls"] = strings.Join(mapSlice(j.logs, (*errorLog).url), ", ")
	row["TrackingSQL"], row["OtherMsg"] = when(len(j.logs) > 0, trackingSQL(j.id)), j.otherMsg.print(c.hostZone)
	return row
}

func (m message) print(zone *time.Location) string {
	if m.text == "" {
		return ""
	}
	return "[" + m.at.In(zone).Format(time.DateTime) + "] " +
		when(m.task != uuid.Nil, "[task id: "+m.task.String()+"] [txn id: -1] ") + m.text
}

// byPartition prints a JSON object with an item for each partition for which value, itself JSON, is not empty.
func byPartition(offsets map[int32]int64, value func(partition int32, offset int64) string) string {
	items := make([]string, 0, len(offsets))
	for _, p := range slices.Sorted(maps.Keys(offsets)) {
		if text := value(p, offsets[p]); text != "" {
			items = append(items, `"`+itoa(p)+`":`+text)
		}
	}
	return "{" + strings.Join(items, ",") + "}"
}

func printNumbers(numbers map[int32]int64) string {
	return byPartition(numbers, func(_ int32, n int64) string { return `"` + itoa(n) + `"` })
}

// printProgress gives the last offset consumed, and not the next.
func (j *job) printProgress() string {
	if j.partitions == nil && j.kafka.chosen == nil {
		return "{}"
	}
	return byPartition(j.next, func(p int32, next int64) string {
		return `"` + cmp.Or(j.unresolved[p], when(next == 0, "OFFSET_ZERO"), itoa(next-1)) + `"`
	})
}

// printLag subtracts the last offset consumed from the next to be written, so a job that has caught up lags by 1.
func (j *job) printLag() string {
	return byPartition(j.latest, func(p int32, latest int64) string {
		return when(j.next[p] > 0 && j.unresolved[p] == "", `"`+itoa(max(0, latest-j.next[p]+1))+`"`)
	})
}

func (c *Cluster) printStatistic(j *job) string {
	ms, n := 1+j.taskTime.Milliseconds(), j.counts
	lags := ""
	if c.since(schema.V42) {
		lags = `"partitionLagTime":` + byPartition(j.timestamps, func(p int32, timestamp int64) string {
			return cmp.Or(when(j.next[p] >= j.latest[p], "0"), itoa(max(0, c.Now().UnixMilli()-timestamp)/1000))
		}) + ","
	}
	return fmt.Sprintf(`{"receivedBytes":%d,"errorRows":%d,"committedTaskNum":%d,"loadedRows":%d,"loadRowsRate":%d,`+
		`"abortedTaskNum":%d,"totalRows":%d,"unselectedRows":%d,%s"receivedBytesRate":%d,"taskExecuteTimeMs":%d}`,
		n.ReceivedBytes, n.Filtered, j.committedTasks, n.Loaded, n.Loaded*1000/ms,
		j.abortedTasks, n.Total, n.Unselected, lags, n.ReceivedBytes*1000/ms, ms)
}

func (c *Cluster) printProperties(j *job) string {
	p, v := j.props, c.opts.Version
	partitions := j.clauses.Partitions
	if c.since(schema.V42) {
		partitions = mapSlice(partitions, backquote)
	}
	shown := Row{
		"partitions":         cmp.Or(strings.Join(partitions, ","), "*"),
		"columnToColumnExpr": cmp.Or(strings.Join(sqlparse.PrintColumns(j.clauses.Columns, v, c.since(schema.V42)), ","), "*"),
		"whereExpr":          "*", "format": p.formatName(), "timezone": p.timeZone,
		"jsonpaths": p.json.Paths, "json_root": p.json.Root, "strip_outer_array": strconv.FormatBool(p.json.StripOuterArray),
		"strict_mode": strconv.FormatBool(p.strict), "partial_update": strconv.FormatBool(p.partial), "partial_update_mode": "row",
		"maxErrorNum": itoa(p.maxErrors), "maxFilterRatio": javaDouble(p.maxFilterRatio),
		"maxBatchIntervalS": itoa(p.intervalSeconds), "maxBatchRows": itoa(p.maxBatchRows),
		"currentTaskConcurrentNum": itoa(j.concurrency), "desireTaskConcurrentNum": itoa(p.concurrency),
		"taskConsumeSecond": itoa(p.consumeSeconds), "taskTimeoutSecond": itoa(p.timeoutSeconds),
		"log_rejected_record_num": itoa(p.recordLimit),
	}
	if j.clauses.Where != nil {
		shown["whereExpr"] = sqlparse.Print(j.clauses.Where, v)
	}
	if p.format == ingest.JSON {
		shown["dataFormat"] = "json"
	} else {
		shown["columnSeparator"] = *cmp.Or(j.clauses.ColumnSeparator, new("\t"))
		shown["rowDelimiter"] = *cmp.Or(j.clauses.RowDelimiter, new("\n"))
	}
	switch p.format {
	case ingest.CSV:
		shown["trim_space"], shown["enclose"], shown["escape"] = strconv.FormatBool(p.csv.TrimSpace), itoa(p.csv.Enclose), itoa(p.csv.Escape)
	case ingest.Avro:
		delete(shown, "json_root")
		delete(shown, "strip_outer_array")
	}
	shown.setText("merge_condition", p.mergeCondition)
	shown.setText("envelope", when(p.json.Debezium, "debezium"))
	shown.setText("warehouse", when(c.showsWarehouse(), defaultWarehouse))
	shown.setText("pause_on_fatal_parse_error", when(c.since(schema.V33), strconv.FormatBool(p.pauseOnParseError)))
	return toJSON(shown)
}

func (s loadSettings) formatName() string {
	return [...]string{ingest.CSV: "csv", ingest.JSON: "json", ingest.Avro: "avro"}[s.format]
}

// javaDouble prints a ratio as Java does: 1.0, 0.25, 1.0E-4.
func javaDouble(f float64) string {
	digits, exponent := strconv.FormatFloat(f, 'f', -1, 64), ""
	if f > 0 && f < 0.001 {
		digits, exponent, _ = strings.Cut(strconv.FormatFloat(f, 'e', -1, 64), "e-")
		exponent = "E-" + strings.TrimLeft(exponent, "0")
	}
	return digits + when(!strings.Contains(digits, "."), ".0") + exponent
}

// registerJobsTable adds routine_load_jobs, which hides no job from any user.
func (c *Cluster) registerJobsTable() {
	cols := columns(`ID:int NAME CREATE_TIME:time PAUSE_TIME:time END_TIME:time DB_NAME TABLE_NAME STATE DATA_SOURCE_TYPE
		CURRENT_TASK_NUM:int JOB_PROPERTIES DATA_SOURCE_PROPERTIES CUSTOM_PROPERTIES STATISTICS PROGRESS
		REASONS_OF_STATE_CHANGED ERROR_LOG_URLS TRACKING_SQL OTHER_MSG LATEST_SOURCE_POSITION:json OFFSET_LAG:json
		TIMESTAMP_PROGRESS:json`)
	shownAs := columns(`Id Name CreateTime PauseTime EndTime DbName TableName State DataSourceType
		CurrentTaskNum JobProperties DataSourceProperties CustomProperties Statistic Progress
		ReasonOfStateChanged ErrorLogUrls TrackingSQL OtherMsg LatestSourcePosition:json OffsetLag:json
		TimestampProgress:json`)
	c.wh.Register(warehouse.SystemTable{
		DB: informationSchema, Name: "routine_load_jobs", Columns: cols,
		Rows: func(context.Context, warehouse.Scan) ([][]schema.Value, error) {
			var rows []Row
			c.locked(func() {
				for _, j := range c.jobs {
					if !j.forgotten {
						row := c.jobRow(j, c.wh.Location())
						row["State"], row["ErrorLogUrls"] = string(j.state), strings.ReplaceAll(row["ErrorLogUrls"], ", ", ",")
						rows = append(rows, row)
					}
				}
			})
			return values(shownAs, rows), nil
		},
	})
}
