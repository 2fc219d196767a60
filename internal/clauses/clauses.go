// Package clauses reads a job's COLUMNS and WHERE, which StarRocks prints without their parentheses, and turns a job's
// settings into Stream Load headers. Whoever evaluates an expression gets it from [Resolve]; [Parse] is enough to learn names.
package clauses

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/srdlq/srdlq/starrocks"
)

// Item is one entry of COLUMNS: a field of the source, or with Expr a column that is computed.
type Item struct{ Name, Expr string }

// Clauses are a job's COLUMNS and WHERE. Names are unquoted; expressions are SQL on one line.
type Clauses struct {
	Columns []Item
	Where   string
}

// ErrUnprinted means that SHOW ROUTINE LOAD gave Java object names in place of COLUMNS. [Complete] repairs that.
var ErrUnprinted = errors.New("this release does not print a job's COLUMNS in SHOW ROUTINE LOAD")

const objectName = "com.starrocks.sql.ast.ImportColumnDesc@"

var (
	columnsKeyword = regexp.MustCompile(`(?is)^(?:columns\s*)?\((.*)\)$`)
	whereKeyword   = regexp.MustCompile(`(?i)^where\b`)
)

// Parse reads COLUMNS and WHERE as StarRocks prints them or as a user types them, with or without the keywords.
// It does not say whether printed text still means what was typed: see [Resolve].
func Parse(columns, where string) (Clauses, error) {
	p, err := parse(columns, where, nil)
	return p.clauses(), err
}

// parsed is Clauses with its expressions still in tokens.
type parsed struct {
	items []item
	where expr
}

type item struct {
	name string
	expr expr
}

func (p parsed) clauses() Clauses {
	c := Clauses{Where: p.where.String()}
	for _, it := range p.items {
		c.Columns = append(c.Columns, Item{it.name, it.expr.String()})
	}
	return c
}

// parse takes the names that expressions may use besides those in columns.
func parse(columns, where string, known []string) (p parsed, err error) {
	if strings.HasPrefix(columns, objectName) {
		return parsed{}, ErrUnprinted
	}
	columns = strings.TrimSpace(columns)
	if m := columnsKeyword.FindStringSubmatch(columns); m != nil {
		columns = m[1]
	}
	odd := oddNames(nil, known...)
	for more := strings.TrimSpace(columns) != ""; more; {
		var it item
		if it, columns, err = parseItem(columns, odd); err != nil {
			return parsed{}, fmt.Errorf("read entry %d of COLUMNS: %w", len(p.items)+1, err)
		}
		p.items, odd = append(p.items, it), oddNames(odd, it.name)
		columns, more = strings.CutPrefix(columns, ",")
	}
	if where = whereKeyword.ReplaceAllString(strings.TrimSpace(where), ""); where != "" {
		if p.where, err = parseExpr(where, odd); err != nil {
			return parsed{}, fmt.Errorf("read WHERE %s: %w", strings.TrimSpace(where), err)
		}
	}
	return p, nil
}

// oddNames adds those of names that are more than one token, unless they could be taken for a literal or a symbol.
func oddNames(odd []string, names ...string) []string {
	for _, name := range names {
		if t, err := next(name, nil); name != "" && !isWord(name) && (err != nil || t.text != name && t.kind != quoted) {
			odd = append(odd, name)
			slices.SortStableFunc(odd, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
		}
	}
	return odd
}

// parseItem reads a name up to the next comma or equals sign, since StarRocks prints even odd ones bare.
func parseItem(src string, odd []string) (it item, rest string, err error) {
	src = src[len(blank.FindString(src)):]
	if name := backquoted.FindString(src); name != "" {
		it.name, rest = unquoteName(name), src[len(name):]
		rest = rest[len(blank.FindString(rest)):]
	} else {
		end := strings.IndexAny(src+",", ",=")
		it.name, rest = strings.TrimSpace(src[:end]), src[end:]
	}
	switch {
	case it.name == "":
		return item{}, "", errors.New("it has no name")
	case strings.HasPrefix(src, "`") && !backquoted.MatchString(src):
		return item{}, "", errors.New("a backquote is not closed")
	case rest == "" || rest[0] == ',':
		return it, rest, nil
	case rest[0] != '=':
		return item{}, "", fmt.Errorf("a comma or an equals sign must follow %s", it.name)
	}
	tokens, rest, err := lex(rest[1:], odd)
	if err == nil {
		it.expr, err = classify(tokens)
	}
	if err != nil {
		return item{}, "", fmt.Errorf("the expression of %s: %w", it.name, err)
	}
	return it, rest, nil
}

// Fields names the source's fields in order. If there are none, see [Clauses.Explicit].
func (c Clauses) Fields() []string {
	var names []string
	for _, it := range c.Columns {
		if it.Expr == "" {
			names = append(names, it.Name)
		}
	}
	return names
}

// Explicit returns the clauses with the fields that StarRocks implies for a job that names none: the table's columns,
// less the generated and AUTO_INCREMENT ones.
func (c Clauses) Explicit(table starrocks.Table) Clauses {
	var implied []Item
	if len(c.Fields()) == 0 {
		for _, column := range table.Columns {
			if column.Generated == "" && !column.AutoIncrement {
				implied = append(implied, Item{Name: column.Name})
			}
		}
	}
	c.Columns = append(implied, c.Columns...)
	return c
}

// Complete returns the job with readable COLUMNS in its settings. Only for a job that gives [ErrUnprinted] does it
// ask the cluster, which knows the answer until the job ends.
func Complete(ctx context.Context, client *starrocks.Client, job starrocks.Job) (starrocks.Job, error) {
	if !strings.HasPrefix(job.Settings.Columns, objectName) {
		return job, nil
	}
	type row struct {
		Statement string `json:"Create Job"`
	}
	rows, err := starrocks.Select[row](ctx, client, "SHOW CREATE ROUTINE LOAD ?", starrocks.Name(job.Database, job.Name))
	if err != nil {
		return job, fmt.Errorf("read the COLUMNS of job %s: %w", job.FullName(), err)
	}
	for _, r := range rows {
		if columns, ok := cutColumns(r.Statement, strings.Count(job.Settings.Columns, objectName)); ok {
			job.Settings.Columns = columns
			return job, nil
		}
	}
	return job, fmt.Errorf("%w, and job %s has since ended or changed: give its COLUMNS in the config", ErrUnprinted, job.FullName())
}

var columnsEnd = regexp.MustCompile(`\)(?:,\n(?:WHERE |(?:TEMPORARY )?PARTITIONS)|\nPROPERTIES\n)`)

// cutColumns finds a list of n items in a statement that as a whole may well not parse.
func cutColumns(statement string, n int) (string, bool) {
	_, rest, _ := strings.Cut(statement, ",\nCOLUMNS (")
	for _, end := range columnsEnd.FindAllStringIndex(rest, -1) {
		if p, err := parse(rest[:end[0]], "", nil); err == nil && len(p.items) == n {
			return rest[:end[0]], true
		}
	}
	return "", false
}
