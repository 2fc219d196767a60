package staging

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/srdlq/srdlq/internal/clauses"
	"github.com/srdlq/srdlq/internal/config"
	"github.com/srdlq/srdlq/starrocks"
)

// newJob returns the job that would load the table directly.
func (p *Plan) newJob(ctx context.Context, opts PlanOptions) (direct routineLoad, table starrocks.Table, err error) {
	direct = routineLoad{table: opts.Table.Name, settings: opts.Settings, source: opts.Source}
	if direct.clauses, err = clauses.Parse(p.Entry.Columns, p.Entry.Where); err != nil {
		return direct, table, err
	}
	secrets, err := jobSecrets(opts, opts.Source)
	if err != nil {
		return direct, table, err
	}
	properties := map[string]string{}
	for key := range secrets {
		properties[key] = masked
	}
	maps.Copy(properties, opts.Properties)
	if err := direct.setCustom(properties, secrets); err != nil {
		return direct, table, err
	}
	table, err = p.client.DescribeTable(ctx, opts.Table.Database, opts.Table.Name)
	return direct, table, err
}

func (p *Plan) oldJob(ctx context.Context, opts PlanOptions) (direct routineLoad, table starrocks.Table, err error) {
	if p.old, err = liveJob(ctx, p.client, opts.Job); err != nil {
		return direct, table, err
	}
	if err := p.refuseOld(ctx, opts); err != nil {
		return direct, table, err
	}
	job, err := clauses.Complete(ctx, p.client, *p.old)
	if err != nil {
		return direct, table, err
	}
	if table, err = p.client.DescribeTable(ctx, job.Database, job.Table); err != nil {
		return direct, table, err
	}
	direct = routineLoad{name: opts.Job, table: job.Table, settings: job.Settings, source: job.Source}
	if direct.clauses, err = clauses.Resolve(job.Settings, table, clauses.Override{Columns: p.Entry.Columns, Where: p.Entry.Where}); err != nil {
		return direct, table, fmt.Errorf("%w; --columns and --where take the job's clauses as they were typed", err)
	}
	detail, err := readDetail(ctx, p.client, job)
	if err != nil {
		return direct, table, err
	}
	secrets, err := jobSecrets(opts, job.Source)
	if err != nil {
		return direct, table, err
	}
	properties := map[string]string{}
	for key, value := range detail.Custom {
		properties["property."+key] = value
	}
	direct.warehouse = strings.TrimSuffix(detail.Properties.Warehouse, "default_warehouse")
	return direct, table, direct.setCustom(properties, secrets)
}

func (p *Plan) refuseOld(ctx context.Context, opts PlanOptions) error {
	name := p.Entry.Job
	switch old := p.old; {
	case old == nil:
		if staged, err := liveJob(ctx, p.client, name); err != nil || staged != nil {
			return cmp.Or(err, fmt.Errorf("it has ended, and %s has taken over", name))
		}
		return fmt.Errorf("user %s sees no such job that is running or paused", p.client.User())
	case len(old.Unread) > 0:
		return fmt.Errorf("its %s cannot be read", strings.Join(old.Unread, " and "))
	case old.Source.Type != "KAFKA":
		return errors.New("it does not read from Kafka")
	case old.Settings.Format == "avro":
		return errors.New("it reads Avro, whose values are typed already, and a message that does not decode fails a task before it is staged")
	case old.Settings.Envelope != "":
		return errors.New("it reads change events, which can delete rows, and promotion can only insert them")
	case old.Settings.PartialUpdate:
		return errors.New("it is a partial update, whose messages add up only in their order, and staged rows have none")
	case opts.Store.Redacts(old.Database, old.Name) && !opts.Store.Redacts(name.Database, name.Name):
		return fmt.Errorf("its letters are redacted in storage, and those of %s would not be: add that job to the rule under redact", name)
	}
	return nil
}

func jobSecrets(opts PlanOptions, source starrocks.Source) (map[string]string, error) {
	pool := opts.Config.OpenKafka()
	defer pool.Close()
	return pool.JobSecrets(source)
}

func liveJob(ctx context.Context, client *starrocks.Client, name config.QualifiedName) (*starrocks.Job, error) {
	jobs, err := client.Jobs(ctx, name.Database)
	job, ok := find(jobs, func(j starrocks.Job) bool { return j.Name == name.Name && !j.State.Ended() })
	if !ok {
		return nil, err
	}
	return &job, nil
}
