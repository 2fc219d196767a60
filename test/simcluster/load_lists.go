package simcluster

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"github.com/srdlq/srdlq/test/simcluster/schema"
	"github.com/srdlq/srdlq/test/simcluster/sqlparse"
	"github.com/srdlq/srdlq/test/simcluster/warehouse"
)

const (
	informationSchema = "information_schema"
	statisticsDB      = "_statistics_"

	loadsColumns = `ID:int LABEL PROFILE_ID DB_NAME TABLE_NAME USER WAREHOUSE STATE PROGRESS TYPE PRIORITY SCAN_ROWS:int
		SCAN_BYTES:int FILTERED_ROWS:int UNSELECTED_ROWS:int SINK_ROWS:int RUNTIME_DETAILS:json CREATE_TIME:time
		LOAD_START_TIME:time LOAD_COMMIT_TIME:time LOAD_FINISH_TIME:time PROPERTIES:json ERROR_MSG TRACKING_SQL
		REJECTED_RECORD_PATH JOB_ID:int`
	loadsColumns31 = `JOB_ID:int LABEL DATABASE_NAME STATE PROGRESS TYPE PRIORITY SCAN_ROWS:int FILTERED_ROWS:int
		UNSELECTED_ROWS:int SINK_ROWS:int ETL_INFO TASK_INFO CREATE_TIME:time ETL_START_TIME:time ETL_FINISH_TIME:time
		LOAD_START_TIME:time LOAD_FINISH_TIME:time JOB_DETAILS ERROR_MSG TRACKING_URL TRACKING_SQL REJECTED_RECORD_PATH`
	streamLoadsColumns = `LABEL ID:int LOAD_ID TXN_ID:int DB_NAME TABLE_NAME STATE ERROR_MSG TRACKING_URL CHANNEL_NUM:int
		PREPARED_CHANNEL_NUM:int NUM_ROWS_NORMAL:int NUM_ROWS_AB_NORMAL:int NUM_ROWS_UNSELECTED:int NUM_LOAD_BYTES:int
		TIMEOUT_SECOND:int CREATE_TIME_MS:time BEFORE_LOAD_TIME_MS:time START_LOADING_TIME_MS:time
		START_PREPARING_TIME_MS:time FINISH_PREPARING_TIME_MS:time END_TIME_MS:time CHANNEL_STATE TYPE TRACKING_SQL`
)

func (c *Cluster) registerSystemTables() {
	c.registerTrackingLogs()
	if !c.since(schema.V33) {
		c.register(informationSchema, "loads", loadsColumns31, func(warehouse.Scan) ([]Row, error) {
			return mapSlice(c.inserts, func(l *load) Row { return c.loadsRow(l, c.wh.Location()) }), nil
		})
		return
	}
	c.registerJobsTable()
	c.register(informationSchema, "loads", loadsColumns, func(scan warehouse.Scan) ([]Row, error) {
		loads := labelled(scan, slices.Concat(c.inserts, c.taskList))
		return mapSlice(loads, func(l *load) Row { return c.loadsRow(l, c.wh.Location()) }), nil
	})
	c.register(informationSchema, "stream_loads", streamLoadsColumns, func(scan warehouse.Scan) ([]Row, error) {
		return mapSlice(labelled(scan, c.taskList), func(l *load) Row { return c.streamLoadsRow(l, c.wh.Location()) }), nil
	})
	c.registerHistory()
	if c.since(schema.V42) {
		c.registerRejectedRecords()
	}
}

// register adds a system table whose rows are taken under the lock.
func (c *Cluster) register(db, name, list string, rows func(warehouse.Scan) ([]Row, error)) {
	cols := columns(list)
	c.wh.Register(warehouse.SystemTable{
		DB: db, Name: name, Columns: cols,
		Rows: func(_ context.Context, scan warehouse.Scan) (_ [][]schema.Value, err error) {
			var found []Row
			c.locked(func() { found, err = rows(scan) })
			return values(cols, found), err
		},
	})
}

