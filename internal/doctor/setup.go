package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/srdlq/srdlq/internal/grants"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

func one(level Level, text string, fix ...string) []Finding {
	return []Finding{found(level, text, fix...)}
}

func connection() check {
	return check{name: "connection", run: func(ctx context.Context, s *scope) []Finding {
		type row struct {
			Version string `json:"release_name"`
		}
		rows, err := starrocks.Select[row](ctx, s.client, "SELECT current_version() AS release_name")
		if err != nil || len(rows) == 0 {
			return one(Failed, fmt.Sprintf("An FE answers, but a query that needs a BE does not: %v. See which are alive:", err), "SHOW BACKENDS;")
		}
		var major, minor int
		if _, err := fmt.Sscanf(rows[0].Version, "%d.%d", &major, &minor); err == nil && slices.Compare([]int{major, minor}, []int{3, 1}) < 0 {
			return one(Failed, fmt.Sprintf("This is StarRocks %s, which is too old.", rows[0].Version), "Upgrade to StarRocks 3.1 or later.")
		}
		return one(OK, fmt.Sprintf("Logged in to StarRocks %s as %s.", rows[0].Version, s.client.User()))
	}}
}

func agentCheck() check {
	return check{name: "agent", run: func(ctx context.Context, s *scope) []Finding {
		if s.storeErr != nil || len(s.jobs) == 0 {
			return nil
		}
		holders, err := s.store.LeaseHolders(ctx, store.CollectPurpose)
		if err != nil {
			return one(Failed, err.Error(), "srdlq schema --execute")
		}
		unheld := slices.DeleteFunc(slices.Clone(s.jobs), func(j starrocks.Job) bool { return holders[store.JobResource(j.ID)] != "" })
		if len(unheld) > 0 {
			return one(Unavailable, fmt.Sprintf("No agent is running for %d of %d jobs. Unless a crontab runs `srdlq collect`, start one:", len(unheld), len(s.jobs)), "srdlq run")
		}
		return one(OK, "An agent holds the lease on every job.")
	}}
}

var tierGives = map[grants.Tier]string{
	grants.Collect: "watching jobs and keeping the store",
	grants.Trial:   "trial loads into scratch tables",
	grants.Act:     "replaying rows, and pausing, altering and resuming jobs",
}

func grantsCheck() check {
	return check{name: "grants", run: func(_ context.Context, s *scope) (findings []Finding) {
		if s.heldErr != nil {
			return one(Unavailable, fmt.Sprintf("The grants cannot be checked: %v. Compare SHOW GRANTS with:", s.heldErr), "srdlq schema --grants")
		}
		tables := slices.Clone(s.hidden)
		for _, j := range s.jobs {
			tables = append(tables, starrocks.JobRef{Database: j.Database, Table: j.Table})
		}
		for _, tier := range grants.Tiers() {
			missing := s.held.Missing(tier, s.store.Database(), tables)
			f := found(Unavailable, fmt.Sprintf("Tier %s lacks grants. It is for %s.", tier, tierGives[tier]), missing...)
			switch {
			case len(missing) == 0:
				f = found(OK, fmt.Sprintf("Tier %s is granted: %s.", tier, tierGives[tier]))
			case len(s.held.Unread) > 0:
				f.Warning = "They may be held through a role whose grants cannot be listed: " + strings.Join(s.held.Unread, ", ") + "."
			case tier == grants.Collect:
				f.Level = s.levelOfMissing(missing)
			}
			if len(missing) > 0 && tier == grants.Collect && s.storeErr != nil {
				f.Fix = slices.Insert(f.Fix, 0, string(starrocks.SQL("CREATE DATABASE IF NOT EXISTS ?;", starrocks.Name(s.store.Database()))))
			}
			findings = append(findings, f)
		}
		return findings
	}}
}

// levelOfMissing lets off the grants that collecting does without: to create a store that exists, and SELECT on the
// table of a job that some other grant shows. A hidden job fails on its own.
func (s *scope) levelOfMissing(statements []string) Level {
	for _, statement := range statements {
		creates := strings.HasPrefix(statement, "GRANT CREATE ")
		if creates && errors.Is(s.storeErr, store.ErrNoSchema) || !creates && !strings.HasPrefix(statement, "GRANT SELECT ON TABLE ") {
			return Failed
		}
	}
	return Unavailable
}

func streamLoad() check {
	return check{name: "stream_load", run: func(ctx context.Context, s *scope) []Finding {
		err := s.client.ReachHTTP(ctx)
		if err == nil {
			return one(OK, "An FE answers on its HTTP port.")
		}
		level, effect := Unavailable, "The store is written by INSERT, and nothing can be replayed or tried by Stream Load"
		if s.config.Store.WriteBy == starrocks.WriteStreamLoad {
			level, effect = Failed, "The store cannot be written, since store.write_by is stream_load"
		}
		return one(level, fmt.Sprintf("No FE answers on its HTTP port (%s). %s. Set:", strings.ReplaceAll(err.Error(), "\n", "; "), effect),
			`starrocks: {http_addresses: ["<FE host>:<its http_port>"]}`)
	}}
}

func receivers() check {
	return check{name: "alerts", run: func(_ context.Context, s *scope) []Finding {
		if n := len(s.config.Alerts.Receivers); n > 0 {
			return one(OK, fmt.Sprintf("Receivers in the config: %d. Nothing was sent; `srdlq check --send-test` tries each.", n))
		}
		return one(Unavailable, "Alerts reach nobody, unless Prometheus scrapes the agent or a crontab runs `srdlq check`. To have them sent, set:",
			`alerts: {receivers: [{type: slack, url: "<webhook URL>"}]}`)
	}}
}

func jobsCheck() check {
	return check{name: "jobs", run: func(_ context.Context, s *scope) (findings []Finding) {
		for _, err := range s.unlisted {
			findings = append(findings, found(Failed, fmt.Sprintf("Some jobs cannot be listed: %v. If that database does not matter, set:", err),
				`jobs: {exclude: ["<database>.*"]}`))
		}
		for _, j := range s.hidden {
			f := found(Failed, "A missing grant hides this job, so its rejected rows are not collected.", s.grant("SELECT ON TABLE "+starrocks.Name(j.Database, j.Table)))
			findings = append(findings, f.about(starrocks.Job{Database: j.Database, Name: j.Name}))
		}
		for _, j := range s.jobs {
			if len(j.Unread) > 0 {
				findings = append(findings, found(Failed, fmt.Sprintf("srdlq cannot read its %s. Report this, with the version of StarRocks and the output of:", strings.Join(j.Unread, " and ")),
					statement("SHOW", j)).about(j))
			}
		}
		if len(s.jobs) == 0 {
			return append(findings, found(Unavailable, "No live Routine Load job was found. Check --job and the config's jobs. On 3.1 a job on a table without a grant leaves no trace:",
				"srdlq schema --grants"))
		}
		return append(findings, found(OK, fmt.Sprintf("Live jobs examined: %d.", len(s.jobs))))
	}}
}
