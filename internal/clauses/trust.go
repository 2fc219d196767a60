package clauses

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/srdlq/srdlq/starrocks"
)

// ErrUntrusted means that a printed expression may have lost parentheses, and so may compute something else.
var ErrUntrusted = errors.New("StarRocks prints expressions without their parentheses")

func untrusted(what, expression string) error {
	return fmt.Errorf("%w, so %s %s may not be what the job computes: give it in the config as it was typed", ErrUntrusted, what, expression)
}

// ambiguous reports whether two operators share an argument and a bracket level. AND, OR and NOT count too: they are
// printed with brackets around their operands but none around themselves, so (a OR b) IS NULL becomes (a) OR (b) IS NULL.
func (e expr) ambiguous() bool {
	type level struct{ taken, between bool }
	levels := []level{{}}
	for i, t := range e {
		top := &levels[len(levels)-1]
		switch {
		case t.kind == opener:
			levels = append(levels, level{})
		case t.kind == closer:
			levels = levels[:len(levels)-1]
		case t.kind == separator:
			*top = level{}
		case t.kind == operator && t.is("and") && top.between:
			top.between = false
		case t.kind == operator, t.kind == sign && e[i+1].kind != numeral:
			if top.taken {
				return true
			}
			*top = level{taken: true, between: t.is("between")}
		}
	}
	return false
}

// AlterRisks lists the ways in which any ALTER ROUTINE LOAD could damage a job. An ALTER stores the job's clauses as they
// are printed, and an FE that later starts from that text takes it for the job. Call [Complete] first.
func AlterRisks(job starrocks.Job) []string {
	const lost = ", so the job would lose its COLUMNS, WHERE, partitions and separators"
	var risks []string
	add := func(format string, args ...any) { risks = append(risks, fmt.Sprintf(format, args...)) }
	if slices.Contains(job.Unread, "JobProperties") {
		add("the job's properties cannot be read, so nothing shows that they would survive")
	}
	for _, name := range [][2]string{{"job", job.Name}, {"table", job.Table}} {
		if needsQuotes(name[1]) {
			add("the %s name %s would be stored without its backquotes"+lost, name[0], name[1])
		}
	}
	for _, d := range [][2]string{{"column separator", job.Settings.ColumnSeparator}, {"row delimiter", job.Settings.RowDelimiter}} {
		stored := "'" + d[1] + "'"
		if literal.FindString(stored) != stored {
			add("the %s %q would be stored unescaped"+lost, d[0], d[1])
		} else if read := unquoteText(stored); starrocks.DecodeDelimiter(read) != starrocks.DecodeDelimiter(d[1]) {
			add("the %s %s would become %s", d[0], d[1], read)
		}
	}
	p, err := parse(job.Settings.Columns, job.Settings.Where, nil)
	if err != nil {
		add("the job's clauses cannot be read (%v), so nothing shows that they would survive", err)
	}
	check := func(what string, e expr) {
		if e.ambiguous() {
			add("%s %s would be stored without any parentheses that it was typed with", what, e)
		}
		if i := slices.IndexFunc(e, token.lacksQuotes); i >= 0 {
			add("in %s %s, the name %s would be stored without its backquotes, which changes or breaks the clause", what, e, e[i].name)
		}
	}
	for _, it := range p.items {
		if strings.Contains(it.name, "`") {
			add("the backquote in the name %s would be stored unescaped"+lost, it.name)
		}
		check(it.name+" =", it.expr)
	}
	check("WHERE", p.where)
	return risks
}