func labelled(scan warehouse.Scan, loads []*load) []*load {
	label, ok := scan.Equal["label"]
	return slices.DeleteFunc(slices.Clone(loads), func(l *load) bool { return ok && l.label != label })
}

// count prints one of the load's counts, which are all -1 until its BE has reported.
func (l *load) count(n int64) string { return cmp.Or(when(!l.reported, "-1"), itoa(n)) }

// tracking returns the load's tracking SQL. Until its BE has reported, a load has a URL that is empty but not null.
func (l *load) tracking() string { return when(!l.reported || l.log != nil, trackingSQL(l.id)) }

// loadsRow has the columns of information_schema.loads in every release.
func (c *Cluster) loadsRow(l *load, zone *time.Location) Row {
	row := Row{
		"ID": itoa(l.id), "JOB_ID": itoa(l.id), "LABEL": l.label, "DB_NAME": l.db.name, "DATABASE_NAME": l.db.name,
		"TABLE_NAME": l.table, "USER": l.user, "WAREHOUSE": when(c.opts.SharedData, defaultWarehouse), "STATE": l.state(),
		"PROGRESS": cmp.Or(when(l.state() == "FINISHED", "100%"), "0%"), "TYPE": string(l.typ), "PRIORITY": "NORMAL",
		"SCAN_ROWS": "0", "SCAN_BYTES": l.count(l.counts.ReceivedBytes), "FILTERED_ROWS": l.count(l.counts.Filtered),
		"UNSELECTED_ROWS": l.count(l.counts.Unselected), "SINK_ROWS": l.count(l.counts.Loaded),
		"PROPERTIES": `{"timeout":` + itoa(l.timeout) + "}",
		"RUNTIME_DETAILS": fmt.Sprintf(`{"begin_txn_time_ms":0,"load_id":"%s","plan_time_ms":0,"receive_data_time_ms":0,"txn_id":%d}`,
			l.uuid, l.txnID),
	}
	row.setText("ERROR_MSG", l.reason)
	row.setText("TRACKING_URL", l.log.url())
	row.setText("TRACKING_SQL", l.tracking())
	if l.typ == insertLoad {
		row["SCAN_ROWS"], row["ETL_INFO"], row["JOB_DETAILS"] = itoa(l.counts.Total), "", "{}"
		row["TASK_INFO"] = "resource:N/A; timeout(s):" + itoa(l.timeout) + "; max_filter_ratio:0.0"
		row["PROGRESS"] = cmp.Or(when(l.status == txnAborted, "ETL:N/A; LOAD:N/A"), "ETL:100%; LOAD:100%")
		row.setText("ERROR_MSG", when(l.reason != "", "type:LOAD_RUN_FAIL; msg:"+l.reason))
	}
	for column, t := range map[string]time.Time{
		"CREATE_TIME": l.begun, "ETL_START_TIME": l.begun, "ETL_FINISH_TIME": l.begun, "LOAD_START_TIME": l.begun,
		"LOAD_COMMIT_TIME": l.committed, "LOAD_FINISH_TIME": l.ended(),
	} {
		row.setTime(column, t, zone)
		if ms := t.Nanosecond() / 1e6; c.since(schema.V42) && ms > 0 {
			row[column] += fmt.Sprintf(".%03d000", ms)
		}
	}
	return row
}

