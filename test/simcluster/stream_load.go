package simcluster

import (
	"cmp"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/srdlq/srdlq/test/simcluster/ingest"
	"github.com/srdlq/srdlq/test/simcluster/schema"
	"github.com/srdlq/srdlq/test/simcluster/sqlparse"
)

const maxJSONBody = 100 << 20

// loadReply is a BE's answer to a Stream Load.
type loadReply struct {
	TxnID             int64 `json:"TxnId"`
	Label             string
	DB                string `json:"Db,omitempty"`
	Table             string `json:",omitempty"`
	Status            string
	ExistingJobStatus string `json:",omitempty"`
	Message           string

	NumberTotalRows, NumberLoadedRows, NumberFilteredRows, NumberUnselectedRows int64
	LoadBytes, LoadTimeMs, BeginTxnTimeMs, StreamLoadPlanTimeMs                 int64
	ReadDataTimeMs, WriteDataTimeMs, CommitAndPublishTimeMs                     int64

	ErrorURL string `json:",omitempty"`

	lost bool
}

func (c *Cluster) streamLoad(be *backend, r *http.Request) reply {
	c.traffic.update(func(t *traffic) { t.StreamLoads++ })
	start := c.Now()
	l := &load{typ: streamLoad, be: be, table: r.PathValue("table"), timeout: 600}
	c.locked(func() { l.uuid = c.newUUID() })
	l.label = cmp.Or(r.Header.Get("label"), l.uuid.String())
	answer := &loadReply{TxnID: -1, Label: l.label, Status: "Success", Message: "OK"}
	if c.since(schema.V42) {
		answer.DB, answer.Table = r.PathValue("db"), l.table
	}
	if err := c.runStreamLoad(l, r, answer); err != nil {
		answer.Status, answer.Message = "Fail", err.Error()
		c.mu.Lock()
		if used, ok := errors.AsType[labelInUse](err); ok {
			answer.Status = "Label Already Exists"
			answer.ExistingJobStatus = cmp.Or(when(used.status == txnPrepare, "RUNNING"), "FINISHED")
		} else if l.status == txnPrepare {
			c.abort(l, err.Error())
			l.reported = true
		}
		c.mu.Unlock()
	}
	// A BE reads a body that it has no use for to its end, so that the client gets to see the reply.
	_, _ = io.Copy(io.Discard, r.Body)
	answer.LoadTimeMs = c.Now().Sub(start).Milliseconds()
	body, _ := json.MarshalIndent(answer, "", "    ") // it holds only strings and numbers
	return reply{header: map[string]string{"Content-Type": "application/json"}, body: string(body), lost: answer.lost}
}

func (c *Cluster) runStreamLoad(l *load, r *http.Request, answer *loadReply) error {
	p, err := c.beginStreamLoad(l, r)
	answer.TxnID = cmp.Or(l.txnID, -1)
	if err != nil {
		return err
	}
	body, err := c.readBody(r, p.Format)
	if err != nil {
		return err
	}
	e := c.run(p, []ingest.Message{{Value: body}})

	c.mu.Lock()
	defer c.mu.Unlock()
	log := c.writeFiles(l, e, "")
	l.report(e.Counts, log)
	answer.NumberTotalRows, answer.NumberLoadedRows, answer.LoadBytes = e.Counts.Total, e.Counts.Loaded, e.Counts.ReceivedBytes
	answer.NumberFilteredRows, answer.NumberUnselectedRows, answer.ErrorURL = e.Counts.Filtered, e.Counts.Unselected, log.url()
	if failure := cmp.Or(e.failure, c.noRows(e)); failure != "" {
		return refuse("%s", failure)
	}
	if c.commit(l, e.apply); l.status == txnCommitted {
		answer.Status, answer.Message = "Publish Timeout", "Publish timeout. The data will be visible after a while"
	}
	answer.lost = c.loseReply(l)
	return nil
}

