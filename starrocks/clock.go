package starrocks

import (
	"context"
	"fmt"
	"time"
	_ "time/tzdata" // the cluster's zone need not be installed where the agent runs
)

// clockTolerance is the skew that is put down to whole seconds and the time a query takes.
const clockTolerance = 2 * time.Second

// Now returns the cluster's time in UTC, as of the last [Client.SyncClock]. Agents on different machines agree on it.
func (c *Client) Now() time.Time { return time.Now().Add(time.Duration(c.skew.Load())).UTC() }

// ClockSynced reports whether [Client.Now] is the cluster's time yet, and not this machine's.
func (c *Client) ClockSynced() bool { return c.zone.Load() != nil }

// SyncClock reads the cluster's clock and time zone. It also serves to check the connection.
func (c *Client) SyncClock(ctx context.Context) error {
	type reading struct {
		Now  time.Time `json:"cluster_time"`
		Zone string    `json:"cluster_zone"`
	}
	before := time.Now()
	rows, err := Select[reading](ctx, c, "SELECT utc_timestamp() AS cluster_time, @@global.time_zone AS cluster_zone")
	if err != nil {
		return err
	}
	if len(rows) != 1 {
		return fmt.Errorf("read the cluster's clock: got %d rows", len(rows))
	}
	// The server read its clock at some moment during the query, and dropped the fraction of a second.
	took := time.Since(before)
	skew := rows[0].Now.Add(time.Second / 2).Sub(before.Add(took / 2))
	if (skew - time.Duration(c.skew.Load())).Abs() > clockTolerance+took {
		c.skew.Store(int64(skew))
	}
	c.zone.Store(parseZone(rows[0].Zone))
	return nil
}

// ClockAhead returns how far the cluster's clock has jumped ahead since [Client.SyncClock], or 0 if it has not.
func (c *Client) ClockAhead(ctx context.Context) (time.Duration, error) {
	type reading struct {
		Now time.Time `json:"clock"`
	}
	var ahead time.Duration
	err := Scan(ctx, c, "SELECT utc_timestamp() AS clock", func(r reading) error {
		if by := r.Now.Add(time.Second / 2).Sub(c.Now()); by > clockTolerance {
			ahead = by
		}
		return nil
	})
	return ahead, err
}

// parseZone falls back to UTC: task times only order and date things, and nothing is lost by a wrong one.
func parseZone(name string) *time.Location {
	if offset, err := time.Parse("-07:00", name); err == nil {
		return offset.Location()
	}
	if name == "CST" {
		name = "Asia/Shanghai" // StarRocks' own alias
	}
	if zone, err := time.LoadLocation(name); err == nil {
		return zone
	}
	return time.UTC
}

// fromGlobalZone corrects a time from a system table, which the FE prints in the global zone whatever the session's.
func (c *Client) fromGlobalZone(t time.Time) time.Time {
	zone := c.zone.Load()
	if t.IsZero() || zone == nil {
		return t
	}
	return time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), t.Nanosecond(), zone).UTC()
}

func (c *Client) inGlobalZone(t time.Time) string {
	if zone := c.zone.Load(); zone != nil {
		t = t.In(zone)
	}
	return t.Format(time.DateTime)
}
