package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/starrocks/errorlog"
)

// backends asks each node for a log that cannot exist, which tries the whole route and reads no row.
func backends() check {
	return check{name: "backends", run: func(ctx context.Context, s *scope) (findings []Finding) {
		nodes, complete, err := s.client.Backends(ctx)
		for _, j := range s.jobs {
			for _, log := range j.Logs {
				if !complete { // else a node that is not listed has left the cluster
					nodes = append(nodes, log.Host)
				}
			}
		}
		nodes = slices.Compact(slices.Sorted(slices.Values(nodes)))
		errs := make([]error, len(nodes))
		var asking errgroup.Group
		asking.SetLimit(s.config.Collect.Concurrency)
		for i, node := range nodes {
			asking.Go(func() error {
				_, errs[i] = s.client.FetchLog(ctx, starrocks.LogURL{Host: node, File: "error_log_0_0"})
				return nil
			})
		}
		_ = asking.Wait() // each error is in errs
		level, effect := Failed, "Its logs cannot be read"
		if err := s.readsLogsBySQL(ctx); err == nil || errors.Is(err, errNoTaskToTry) {
			level, effect = Risk, "Its logs can only be read by SQL, and only until the FE forgets their tasks"
		}
		for i, err := range errs {
			if err != nil && !errors.Is(err, errorlog.ErrMissing) {
				findings = append(findings, found(level, fmt.Sprintf("Node %s is out of reach (%v). %s. Start it, open that port, or give it a name that works from here:", nodes[i], err, effect),
					fmt.Sprintf(`starrocks: {host_rewrites: [{from: %q, to: "<host>:<port>"}]}`, nodes[i])))
			}
		}
		if reached := len(nodes) - len(findings); reached > 0 {
			findings = append(findings, found(OK, fmt.Sprintf("%d of %d known nodes serve error logs over HTTP.", reached, len(nodes))))
		}
		if err != nil {
			return append(findings, found(Unavailable, fmt.Sprintf("The nodes cannot be listed: %v. Try:", err), "SHOW BACKENDS;"))
		}
		if !complete {
			f := found(Unavailable, "This user may not list the nodes, so only those named in a log's URL were tried, and only they are searched for a log without one.", s.grant("OPERATE ON SYSTEM"))
			f.Warning = operateWarning
			findings = append(findings, f)
		}
		return findings
	}}
}

const operateWarning = "OPERATE also allows changing the cluster's settings."

func (s *scope) listsTasks(ctx context.Context) error {
	return s.probe(ctx, "SELECT 1 FROM information_schema.stream_loads LIMIT 1")
}

func taskList() check {
	return check{name: "task_list", run: func(ctx context.Context, s *scope) []Finding {
		if s.tasksErr != nil {
			return one(Failed, fmt.Sprintf("The FE's list of tasks cannot be read: %v. Try:", s.tasksErr), "SHOW ALL STREAM LOAD FROM <database>;")
		}
		if !starrocks.Unavailable(s.listsTasks(ctx)) {
			return one(OK, "The FE lists each task with its log and its count of rejected rows.")
		}
		type row struct {
			On bool `json:"profiling"`
		}
		if rows, err := starrocks.Select[row](ctx, s.client, "SELECT @@global.enable_load_profile AS profiling"); err == nil && len(rows) == 1 && rows[0].On {
			return one(OK, "SHOW STREAM LOAD lists each task, since enable_load_profile is on.")
		}
		f := found(Unavailable, "This release lists no tasks, so logs are found only through each job's last three URLs, which one round of tasks can overrun.",
			"SET GLOBAL enable_load_profile = true;")
		f.Warning = "That also makes the FE collect a profile of every load."
		return []Finding{f}
	}}
}

var errNoTaskToTry = errors.New("no task has a log to try it with")

// readsLogsBySQL tries the newest task that has a log.
func (s *scope) readsLogsBySQL(ctx context.Context) error {
	if err := s.listsTasks(ctx); err != nil {
		return err
	}
	var newest starrocks.Task
	for _, t := range s.tasks {
		if t.LoadID != 0 && t.Log.Host != "" && !t.EndedAt.Before(newest.EndedAt) {
			newest = t
		}
	}
	if newest.LoadID == 0 {
		return errNoTaskToTry
	}
	_, err := s.client.TrackedLog(ctx, newest.LoadID)
	if errors.Is(err, errorlog.ErrMissing) || errors.Is(err, starrocks.ErrLogTooLarge) {
		return nil // the route brought the node's answer
	}
	if err != nil {
		return errors.New(err.Error()) // whatever its kind, the release has the route
	}
	return nil
}

func logsBySQL() check {
	return check{name: "logs_by_sql", run: func(ctx context.Context, s *scope) []Finding {
		switch err := s.readsLogsBySQL(ctx); {
		case err == nil:
			return one(OK, "load_tracking_logs serves a task's log when its node is out of reach.")
		case errors.Is(err, errNoTaskToTry):
			return one(OK, "This release can serve a task's log through load_tracking_logs, though no task has one to try it with.")
		case starrocks.Unavailable(err):
			return one(Unavailable, "This release cannot serve a task's log by SQL, so the agent must reach every node's HTTP port.", "Upgrade to StarRocks 3.3 or later.")
		default:
			return one(Unavailable, fmt.Sprintf("load_tracking_logs does not serve logs (%v), as when a node is down or has enable_http_auth on.", err),
				"Keep every node's HTTP port open to the agent.")
		}
	}}
}

// optional describes a route that needs a release and a grant.
func (s *scope) optional(err error, what, gives, release string, grant starrocks.Raw) Finding {
	switch {
	case err == nil:
		return found(OK, fmt.Sprintf("%s %s.", what, gives))
	case errors.Is(err, starrocks.ErrNotFound):
		return found(Unavailable, fmt.Sprintf("This cluster lacks %s, which %s.", what, gives), "Upgrade to StarRocks "+release+" or later.")
	case errors.Is(err, starrocks.ErrDenied):
		f := found(Unavailable, fmt.Sprintf("This user may not read %s, which %s.", what, gives), s.grant(grant))
		if strings.HasPrefix(string(grant), "OPERATE") {
			f.Warning = operateWarning
		}
		return f
	}
	return found(Unavailable, fmt.Sprintf("%s cannot be read: %v.", what, err), "Run `srdlq doctor` again once the cluster is healthy.")
}

func taskHistory() check {
	return check{name: "task_history", run: func(ctx context.Context, s *scope) []Finding {
		return []Finding{s.optional(s.probe(ctx, "SELECT 1 FROM _statistics_.loads_history LIMIT 1"),
			"_statistics_.loads_history", "names tasks that the FE has forgotten", "3.3.6", "SELECT ON TABLE _statistics_.loads_history")}
	}}
}

func transactions() check {
	return check{name: "transactions", run: func(ctx context.Context, s *scope) []Finding {
		return []Finding{s.optional(s.probe(ctx, "SHOW PROC '/transactions'"),
			"SHOW PROC '/transactions'", "names tasks also after an FE failover", "3.1", "OPERATE ON SYSTEM")}
	}}
}

func nativeRecords() check {
	return check{name: "rejected_records", run: func(_ context.Context, s *scope) []Finding {
		f := s.optional(s.nativeErr, "_statistics_.rejected_records", "can hold the rows beyond a log's 50", "4.2", "SELECT ON TABLE _statistics_.rejected_records")
		if f.Level == OK {
			f.Text += " It is filled only by BEs with enable_rejected_record_sync = true."
		}
		return []Finding{f}
	}}
}
