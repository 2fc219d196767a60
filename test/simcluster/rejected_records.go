package simcluster

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/srdlq/srdlq/test/simcluster/ingest"
	"github.com/srdlq/srdlq/test/simcluster/schema"
	"github.com/srdlq/srdlq/test/simcluster/warehouse"
)

const (
	recordSyncInterval   = 30 * time.Second
	recordLocalRetention = 24 * time.Hour
)

// rejectedRecord is a row of _statistics_.rejected_records, which is first a line of a file on its BE.
type rejectedRecord struct {
	created time.Time
	row     Row
}

// SetRejectedRecordSync sets the BEs' enable_rejected_record_sync. Each then ships its records every 30 seconds.
func (c *Cluster) SetRejectedRecordSync(on bool) { c.locked(func() { c.recordSync = on }) }

// FlushRejectedRecords makes the BEs named, or all, ship their records now, if the sync is on.
func (c *Cluster) FlushRejectedRecords(bes ...int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, be := range c.bes {
		if len(bes) == 0 || slices.Contains(bes, be.index) {
			c.shipRecords(be)
		}
	}
}

func (c *Cluster) writeRecords(l *load, records []ingest.Record, sourceInfo string) {
	if !c.since(schema.V42) {
		return // earlier releases write a file that no client can read
	}
	now := c.Now()
	for _, r := range records {
		row := Row{
			"id": c.newUUID().String(), "target_database": l.db.name, "target_table": l.table, "load_label": l.label,
			"load_type": string(l.typ), "txn_id": itoa(l.txnID), "error_code": "REJECTED", "error_message": r.Message,
			"error_column": "", "raw_record": toJSON(Row{"_raw": strings.ToValidUTF8(r.Raw, "\uFFFD")}), "backend_id": itoa(l.be.ID),
		}
		row.setTime("created_at", now, c.hostZone)
		row.setText("source_info", sourceInfo)
		row.setText("user_name", when(l.typ != routineLoad, l.user))
		l.be.unsynced = append(l.be.unsynced, rejectedRecord{now, row})
	}
}

func (c *Cluster) shipRecords(be *backend) {
	if !c.recordSync {
		return
	}
	now := c.Now()
	if be.down.Load() {
		be.unsynced = slices.DeleteFunc(be.unsynced, func(r rejectedRecord) bool { return now.Sub(r.created) > recordLocalRetention })
		return
	}
	retention := cmp.Or(c.days("rejected_records_retained_days"), 24*time.Hour)
	c.records = slices.DeleteFunc(append(c.records, be.unsynced...), func(r rejectedRecord) bool { return now.Sub(r.created) > retention })
	be.unsynced = nil
}

func (c *Cluster) registerRejectedRecords() {
	c.register(statisticsDB, "rejected_records", `id created_at:time target_database target_table load_label load_type txn_id:int
		user_name error_code error_message error_column raw_record:json source_info:json backend_id:int`,
		func(scan warehouse.Scan) ([]Row, error) {
			var rows []Row
			for _, r := range c.records {
				if c.mayReadRecord(scan.User, r.row["target_database"], r.row["target_table"]) {
					rows = append(rows, r.row)
				}
			}
			return rows, nil
		})
}

// mayReadRecord is the table's row access policy.
func (c *Cluster) mayReadRecord(user, db, table string) bool {
	_, exists := c.wh.Table(db, table)
	return user == rootUser || exists && c.wh.CheckTable(user, "SELECT", db, table) == nil
}
