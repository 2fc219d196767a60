package triage

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/internal/redact"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

// Group is the letters of one job that share a code and a column, as far as a filter selects them.
type Group struct {
	ID       string          `json:"group_id"`
	JobID    int64           `json:"job_id"`
	Database string          `json:"db_name"`
	JobName  string          `json:"job_name"`
	Code     deadletter.Code `json:"error_code"`
	Column   *string         `json:"error_column"`

	Letters  int64 `json:"letters"`
	Open     int64 `json:"open_letters"`
	Blocking int64 `json:"blocking_letters"`
	// FirstSeen is that of all the group's stored letters, whatever the filter.
	FirstSeen time.Time `json:"first_seen"`
	LastSeen  time.Time `json:"last_seen"`
	ExampleID string    `json:"example_id"` // the newest letter, with source text if any has

	New        bool     `json:"new"              db:"-"` // first seen within the period
	Trend      Trend    `json:"trend"            db:"-"`
	Counts     []int64  `json:"counts"           db:"-"` // of equal parts of the period, oldest first
	Partitions []int32  `json:"kafka_partitions" db:"-"`
	Unplaced   int64    `json:"unknown_partition" db:"-"` // letters whose partition is not known
	Example    *Example `json:"example"          db:"-"`  // nil if retention has just removed it
}

// Example is the start of one letter's message and payload.
type Example struct {
	Message         string                 `json:"error_message"`
	Payload         string                 `json:"payload"`
	PayloadEncoding deadletter.Encoding    `json:"payload_encoding"`
	PayloadKind     deadletter.PayloadKind `json:"payload_kind"`
	PayloadBytes    int64                  `json:"payload_bytes"`
}

// Trend compares the second half of a period with the first.
type Trend string

// The trends.
const (
	Rising  Trend = "rising" // by half or more
	Steady  Trend = "steady"
	Falling Trend = "falling" // by a third or more
	Quiet   Trend = "quiet"   // none in the second half
)

// GroupOptions configure [Groups].
type GroupOptions struct {
	// Filter also gives the period, which without Since is the 24 hours up to Until or now. Cleared letters count only
	// if it names statuses.
	Filter store.Filter
	Limit  int            // 0 for none
	Redact *redact.Reader // for the examples; may be nil
}

const (
	periodParts  = 12
	exampleBytes = 1024 // a multiple of 4, so base64 is cut cleanly
)

// Groups returns the groups that have letters which a filter selects, new ones first and then the largest, and how
// many there are without the limit.
func Groups(ctx context.Context, s *store.Store, opts GroupOptions) (groups []Group, total int, err error) {
	where := s.Condition(opts.Filter)
	if len(opts.Filter.Statuses) == 0 {
		where += starrocks.SQL(" AND `status` <> ?", deadletter.StatusCleared)
	}
	end := cmp.Or(opts.Filter.Until, s.Client().Now().Add(time.Second)).Truncate(time.Second)
	start := cmp.Or(opts.Filter.Since, end.Add(-24*time.Hour)).Truncate(time.Second)
	if groups, err = readGroups(ctx, s, where); err != nil {
		return nil, 0, err
	}
	for i := range groups {
		g := &groups[i]
		g.New, g.Counts, g.Partitions = !g.FirstSeen.Before(start), make([]int64, periodParts), []int32{}
	}
	slices.SortFunc(groups, func(a, b Group) int {
		if a.New != b.New {
			return map[bool]int{true: -1, false: 1}[a.New]
		}
		return cmp.Or(cmp.Compare(b.Letters, a.Letters), b.LastSeen.Compare(a.LastSeen), cmp.Compare(a.ID, b.ID))
	})
	if total = len(groups); opts.Limit > 0 {
		groups = groups[:min(total, opts.Limit)]
	}
	if total == 0 {
		return nil, 0, nil
	}
	if err := spread(ctx, s, where, start, end, groups); err != nil {
		return nil, 0, err
	}
	return groups, total, addExamples(ctx, s, opts.Redact, groups)
}

