package retention

import "github.com/srdlq/srdlq/starrocks"

// tables says when the rows of each of the store's tables go. A table comes after the one that its rows belong to.
func tables() []table {
	return []table{
		kept("schema_version"),
		special("dead_letters"),
		special("triage"),
		special("payload_parts"),
		ofLetter("republished", "id"),
		special("job_windows"),
		special("load_tasks"),
		ofWindow("recoveries", "seq"),
		byAge("skipped_ranges", "skipped_at"),
		special("jobs"),
		special("definitions"),
		special("leases"),
		kept("staging_steps"),
		byAge("alerts", "updated_at").where("`state` = 'resolved'"),
		byAge("mutes", "until_at"),
		// A run that was cut short may have to be resumed, and only it can settle a replay's batch.
		byAge("runs", "updated_at").where("`outcome` <> 'running' AND coalesce(detail, '') NOT LIKE '%\"unsettled\":%' AND coalesce(detail, '') NOT LIKE '%\"open\":true%'"),
		ofRow("run_letters", "run_id", "runs", "run_id"),
	}
}

type table struct {
	name   string
	rule   rule
	column string

	parent, parentColumn string
	condition            starrocks.Raw
}

type rule int

const (
	ruleKept rule = iota
	ruleSpecial
	ruleAge
	ruleLetter
	ruleParent
)

// kept is a table that does not grow, or whose own package removes its rows.
func kept(name string) table { return table{name: name, rule: ruleKept} }

// special is a table with code of its own in this package.
func special(name string) table { return table{name: name, rule: ruleSpecial} }

// byAge is a table whose rows go when a DATETIME column is older than the history. A NULL there keeps the row.
func byAge(name, column string) table { return table{name: name, rule: ruleAge, column: column} }

// ofLetter is a table whose rows go with the letter whose id is in a column.
func ofLetter(name, column string) table { return table{name: name, rule: ruleLetter, column: column} }

// ofWindow is a table whose rows go with the window that its columns job_id and seqColumn name.
func ofWindow(name, seqColumn string) table { return ofRow(name, seqColumn, "job_windows", "seq") }

// ofRow is a table whose rows go with the row of a byAge table that has the same value in parentColumn.
func ofRow(name, column, parent, parentColumn string) table {
	return table{name: name, rule: ruleParent, column: column, parent: parent, parentColumn: parentColumn}
}

// where keeps the rows of a byAge table that do not meet a condition, such as "`outcome` <> 'running'".
func (t table) where(condition starrocks.Raw) table {
	t.condition = condition
	return t
}
