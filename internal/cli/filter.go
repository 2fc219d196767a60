package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/srdlq/srdlq/internal/filter"
	"github.com/srdlq/srdlq/store"
)

// filterFlags is the one set of filters. A command takes all of it, or the part that makes sense for it.
type filterFlags struct{ filter.Text }

func (f *filterFlags) addJob(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&f.Jobs, "job", nil, "only jobs that match `db.name`, where * is any text; repeatable")
}

func (f *filterFlags) addPeriod(cmd *cobra.Command) {
	cmd.Flags().Var(nonEmpty{&f.Since}, "since", "from `TIME`: 12h or 7d ago, 2026-01-31 (UTC), or RFC 3339")
	cmd.Flags().Var(nonEmpty{&f.Until}, "until", "up to `TIME`")
}

func (f *filterFlags) addAll(cmd *cobra.Command) {
	f.addAllButGrep(cmd)
	cmd.Flags().Var(nonEmpty{&f.Grep}, "grep", "only letters whose message or payload holds `TEXT`")
}

func (f *filterFlags) addAllButGrep(cmd *cobra.Command) {
	f.addJob(cmd)
	f.addPeriod(cmd)
	flags := cmd.Flags()
	flags.StringArrayVar(&f.Codes, "code", nil, "only this error `CODE`; repeatable")
	flags.StringArrayVar(&f.Columns, "column", nil, "only errors in this `COLUMN`; repeatable")
	flags.StringArrayVar(&f.Groups, "group", nil, "only this `GROUP`; repeatable")
	flags.StringArrayVar(&f.Statuses, "status", nil, "only this `STATUS`; repeatable")
	flags.StringArrayVar(&f.Owners, "owner", nil, "only letters assigned to `NAME`; repeatable")
	flags.StringArrayVar(&f.Runs, "run", nil, "only letters that this `RUN` selected; repeatable")
}

// resolve looks for mistakes, then connects, then reads the times by the cluster's clock.
func (f *filterFlags) resolve(ctx context.Context, s *session, connect func(context.Context) error) (store.Filter, error) {
	if _, err := f.Parse(time.Now()); err != nil {
		return store.Filter{}, usageError{err}
	}
	if err := connect(ctx); err != nil {
		return store.Filter{}, err
	}
	return f.Parse(s.store.Client().Now())
}

// selectLetters connects to the store and returns the filter that the flags and some ids make.
func (s *session) selectLetters(ctx context.Context, f *filterFlags, ids []string) (store.Filter, error) {
	f.IDs = ids
	return f.resolve(ctx, s, s.connectStore)
}
