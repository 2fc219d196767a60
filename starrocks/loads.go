package starrocks

import (
	"cmp"
	"context"
	"time"
)

// OtherLoad is an ended Stream Load, Broker Load or INSERT that rejected rows.
type OtherLoad struct {
	ID              int64 // for [Client.TrackedLog]
	Label           string
	Type            string // STREAM_LOAD, BROKER, INSERT and so on
	Database, Table string // 3.1 does not name the table
	Fate            Fate   // Committed or RolledBack
	Loaded          int64
	Rejected        int64
	EndedAt         time.Time
}

// OtherLoads lists the loads in information_schema.loads that rejected rows and are not Routine Load tasks.
// On 3.1 that table holds no Stream Loads.
func (c *Client) OtherLoads(ctx context.Context) ([]OtherLoad, error) {
	type row struct {
		ID          int64     `json:"job_id"`
		Label       string    `json:"label"`
		Type        string    `json:"type"`
		Database    string    `json:"db_name"       db:"optional"`
		OldDatabase string    `json:"database_name" db:"optional"`
		Table       string    `json:"table_name"    db:"optional"`
		State       string    `json:"state"`
		Loaded      int64     `json:"sink_rows"`
		Rejected    int64     `json:"filtered_rows"`
		EndedAt     time.Time `json:"load_finish_time"`
	}
	var loads []OtherLoad
	query := Raw("SELECT * FROM information_schema.loads WHERE `type` <> 'ROUTINE_LOAD' AND filtered_rows > 0")
	err := Scan(ctx, c, query, func(r row) error {
		if fate := fateOf(r.State, ""); fate != FateUnknown {
			loads = append(loads, OtherLoad{
				ID: r.ID, Label: r.Label, Type: r.Type, Database: cmp.Or(r.Database, r.OldDatabase), Table: r.Table,
				Fate: fate, Loaded: max(r.Loaded, 0), Rejected: r.Rejected, EndedAt: c.fromGlobalZone(r.EndedAt),
			})
		}
		return nil
	})
	return loads, err
}
