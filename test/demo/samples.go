package demo

import (
	"fmt"
	"strings"
)

// sample is a Routine Load job with its traffic. Its table and its topic have its name.
type sample struct {
	db, name string
	story    string // one line on what goes wrong
	table    string // what follows the name in CREATE TABLE
	load     string // what follows the table's name in CREATE ROUTINE LOAD, up to FROM KAFKA
	// contracts, as YAML, are set in place of load for a job in staging mode.
	contracts string

	opening []batch           // the fixed scenario: one batch for each round of tasks
	later   func(n int) batch // the nth batch of a demo that keeps running; may be nil
}

func (s sample) fullName() string { return s.db + "." + s.name }

func (s sample) staged() bool { return s.contracts != "" }

// job names the job that reads the sample's topic.
func (s sample) job() string {
	if s.staged() {
		return s.name + "_staging"
	}
	return s.name
}

// batch is the messages that one task reads, by what should become of them.
type batch struct {
	good   []string // loaded
	bad    []string // rejected
	poison []string // fails the whole task, so it must have a batch to itself, and the last
}

// Without max_error_number, one rejected row would pause the job.
const (
	strictJSON = `PROPERTIES ("format" = "json", "strict_mode" = "true", "max_error_number" = "1000000")`
	strictCSV  = `COLUMNS TERMINATED BY "," PROPERTIES ("strict_mode" = "true", "max_error_number" = "1000000")`
	byID       = ` DUPLICATE KEY (id) DISTRIBUTED BY HASH (id)`
)

func samples() []sample {
	const (
		order    = `{"id":%d,"customer":"c-17","amount":19.90}`
		shipment = `%d,DHL,1200`
		invoice  = `{"id":%d,"total":49.00}`
	)
	return []sample{{
		db: "shop", name: "orders", story: "JSON, with a wrong type, a missing field and a value that is too long",
		table: `(id BIGINT NOT NULL, customer VARCHAR(8) NOT NULL, amount DECIMAL(10, 2) NOT NULL)` + byID,
		load:  strictJSON,
		opening: []batch{{good: numbered(order, 1, 40), bad: []string{
			`{"id":"A-41","customer":"c-03","amount":5.00}`,
			`{"id":42,"amount":12.50}`,
			`{"id":43,"customer":"walk-in customer","amount":7.25}`,
		}}},
		later: func(n int) batch {
			return batch{good: numbered(order, 100*n, 9), bad: numbered(`{"id":"A-%d","customer":"c-03","amount":5.00}`, 100*n+9, 1)}
		},
	}, {
		db: "shop", name: "shipments", story: "CSV, with a stray comma and a word for a number",
		table:   `(id BIGINT NOT NULL, carrier VARCHAR(32) NOT NULL, grams INT NOT NULL)` + byID,
		load:    strictCSV,
		opening: []batch{{good: numbered(shipment, 1, 25), bad: []string{`26,Smith, Jones & Co,800`, `27,顺丰速运,heavy`}}},
		later:   func(n int) batch { return batch{good: numbered(shipment, 100*n, 5)} },
	}, {
		db: "shop", name: "payments", story: "one message that is not JSON, which StarRocks retries for ever",
		table: `(id BIGINT NOT NULL, cents INT NOT NULL)` + byID,
		load:  strictJSON,
		opening: []batch{
			{good: numbered(`{"id":%d,"cents":1990}`, 1, 10)},
			{poison: []string{`<html>502 Bad Gateway</html>`}},
		},
	}, {
		db: "shop", name: "invoices", story: "in staging mode, where even broken JSON stalls nothing, and a contract forbids negative totals",
		table:     `(id BIGINT NOT NULL, total DECIMAL(10, 2) NULL)` + byID,
		contracts: `[{name: not_negative, check: "total >= 0"}]`,
		opening: []batch{{good: numbered(invoice, 1, 30), bad: []string{
			`{"id":31,"total":"12,50"}`,
			`{"id":32,"total":-8.00}`,
			`{"id":33,"tot`,
		}}},
		later: func(n int) batch { return batch{good: numbered(invoice, 100*n, 3)} },
	}, {
		db: "web", name: "clicks", story: "a burst of bad rows, more than StarRocks writes to its error log",
		table: `(id BIGINT NOT NULL, millis INT NOT NULL)` + byID,
		load:  strictJSON,
		opening: []batch{{
			good: numbered(`{"id":%d,"millis":35}`, 1, 100),
			bad:  numbered(`{"id":%d,"millis":"35ms"}`, 101, 500),
		}},
	}}
}

// exhibit is a srdlq command that the demo runs.
type exhibit struct {
	caption string
	args    []string
}

func exhibits() []exhibit {
	return []exhibit{
		{"The rejected rows are letters in a table, each with its cause:", strings.Fields("list --job shop.*")},
		{"Each rejected row is captured, or counted as missing with the reason:", strings.Fields("coverage")},
		{"StarRocks shows all these jobs as RUNNING. srdlq tells which one is stuck:", strings.Fields("status")},
	}
}

// suggestions are the srdlq commands that a running demo invites the user to try.
func suggestions(letterID string) []string {
	return []string{"status", "coverage", "list --job shop.orders", "show " + letterID}
}

// numbered returns count messages, whose ids begin at first.
func numbered(format string, first, count int) []string {
	messages := make([]string, count)
	for i := range messages {
		messages[i] = fmt.Sprintf(format, first+i)
	}
	return messages
}
