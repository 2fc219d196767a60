package staging

import (
	"context"
	"time"

	"github.com/srdlq/srdlq/internal/config"
	"github.com/srdlq/srdlq/starrocks"
)

// session runs the statements of one job.
type session struct {
	job     config.StagedJob
	client  *starrocks.Client
	timeout time.Duration
}

func newSession(client *starrocks.Client, settings config.Staging, job config.StagedJob) session {
	timeout := settings.Timeout.Std()
	return session{job, client.WithTimeout(timeout + min(timeout, 5*time.Second)), timeout}
}

func (s session) stageTable() raw { return starrocks.Name(s.job.Job.Database, s.job.Job.Name) }

func (s session) readLayout(ctx context.Context) (layout, error) {
	table, err := s.client.DescribeTable(ctx, s.job.Job.Database, s.job.Job.Name)
	if err != nil {
		return nil, err
	}
	return layoutOf(s.job.Job, table)
}

// compile reads both tables as they are now.
func (s session) compile(ctx context.Context) (*program, error) {
	l, err := s.readLayout(ctx)
	if err != nil {
		return nil, err
	}
	table, err := s.client.DescribeTable(ctx, s.job.Job.Database, s.job.Target)
	if err != nil {
		return nil, err
	}
	return compile(s.job, l, table)
}

// hint sets a query's timeout and time zone.
func (s session) hint(more ...raw) raw {
	settings := []raw{starrocks.SQL("query_timeout = ?", s.seconds())}
	if s.job.TimeZone != "" {
		settings = append(settings, starrocks.SQL("time_zone = ?", s.job.TimeZone))
	}
	return starrocks.SQL("/*+ SET_VAR(?) */", append(settings, more...))
}

func (s session) seconds() int64 { return int64((s.timeout + time.Second - 1) / time.Second) }

// writeHint also has a write fail whole rather than drop a row, whatever the cluster's settings. From 3.4 that and
// the timeout are other variables, which an older release refuses.
func (s session) writeHint(ctx context.Context) (raw, error) {
	type variable struct {
		Name string `json:"Variable_name"`
	}
	settings := []raw{"enable_insert_strict = true"}
	err := starrocks.Scan(ctx, s.client, "SHOW VARIABLES LIKE 'insert%'", func(v variable) error {
		switch v.Name {
		case "insert_timeout":
			settings = append(settings, starrocks.SQL("insert_timeout = ?", s.seconds()))
		case "insert_max_filter_ratio":
			settings = append(settings, "insert_max_filter_ratio = 0")
		}
		return nil
	})
	return s.hint(settings...), err
}

// write runs the statement that build makes with a hint.
func (s session) write(ctx context.Context, build func(hint raw) raw) (rows int64, err error) {
	hint, err := s.writeHint(ctx)
	if err != nil {
		return 0, err
	}
	return s.client.Exec(ctx, string(build(hint)))
}

func (s session) count(ctx context.Context, query raw) (n int64, err error) {
	type row struct {
		N int64 `json:"n"`
	}
	err = starrocks.Scan(ctx, s.client, query, func(r row) error {
		n = r.N
		return nil
	})
	return n, err
}