// beginStreamLoad does what a BE does on seeing the headers.
func (c *Cluster) beginStreamLoad(l *load, r *http.Request) (_ *plan, err error) {
	if l.user, err = c.authenticate(r); err != nil {
		return nil, err
	}
	clauses, settings, err := c.readHeaders(r)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.fes[c.leader].sql.isShut() {
		return nil, refuse("Couldn't open transport for %s:9020 (socket open() error: Connection refused)", loopback)
	}
	db := r.PathValue("db")
	if err := c.wh.CheckTable(l.user, "INSERT", db, l.table); err != nil {
		return nil, err
	}
	if l.db, err = c.database(db); err != nil {
		return nil, refuse("unknown database, database=%s", db)
	}
	t, ok := c.wh.Table(db, l.table)
	switch {
	case !ok:
		return nil, refuse("unknown table \"%s.%s\"", db, l.table)
	case !labelPattern.MatchString(l.label):
		return nil, refuse("Label format error. regex: %s, label: %s", labelPattern, l.label)
	}
	if err := c.begin(l); err != nil {
		return nil, err
	}
	if err := c.checkReplicas(t.ID); err != nil {
		return nil, err
	}
	return c.plan(t, clauses, settings)
}

func (c *Cluster) readHeaders(r *http.Request) (clauses sqlparse.LoadClauses, s loadSettings, err error) {
	h := r.Header
	switch format := strings.ToLower(h.Get("format")); format {
	case "", "csv", "gzip":
	case "json":
		s.format = ingest.JSON
	default:
		return clauses, s, refuse("unknown data format, format=%s", h.Get("format"))
	}
	if s.format == ingest.JSON && r.ContentLength > maxJSONBody && !strings.EqualFold(h.Get("ignore_json_size"), "true") {
		return clauses, s, refuse("The size of this batch exceed the max size [%d]  of json type data  data [ %d ]. "+
			"Set ignore_json_size to skip the check, although it may lead huge memory consuming.", maxJSONBody, r.ContentLength)
	}
	for key := range strings.FieldsSeq(`max_filter_ratio jsonpaths json_root strip_outer_array strict_mode partial_update trim_space
		enclose escape merge_condition timezone log_rejected_record_num ` + when(c.since(schema.V42), "envelope")) {
		if value := h.Get(key); value != "" {
			err = cmp.Or(err, s.set(sqlparse.Property{Key: key, Value: value}, c.opts.Version))
		}
	}
	if value := h.Get("skip_header"); value != "" {
		var lines int64
		err = cmp.Or(err, setNumber(&lines, sqlparse.Property{Key: "skip_header", Value: value}, 0))
		s.csv.SkipHeader = int(lines)
	}
	if err != nil {
		return clauses, s, err
	}
	clauses, err = c.readClauses(h)
	return clauses, s, err
}

func (c *Cluster) readClauses(h http.Header) (clauses sqlparse.LoadClauses, err error) {
	if value := h.Get("column_separator"); value != "" {
		clauses.ColumnSeparator = &value
	}
	if value := h.Get("row_delimiter"); value != "" {
		clauses.RowDelimiter = &value
	}
	if value := cmp.Or(h.Get("partitions"), h.Get("temporary_partitions")); value != "" {
		clauses.Partitions, clauses.TemporaryPartitions = mapSlice(strings.Split(value, ","), strings.TrimSpace), h.Get("partitions") == ""
	}
	if value := h.Get("columns"); value != "" {
		if clauses.Columns, err = sqlparse.ParseColumns(value, c.opts.Version); err != nil {
			return clauses, err
		}
	}
	if value := h.Get("where"); value != "" {
		clauses.Where, err = sqlparse.ParseExpr(value, c.opts.Version)
	}
	return clauses, err
}

// readBody knows gzip alone of StarRocks' compressions. 3.1 takes compressed JSON for plain.
func (c *Cluster) readBody(r *http.Request, format ingest.Format) (_ []byte, err error) {
	compression := when(strings.EqualFold(r.Header.Get("format"), "gzip"), "gzip")
	if format == ingest.JSON && c.since(schema.V33) {
		if r.Header.Get("Content-Encoding") != "" && r.Header.Get("compression") != "" {
			return nil, refuse("Only one of http header content-encoding and compression can be set")
		}
		compression = strings.ToLower(r.Header.Get("Content-Encoding") + r.Header.Get("compression"))
	}
	var body io.Reader = r.Body
	switch compression {
	case "":
	case "gzip":
		if body, err = gzip.NewReader(body); err != nil {
			return nil, err
		}
	default:
		return nil, refuse("the simulator does not decompress %s", compression)
	}
	return io.ReadAll(body)
}
