package simcluster

import (
	"strings"

	"github.com/srdlq/srdlq/test/simcluster/schema"
	"github.com/srdlq/srdlq/test/simcluster/warehouse"
)

// tracked is one row of load_tracking_logs before its logs are fetched.
type tracked struct {
	id        int64
	label, db string
	typ       loadType
	logs      []*errorLog // a nil item is an empty URL
}

func (c *Cluster) registerTrackingLogs() {
	list := "JOB_ID:int LABEL DATABASE_NAME TRACKING_LOG"
	if c.since(schema.V33) {
		list = "ID:int " + list + " TYPE"
	}
	c.register(informationSchema, "load_tracking_logs", list, func(scan warehouse.Scan) ([]Row, error) {
		label, byLabel := scan.Equal["label"]
		id, byID := scan.Equal["job_id"]
		if !byID {
			id, byID = scan.Equal["id"]
		}
		if !byLabel && !byID {
			return nil, refuse("load_tracking_logs must specify label or job_id")
		}
		return c.trackingRows(c.findTracked(byID, func(n int64, l string) bool {
			return byID && itoa(n) == id || !byID && l == label
		})), nil
	})
}

func (c *Cluster) findTracked(byID bool, match func(id int64, label string) bool) []tracked {
	var found []tracked
	add := func(l *load, typ loadType) {
		t := tracked{id: l.id, label: l.label, db: l.db.name, typ: typ}
		if !l.reported || l.log != nil {
			t.logs = []*errorLog{l.log}
		}
		found = append(found, t)
	}
	for _, l := range c.inserts {
		if match(l.id, l.label) {
			add(l, insertLoad)
		}
	}
	if !c.since(schema.V33) {
		return found
	}
	for _, j := range c.jobs {
		if !j.forgotten && match(j.id, j.name) {
			found = append(found, tracked{j.id, j.name, j.db.name, routineLoad, j.logs})
		}
	}
	for _, l := range c.taskList {
		if !match(l.id, l.label) {
			continue
		}
		if !byID && l.typ == routineLoad {
			add(l, routineLoad)
		}
		add(l, streamLoad)
	}
	return found
}

// trackingRows has the scanner's two bugs: it keeps the bodies of earlier rows, and it leaves out the line feed after
// any body that equals the last.
func (c *Cluster) trackingRows(found []tracked) []Row {
	var bodies []string
	return mapSlice(found, func(t tracked) Row {
		row := Row{"ID": itoa(t.id), "JOB_ID": itoa(t.id), "LABEL": t.label, "DATABASE_NAME": t.db, "TYPE": string(t.typ)}
		if len(t.logs) == 0 {
			return row
		}
		if !c.since(schema.V33) {
			bodies = nil
		}
		bodies = append(bodies, mapSlice(t.logs, c.download)...)
		row["TRACKING_LOG"] = strings.Join(mapSlice(bodies, func(body string) string {
			return body + when(body != bodies[len(bodies)-1], "\n")
		}), "")
		return row
	})
}

// download returns what one BE gets when it asks another for a log, which it does without credentials.
func (c *Cluster) download(log *errorLog) string {
	failed := "Failed to access " + log.url() + " err: Internal error: "
	switch {
	case log == nil:
		return failed + "URL using bad/illegal format or missing URL"
	case log.be.down.Load():
		return failed + "Couldn't connect to server"
	case c.opts.BEAuth:
		return failed + "The requested URL returned error: 401"
	case !log.exists():
		return noSuchLog(log.name)
	}
	return string(log.body)
}
