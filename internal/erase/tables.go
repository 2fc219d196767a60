package erase

import "github.com/srdlq/srdlq/internal/config"

// tables lists, one a line, each table other than dead_letters and triage that can hold row data or quote it.
func tables(cfg *config.Config) []table {
	list := []table{
		{name: "payload_parts", rule: withLetter, columns: []string{"id"}},
		{name: "runs", rule: blankCells, columns: []string{"filter", "note", "error"}},
		{name: "mutes", rule: blankCells, columns: []string{"note"}},
		{name: `trial_\d{10}_.+`, rule: deleteRows},
	}
	for _, staged := range cfg.Staging.Jobs {
		list = append(list, table{database: staged.Job.Database, name: staged.Job.Name, rule: awaitRows})
	}
	return list
}

type table struct {
	// Without a database the table is the store's, and for deleteRows its name is a regular expression.
	database, name string
	rule           rule
	columns        []string // those that are searched; by default all
}

// A table that is searched must have one key column, which comes first.
type rule int

const (
	withLetter rule = iota // delete the rows whose one column is the id of an erased letter, whenever they appear
	blankCells             // overwrite the cells that hold an identifier
	deleteRows             // delete the rows that hold an identifier
	awaitRows              // report such rows as pending: they are on their way to a target table or a letter
)