func readGroups(ctx context.Context, s *store.Store, where starrocks.Raw) ([]Group, error) {
	groups, err := starrocks.Select[Group](ctx, s.Client(), `SELECT g.*, f.first_seen FROM (
  SELECT group_id, job_id, max(db_name) AS db_name, max(job_name) AS job_name, error_code, max(error_column) AS error_column,
    count(*) AS letters, sum(CASE WHEN status = ? THEN 1 ELSE 0 END) AS open_letters,
    sum(CASE WHEN status = ? THEN 1 ELSE 0 END) AS blocking_letters, max(rejected_at) AS last_seen,
    max(concat(CASE WHEN payload_kind IN (?) THEN '2' WHEN payload_kind = ? THEN '0' ELSE '1' END,
      date_format(rejected_at, '%Y%m%d%H%i%s'), '/', id)) AS example_id
  FROM ? WHERE ? GROUP BY group_id, job_id, error_code
) g JOIN (SELECT group_id, min(rejected_at) AS first_seen FROM ? GROUP BY group_id) f ON f.group_id = g.group_id`,
		deadletter.StatusOpen, deadletter.StatusBlocking, []deadletter.PayloadKind{deadletter.PayloadMessage, deadletter.PayloadRow},
		deadletter.PayloadErased, s.Table("letters"), where, s.Table("dead_letters"))
	if err != nil {
		return nil, fmt.Errorf("read groups: %w", err)
	}
	for i := range groups {
		_, groups[i].ExampleID, _ = strings.Cut(groups[i].ExampleID, "/")
	}
	return groups, nil
}

// spread fills in how the groups' letters lie in time and among partitions.
func spread(ctx context.Context, s *store.Store, where starrocks.Raw, start, end time.Time, groups []Group) error {
	type cell struct {
		GroupID   string `json:"group_id"`
		Partition *int32 `json:"kafka_partition"`
		Part      *int64 `json:"part"`
		Letters   int64  `json:"letters"`
	}
	byID := make(map[string]*Group, len(groups))
	for i := range groups {
		byID[groups[i].ID] = &groups[i]
	}
	query := starrocks.SQL(`SELECT group_id, kafka_partition, part, count(*) AS letters FROM (
  SELECT group_id, kafka_partition,
    CASE WHEN rejected_at >= ? THEN floor(timestampdiff(SECOND, CAST(? AS DATETIME), rejected_at) * ? / ?) END AS part
  FROM ? WHERE ?
) l GROUP BY group_id, kafka_partition, part`, start, start, periodParts, max(int64(end.Sub(start)/time.Second), 1), s.Table("letters"), where)
	err := starrocks.Scan(ctx, s.Client(), query, func(c cell) error {
		g := byID[c.GroupID]
		if g == nil {
			return nil
		}
		if c.Part != nil {
			g.Counts[min(*c.Part, periodParts-1)] += c.Letters // a node's clock may be ahead
		}
		if c.Partition == nil {
			g.Unplaced += c.Letters
		} else if i, found := slices.BinarySearch(g.Partitions, *c.Partition); !found {
			g.Partitions = slices.Insert(g.Partitions, i, *c.Partition)
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("read the trends of groups: %w", err)
	}
	for _, g := range byID {
		g.Trend = trendOf(g.Counts)
	}
	return nil
}

func trendOf(counts []int64) Trend {
	var halves [2]int64
	for i, n := range counts {
		halves[2*i/len(counts)] += n
	}
	switch before, after := halves[0], halves[1]; {
	case after == 0:
		return Quiet
	case 2*after >= 3*before:
		return Rising
	case 3*after <= 2*before:
		return Falling
	}
	return Steady
}

func addExamples(ctx context.Context, s *store.Store, reader *redact.Reader, groups []Group) error {
	for some := range slices.Chunk(groups, 1000) {
		ids := make([]string, len(some))
		for i, g := range some {
			ids[i] = g.ExampleID
		}
		err := s.EachLetter(ctx, store.Filter{IDs: ids}, 0, func(l store.TriagedLetter) error {
			if err := reader.Letter(ctx, &l); err != nil {
				return err
			}
			if i := slices.Index(ids, l.ID); i >= 0 {
				some[i].Example = &Example{head(l.Message), head(l.Payload), l.PayloadEncoding, l.PayloadKind, l.PayloadBytes}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// head copies the start of text, so that the rest can be freed.
func head(text string) string {
	return strings.Clone(strings.ToValidUTF8(text[:min(len(text), exampleBytes)], ""))
}
