package erase

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/internal/config"
	"github.com/srdlq/srdlq/starrocks"
)

// Copy is a place outside srdlq that may hold the same data.
type Copy struct {
	Place   Place  `json:"place"`
	Name    string `json:"name,omitempty"`    // of the topic, table or job
	Letters int64  `json:"letters,omitempty"` // 0 where it is not known
}

// Place is a kind of place.
type Place string

// The places.
const (
	SourceTopic      Place = "source_topic"
	RepublishedTopic Place = "republished_topic"
	ReplayTopic      Place = "replay_topic"
	TargetTable      Place = "target_table"
	ErrorLogs        Place = "be_error_logs"
	NativeRecords    Place = "rejected_records"
	OldVersions      Place = "old_versions"
)

// Meaning says what a place holds, and for how long.
func (p Place) Meaning() string {
	return map[Place]string{
		SourceTopic:      "the original messages, until the topic's retention ends",
		RepublishedTopic: "republished copies; the table republished has their offsets",
		ReplayTopic:      "copies that a replay sent to a topic",
		TargetTable:      "rows that a replay has loaded, or may be loading",
		ErrorLogs:        "the BEs' error logs, for load_error_log_reserve_hours",
		NativeRecords:    "_statistics_.rejected_records, if the job writes to it",
		OldVersions:      "StarRocks' data files until they are compacted, its audit log, backups and earlier exports",
	}[p]
}

func (e *erasure) addCopy(place Place, name string, letters int64) {
	if i := slices.IndexFunc(e.Elsewhere, func(c Copy) bool { return c.Place == place && c.Name == name }); i >= 0 {
		e.Elsewhere[i].Letters += letters
	} else {
		e.Elsewhere = append(e.Elsewhere, Copy{place, name, letters})
	}
}

func (e *erasure) addCopiesOf(l deadletter.Letter, status deadletter.Status) {
	if l.Origin.Topic != "" {
		e.addCopy(SourceTopic, l.Origin.Topic, 1)
	}
	switch status {
	case deadletter.StatusReplayed, deadletter.StatusReplaying:
		staged, _ := e.Config.Staging.Find(config.QualifiedName{Database: l.Database, Name: l.JobName})
		e.addCopy(TargetTable, l.Database+"."+cmp.Or(staged.Target, l.Table), 1)
	case deadletter.StatusSent:
		e.addCopy(ReplayTopic, l.Database+"."+l.JobName, 1)
	}
}

func (e *erasure) findRepublished(ctx context.Context, ids []string) error {
	if len(ids) == 0 {
		return nil
	}
	type row struct {
		Topic   string `json:"kafka_topic"`
		Letters int64  `json:"n"`
	}
	query := starrocks.SQL("SELECT kafka_topic, count(*) AS n FROM ? WHERE `id` IN (?) AND kafka_offset IS NOT NULL GROUP BY kafka_topic",
		e.store.Table("republished"), ids)
	err := starrocks.Scan(ctx, e.store.Client(), query, func(r row) error {
		e.addCopy(RepublishedTopic, r.Topic, r.Letters)
		return nil
	})
	if err != nil {
		return fmt.Errorf("look for republished copies: %w", err)
	}
	return nil
}

// addLastingCopies adds the places that can hold a person's rows even if no letter does.
func (e *erasure) addLastingCopies() {
	if !slices.ContainsFunc(e.Elsewhere, func(c Copy) bool { return c.Place == SourceTopic }) {
		e.addCopy(SourceTopic, "", 0)
	}
	order := []Place{SourceTopic, RepublishedTopic, ReplayTopic, TargetTable}
	slices.SortFunc(e.Elsewhere, func(a, b Copy) int {
		return cmp.Or(slices.Index(order, a.Place)-slices.Index(order, b.Place), cmp.Compare(a.Name, b.Name))
	})
	for _, place := range []Place{ErrorLogs, NativeRecords, OldVersions} {
		e.addCopy(place, "", 0)
	}
}
