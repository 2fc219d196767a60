package simcluster

import (
	"context"
	"strings"

	"github.com/srdlq/srdlq/test/simcluster/ingest"
	"github.com/srdlq/srdlq/test/simcluster/schema"
	"github.com/srdlq/srdlq/test/simcluster/sqlparse"
	"github.com/srdlq/srdlq/test/simcluster/warehouse"
)

// onWrite makes an INSERT, UPDATE or DELETE the load transaction that it is in StarRocks.
func (c *Cluster) onWrite(ctx context.Context, w *warehouse.Write) error {
	client, _ := ctx.Value(clientKey{}).(*client)
	if client != nil {
		c.traffic.update(func(t *traffic) { t.Writes++ })
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	l, err := c.beginWrite(w)
	if err != nil {
		return err
	}
	w.Label, w.TxnID = l.label, l.txnID
	var log *errorLog
	if len(w.Filtered) > 0 {
		log = c.writeLog(l.be, l.uuid, ingest.InsertLog(c.opts.Version, w.Table.Columns, w.Table.KeyKind == sqlparse.PrimaryKey,
			mapSlice(w.Filtered, func(f warehouse.FilteredRow) []schema.Value { return f.Row })))
	}
	loaded, filtered := int64(w.Rows), int64(len(w.Filtered))
	l.report(ingest.Counts{Total: loaded + filtered, Loaded: loaded, Filtered: filtered}, log)
	if w.Err != nil {
		if err = w.Err; log != nil {
			err = refuse("Insert has filtered data%s, txn_id = %d, tracking sql = %s",
				when(!c.since(schema.V35), " in strict mode"), l.txnID, trackingSQL(l.id))
		}
		c.abort(l, err.Error())
		return err
	}
	if c.commit(l, w.Apply); l.status == txnAborted {
		return refuse("%s", l.reason)
	}
	w.Status = string(l.status)
	if client != nil {
		client.loseReply = c.loseReply(l)
	}
	return nil
}

func (c *Cluster) beginWrite(w *warehouse.Write) (*load, error) {
	d, err := c.database(w.Table.DB)
	if err != nil {
		return nil, err
	}
	l := &load{typ: insertLoad, uuid: c.newUUID(), db: d, table: w.Table.Name, user: w.User, label: w.Label, timeout: 300}
	if l.label == "" {
		l.label = strings.ToLower(w.Verb) + "_" + l.uuid.String()
	}
	if err := c.checkReplicas(w.Table.ID); err != nil {
		return nil, err
	}
	if err := c.begin(l); err != nil {
		return nil, refuse("%s", err)
	}
	return l, nil
}