func (c *Cluster) streamLoadsRow(l *load, zone *time.Location) Row {
	row := Row{
		"LABEL": l.label, "ID": itoa(l.id), "LOAD_ID": l.uuid.String(), "TXN_ID": itoa(l.txnID), "DB_NAME": l.db.name,
		"TABLE_NAME": l.table, "STATE": l.state(), "ERROR_MSG": l.reason, "CHANNEL_NUM": "0", "PREPARED_CHANNEL_NUM": "0",
		"NUM_ROWS_NORMAL": l.count(l.counts.Loaded), "NUM_ROWS_AB_NORMAL": l.count(l.counts.Filtered),
		"NUM_ROWS_UNSELECTED": l.count(l.counts.Unselected), "NUM_LOAD_BYTES": l.count(l.counts.ReceivedBytes),
		"TIMEOUT_SECOND": itoa(l.timeout), "CHANNEL_STATE": "", "TYPE": string(l.typ), "TRACKING_SQL": l.tracking(),
	}
	if !l.reported || l.log != nil {
		row["TRACKING_URL"] = l.log.url()
	}
	if !c.since(schema.V33) {
		row["LOAD_ID"] = fmt.Sprintf("TUniqueId(hi:%d, lo:%d)", int64(binary.BigEndian.Uint64(l.uuid[:8])), int64(binary.BigEndian.Uint64(l.uuid[8:])))
	}
	row.setTime("CREATE_TIME_MS", l.begun, zone)
	row.setTime("END_TIME_MS", l.ended(), zone)
	return row
}

// renamed gives the columns of a system table the headings that they have in a SHOW statement.
func renamed(list string, rows []Row, headings string) *warehouse.Result {
	cols := columns(headings)
	return &warehouse.Result{Columns: cols, Rows: values(columns(list)[:len(cols)], rows)}
}

func (c *Cluster) showStreamLoads(s *warehouse.Session, stmt *sqlparse.ShowStreamLoad) (*warehouse.Result, error) {
	d, err := c.showDatabase(s, stmt.Label.DB)
	if err := cmp.Or(err, checkWhere(stmt.Where, "Label Id CreateTimeMs DbName TableName State Type")); err != nil {
		return nil, err
	}
	var rows []Row
	for _, l := range c.taskList {
		if l.db == d && (stmt.All || !l.isFinal()) && (stmt.Label.Name == "" || stmt.Label.Name == l.label) {
			rows = append(rows, c.streamLoadsRow(l, s.Location()))
		}
	}
	if len(rows) == 0 && stmt.Label.Name != "" {
		return nil, refuse("There is no label named %s in db %s. Include history? %t", stmt.Label.Name, d.name, stmt.All)
	}
	return renamed(streamLoadsColumns, rows, `Label Id LoadId TxnId DbName TableName State ErrorMsg TrackingURL ChannelNum
		PreparedChannelNum NumRowsNormal NumRowsAbNormal NumRowsUnselected NumLoadBytes TimeoutSecond CreateTimeMs
		BeforeLoadTimeMs StartLoadingTimeMs StartPreparingTimeMs FinishPreparingTimeMs EndTimeMs ChannelState Type `+
		when(c.since(schema.V33), "TrackingSQL")), nil
}

// showInserts answers SHOW LOAD, which lists neither tasks nor Stream Loads.
func (c *Cluster) showInserts(s *warehouse.Session, stmt *sqlparse.ShowLoad) (*warehouse.Result, error) {
	var d *database
	err := checkWhere(stmt.Where, "Label State")
	if err == nil && !stmt.All {
		d, err = c.sessionDatabase(s, stmt.DB)
	}
	if err != nil {
		return nil, err
	}
	var rows []Row
	for _, l := range c.inserts {
		if stmt.All || l.db == d {
			rows = append(rows, c.loadsRow(l, s.Location()))
		}
	}
	return renamed(`JOB_ID LABEL STATE PROGRESS TYPE PRIORITY SCAN_ROWS FILTERED_ROWS UNSELECTED_ROWS SINK_ROWS ETL_INFO TASK_INFO
		ERROR_MSG CREATE_TIME ETL_START_TIME ETL_FINISH_TIME LOAD_START_TIME LOAD_FINISH_TIME TRACKING_SQL JOB_DETAILS WAREHOUSE`,
		rows, `JobId Label State Progress Type Priority ScanRows FilteredRows UnselectedRows SinkRows EtlInfo TaskInfo
		ErrorMsg CreateTime EtlStartTime EtlFinishTime LoadStartTime LoadFinishTime TrackingSQL JobDetails `+
			when(c.showsWarehouse(), "Warehouse")), nil
}
